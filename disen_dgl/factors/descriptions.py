"""What each factor is like: its verdict, and true statements on what its links have in common."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from disen_dgl.data.container import GraphData
from disen_dgl.data.tables.table import listed
from disen_dgl.factors.explanation import Explanation
from disen_dgl.factors.nodes import node_names
from disen_dgl.factors.patterns import Pattern, contrasts, patterns_of

_NAMED, _HUBS, _STATEMENTS = 5, 3, 4
# A statement must be true of this share of a factor's links, and of this much less of the others.
_SUBSTANTIAL, _MARGIN = 0.3, 0.15
# Going through the columns is the slow part, and a page and a summary both need it.
_BY_COLUMN: WeakKeyDictionary[Explanation, list[Any]] = WeakKeyDictionary()


@dataclass(frozen=True)
class FactorDescription:
    """One factor, in words.

    Attributes:
        links, share: The links that are given this reason. Unexplained ones do not count.
        stability: Cohen's kappa between independent runs, if there are several.
        statements: What its links have in common, the most telling first.
        nodes: Those with the most of its links, beyond what its share predicts.
    """

    factor: int
    name: str
    links: int
    share: float
    stability: float | None
    trusted: bool
    verdict: str
    statements: list[str]
    nodes: list[str]


def describe_factors(
    explanation: Explanation, chosen: ArrayLike | None = None
) -> Iterator[FactorDescription]:
    """Describe the factors with the numbers ``chosen``, or all."""
    data, edges, agreement = explanation.data, explanation.edges, explanation.agreement
    reasons, count = explanation.reasons.codes, len(explanation.names)
    degrees = np.bincount(edges.ravel(), minlength=len(data.ids))
    if explanation not in _BY_COLUMN:
        patterns = patterns_of(data, edges, reasons)
        _BY_COLUMN[explanation] = [
            (each.subject, _statements(each, reasons, count)) for each in patterns
        ]
    by_column = _BY_COLUMN[explanation]
    if explanation.hint == "columns":  # whose links share their column by construction
        by_column = [each for each in by_column if each[0] not in explanation.names]
    for factor in range(count) if chosen is None else np.asarray(chosen).tolist():
        own = reasons == factor
        touched = np.bincount(edges[:, own].ravel(), minlength=len(degrees))
        typical = _largest_positive(touched - own.mean() * degrees)
        names = node_names(data, typical)
        hubs = np.asarray(np.isin(edges, typical[:_HUBS]).any(axis=0))
        at_hubs = Pattern("", f"have one of {listed(names[:_HUBS])} at an end", hubs)
        candidates = [*by_column, ("", _statements(at_hubs, reasons, count))]
        trusted, verdict = explanation.verdict(factor)
        yield FactorDescription(
            factor=factor,
            name=explanation.names[factor],
            links=int(own.sum()),
            share=float(own.mean()),
            stability=float(agreement.by_channel[factor]) if agreement else None,
            trusted=trusted,
            verdict=verdict,
            statements=_most_telling(candidates, factor),
            nodes=names,
        )


def _statements(
    pattern: Pattern, reasons: NDArray[Any], count: int
) -> dict[int, tuple[float, str]]:
    """Return, for each factor in which the pattern stands out, by how much, and the sentence."""
    among = such = ""
    if pattern.known is not None and not pattern.known.all():
        among, such = f" with {pattern.subject} known at both ends", "such "
    return {
        factor: (
            each.margin,
            f"{each.holding:,} of its {each.links:,} links{among} {pattern.phrase}, "
            f"against {each.usual:.0%} of other {such}links.",
        )
        for factor, each in contrasts(pattern, reasons, count).items()
        if each.rate >= _SUBSTANTIAL and each.margin >= _MARGIN
    }


def _most_telling(
    candidates: list[tuple[str, dict[int, tuple[float, str]]]], factor: int
) -> list[str]:
    """Return the factor's best statements, with no more than one on a subject."""
    own = [(subject, *found[factor]) for subject, found in candidates if factor in found]
    best: dict[str, str] = {}
    for subject, _, sentence in sorted(own, key=lambda each: -each[1]):
        best.setdefault(subject, sentence)
    return list(best.values())[:_STATEMENTS]


def classes_of(data: GraphData) -> tuple[NDArray[Any], sparse.csr_array]:
    """Return each node's one class number, or -1, and a sparse (nodes, classes) of memberships."""
    labels, none = data.labels.numpy(), np.full(len(data.ids), -1)
    if data.multilabel:
        return none, sparse.csr_array(labels)
    numbers = labels if data.class_names else none
    nodes = np.flatnonzero(numbers >= 0)
    ones = (np.ones(len(nodes)), (nodes, numbers[nodes]))
    return numbers, sparse.csr_array(ones, (len(numbers), data.num_classes))


def _largest_positive(values: NDArray[Any]) -> NDArray[Any]:
    places = np.argsort(-values, kind="stable")[:_NAMED]
    return places[values[places] > 0]
