"""Reasons that the user names, on real graphs, beside the simple method for each kind of hint.

python benchmarks/named_reasons.py [columns] [examples] [--graphs REGEX] [--draws 3]
"""

import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import common
import numpy as np
import pandas as pd
from scipy import io, sparse
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score
from sklearn.preprocessing import normalize

from disen_dgl import factors, fit, load

Array = Any
MODELS = {"Ours": "hints", "Ours, not routed": "hints-uniform"}
COLLEGES, COLUMNS, KNOWN = ("Reed98", "JohnsHopkins55"), {"dorm": 4, "year": 5, "major": 2}, 0.3
RELATIONS = {  # the file, its separator, and the columns of the relation and the two ends
    "arXiv fields": ("arxiv_netscience_multiplex.edges", " ", [0, 1, 2]),
    "Airlines": ("routes.dat", ",", [0, 2, 4]),
    "Amazon": ("gatne_amazon_train.txt", " ", [0, 1, 2]),
}
EXAMPLES, FEWEST_PAIRS, MOST_RELATIONS, RESTART = 50, 200, 10, 0.15
DEVELOPMENT = 0.25  # of the pairs, on which the method was chosen. They are not scored here.


def college(name: str) -> tuple[Any, pd.DataFrame]:
    """Return the adjacency matrix, and the columns with 0 where a value is unknown."""
    stored = io.loadmat(Path(os.environ["DISEN_DATA"], "colleges", f"{name}.mat"))
    truth = pd.DataFrame(stored["local_info"][:, list(COLUMNS.values())], columns=list(COLUMNS))
    return sparse.csr_array(stored["A"], dtype=np.float32), truth.astype(int)


def regression_beliefs(adjacency: Any, values: Array) -> tuple[Array, Array]:
    """Return the values and each node's probabilities. A fifth of the known nodes picks whether
    rows are scaled, and the penalty."""
    known = np.flatnonzero(values)
    valid, train = known[::5], np.delete(known, np.s_[::5])

    def fitted(rows: Any, strength: float, nodes: Array) -> Any:
        return LogisticRegression(C=strength, max_iter=300).fit(rows[nodes], values[nodes])

    choices = [(adjacency, 0.1), (adjacency, 1.0)]
    choices += [(normalize(adjacency), strength) for strength in (3.0, 30.0)]
    rows, strength = max(
        choices, key=lambda each: fitted(*each, train).score(each[0][valid], values[valid])
    )
    model = fitted(rows, strength, known)
    beliefs = model.predict_proba(rows)
    beliefs[known] = values[known, None] == model.classes_
    return model.classes_, beliefs


def regression_answers(adjacency: Any, shown: pd.DataFrame, ends: Array) -> tuple[Any, list[Array]]:
    """Return the filled columns, and the links' reasons by each of four rules."""
    filled, rules = {}, []
    for name, column in shown.items():
        values = column.to_numpy()
        classes, beliefs = regression_beliefs(adjacency, values)
        filled[name] = classes[beliefs.argmax(axis=1)]
        shares, both = beliefs[values > 0].mean(axis=0), beliefs[ends].prod(axis=0)
        same = both.sum(axis=1)
        rate = same[(values[ends] > 0).all(axis=0)].mean()
        odds = same / (1.01 - same) * (1 - rate) / rate
        rules.append([same, same / (shares @ shares), both @ (1 / shares), odds])
    return pd.DataFrame(filled), list(np.argmax(rules, axis=0))


def college_scores(adjacency: Any, truth: pd.DataFrame, draw: int) -> Iterator[list[float]]:
    """Yield each method's accuracy in each column, and the balanced accuracy of its reasons."""
    known, random = np.zeros(len(truth), bool), np.random.default_rng(draw)
    known[random.permutation(len(truth))[: int(KNOWN * len(truth))]] = True
    shown, ends = truth.mul(known, axis=0), np.stack(sparse.triu(adjacency).nonzero())
    first, second = truth.to_numpy()[ends]
    shared = (first == second) & (first > 0)
    scored = (shared.sum(axis=1) == 1) & ~known[ends].all(axis=0)

    def scores(filled: pd.DataFrame, *reasons: Array) -> list[float]:
        right = (filled == truth).where(truth > 0)[~known].astype(float).mean()
        true = shared[scored].argmax(axis=1)
        return [*right, max(balanced_accuracy_score(true, each[scored]) for each in reasons)]

    nodes = shown.astype(str).where(shown > 0).rename_axis("id").reset_index()
    edges = pd.DataFrame({"source": ends[0], "target": ends[1]})
    data = load(edges, nodes=nodes, factors=list(COLUMNS))
    for name in MODELS.values():
        model = fit(data, draw, model=name).model
        filled = model.predict(data, only=truth.index)[list(COLUMNS)].astype(int)
        reasons = in_order(factors.explain(model, data), edges)[:, :-1].argmax(axis=1)
        yield scores(filled.set_axis(truth.index), reasons)
    filled, by_rule = regression_answers(adjacency, shown, ends)
    yield scores(filled, *by_rule)  # the test itself picks the baseline's rule


