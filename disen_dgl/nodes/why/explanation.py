"""What ``why`` returns for a model of nodes."""

import json
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import pandas as pd

from disen_dgl.displayed import Displayed

STRONGEST = 3  # columns or neighbours, which are also removed together
_FAINT, _FAINT_CHANCE = 0.03, 0.005  # of the largest effect, and of a probability


class Flip(NamedTuple):
    """Without its links to these neighbours, the node gets this label."""

    ids: tuple[str, ...]
    names: tuple[str, ...]
    label: str


@dataclass(frozen=True, eq=False, kw_only=True)
class NodeExplanation(Displayed):
    """Why one node got its prediction.

    An ``effect`` is the ``value`` as it is, less the value without that thing: so what supports the
    answer is positive. Each table has the largest effect first.

    Attributes:
        prediction: Its row of ``predict``.
        class_: The class that is explained, or None for a number.
        value, usual: That class's probability, or the number; and its mean over the graph.
        columns: ``name``, ``value`` and ``effect``. A text has a row for each word.
        neighbours: ``id``, ``name``, ``label`` (if it is known and the model takes labels), the
            ``link`` in words, and ``effect``. ``alone`` is the effect of removing only that link.
            It differs where redundant neighbours share an effect.
        through: For the strongest neighbours, by ``id``: the effect of each ``part`` (their
            ``label``, a ``column`` or the ``link``'s columns), with its ``name`` and ``value``.
        together: Effects of removing several things at once: ``columns``, ``links``, ``labels``,
            and the ``strongest_columns`` and ``strongest_links``, of which there are up to three.
        flip: The fewest links that were found to change the label, or None.
    """

    id: str
    name: str
    prediction: dict[str, Any]
    class_: str | None
    value: float
    usual: float
    columns: pd.DataFrame = field(repr=False)
    neighbours: pd.DataFrame = field(repr=False)
    through: pd.DataFrame = field(repr=False)
    together: dict[str, float]
    flip: Flip | None
    warnings: tuple[str, ...]
    notes: tuple[str, ...] = field(repr=False)

    def worth_naming(self, table: pd.DataFrame, most: int) -> pd.DataFrame:
        """Return a table's rows with the largest effects of either sign, but for faint ones."""
        largest = pd.concat([self.columns.effect, self.neighbours.effect]).abs().max()
        faint = _FAINT * largest if self.class_ is None else min(_FAINT * largest, _FAINT_CHANCE)
        sizes = table.effect.abs()
        return table[(sizes > faint) & (sizes.rank(method="first", ascending=False) <= most)]

    def signed(self, effect: float) -> str:
        if self.class_ is not None:
            return f"{effect:+.0e}" if 0 < abs(effect) < 0.0005 else f"{effect:+.3f}"
        return f"{effect:+,.0f}" if abs(effect) >= 100 else f"{effect:+.3g}"

    def reasons(self, sign: int = 1) -> str:
        """Return, in one line, what raises the value most, or with a sign of -1 what lowers it."""
        texts = [
            *map(column_in_words, self.columns.name, self.columns.value),
            *map(_link_in_words, self.neighbours.name, self.neighbours.label, self.neighbours.link),
        ]
        both = pd.DataFrame(
            {"text": texts, "effect": [*self.columns.effect, *self.neighbours.effect]}
        )
        main = self.worth_naming(both[sign * both.effect > 0], STRONGEST)
        main = main.sort_values("effect", ascending=sign < 0)
        return "; ".join(f"{text} ({self.signed(effect)})" for text, effect in main.to_numpy())

    def to_dict(self) -> dict[str, Any]:
        """Return it as plain values, as ``--json`` prints it."""
        return {
            name.rstrip("_"): json.loads(value.to_json(orient="records"))
            if isinstance(value, pd.DataFrame)
            else value
            for name, value in vars(self).items()
            if name != "notes"
        } | {"flip": self.flip and self.flip._asdict()}


def about_neighbour(label: str, link: str) -> str:
    """Return a neighbour's known label and its link's columns, of which either may be blank."""
    return ", ".join(filter(None, [label and f"label = {label}", link]))


def _link_in_words(name: str, label: str, link: str) -> str:
    about = about_neighbour(label, link)
    return f"link to {name} [{about}]" if about else f"link to {name}"


def column_in_words(name: str, value: str) -> str:
    return f"{name}: {value}" if value else name
