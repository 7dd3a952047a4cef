"""``explain``: each edge's probabilities over a model's channels."""

import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from torch import Tensor

from disen_dgl.data.container import GraphData
from disen_dgl.data.link_hints import link_keys
from disen_dgl.data.tables.table import TEXT
from disen_dgl.errors import InputError, check_counts
from disen_dgl.factors.found import trust
from disen_dgl.factors.metrics import Agreement, agreement
from disen_dgl.factors.named.task import Findings
from disen_dgl.factors.patterns import fitting_names
from disen_dgl.io.progress import with_progress
from disen_dgl.links.evidence import UNEXPLAINED, numbered_names
from disen_dgl.models.inference import EmbeddingModel, checked_finite
from disen_dgl.models.likeness import check_columns
from disen_dgl.models.model import TrainedModel
from disen_dgl.training.devices import DeviceName

_ROWS_AT_ONCE = 500_000


@dataclass(frozen=True, eq=False, kw_only=True)
class Explanation:
    """One row for each link: an undirected one comes once, with the mean of its directions.

    Attributes:
        edges: Sources and targets as two rows, of node numbers in ``data``.
        probabilities: (edges, K).
        agreement: Between the model's independent runs, or None if it has one.
        layer: The routing layer, from 1.
        names: Each factor's. If none are given, they are numbered.
        explained: Whether each edge is given a reason: all, unless independent runs disagree.
        hint: What named the factors: the user's ``"columns"`` or ``"examples"``, or None.
        findings: With a hint, what this graph shows of each name.
        fits_noise: With none, whether the model fails on held-out links.
    """

    model: Any = field(repr=False)
    data: GraphData
    edges: NDArray[Any] = field(repr=False)
    probabilities: NDArray[np.float32] = field(repr=False)
    agreement: Agreement | None = field(repr=False)
    layer: int
    names: tuple[str, ...] = ()
    explained: NDArray[np.bool_] = field(default_factory=lambda: np.empty(0, bool), repr=False)
    hint: str | None = None
    findings: Findings = field(default_factory=dict, repr=False)
    fits_noise: bool = field(default=False, repr=False)

    def __post_init__(self) -> None:
        edges, channels = self.probabilities.shape
        if not self.names:
            object.__setattr__(self, "names", numbered_names(channels))
        if not len(self.explained):
            object.__setattr__(self, "explained", np.ones(edges, bool))

    @functools.cached_property
    def reasons(self) -> pd.Categorical:
        """The name of each edge's factor, or ``unexplained``."""
        codes = np.where(self.explained, self.factors, len(self.names))
        return pd.Categorical.from_codes(codes, [*self.names, UNEXPLAINED])

    @property
    def factors(self) -> NDArray[Any]:
        """Each edge's likeliest channel."""
        return np.asarray(self.probabilities.argmax(axis=1))

    @property
    def shares(self) -> NDArray[np.float64]:
        """Of the edges, by factor."""
        edges, channels = self.probabilities.shape
        return np.asarray(np.bincount(self.factors, minlength=channels) / edges)

    @property
    def warnings(self) -> tuple[str, ...]:
        """Why the factors should not be trusted, each with its remedy."""
        if self.hint:
            return tuple(self.model.namer.task.warnings(self.findings))
        return trust.warnings_on(self.model, self.probabilities, self.agreement, self.fits_noise)

    def verdict(self, factor: int) -> tuple[bool, str]:
        """Return whether a factor can be trusted on this graph, and a sentence that says why."""
        if self.hint:
            return tuple(self.model.namer.task.verdict(self.findings, self.names[factor]))
        return trust.verdict_on(self.model, self.agreement, self.fits_noise, factor)

    def table(self) -> pd.DataFrame:
        """Return a row for each link: ``source``, ``target``, ``factor``, ``reason``, ..."""
        return pd.concat(self.table_in_pieces(), ignore_index=True)

    def table_in_pieces(self) -> Iterator[pd.DataFrame]:
        """Yield the same rows, since ids as text take more memory than all the rest."""
        headings = self.names if self.hint else range(len(self.names))
        starts = range(0, len(self.probabilities), _ROWS_AT_ONCE)
        for start in with_progress(starts, "Listing the links' reasons, part"):
            rows = slice(start, start + _ROWS_AT_ONCE)
            ends = dict(zip(("source", "target"), self.edges[:, rows], strict=True))
            p = self.probabilities[rows]
            columns = {end: self.data.ids[nodes] for end, nodes in ends.items()}
            if types := self.data.types:
                columns |= {f"{end}_type": types.names_of(nodes) for end, nodes in ends.items()}
                names = pd.Index([relation.name for relation in types.relations])
                columns["relation"] = names[types.edge_relations[rows][: len(p)].numpy()]
            columns["factor"] = p.argmax(axis=1)
            columns |= {f"p_{name}": column for name, column in zip(headings, p.T, strict=True)}
            if self.agreement:
                columns["stability"] = self.agreement.by_edge[rows]
            columns["reason"] = pd.array(self.reasons[rows], TEXT)
            yield pd.DataFrame(columns)

    def by_relation(self) -> pd.DataFrame:
        """Return, for a typed graph, the share of each relation's edges that each factor has."""
        types = self.data.types
        if types is None:
            raise InputError(f"{self.data.name} has no relations.")
        codes = types.edge_relations[: len(self.probabilities)].numpy()
        shares = pd.crosstab(codes, self.factors, normalize="index")
        shares = shares.reindex(columns=range(self.probabilities.shape[1]), fill_value=0.0)
        names = pd.Index([str(types.relations[code]) for code in shares.index], name="relation")
        return shares.set_axis(names).rename_axis(columns="factor")


