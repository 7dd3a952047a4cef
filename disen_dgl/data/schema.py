"""How a graph was made into a model's input, and that rule as JSON."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

from disen_dgl.data.columns import Column
from disen_dgl.data.encoding import Encoding, MatrixRule

NODE, EDGE = "node", "edge"  # a plain graph's one type and relation


@dataclass(frozen=True)
class Schema:
    """With it, another graph can be made into input the same way.

    Attributes:
        typical_weight: The median edge weight, by which weights are scaled; None without any.
        columns: The files' columns, by role.
    """

    encoding: Encoding
    directed: bool
    typical_weight: float | None
    columns: Mapping[str, str]


def schema_to_json(schema: Schema) -> dict[str, Any]:
    relation = {"directed": schema.directed, "typical_weight": schema.typical_weight}
    return {
        "file_columns": dict(schema.columns),
        "relations": {EDGE: {"source": NODE, "target": NODE, **relation}},
        "node_types": {NODE: _encoding_to_json(schema.encoding)},
    }


def schema_from_json(stored: dict[str, Any]) -> Schema:
    relation = stored["relations"][EDGE]
    encoding = _encoding_from_json(stored["node_types"][NODE])
    return Schema(
        encoding, relation["directed"], relation["typical_weight"], stored["file_columns"]
    )


def _encoding_to_json(encoding: Encoding) -> dict[str, Any]:
    return {
        "columns": [asdict(column) for column in encoding.columns],
        "matrix": encoding.matrix and asdict(encoding.matrix),
        "neighbours": encoding.neighbours,  # asdict would copy each of millions of ids
    }


def _encoding_from_json(stored: dict[str, Any]) -> Encoding:
    return Encoding(
        columns=tuple(Column(**_frozen(column)) for column in stored["columns"]),
        matrix=stored["matrix"] and MatrixRule(**_frozen(stored["matrix"])),
        neighbours=_frozen(stored)["neighbours"],
    )


def _frozen(fields: dict[str, Any]) -> dict[str, Any]:
    return {
        key: tuple(value) if isinstance(value, list) else value for key, value in fields.items()
    }
