"""Everything that ``disen spectrum`` says of a graph, in one call."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from disen_dgl.errors import InputError, check_counts
from disen_dgl.graph_ops import normalized_adjacency
from disen_dgl.spectral import eigenpairs
from disen_dgl.spectral.eigenpairs import (
    FIEDLER_PAIRS,
    Eigenpairs,
    Fiedler,
    fiedler_from,
    restricted,
)
from disen_dgl.spectral.groups import groups_in
from disen_dgl.spectral.matrices import Floats, Matrix, adjacency, as_floats
from disen_dgl.spectral.partitions import (
    OUTSIDE,
    Cut,
    Groups,
    LargestComponent,
    clusters_of,
    domains_of,
    numbered,
)
from disen_dgl.spectral.signals import as_signal, band_shares, rayleigh_quotient, sketch

DEFAULT_K = 16
KERNIGHAN_LIN_EDGES = 200_000  # networkx takes minutes beyond this


@dataclass(frozen=True, eq=False)
class Profile:
    """Where a signal's energy lies, in the largest component.

    Attributes:
        frequency: The mean frequency: 1 minus the Rayleigh quotient of S.
        bands: The share in each of ten equal bands of frequency, from 0 to 2.
        fiedler_share: The share along the Fiedler vector.
        leading_share: The share in the span of the component's leading eigenvectors.
    """

    frequency: float
    bands: Floats
    fiedler_share: float
    leading_share: float


@dataclass(frozen=True, eq=False, kw_only=True)
class Spectrum:
    """What :func:`analyze` returns.

    Attributes:
        S: The normalised adjacency.
        links: The adjacency itself, without self-loops.
        eigenpairs: The whole graph's leading k.
        largest: The largest component's own leading k, or at least 3, on ``fiedler.nodes``.
        nodal_domains: How many the Fiedler vector has.
        cuts: ``"sign"``, ``"sweep"`` and, up to 200,000 edges, ``"kernighan_lin"``.
        sweep: The conductance at each threshold of the sweep.
        parts: If other components have at least 3 nodes and 5% of the largest's, each node's
            component, from 0 for the largest. It is -1 in the smaller ones.
        clusters: If asked for, each node's spectral cluster, from 0 for the largest. It is -1
            outside the parts, or the largest component if there are none.
    """

    S: Matrix
    links: Matrix
    self_loops: bool
    components: int
    eigenpairs: Eigenpairs
    largest: Eigenpairs
    fiedler: Fiedler
    nodal_domains: int
    cuts: dict[str, Cut]
    sweep: Floats
    parts: NDArray[np.intp] | None = None
    clusters: NDArray[np.intp] | None = None

    @property
    def gap(self) -> float:
        """The distance between the largest component's first two eigenvalues."""
        return 1 - self.fiedler.value

    @cached_property
    def groups(self) -> NDArray[np.intp] | None:
        """Each node's group, from 0 for the largest, or -1 outside the largest component.

        It is None unless that has groups that say more than its main cut and than chance.
        """
        nodes, side = self.fiedler.nodes, self.cuts["sign"].side
        sides = [np.flatnonzero(side[nodes] == each) for each in (0, 1)]
        found = groups_in(restricted(self.links, nodes), sides)
        return numbered([nodes[each] for each in found], len(side)) if found else None

    @cached_property
    def noise(self) -> Profile | None:
        """The profile of random values, which is what a signal's is to be compared with."""
        return self.profile(sparse.identity(self.S.shape[0], format="csr"))

    def profile(self, signal: Any) -> Profile | None:
        """Measure the frequencies of a signal, which has a row for each node.

        What is constant or follows the degrees is taken out first; if nothing is left, the
        result is None. For a sparse signal of over 64 columns it is an estimate.
        """
        nodes, vectors = self.fiedler.nodes, self.largest.vectors
        x = as_signal(signal, self.S.shape[0], may_be_zero=True)[nodes]
        x = sketch(x) if sparse.issparse(x) else x
        trivial = np.column_stack([vectors[:, 0], np.ones(len(nodes))])
        rest = x - trivial @ np.linalg.lstsq(trivial, x, rcond=1e-9)[0]
        energy = np.square(rest).sum()
        if energy <= 1e-12 * np.square(x).sum():  # float32's rounding
            return None
        s = restricted(self.S, nodes)
        shares = np.square(vectors.T @ rest).sum(axis=1) / energy
        frequency, bands = 1 - rayleigh_quotient(s, rest), band_shares(s, rest)
        return Profile(frequency, bands, float(shares[1]), float(shares.sum()))

    def agreement(self, labels: Any) -> dict[str, dict[str, float]]:
        """Score each cut, and any parts, groups and clusters, against class numbers or -1.

        ``matched`` is the share of nodes that are right when each side is given a class of
        its own. ``adjusted_rand`` is 0 by chance and 1 for the same partition.
        """
        classes = as_floats(labels)
        if classes.shape != self.fiedler.vector.shape:
            raise InputError(f"Expected one class number for each of {self.S.shape[0]} nodes.")
        return {
            name: _agreement(sides[known], classes[known])
            for name, sides in partitions_of(self).items()
            if (known := (classes >= 0) & (sides != OUTSIDE)).any()
        }


