"""Compares the columns of a pair's two nodes: their numbers, their categories and their places."""

import re
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from disen_dgl.data.features.columns import CATEGORY, DATE, NUMBER, Column
from disen_dgl.data.features.schema import Schema
from disen_dgl.data.tables.table import name_key
from disen_dgl.links.link_set import Array, Pairs

_MOST = 24  # columns of each kind
_LATITUDE, _LONGITUDE = r".*latitude|lat", r".*longitude|lon|lng|long"
_NEAR = 1e-4  # of the spread of all places. Closer than this is the same place


class NodeColumns(NamedTuple):
    """Each has a row for each node.

    Attributes:
        numbers, places: NaN where missing. Latitude and longitude become a point on a sphere.
        categories: A code for each column, or -1.
    """

    numbers: Array
    categories: Array
    places: Array

    def compared(self, pairs: Pairs) -> list[Array]:
        """Return columns with a value for each pair."""
        first, second = self.categories[pairs]
        found = [*((first == second) & (first >= 0)).T]
        gaps = np.abs(np.subtract(*self.numbers[pairs]))
        found += [*np.nan_to_num(np.log(0.02 + gaps)).T, *np.nan_to_num(gaps, nan=1).T]
        if self.places.shape[1]:
            distance = np.linalg.norm(np.subtract(*self.places[pairs]), axis=1)
            # At several scales, since the very near may be as unlikely to link as the far.
            near = (np.exp(-distance / scale) for scale in (0.003, 0.01, 0.04, 0.16, 0.64))
            found += map(np.nan_to_num, (np.log(_NEAR + distance), *near))
        return found


def node_columns(features: Any, schema: Schema) -> NodeColumns:
    """Read the columns back from a graph's features."""
    numbers, categories = dict[Column, Array](), list[Array]()
    for kind, own in schema.feature_columns().items():
        start = own.start
        for column in schema.encodings[kind].columns:
            place, start = start, start + column.width
            if column.kind in (NUMBER, DATE):
                block = sparse.csr_array(features[:, place:start]).toarray()
                numbers[column] = np.where(block[:, 1:].any(axis=1), np.nan, block[:, 0])
            elif column.kind == CATEGORY:
                named = sparse.csr_array(features[:, place : start - column.has_rare])
                categories.append(named @ np.arange(1.0, named.shape[1] + 1) - 1)
    tables = ([*numbers.values()][:_MOST], categories[:_MOST], _places(numbers))
    empty = np.empty((features.shape[0], 0), np.float32)
    return NodeColumns(*(np.column_stack([empty, *each]) for each in tables))


def _places(numbers: dict[Column, Array]) -> list[Array]:
    """Return the nodes' coordinates, if two columns hold any, in units of about their spread."""

    def named(*patterns: str) -> list[Column]:
        found = [
            next((each for each in numbers if re.fullmatch(pattern, name_key(each.name))), None)
            for pattern in patterns
        ]
        return [each for each in found if each] if all(found) else []

    def values(column: Column) -> Array:
        return column.unscaled(numbers[column])

    if columns := named(_LATITUDE, _LONGITUDE):
        latitude, longitude = (np.radians(values(each)) for each in columns)
        spread = np.radians(max(each.spread for each in columns))
        ring = np.cos(latitude)
        points = [ring * np.cos(longitude), ring * np.sin(longitude), np.sin(latitude)]
        return [each / spread for each in points]
    columns = named("x", "y", "z") or named("x", "y")
    return [values(each) / max(other.spread for other in columns) for each in columns]
