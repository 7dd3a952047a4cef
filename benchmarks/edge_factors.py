"""Whether the channels find an edge's factor: on planted graphs, and on real ones.

python benchmarks/edge_factors.py [planted] [losses] [shapes] [channels] [real] [recurrence]
    [large] [--graphs 5]

The planted graphs have the seeds 0, 1, ...; the method was developed on others.
"""

import itertools
import os
import statistics
import time
from dataclasses import replace
from pathlib import Path
from typing import Any

import common
import networkx as nx
import numpy as np
import pandas as pd
from scipy import io, sparse
from sklearn.cluster import KMeans

from disen_dgl import factors, fit, load, spectral
from disen_dgl.factors.found.communities import community_beliefs
from disen_dgl.fitting.planning import resolve

COUNTS = (4, 6, 8)
LARGE_NODES, SCORED_EDGES = 250_000, 200_000
SHAPES = [(3, 500, 8, 30), (3, 2000, 40, 36), (4, 1500, 6, 44), (5, 500, 10, 50), (5, 2000, 20, 50)]


def oracle(graph: factors.Planted) -> float:
    """Return the edge accuracy that the true communities give, with ties broken at random."""
    shared = np.equal(*graph.communities[graph.edges])
    return factors.score(
        shared + np.random.default_rng(0).random(shared.shape) / 2, graph.factors
    ).accuracy


def judged(graph: factors.Planted, **settings: Any) -> tuple[float, float, float]:
    """Fit the recipe ``explain``. Return the edge accuracy, its runs' agreement, and its score."""
    result = fit(graph.data, recipe="explain", channels=graph.factors.shape[1], **settings)
    found = factors.explain(result.model, graph.data)
    accuracy = factors.score(found.probabilities, graph.factors).accuracy
    return accuracy, found.agreement.overall if found.agreement else np.nan, result.test


def planted(graphs: int) -> None:
    common.print_header(
        *("Factors", "Labels", "Edge accuracy", "True communities"),
        *("Agreement of runs", "Test micro-F1, or link likelihood"),
    )
    for labels, count in itertools.product((True, False), COUNTS):
        drawn = [factors.planted(count, seed=seed) for seed in range(graphs)]
        accuracy, agreement, test = zip(*(judged(g, labels=labels) for g in drawn), strict=True)
        common.print_row(
            *(count, "yes" if labels else "no", common.percent(accuracy)),
            f"{100 * statistics.fmean(map(oracle, drawn)):.1f}",
            f"{statistics.fmean(agreement):.2f}",
            common.percent(test) if labels else f"{statistics.fmean(test):.2f}",
        )


def losses(graphs: int) -> None:
    """What the community loss and the link loss each add: one run on each graph, with labels."""
    ways = {"Link loss alone": {"guide": 0}, "Labels alone": {"guide": 0, "link_loss": 0}}
    common.print_header("Four factors", "Edge accuracy", "Test micro-F1")
    for name, way in ways.items():
        rows = [judged(factors.planted(4, seed=seed), restarts=1, **way) for seed in range(graphs)]
        common.print_row(
            name, common.percent([row[0] for row in rows]), common.percent([row[2] for row in rows])
        )


def shapes(graphs: int) -> None:
    """One graph of each shape, without labels."""
    common.print_header(
        "Factors, nodes, communities, degree", "Edge accuracy", "True communities", "Agreement"
    )
    for shape in SHAPES:
        graph = factors.planted(*shape)
        accuracy, agreement, _ = judged(graph, labels=False)
        cells = (f"{100 * accuracy:.1f}", f"{100 * oracle(graph):.1f}", f"{agreement:.2f}")
        common.print_row(", ".join(map(str, shape)), *cells)


def channels(graphs: int) -> None:
    """Held-out link likelihood against the number of channels."""
    counts = range(2, 7)
    common.print_header("True factors", *(f"K = {count}" for count in counts))
    for count in (3, 4):
        data = factors.planted(count, degree=10 * count).data
        tried = fit(data, labels=False, channels=counts, restarts=1).candidates
        common.print_row(count, *(f"{each.valid:.2f}" for each in tried))


