"""Facts about one node's links that a person can check, in the files or the table of reasons."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from disen_dgl.data.link_hints import link_keys
from disen_dgl.factors.explanation import Explanation
from disen_dgl.factors.nodes import node_names
from disen_dgl.factors.patterns import coded_columns
from disen_dgl.links.evidence import as_arrow, neighbours_in_words

_COLUMNS = 4


def evidence_for(
    found: Explanation, node: int, rows: NDArray[Any], predicted: pd.DataFrame | None
) -> list[list[str]]:
    """Return some phrases for each of the node's links in ``rows``.

    Args:
        predicted: What a model with factor columns fills in for these nodes, by node number.
    """
    others = found.edges[:, rows].sum(axis=0) - node
    facts = (
        _examples(found, rows),
        _shared_values(found, node, rows, others, predicted),
        _common_neighbours(found, node, rows, others),
        _other_links(found, rows, others),
    )
    return [[phrase for kind in each for phrase in kind] for each in zip(*facts, strict=True)]


def _examples(found: Explanation, rows: NDArray[Any]) -> Iterator[list[str]]:
    given: dict[tuple[int, ...], list[str]] = {}
    if examples := found.data.hints.examples:
        near = np.isin(examples.ends, found.edges[:, rows]).all(axis=0)
        for ends, code in zip(examples.ends.T[near].tolist(), examples.codes[near], strict=True):
            given.setdefault(tuple(ends), []).append(f"you labelled it {examples.names[code]}")
    return (given.get(tuple(ends), []) for ends in found.edges[:, rows].T.tolist())


def _shared_values(
    found: Explanation,
    node: int,
    rows: NDArray[Any],
    others: NDArray[Any],
    predicted: pd.DataFrame | None,
) -> Iterator[list[str]]:
    """Yield the values that both ends have: the reason's own first, and then the rarest."""
    columns = {name: (codes, values) for name, codes, values in coded_columns(found.data)}
    if found.model.settings.labels and not found.hint:  # the label is no input of its model
        columns.pop(found.data.schema.choices.label or "label", None)
    shared = [name for name, (codes, _) in columns.items() if codes[node] >= 0]
    shared.sort(key=lambda name: np.count_nonzero(columns[name][0] == columns[name][0][node]))
    for other, reason in zip(others, found.reasons[rows], strict=True):
        same = [name for name in shared if columns[name][0][other] == columns[name][0][node]]
        same.sort(key=lambda name: name != reason)
        phrases = [f"same {name} ({columns[name][1][columns[name][0][node]]})" for name in same]
        if predicted is not None and reason in predicted and reason not in same:
            ends = predicted.loc[[node, other]]
            if ends[reason].iloc[0] == ends[reason].iloc[1]:
                sure = ends[f"{reason}_confidence"].prod()
                phrases.insert(
                    0, f"probably same {reason} ({ends[reason].iloc[0]}, {sure:.0%} sure)"
                )
        yield phrases[:_COLUMNS]


def _common_neighbours(
    found: Explanation, node: int, rows: NDArray[Any], others: NDArray[Any]
) -> Iterator[list[str]]:
    edges = found.edges
    codes = found.reasons.codes.astype(int)
    near = np.union1d(node, edges[:, (edges == node).any(axis=0)])
    among = np.isin(edges, near).all(axis=0)
    # The reasons, plus 1, among the node's neighbours. Of several links between two, the last's.
    first, second = near.searchsorted(edges[:, among][:, ::-1])
    kept = np.unique(link_keys(first, second, len(near), directed=False), return_index=True)[1]
    entries = (codes[among][::-1][kept] + 1, (first[kept], second[kept]))
    reasons = sparse.csr_array(entries, (len(near), len(near)))
    reasons += reasons.T
    own = reasons[[near.searchsorted(node)]].toarray()[0]
    theirs = sparse.coo_array(reasons[near.searchsorted(others)])
    common = own[theirs.col] > 0
    owners, middle = theirs.row[common], theirs.col[common]
    wanted = np.where(found.explained[rows], codes[rows] + 1, 0)[owners]
    texts = neighbours_in_words(
        as_arrow(found.reasons[rows]),
        owners,
        middle,
        (theirs.data[common] == wanted) & (own[middle] == wanted),
        as_arrow(node_names(found.data, near)),
        np.bincount(edges.ravel())[near],
    )
    counts = np.bincount(owners, minlength=len(rows))
    return ([text] if count else [] for text, count in zip(texts.to_pylist(), counts, strict=True))


def _other_links(
    found: Explanation, rows: NDArray[Any], others: NDArray[Any]
) -> Iterator[list[str]]:
    edges = found.edges
    reasons = found.reasons.codes
    nodes = len(found.data.ids)
    degrees = np.bincount(edges.ravel(), minlength=nodes)[others]
    alike = np.zeros(len(rows), int)
    for reason in np.unique(reasons[rows][found.explained[rows]]):
        counts = np.bincount(edges[:, reasons == reason].ravel(), minlength=nodes)
        alike = np.where(reasons[rows] == reason, counts[others], alike)
    for count, degree in zip(alike, degrees, strict=True):
        phrase = f"{count:,} of the neighbour's {degree:,} links have this reason"
        yield [phrase] if count > 1 else []
