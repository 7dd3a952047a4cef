"""Every task on data with no signal. Scores must be at chance, and verdicts must find nothing.

python benchmarks/no_signal.py [--draws 100] [--cases REGEX]

The spectrum has its own script, spectrum_nulls.py.
"""

import logging
import re
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import common
import networkx as nx
import numpy as np
import pandas as pd

from disen_dgl import compare, factors, fit, load
from disen_dgl.factors.descriptions import describe_factors


class Outcome(NamedTuple):
    """One draw's test score, and whether each of its verdicts claims a finding."""

    score: float
    claims: list[bool]


class Case(NamedTuple):
    """``draw`` takes a seed, and settings for ``fit``."""

    score: str
    chance: float
    draw: Callable[..., Outcome]


def random_edges(nodes: int, links: int, seed: int) -> pd.DataFrame:
    """Return a random graph's rows, in random order. Each seed has ids of its own."""
    edges = nx.to_pandas_edgelist(nx.gnm_random_graph(nodes, links, seed))
    return (edges + seed * nodes).sample(frac=1, random_state=seed, ignore_index=True)


def random_nodes(nodes: int, seed: int) -> pd.DataFrame:
    random = np.random.default_rng(seed)
    columns = {"height": random.normal(size=nodes), "town": random.choice(list("pqrs"), nodes)}
    return pd.DataFrame({"id": np.arange(nodes) + seed * nodes, **columns})


def with_random_columns(edges: pd.DataFrame, seed: int) -> pd.DataFrame:
    random = np.random.default_rng([seed, 2])
    return edges.assign(
        sort=random.choice(list("uvwxyz"), len(edges)), amount=random.normal(size=len(edges))
    )


def random_text(count: int, seed: int) -> list[str]:
    words = np.random.default_rng([seed, 3]).zipf(1.3, (count, 12)) % 5000
    return [" ".join(f"w{each}" for each in row) for row in words]


def of_nodes(kind: str, seed: int, **settings: Any) -> Outcome:
    """The verdicts are the warning of a leak, and `compare`'s that the graph adds something."""
    random = np.random.default_rng([seed, 1])
    edges, nodes, reading = random_edges(300, 900, seed), random_nodes(300, seed), {}
    if kind == "values":
        nodes["label"], reading = random.normal(size=300), {"task": "regress"}
    elif kind == "several":
        nodes["label"] = [";".join(random.choice(list("abcd"), 2)) for _ in range(300)]
        settings["metric"] = "roc_auc"
    else:
        nodes["label"] = random.choice(list("abc"), 300)
    if kind == "timed":
        nodes["day"], edges["day"] = random.integers(100, size=300), random.integers(100, size=900)
        reading = {"split_by": "day"}
    if kind == "whole tables":
        edges, nodes["about"] = with_random_columns(edges, seed), random_text(300, seed)
    data = load(edges, nodes=nodes, **reading)
    models = "default,residual,residual-mlp,linear-graph,linear"
    found = compare(data, seed, runs=1, models=models, **settings)
    adds = any(re.match(r"The graph adds \d", each) for each in found.findings)
    return Outcome(found.models[0].test, [adds, any("a leak" in each for each in data.notes)])


def of_links(kind: str, seed: int, **settings: Any) -> Outcome:
    random, reading = np.random.default_rng([seed, 1]), {}
    edges = random_edges(4000, 3000, seed) if kind == "sparse" else random_edges(400, 2000, seed)
    if kind == "two-sided":
        edges["source"] = [f"cust{each}" for each in random.integers(300, size=len(edges))]
        edges["target"] = [f"prod{each}" for each in random.integers(100, size=len(edges))]
    elif kind == "reciprocal":
        edges = pd.concat([edges, edges.set_axis(["target", "source"], axis=1)])
        reading = {"directed": True}
    elif kind == "with edge columns":
        edges = with_random_columns(edges, seed)
    elif kind == "timed":  # links come again, and heavier
        again = edges.sample(500, random_state=seed).assign(weight=50)
        edges = pd.concat([edges.assign(weight=1), again])
        edges["day"], reading = random.integers(100, size=len(edges)), {"split_by": "day"}
    result = fit(load(edges, task="links", **reading), seed, **settings)
    return Outcome(result.scores["average_precision"], [])


