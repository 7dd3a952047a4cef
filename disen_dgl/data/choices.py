"""The columns and other choices with which a graph was read. A model keeps them."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import Any


@dataclass(frozen=True, kw_only=True)
class Choices:
    """What was asked for or found out in reading. Most fields are named after their options.

    Attributes:
        label, labels: The one column of labels, or else the several columns of 0 and 1.
        link_time: The column of the edges' times.
        ids_as_text: The name under which the ids were also read as words.
        only_shown: The only node columns that output may speak of, for a model that is too old to
            list those that it ignored.
        kinds: Of the sources and of the targets, in a bipartite graph.
        missing_ends: The markers of ``missing`` that stood for an edge's end.
        notation: What ``decimal`` and ``day_first`` said.
        weight_format: The weights' decimal mark, if it was a comma.
        spellings: By column, what replaced each odd spelling of a class.
        task: ``links``, if the graph was read to find missing ones.
        link_shares, link_folds, link_fold: How the links are then split.
        earlier_rules: Whether it was split and encoded as for a checkpoint or study of format 1.
    """

    id: str | None = None
    source: str | None = None
    target: str | None = None
    weight: str | None = None
    source_type: str | None = None
    target_type: str | None = None
    relation: str | None = None
    node_type: str | None = None
    label: str | None = None
    labels: tuple[str, ...] = ()
    factors: tuple[str, ...] = ()
    edge_label: str | None = None
    link_time: str | None = None
    ids_as_text: str | None = None
    ignore: tuple[str, ...] = ()
    only_shown: tuple[str | None, ...] | None = None

    key: tuple[str, ...] = ()
    node_columns: tuple[str, ...] = ()
    kinds: tuple[str, ...] = ()
    skip_blank_ends: bool = False
    missing: tuple[str, ...] = ()
    missing_ends: tuple[str, ...] = ()
    notation: tuple[str, ...] = ()
    weight_format: str | None = None
    spellings: Mapping[str, Mapping[str, str]] | None = None

    task: str | None = None
    link_shares: tuple[float, ...] = ()
    link_folds: int | None = None
    link_fold: int | None = None
    earlier_rules: bool = False

    @property
    def label_columns(self) -> tuple[str, ...]:
        return self.labels or ((self.label,) if self.label else ())

    def updated(self, **changes: Any) -> "Choices":
        """Return a changed copy. A value that is None, or its field's default, changes nothing."""
        return replace(self, **_without_defaults(changes))

    def to_json(self) -> dict[str, Any]:
        made = _without_defaults(vars(self))
        return {name: list(own) if isinstance(own, tuple) else own for name, own in made.items()}

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> "Choices":
        made = {each.name: stored[each.name] for each in fields(cls) if each.name in stored}
        frozen: dict[str, Any] = {
            name: tuple(own) if isinstance(own, list) else own for name, own in made.items()
        }
        return cls(**frozen)


def _without_defaults(values: Mapping[str, Any]) -> dict[str, Any]:
    return {name: own for name, own in values.items() if own not in (None, getattr(Choices, name))}