def propagated(nodes: int) -> list[str]:
    """Return a row's cells, for belief propagation alone on four factors, without labels."""
    graph = factors.planted(4, nodes)
    settings = resolve(graph.data, "explain", {"labels": False}).candidates[0]
    started = time.perf_counter()
    beliefs = community_beliefs(graph.data, settings, seed=0).numpy()
    seconds, peak = time.perf_counter() - started, common.megabytes("VmHWM") / 1000
    scored = slice(None, None, max(len(graph.factors) // SCORED_EDGES, 1))
    sample = replace(graph, edges=graph.edges[:, scored], factors=graph.factors[scored])
    found = factors.score(np.einsum("ekc,ekc->ek", *beliefs[sample.edges]), sample.factors)
    accuracies = (f"{100 * each:.1f}" for each in (found.accuracy, oracle(sample)))
    return [f"{nodes:,}", f"{len(graph.factors):,}", f"{seconds:.0f}", f"{peak:.1f}", *accuracies]


def large(graphs: int) -> None:
    common.print_header(
        "Nodes", "Links", "Seconds", "Peak, GB", "Edge accuracy", "True communities"
    )
    common.print_row(*common.in_new_process(propagated, LARGE_NODES))


def pairs_with_a_common_neighbour(links: Any, nodes: int) -> np.ndarray:
    """Return the pairs of sources that share a target: two papers by one author, say."""
    members = sparse.csr_array((np.ones(links.shape[1]), tuple(links)), (nodes, links[1].max() + 1))
    pairs = sparse.triu(members @ members.T, 1)
    return np.stack([pairs.row, pairs.col])


def real_relations(folder: Path) -> dict[str, list[np.ndarray]]:
    """Return each real graph's linked pairs, by relation."""
    acm = [np.loadtxt(folder / f"acm_heco/{name}.txt", int).T for name in ("pa", "ps")]
    imdb = load(folder / "hgb/IMDB.zip").heterograph()
    casts = [r for r in imdb.canonical_etypes if r[0] == "movie" and r[2] in ("director", "actor")]
    movies = [np.stack(imdb.edges(etype=relation)) for relation in casts]
    layers = np.loadtxt(folder / "multiplex_aarhus/CS-Aarhus_multiplex.edges", int)
    return {
        "ACM": [pairs_with_a_common_neighbour(each, 4019) for each in acm],
        "IMDB": [pairs_with_a_common_neighbour(each, imdb.num_nodes("movie")) for each in movies],
        "Aarhus": [np.sort(layers[layers[:, 0] == k, 1:3].T, 0) for k in range(1, 6)],
    }


def balanced(relations: list[np.ndarray], seed: int) -> pd.DataFrame:
    """Draw equally many pairs of each relation. A pair drawn for several has the factor -1."""
    random, size = np.random.default_rng(seed), min(each.shape[1] for each in relations)
    drawn = pd.concat(
        pd.DataFrame(random.permutation(pairs.T)[:size], columns=["source", "target"]).assign(
            factor=k
        )
        for k, pairs in enumerate(relations)
    )
    drawn.loc[drawn.duplicated(["source", "target"], keep=False).to_numpy(), "factor"] = -1
    return drawn.drop_duplicates().sort_values(["source", "target"])


def spectral_clusters(data: Any, edges: np.ndarray, count: int, seed: int) -> np.ndarray:
    """Cluster the edges by the products and distances of their ends' 16 leading eigenvectors."""
    vectors = spectral.leading_eigenpairs(spectral.normalized_adjacency(data), 16).vectors
    first, second = (vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-9))[edges]
    features = np.hstack([first * second, np.abs(first - second)])
    return KMeans(count, n_init=10, random_state=seed).fit_predict(features)


def real(graphs: int) -> None:
    """Balanced accuracy, with the relations' names hidden. Chance is that of random channels."""
    common.print_header(
        "Graph", "Edges", "DisenGCN", "Agreement", "Spectral k-means", "Chance", "Largest class"
    )
    for name, relations in real_relations(Path(os.environ["DISEN_DATA"])).items():
        rows, count = [], len(relations)
        for seed in range(min(graphs, 3)):
            pairs = balanced(relations, seed)
            data = load(pairs[["source", "target"]])
            found = factors.explain(fit(data, seed, channels=count).model, data)
            assert (found.table().source.astype(int) == pairs.source.to_numpy()).all()
            guesses = (
                found.probabilities,
                spectral_clusters(data, found.edges, count, seed),
                np.random.default_rng(seed).integers(count, size=len(pairs)),
                np.zeros(len(pairs), int),
            )
            scores = [factors.score(each, pairs.factor).balanced_accuracy for each in guesses]
            rows.append([found.agreement.overall, *scores])
        agreement, ours, *others = np.transpose(rows)
        cells = (common.percent(ours), f"{agreement.mean():.2f}", *map(common.percent, others))
        common.print_row(name, f"{len(pairs):,}", *cells)


def unhinted_graphs() -> dict[str, Any]:
    folder = Path(os.environ["DISEN_DATA"])
    return {
        "Reed98": load(io.loadmat(folder / "colleges/Reed98.mat")["A"]),
        "Reed98, with its columns": load(folder / "colleges/Reed98.mat"),
        "E-mail": load(folder / "user_files/email-Eu-core.txt"),
        "Random": load(nx.gnm_random_graph(1000, 20_000, seed=0)),
    }


def recurrence(graphs: int) -> None:
    """Whether two separate trainings, with no hint, give links the same reasons."""
    common.print_header("Graph", "Explained, seed 0", "Seed 1", "By both", "Agreement on those")
    for name, data in unhinted_graphs().items():
        found = [factors.explain(fit(data, seed, labels=False).model, data) for seed in (0, 1)]
        both = found[0].explained & found[1].explained
        kappa = factors.agreement([each.factors[both] for each in found]) if both.any() else None
        shares = (common.percent([each.mean()]) for each in (*(f.explained for f in found), both))
        common.print_row(name, *shares, f"{kappa.overall:.2f}" if kappa else "")


def main() -> None:
    parts = (planted, losses, shapes, channels, real, recurrence, large)
    common.run_parts(__doc__, parts, graphs=5)


if __name__ == "__main__":
    main()
