"""Facts about one node's links that a person can check, in the files or the table of reasons."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from disen_dgl.factors.explanation import Explanation
from disen_dgl.factors.nodes import node_names
from disen_dgl.factors.traits import coded_columns

_NAMED, _COLUMNS = 3, 4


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
    edges, reasons = found.edges, found.reasons.codes
    near = np.zeros(len(found.data.ids), bool)
    near[edges[:, (edges == node).any(axis=0)]] = True
    among = near[edges].all(axis=0)
    links: dict[int, dict[int, int]] = {}  # the reason, by both ends
    for first, second, reason in zip(*edges[:, among].tolist(), reasons[among], strict=True):
        links.setdefault(first, {})[second] = links.setdefault(second, {})[first] = reason
    names = dict(zip(links, node_names(found.data, np.array(list(links), int)), strict=True))
    explained = found.explained[rows]
    for other, reason, has_reason in zip(others.tolist(), reasons[rows], explained, strict=True):
        common = sorted(links[other].keys() - {node})
        alike = [each for each in common if links[node][each] == links[other][each] == reason]
        phrase = f"{len(common):,} neighbour{'s' * (len(common) > 1)} in common"
        if alike and has_reason:
            phrase += f", {len(alike):,} for the same reason"
        shown = alike if alike and has_reason else common
        listing = ", ".join(
            [*map(names.__getitem__, shown[:_NAMED]), *["..."] * (len(shown) > _NAMED)]
        )
        yield [f"{phrase} ({listing})"] if common else []


def _other_links(
    found: Explanation, rows: NDArray[Any], others: NDArray[Any]
) -> Iterator[list[str]]:
    edges, reasons, nodes = found.edges, found.reasons.codes, len(found.data.ids)
    degrees, alike = np.bincount(edges.ravel(), minlength=nodes)[others], np.zeros(len(rows), int)
    for reason in np.unique(reasons[rows][found.explained[rows]]):
        counts = np.bincount(edges[:, reasons == reason].ravel(), minlength=nodes)
        alike = np.where(reasons[rows] == reason, counts[others], alike)
    for count, degree in zip(alike, degrees, strict=True):
        yield [f"{count:,} of the neighbour's {degree:,} links have this reason"] * int(count > 1)
