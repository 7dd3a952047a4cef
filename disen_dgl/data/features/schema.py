"""How a graph was made into a model's input, and that rule as JSON."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any, NamedTuple

from disen_dgl.data.choices import Choices
from disen_dgl.data.features.columns import SENTENCES, WORDS, Column
from disen_dgl.data.features.edge_columns import EdgeEncoding
from disen_dgl.data.features.encoding import Encoding, MatrixRule
from disen_dgl.data.features.text import Encoder
from disen_dgl.data.types import Relation

NODE, EDGE = "node", "edge"  # a plain graph's one type and relation


class RelationRule(NamedTuple):
    """A relation, its reverse unless the graph is directed, and its median weight."""

    relation: Relation
    reverse: Relation | None
    typical_weight: float | None


@dataclass(frozen=True)
class Schema:
    """The rules that made a graph into a model's input, and can make another the same way.

    Attributes:
        encodings: By node type, in the order of their columns.
        labelled: A typed graph's types that have labels.
    """

    encodings: Mapping[str, Encoding]
    rules: tuple[RelationRule, ...]
    directed: bool
    choices: Choices
    typed: bool = False
    labelled: tuple[str, ...] = ()
    edges: EdgeEncoding = field(default_factory=EdgeEncoding)

    @property
    def encoding(self) -> Encoding:
        """The one encoding of a graph without types."""
        return self.encodings[NODE]

    @property
    def earlier_rules(self) -> bool:
        """Whether the graph is split as for a checkpoint or study of format 1."""
        return self.choices.earlier_rules

    @property
    def weighted(self) -> bool:
        return any(rule.typical_weight is not None for rule in self.rules)

    @property
    def text_width(self) -> int:
        """How many of the features come from text."""
        columns = (column for each in self.encodings.values() for column in each.columns)
        return sum(column.width for column in columns if column.kind in (WORDS, SENTENCES))

    @property
    def wide_sources(self) -> list[slice]:
        """The features of each text, adjacency, or other column or array that gives many."""
        return [place for place, wide in self._sources() if wide]

    @property
    def narrow_features(self) -> tuple[int, ...]:
        """The places of all other features."""
        narrow = (range(own.start, own.stop) for own, wide in self._sources() if not wide)
        return tuple(itertools.chain(*narrow))

    def _sources(self) -> Iterator[tuple[slice, bool]]:
        start = 0
        for width, wide in (part for each in self.encodings.values() for part in each.parts()):
            yield slice(start, start := start + width), wide

    @property
    def width(self) -> int:
        return max(sum(encoding.width for encoding in self.encodings.values()), 1)

    @property
    def relations(self) -> tuple[Relation, ...]:
        """The relations that a model tells apart."""
        return relations_of(self.rules) if self.typed else ()

    def for_array_features(self, width: int) -> "Schema":
        """Return the schema of the same graph, with an array as its only features."""
        first, *others = self.encodings
        encodings = {first: Encoding(matrix=MatrixRule(width)), **dict.fromkeys(others, Encoding())}
        return replace(self, encodings=encodings)

    def with_encoder_at(self, name: str) -> "Schema":
        """Return the schema with its sentence encoder under another name or folder."""

        def moved(rule: Any) -> Any:
            columns = (
                replace(each, encoder=each.encoder and each.encoder._replace(name=name))
                for each in rule.columns
            )
            return replace(rule, columns=tuple(columns))

        encodings = {kind: moved(each) for kind, each in self.encodings.items()}
        return replace(self, encodings=encodings, edges=moved(self.edges))

    def feature_columns(self) -> dict[str, slice]:
        stops = list(itertools.accumulate(each.width for each in self.encodings.values()))
        return dict(zip(self.encodings, map(slice, [0, *stops], stops), strict=True))

    def feature_names(self) -> list[str]:
        return [
            f"{kind}: {name}" if self.typed else name
            for kind, encoding in self.encodings.items()
            for name in encoding.names()
        ]


def plain_schema(
    encoding: Encoding, directed: bool, typical_weight: float | None, choices: Choices
) -> Schema:
    rule = RelationRule(Relation(NODE, EDGE, NODE), None, typical_weight)
    return Schema({NODE: encoding}, (rule,), directed, choices)


def relations_of(rules: Sequence[RelationRule]) -> tuple[Relation, ...]:
    return tuple(dict.fromkeys(each for rule in rules for each in rule[:2] if each))


def schema_to_json(schema: Schema) -> dict[str, Any]:
    """Return a schema as JSON. Types and relations are lists, since their order counts."""
    return {
        "file_columns": schema.choices.to_json(),
        "directed": schema.directed,
        "typed": schema.typed,
        "relations": [rule._asdict() for rule in schema.rules],
        "edges": asdict(schema.edges),
        "node_types": [
            {"name": name, "labelled": name in schema.labelled, **_encoding_to_json(encoding)}
            for name, encoding in schema.encodings.items()
        ],
    }


def schema_from_json(stored: dict[str, Any]) -> Schema:
    rules = (
        RelationRule(
            Relation(*each["relation"]),
            each["reverse"] and Relation(*each["reverse"]),
            each["typical_weight"],
        )
        for each in stored["relations"]
    )
    edges = stored.get("edges", asdict(EdgeEncoding()))  # none in model 3 or partition 1
    return Schema(
        edges=EdgeEncoding(_columns_from_json(edges["columns"]), edges["repeats"]),
        encodings={each["name"]: _encoding_from_json(each) for each in stored["node_types"]},
        rules=tuple(rules),
        directed=stored["directed"],
        choices=Choices.from_json(stored["file_columns"]),
        typed=stored["typed"],
        labelled=tuple(each["name"] for each in stored["node_types"] if each["labelled"]),
    )


def schema_from_format_1(stored: dict[str, Any]) -> Schema:
    """Return the schema of a model of format 1, which has one node type and one relation."""
    relation = stored["relations"][EDGE]
    encoding = _encoding_from_json(stored["node_types"][NODE])
    choices = Choices.from_json(stored["file_columns"])
    return plain_schema(encoding, relation["directed"], relation["typical_weight"], choices)


def _encoding_to_json(encoding: Encoding) -> dict[str, Any]:
    return {
        "columns": [asdict(column) for column in encoding.columns],
        "matrix": encoding.matrix and asdict(encoding.matrix),
        "neighbours": encoding.neighbours,  # asdict would copy each of millions of ids
    }


def _encoding_from_json(stored: dict[str, Any]) -> Encoding:
    return Encoding(
        columns=_columns_from_json(stored["columns"]),
        matrix=stored["matrix"] and MatrixRule(**_frozen(stored["matrix"])),
        neighbours=_frozen(stored)["neighbours"],
    )


def _columns_from_json(stored: Sequence[dict[str, Any]]) -> tuple[Column, ...]:
    def column(fields: dict[str, Any]) -> Column:
        if encoder := fields.get("encoder"):
            fields["encoder"] = Encoder(encoder[0], encoder[1], tuple(encoder[2]))
        return Column(**fields)

    return tuple(column(_frozen(each)) for each in stored)


def _frozen(fields: dict[str, Any]) -> dict[str, Any]:
    return {
        key: tuple(value) if isinstance(value, list) else value for key, value in fields.items()
    }