def in_order(found: Any, edges: pd.DataFrame) -> Array:
    """Return an explanation's probabilities for these edges, whose smaller end is first."""
    ends = np.sort(found.data.ids.astype(int).to_numpy()[found.edges], axis=0)
    wanted = pd.MultiIndex.from_frame(edges[["source", "target"]])
    return found.probabilities[pd.MultiIndex.from_arrays(list(ends)).get_indexer(wanted)]


def relation_graph(name: str) -> pd.DataFrame:
    """Return each linked pair once. ``true`` is its only relation, if that is kept, or -1."""
    file, separator, columns = RELATIONS[name]
    path = Path(os.environ["DISEN_DATA"], "relations", file)
    rows = pd.read_csv(path, sep=separator, header=None, dtype=str, keep_default_na=False)[columns]
    ends = np.sort(pd.factorize(rows.iloc[:, 1:].to_numpy().T.ravel())[0].reshape(2, -1), axis=0)
    rows = pd.DataFrame({"source": ends[0], "target": ends[1], "relation": rows.iloc[:, 0]})
    rows = rows[rows.source != rows.target].drop_duplicates()
    alone = rows.relation.where(~rows.duplicated(["source", "target"], keep=False))
    counts = alone.value_counts().reindex(rows.relation.value_counts().index)
    kept = counts.index[counts >= FEWEST_PAIRS][:MOST_RELATIONS]
    rows["true"] = pd.factorize(alone.where(alone.isin(kept)))[0]
    return (
        rows.drop_duplicates(["source", "target"]).drop(columns="relation").reset_index(drop=True)
    )


def draw_examples(edges: pd.DataFrame, draw: int) -> tuple[Array, Array]:
    """Return the rows of the examples, and which rows are scored."""
    true, random = edges.true.to_numpy(), np.random.default_rng(draw)
    own = (random.permutation(np.flatnonzero(true == each)) for each in range(true.max() + 1))
    examples, scored = np.concatenate([each[:EXAMPLES] for each in own]), true >= 0
    scored[true >= 0] = np.random.default_rng(12345).random(scored.sum()) >= DEVELOPMENT
    scored[examples] = False
    return examples, scored


def with_examples(edges: pd.DataFrame, examples: Array) -> pd.DataFrame:
    """Return the edges with a column ``kind``, which is blank except for the examples."""
    kinds = ("relation " + edges.true.astype(str)).where(edges.index.isin(examples))
    return edges[["source", "target"]].assign(kind=kinds)


def page_rank_relations(edges: pd.DataFrame, examples: Array) -> Array:
    ends, true = edges[["source", "target"]].to_numpy().T, edges.true.to_numpy()
    size = ends.max() + 1
    links = sparse.csr_array((np.ones(len(true)), tuple(ends)), (size, size))
    step, starts = normalize(links + links.T, "l1", axis=0), np.zeros((size, true.max() + 1))
    np.add.at(starts, (ends[:, examples], true[examples]), 1)
    ranks = starts
    for _ in range(50):
        ranks = RESTART * starts + (1 - RESTART) * (step @ ranks)
    return ranks[ends].prod(axis=0).argmax(axis=1)


def relation_scores(edges: pd.DataFrame, draw: int) -> Iterator[list[float]]:
    """Yield each method's balanced accuracy; for ours also the one it expects, and its mean
    confidence, with each relation counting alike."""
    examples, scored = draw_examples(edges, draw)
    data, true = load(with_examples(edges, examples), edge_label="kind"), edges.true[scored]
    for name in MODELS.values():
        result = fit(data, draw, model=name)
        found = factors.explain(result.model, data)
        p = in_order(found, edges)[scored]
        given = np.array([int(each.split()[1]) for each in found.names])[p.argmax(axis=1)]
        confidence = pd.Series(p.max(axis=1), true.index).groupby(true).mean().mean()
        yield [balanced_accuracy_score(true, given), result.test, confidence]
    yield [balanced_accuracy_score(true, page_rank_relations(edges, examples)[scored])]


def print_rows(graph: str, baseline: str, draws: int, scores: Callable[[int], Any]) -> None:
    by_method = zip(*(list(scores(draw)) for draw in range(draws)), strict=True)
    width = 0
    for method, rows in zip([*MODELS, baseline], by_method, strict=True):
        cells = list(map(common.percent, zip(*rows, strict=True)))
        width = max(width, len(cells))
        common.print_row(graph, method, *cells, *[""] * (width - len(cells)))


def columns(graphs: str, draws: int) -> None:
    """The columns are known for 30% of the nodes."""
    common.print_header("Graph", "Method", "Dorm", "Year", "Major", "Reasons")
    for name in filter(re.compile(graphs).search, COLLEGES):
        graph = college(name)
        print_rows(name, "Logistic regression", draws, lambda d, g=graph: college_scores(*g, d))


def examples(graphs: str, draws: int) -> None:
    """Fifty links of each relation are named."""
    common.print_header("Graph", "Method", "Balanced accuracy", "Expected", "Confidence")
    for name in filter(re.compile(graphs).search, RELATIONS):
        edges = relation_graph(name)
        print_rows(name, "PageRank", draws, lambda draw, own=edges: relation_scores(own, draw))


def main() -> None:
    common.run_parts(__doc__, (columns, examples), graphs="", draws=3)


if __name__ == "__main__":
    main()
