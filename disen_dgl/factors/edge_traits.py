"""Traits of links from the edge table's own columns, such as a kind or a large amount."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from disen_dgl.data.container import GraphData
from disen_dgl.data.features.columns import CATEGORY, DATE, NUMBER, Column
from disen_dgl.data.link_hints import link_keys
from disen_dgl.data.tables.table import listed
from disen_dgl.factors.traits import STANDARD_ERRORS, Trait

_CUTS = (0.2, 0.4, 0.6, 0.8)  # the quantiles at which a number is cut
_NAMED = 6
_ENRICHED = 1.5  # times a factor's share of all links, for its share of one kind


def edge_traits(data: GraphData, edges: NDArray[Any], reasons: NDArray[Any]) -> Iterator[Trait]:
    """Yield ranges of each number, and of each column of kinds those that a reason favours."""
    own = data.provenance
    if not own.pair_features:
        return
    keys = link_keys(edges[0], edges[1], len(data.ids), data.directed)
    features, start = sparse.csc_array(own.pair_features.of(keys)), 0
    for column in own.schema.edges.columns:
        block, start = features[:, start : start + column.width], start + column.width
        if column.kind == CATEGORY:
            yield from _kinds(column, block[:, : len(column.categories)] > 0, reasons)
        elif column.kind in (NUMBER, DATE):
            values = block.toarray()
            yield from _ranges(column, column.unscaled(values[:, 0]), ~values[:, 1:].any(axis=1))


def _kinds(column: Column, members: Any, reasons: NDArray[Any]) -> Iterator[Trait]:
    sizes = np.ravel(members.sum(axis=0))
    for reason in np.unique(reasons):
        share, taken = np.mean(reasons == reason), members.T @ (reasons == reason).astype(int)
        beyond_chance = taken - share * sizes > STANDARD_ERRORS * np.sqrt(
            share * (1 - share) * sizes
        )
        chosen = np.flatnonzero(beyond_chance & (taken > min(_ENRICHED * share, 0.5) * sizes))
        chosen = chosen[np.argsort(-taken[chosen], kind="stable")]
        if names := [column.categories[each] for each in chosen]:
            phrase = f"have the {column.name} {listed(names, _NAMED)}"
            holds = np.ravel(members[:, chosen].sum(axis=1)) > 0
            name = f"{column.name} {', '.join([*names[:2], '...'] if len(names) > 3 else names)}"
            yield Trait(f"edge {column.name}", phrase, holds, name=name)


def _ranges(column: Column, values: NDArray[Any], known: NDArray[np.bool_]) -> Iterator[Trait]:
    if not known.any():
        return
    # Rounded, since the values have been through float32.
    digits = 0 if column.kind == DATE else 2 - int(np.floor(np.log10(column.spread)))
    values = values.round(digits + 2)
    for cut in np.unique(np.quantile(values[known], _CUTS).round(digits)).tolist():
        shown = f"{pd.Timestamp(cut, unit='D'):%Y-%m-%d}" if column.kind == DATE else f"{cut:.12g}"
        for words, holds in ((f"below {shown}", values < cut), (f"from {shown}", values >= cut)):
            phrase = f"have {column.name} {words.replace('from', 'at or above')}"
            yield Trait(f"edge {column.name}", phrase, holds & known, name=f"{column.name} {words}")