def explain(
    model: TrainedModel,
    graph: Any,
    *,
    layer: int = 1,
    device: DeviceName = None,
    as_is: bool = False,
    **reading: Any,
) -> Explanation:
    """Find each edge's probabilities over the reasons that were named, or else over the channels
    of a routing layer.

    Memory grows with edges x K, and with nodes x K x d.

    Args:
        model: What ``fit`` trained or ``load_model`` opened.
        graph, device, as_is, **reading: As for the model's ``predict``.
        layer: From 1. The link loss trains the first.

    Returns:
        The ``probabilities``, with ``table()`` to list them by id, and ``warnings`` that say
        if they should not be trusted.

    Example:
        >>> from disen_dgl import fit, load
        >>> club = load("karate")
        >>> model = fit(club, recipe="paper", channels=2, epochs=5).model
        >>> list(explain(model, club).table().columns)
        ['source', 'target', 'factor', 'p_0', 'p_1', 'reason']
    """
    if not isinstance(model, TrainedModel) or not (model.namer or model.network.traits.routes):
        raise InputError(
            "Only a trained DisenGCN or residual network has channels to explain edges."
        )
    check_counts(layer=layer)
    layers = 1 if model.namer else len(model.networks[0].computation().routing_layers)
    if layer > layers:
        raise InputError(f"There is no layer {layer}: the model has {layers} that route.")
    device = model.checked_device(device)
    data = model.read_unchecked(graph, **reading)
    if not as_is:
        check_columns(model.description, data)
    if not data.num_edges:
        raise InputError(f"{data.name} has no edges to explain.")
    if model.namer:
        return _by_named_reasons(model, data)
    assert isinstance(model, EmbeddingModel)  # since it routes
    return _by_routing(model, data, layer, device)


def _by_named_reasons(model: TrainedModel, data: GraphData) -> Explanation:
    edges, _ = _links(data)
    reasons = model.namer.reasons(data)
    return Explanation(
        model=model,
        data=data,
        edges=edges,
        probabilities=reasons.of(edges),
        agreement=None,
        layer=1,
        names=reasons.names,
        hint=model.namer.task.hint,
        findings=model.namer.findings(data),
    )


def _by_routing(
    model: EmbeddingModel, data: GraphData, layer: int, device: torch.device
) -> Explanation:
    edges, rows_of = _links(data)

    def probabilities(restart: int) -> NDArray[np.float32]:
        sums = None
        for ids, p in model.edge_probabilities(data, device, restart, layer):
            sums = p.new_zeros(edges.shape[1], p.shape[1]) if sums is None else sums
            sums.index_add_(0, rows_of(ids), p)
        assert sums is not None
        return checked_finite(sums, data).div_(sums.sum(1, keepdim=True)).numpy()

    restarts = range(1, len(model.networks))
    others = [probabilities(each).argmax(axis=1).astype(np.int16) for each in restarts]
    found = probabilities(0)
    agreed = agreement([found, *others]) if others else None
    factors = found.argmax(axis=1)
    count = found.shape[1]
    is_noise = trust.fits_noise(model, data)
    explained = trust.explained_links(model, factors, agreed) & (not is_noise)
    return Explanation(
        model=model,
        data=data,
        edges=edges,
        probabilities=found,
        names=fitting_names(data, edges, np.where(explained, factors, count), count),
        explained=explained,
        agreement=agreed,
        layer=layer,
        fits_noise=is_noise,
    )


def _links(data: GraphData) -> tuple[NDArray[Any], Callable[[Tensor], Tensor]]:
    """Return the links, and a function from edge ids to their places among them."""
    ends, nodes = data.adjacency.ends(), len(data.ids)
    if data.directed:
        return ends, lambda ids: ids
    if data.types:  # the second half of its edges reverses the first
        half = ends.shape[1] // 2
        return ends[:, :half], lambda ids: ids % half
    keys = link_keys(ends[0], ends[1], nodes, directed=False)
    pairs = np.sort(keys[ends[0] < ends[1]])
    edges = np.stack(np.divmod(pairs, nodes))
    return edges, lambda ids: torch.from_numpy(pairs.searchsorted(keys[ids.numpy()]))
