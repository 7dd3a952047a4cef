"""A typed graph's node types and relations. Its edges are held flattened, like any graph's."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from torch import Tensor

from disen_dgl.data.tables.table import TEXT, as_text

# While a typed graph is read, a node's id is its *key*: its type, this mark, and its own id.
KEY_MARK = "\t"


class Relation(NamedTuple):
    """As DGL names an edge type."""

    source: str
    name: str
    target: str

    def __str__(self) -> str:
        return " ".join(self)


@dataclass(frozen=True, eq=False)
class Types:
    """
    Attributes:
        nodes: Each type's node numbers, which are consecutive.
        edge_relations: By edge id, a place in ``relations``. Unless the graph is directed, the
            second half of the edges reverses the first.
    """

    nodes: Mapping[str, range]
    relations: tuple[Relation, ...]
    edge_relations: Tensor

    def codes_of(self, nodes: NDArray[Any]) -> NDArray[Any]:
        return np.searchsorted([each.stop for each in self.nodes.values()], nodes, "right")

    def names_of(self, nodes: NDArray[Any]) -> pd.Index:
        return pd.Index(list(self.nodes), TEXT)[self.codes_of(nodes)]


def keys_of(types: Any, ids: Any) -> pd.Series:
    """``types`` is one name, or one for each id."""
    return (types if isinstance(types, str) else as_text(types)) + KEY_MARK + as_text(ids)


def split_keys(keys: pd.Index) -> tuple[dict[str, range], pd.Index]:
    """The types' nodes, and the nodes' own ids. The keys must be grouped by type."""
    codes, names = keys.str.replace(f"(?s){KEY_MARK}.*", "", regex=True).factorize()
    starts = np.searchsorted(codes, np.arange(len(names) + 1)).tolist()
    ids = keys.str.replace(f"^[^{KEY_MARK}]*{KEY_MARK}", "", regex=True)
    return dict(zip(names, map(range, starts, starts[1:]), strict=True)), ids
