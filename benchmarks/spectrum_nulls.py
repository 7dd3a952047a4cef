"""How often `disen spectrum` claims a finding where there is none, and where there is one.

python benchmarks/spectrum_nulls.py [labels] [graphs] [planted] [--draws N]
"""

from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import Any

import common
import networkx as nx
import numpy as np
import pandas as pd

from disen_dgl import load, spectral
from disen_dgl.report.spectrum_meaning import meaning

# Headlines are judged by their words, as a user would, and not by what they say of themselves.
CLAIMS = {
    "Smoothing": r"The labels follow",
    "Division": r".* divides (clearly|loosely)|.* separate parts\.|.* has about \d+ groups",
    "Sides, parts or groups": r"The (sides|parts|groups) (partly )?follow",
    "Clusters": r"The clusters (partly )?follow",
}
Graph = Callable[[int], nx.Graph]  # from a seed
Labels = Callable[[int, np.random.Generator], Any]  # for so many nodes


def rare(count: int) -> Labels:
    return lambda nodes, random: np.where(random.permutation(nodes) < count, "rare", "usual")


def classes(count: int) -> Labels:
    return lambda nodes, random: random.integers(count, size=nodes).astype(str)


def few_known(nodes: int, random: np.random.Generator) -> Any:
    return np.where(random.permutation(nodes) < nodes // 4, classes(2)(nodes, random), None)


def several_each(nodes: int, random: np.random.Generator) -> Any:
    return [";".join(random.choice(list("abcd"), 1 + node % 2, False)) for node in range(nodes)]


def skewed(nodes: int, degree: float, seed: int) -> nx.Graph:
    """Chung and Lu's random graph, with degrees that follow a power law."""
    degrees = np.arange(1, nodes + 1) ** -0.7
    return nx.expected_degree_graph(degrees * degree / degrees.mean(), seed, selfloops=False)


def weighted(seed: int) -> nx.Graph:
    graph = nx.gnm_random_graph(100, 400, seed)
    weights = np.random.default_rng(seed).lognormal(sigma=1.5, size=400)
    nx.set_edge_attributes(graph, dict(zip(graph.edges, weights, strict=True)), "weight")
    return graph


def blocks(count: int, size: int, inside: float, across: float) -> tuple[Graph, Labels]:
    graph = partial(nx.planted_partition_graph, count, size, inside, across)
    return graph, lambda nodes, _: (np.arange(nodes) // size).astype(str)


LABELS: dict[str, Labels] = {
    "6 rare": rare(6),
    "2 rare": rare(2),
    "2 classes": classes(2),
    "20 classes": classes(20),
    "2 classes, a quarter known": few_known,
    "Several to a node": several_each,
    "Numbers": lambda nodes, random: random.lognormal(size=nodes),
}
GRAPHS: dict[str, Graph] = {
    "20 nodes, 30 links": partial(nx.gnm_random_graph, 20, 30),
    "100 nodes, 60 links": partial(nx.gnm_random_graph, 100, 60),
    "100 nodes, 150 links": partial(nx.gnm_random_graph, 100, 150),
    "100 nodes, 1,000 links": partial(nx.gnm_random_graph, 100, 1000),
    "100 nodes, 400 links, skewed weights": weighted,
    "100 nodes, skewed degrees": partial(skewed, 100, 3),
    "100 nodes, a tree with hubs": partial(nx.barabasi_albert_graph, 100, 1),
    "100 nodes, each of degree 3": partial(nx.random_regular_graph, 3, 100),
    "1,000 nodes, 650 links": partial(nx.gnm_random_graph, 1000, 650),
    "1,000 nodes, 1,500 links": partial(nx.gnm_random_graph, 1000, 1500),
    "1,000 nodes, skewed degrees": partial(skewed, 1000, 3),
}
PLANTED = {
    "2 blocks of 15": blocks(2, 15, 0.5, 0.05),
    "2 sparse blocks of 50": blocks(2, 50, 0.08, 0.005),
    "2 separate blocks of 50": blocks(2, 50, 0.2, 0),
    "3 blocks of 45": blocks(3, 45, 0.3, 0.01),
}


def claims(graph: Graph, labels: Labels, draws: int, clusters: int | None = 3) -> dict[str, float]:
    """Return the share of draws in which each kind of finding is claimed."""
    counts: Counter[str] = Counter()
    for seed in range(draws):
        drawn = graph(seed)
        values = pd.Series(labels(len(drawn), np.random.default_rng([seed, 1])))
        data = load(
            nx.to_pandas_edgelist(drawn),
            nodes=pd.DataFrame({"id": range(len(drawn)), "label": values}),
            task="regress" if values.dtype == float else None,
        )
        answers = meaning(data, spectral.analyze(data, k=3, clusters=clusters))
        headlines = pd.Series([answer.headline for answer in answers])
        counts.update(kind for kind, words in CLAIMS.items() if headlines.str.match(words).any())
    return {kind: counts[kind] / draws for kind in CLAIMS}


def print_table(title: str, cases: dict[str, tuple[Graph, Labels]], draws: int) -> None:
    common.print_header(title, *(f"{kind}, %" for kind in CLAIMS))
    for name, case in cases.items():
        common.print_row(name, *(f"{100 * share:.1f}" for share in claims(*case, draws).values()))


def labels(draws: int) -> None:
    graph = GRAPHS["100 nodes, 150 links"]
    print_table("Random labels", {name: (graph, each) for name, each in LABELS.items()}, draws)


def graphs(draws: int) -> None:
    print_table("Random graph", {name: (each, rare(6)) for name, each in GRAPHS.items()}, draws)


def planted(draws: int) -> None:
    """A tenth of the draws will do for shares near 100%, and a finding takes longer to test."""
    print_table("Planted classes", PLANTED, max(draws // 10, 1))


def main() -> None:
    common.run_parts(__doc__, (labels, graphs, planted), draws=200)


if __name__ == "__main__":
    main()