def of_names(count: int, by_source: bool, seed: int, **settings: Any) -> Outcome:
    """Two random names: for random links, or one for each source of a sorted file's first rows."""
    random = np.random.default_rng([seed, 1])
    edges, names = random_edges(150, 1500 if by_source else 600, seed), np.array(["one", "two"])
    if by_source:
        edges = edges.sort_values("source", ignore_index=True)
    groups = edges.source.factorize()[0] if by_source else edges.index
    kinds = random.permutation(np.arange(groups[:count].max() + 1) % 2)
    edges["kind"] = pd.Series(names[kinds[groups[:count]]])
    return _explained(load(edges, edge_label="kind"), seed, settings)


def of_columns(seed: int, **settings: Any) -> Outcome:
    nodes = random_nodes(200, seed)
    nodes["town"] = nodes.town.mask(nodes.index % 2 == 0)
    return _explained(
        load(random_edges(200, 1000, seed), nodes=nodes, factors="town"), seed, settings
    )


def of_no_hint(seed: int, **settings: Any) -> Outcome:
    return _explained(load(random_edges(200, 1000, seed)), seed, {"channels": 2, **settings})


def _explained(data: Any, seed: int, settings: dict[str, Any]) -> Outcome:
    """A draw claims a finding if any reason is trusted."""
    result = fit(data, seed, **settings)
    described = describe_factors(factors.explain(result.model, data))
    claims = any(each.trusted for each in described if each.name != "none of these")
    return Outcome(result.test, [claims])


CASES = {
    "Labels": Case("accuracy", 1 / 3, partial(of_nodes, "labels")),
    "Labels, split by time": Case("accuracy", 1 / 3, partial(of_nodes, "timed")),
    "Labels, with text and edge columns": Case(
        "accuracy", 1 / 3, partial(of_nodes, "whole tables")
    ),
    "Several labels": Case("ROC AUC", 0.5, partial(of_nodes, "several")),
    "Values": Case("R2", 0, partial(of_nodes, "values")),
    **{
        f"Links, {kind}": Case("average precision", 0.5, partial(of_links, kind))
        for kind in ("plain", "sparse", "two-sided", "reciprocal", "timed", "with edge columns")
    },
    "20 named links": Case("balanced accuracy", 0.5, partial(of_names, 20, False)),
    "100 named links": Case("balanced accuracy", 0.5, partial(of_names, 100, False)),
    "200 links, named by source": Case("balanced accuracy", 0.5, partial(of_names, 200, True)),
    "A column": Case("accuracy", 0.25, of_columns),
    "No hint": Case("likelihood", 0, of_no_hint),
}


def measured(case: Case, draws: int, **settings: Any) -> tuple[list[float], list[bool]]:
    """Return the draws' scores, and all their verdicts."""
    outcomes = [case.draw(seed, **settings) for seed in range(draws)]
    return [each.score for each in outcomes], [claim for each in outcomes for claim in each.claims]


def table(draws: int, cases: str) -> None:
    logging.getLogger("disen_dgl").setLevel(logging.ERROR)
    common.print_header(
        "Random data", "Score", "Chance", "Mean", "Its error", "Verdicts that claim"
    )
    for name in filter(re.compile(cases).search, CASES):
        scores, claims = measured(CASES[name], draws)
        figures = (CASES[name].chance, np.mean(scores), np.std(scores) / draws**0.5)
        verdicts = f"{sum(claims)} of {len(claims)}" if claims else ""
        common.print_row(name, CASES[name].score, *(f"{each:.3f}" for each in figures), verdicts)


def main() -> None:
    common.run_parts(__doc__, (table,), draws=100, cases="")


if __name__ == "__main__":
    main()
