"""A typed graph's node types and relations. Its edges are held flattened, like any graph's."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from disen_dgl.data.tables.table import TEXT, as_text
from disen_dgl.data.tensors import tensors_on_demand

# An id may occur in several types, so readers give a node a typed id: type, this mark, own id.
TYPE_MARK = "\t"


class Relation(NamedTuple):
    """An edge type, as DGL names one."""

    source: str
    name: str
    target: str

    def __str__(self) -> str:
        return " ".join(self)


@tensors_on_demand("edge_relations")
@dataclass(frozen=True, eq=False)
class Types:
    """Which nodes and edges of a flattened graph have which type.

    Attributes:
        nodes: Each type's node numbers, which are consecutive.
        edge_relations: By edge id, an index into ``relations``. Unless the graph is directed,
            the second half of the edges reverses the first.
    """

    nodes: Mapping[str, range]
    relations: tuple[Relation, ...]
    edge_relations: Any

    def codes_of(self, nodes: NDArray[Any]) -> NDArray[Any]:
        return np.searchsorted([each.stop for each in self.nodes.values()], nodes, "right")

    def names_of(self, nodes: NDArray[Any]) -> pd.Index:
        return pd.Index(list(self.nodes), TEXT)[self.codes_of(nodes)]


def typed_ids(types: Any, ids: Any) -> pd.Series:
    """Return each id with its type in front. ``types`` is one name, or one for each id."""
    return (types if isinstance(types, str) else as_text(types)) + TYPE_MARK + as_text(ids)


def types_of(keys: Any) -> Any:
    return keys.str.replace(f"(?s){TYPE_MARK}.*", "", regex=True)


def spoken(keys: Any) -> Any:
    """Return ids, typed or not, as a message shows them: ``film 1``."""
    return keys.str.replace(TYPE_MARK, " ")


def split_typed_ids(keys: pd.Index) -> tuple[dict[str, range], pd.Index]:
    """Return each type's node numbers, and the plain ids, of typed ids grouped by type."""
    codes, names = types_of(keys).factorize()
    starts = np.searchsorted(codes, np.arange(len(names) + 1)).tolist()
    ids = keys.str.replace(f"^[^{TYPE_MARK}]*{TYPE_MARK}", "", regex=True)
    return dict(zip(names, map(range, starts, starts[1:]), strict=True)), ids