def partitions_of(spectrum: Spectrum) -> dict[str, NDArray[Any]]:
    """Return each node's side in each cut, and its part, group and cluster if there are any."""
    sides: dict[str, NDArray[Any]] = {name: cut.side for name, cut in spectrum.cuts.items()}
    groups = {"parts": spectrum.parts, "groups": spectrum.groups, "clusters": spectrum.clusters}
    return sides | {name: each for name, each in groups.items() if each is not None}


def analyze(
    graph: Any,
    k: int | None = None,
    self_loops: bool = True,
    *,
    weight: Any = "weight",
    clusters: int | None = None,
) -> Spectrum:
    """Return a graph's leading eigenpairs, Fiedler vector and cuts.

    Args:
        graph, self_loops, weight: As for :func:`normalized_adjacency`.
        k: How many eigenpairs: by default 16, or the number of nodes if that is less.
        clusters: Also find this many spectral clusters. Separate parts are the first of them.

    >>> import networkx as nx
    >>> spectrum = analyze(nx.barbell_graph(3, 0))
    >>> round(spectrum.gap, 4), spectrum.cuts["sign"].sizes
    (0.1396, (3, 3))
    """
    links = adjacency(graph, weight)
    size = links.shape[0]
    component = LargestComponent(links)
    k = min(DEFAULT_K, size) if k is None else k
    eigenpairs.check_k(k, size)
    s = normalized_adjacency(links, self_loops)
    parts = component.parts()
    if clusters is not None:
        _check_clusters(clusters, sum(map(len, parts)))
    kept = max(k, FIEDLER_PAIRS)
    pairs = eigenpairs.connected_pairs(restricted(s, component.nodes), max(kept, clusters or 0))
    largest = Eigenpairs(pairs.values[:kept], pairs.vectors[:, :kept], pairs.residual)
    fiedler = fiedler_from(largest, component.nodes, size)
    best, sweep = component.sweep_cut(fiedler.vector, self_loops)
    cuts = {"sign": component.sign_cut(fiedler.vector), "sweep": best}
    if component.links.nnz <= 2 * KERNIGHAN_LIN_EDGES:
        cuts["kernighan_lin"] = component.kernighan_lin(seed=0)
    return Spectrum(
        S=s,
        links=links,
        self_loops=self_loops,
        components=component.components.count,
        eigenpairs=eigenpairs.merged_pairs(s, component.components, k, largest),
        largest=largest,
        fiedler=fiedler,
        nodal_domains=int(domains_of(links, fiedler.vector).max()) + 1,
        cuts=cuts,
        sweep=sweep,
        parts=numbered(parts, size) if len(parts) > 1 else None,
        clusters=numbered(_clusters(s, parts[:clusters], pairs, clusters), size)
        if clusters
        else None,
    )


def _clusters(s: Matrix, parts: Groups, largest: Eigenpairs, count: int) -> Groups:
    most = count - len(parts) + 1
    others = [eigenpairs.connected_pairs(restricted(s, nodes), most) for nodes in parts[1:]]
    return clusters_of([largest, *others], parts, count)


def _check_clusters(clusters: int, nodes: int) -> None:
    check_counts(2, clusters=clusters)
    if clusters > (most := eigenpairs.most_pairs(nodes)):
        raise InputError(
            f"{clusters:,} clusters are too many: with {nodes:,} nodes to divide "
            f"there can be at most {most:,}."
        )


def _agreement(sides: NDArray[Any], classes: NDArray[Any]) -> dict[str, float]:
    # Imported late: they take longer to load than a small graph takes to analyse.
    from scipy.optimize import linear_sum_assignment
    from sklearn.metrics.cluster import adjusted_rand_score, contingency_matrix

    counts = contingency_matrix(sides, classes)
    matched = counts[linear_sum_assignment(counts, maximize=True)].sum() / len(sides)
    return {"matched": float(matched), "adjusted_rand": float(adjusted_rand_score(classes, sides))}
