"""Which changes ``why`` tries for one node, and the tables that it makes of their effects."""

import functools
import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import logit
from torch import Tensor

from disen_dgl.graph_ops import dense
from disen_dgl.nodes.why.explanation import STRONGEST
from disen_dgl.nodes.why.inputs import Inputs, Item
from disen_dgl.nodes.why.measuring import Change, Surroundings
from disen_dgl.nodes.why.pieces import Array

_MEASURED = 20  # links, each removed alone. Of more, the others' effects are estimated
_LOOKED_INTO, _MOST_CUT = 5, 5  # neighbours
_MANY, _LITTLE = 4, 0.2  # so many neighbours share an effect, if none alone has this part of it
_NOTHING = 1e-5  # of the value: no more than rounding


@dataclass(frozen=True, eq=False)
class Question:
    """A node, and ``value``: the probability of a class, or the number, that outputs stand for."""

    around: Surroundings
    inputs: Inputs
    value: Callable[[Tensor], Array]
    of_class: bool

    def columns(self) -> tuple[pd.DataFrame, list[Item]]:
        """Return the table of its columns and words, and the item of each row."""
        items = self._items(0)
        changes = [Change(places=each.places, values=row) for each in items for row in each.others]
        effects = iter(self._effects(self.around.after(changes)[0]))
        means = [each.chances @ [*itertools.islice(effects, len(each.others))] for each in items]
        rows = [(each.name, each.value, mean) for each, mean in zip(items, means, strict=True)]
        table = _strongest_first(pd.DataFrame(rows, columns=["name", "value", "effect"]))
        return table.reset_index(drop=True), [items[place] for place in table.index]

    def neighbours(self, degree: int, label: Callable[[int], str]) -> tuple[pd.DataFrame, float]:
        """Return the table of its neighbours, keyed by their places, and the effect of all links.

        ``degree`` is the node's in the whole graph.
        """
        around, count = self.around, self.around.degree
        places, chosen = np.arange(1, count + 1), np.arange(count)

        @functools.cache
        def only() -> Array:
            """What each link adds as the node's only one, for a class in log-odds."""
            scores = self.value(around.with_one_link())
            scores = logit(scores.clip(1e-6, 1 - 1e-6)) if self.of_class else scores
            return np.asarray(scores[1:] - scores[0])

        if count > _MEASURED:
            order, against = np.argsort(-only(), kind="stable"), _MEASURED // 3
            chosen = np.append(order[: _MEASURED - against], order[-against:])
        cuts = [*([place] for place in range(1, len(chosen) + 1)), [*places]] if count else []
        outputs, kept = around.with_first(places[chosen]).after([Change(cut) for cut in cuts])
        *measured, total = self._effects(outputs) if count else [0.0]
        alone = np.full(count, np.nan)
        alone[chosen] = np.array(measured) * kept / max(degree, 1)  # a sample's links count more
        nodes = around.piece.nodes[places]
        table = {
            "id": around.piece.data.ids[nodes],
            "name": self.inputs.names(nodes),
            "label": [*map(label, nodes)],
            "link": self.inputs.links(around.piece, count),
            "effect": _shared(
                _completed(alone, only()) if count > _MEASURED else alone, only, total
            ),
            "alone": alone,
        }
        return _strongest_first(pd.DataFrame(table, places)), float(total)

    def together(
        self, items: Sequence[Item], supporting: int, neighbours: Array
    ) -> dict[str, float]:
        """Return the effects of removing several things at once.

        So many of the items support the answer, and so do the neighbours. The strongest come first.
        """
        ways = {
            "columns": self._without(items),
            "labels": [Change(hidden=slice(1, None))],
            "strongest_columns": self._without(items[: min(supporting, STRONGEST)]),
            "strongest_links": [Change(range(1, len(neighbours[:STRONGEST]) + 1))],
        }
        outputs = self.around.with_first(neighbours).after([*itertools.chain(*ways.values())])[0]
        effects = np.split(self._effects(outputs), np.cumsum([*map(len, ways.values())])[:-1])
        return {name: float(own.mean()) for name, own in zip(ways, effects, strict=True)}

    def through(self, neighbours: pd.DataFrame) -> pd.DataFrame:
        """Return the effects of the strongest neighbours' labels, columns and links' columns."""
        strongest = neighbours.loc[neighbours.effect.abs().nlargest(_LOOKED_INTO).index]
        piece, rows, changes = self.around.piece, [], []
        for new, (old, neighbour) in enumerate(strongest.iterrows(), 1):
            if neighbour.label:
                rows.append((neighbour.id, "label", "label", neighbour.label))
                changes.append(Change(hidden=slice(new, new + 1)))
            if piece.pairs is not None or piece.data.schema.weighted:
                rows.append((neighbour.id, "link", "link", neighbour.link))
                changes.append(Change(plain=new))
            for item in self._items(old, whole=True):
                rows.append((neighbour.id, "column", item.name, item.value))
                changes.append(Change(node=new, places=item.places, values=item.others[0]))
        outputs = self.around.with_first(strongest.index.to_numpy()).after(changes)[0]
        table = pd.DataFrame(rows, columns=["id", "part", "name", "value"])
        table["effect"] = self._effects(outputs)
        # What the model does not read, such as a label that it is not shown, is no evidence.
        return _strongest_first(table[table.effect != 0]).reset_index(drop=True)

    def cuts_that_flip(self, neighbours: Array, labels: Callable[[Tensor], Any]) -> Iterator[Array]:
        """Yield sets of the strongest neighbours without whose links the label seems to change.

        The smallest come first.
        """
        count = min(len(neighbours), _MOST_CUT)
        some = range(1, min(count, _MOST_CUT - 1) + 1)
        cuts = [cut for size in some for cut in itertools.combinations(some, size)]
        cuts += [tuple(range(1, count + 1))] if count == _MOST_CUT else []
        outputs = self.around.with_first(neighbours[:count]).after([*map(Change, cuts)])[0]
        changed, effects = labels(outputs) != labels(self.around.actual)[0], self._effects(outputs)
        for place in np.lexsort((-effects, np.array([*map(len, cuts)]))):
            if changed[place]:
                yield neighbours[np.array(cuts[place]) - 1]

    def _items(self, place: int, whole: bool = False) -> list[Item]:
        piece = self.around.piece
        return self.inputs.items(piece.nodes[place], dense(piece.features[[place]])[0], whole)

    def _without(self, items: Sequence[Item]) -> list[Change]:
        """Return a few equally likely ways to replace all these items at once."""
        if not items:
            return [Change()]
        count = 1 if all(len(each.others) == 1 for each in items) else 8
        random, steps = np.random.default_rng(0), (np.arange(count) + 0.5) / count
        picks = [each.chances.cumsum().searchsorted(random.permutation(steps)) for each in items]
        rows = np.hstack([each.others[own] for each, own in zip(items, picks, strict=True)])
        places, firsts = np.unique(np.hstack([each.places for each in items]), return_index=True)
        return [Change(places=places, values=row[firsts]) for row in rows]

    def _effects(self, outputs: Tensor) -> Array:
        value = self.value(self.around.actual)
        effects = value - self.value(outputs)
        least = _NOTHING * (np.minimum(value, 1 - value) if self.of_class else abs(value))
        return np.where(abs(effects) > least, effects, 0)


def _strongest_first(table: pd.DataFrame) -> pd.DataFrame:
    return table.astype({"effect": float}).sort_values("effect", ascending=False, kind="stable")


def _completed(alone: Array, only: Array) -> Array:
    """Estimate the effects that were not measured, from each link's as the node's only one."""
    known = ~np.isnan(alone)
    apart = only - only.mean()  # one of many links counts by how it differs from the others
    slope = max(apart[known] @ alone[known], 0) / max(apart[known] @ apart[known], 1e-12)
    return np.where(known, alone, slope * apart)


def _shared(alone: Array, only: Callable[[], Array], total: float) -> Array:
    """Share out what is left of all links' effect, if many could each stand in for the others."""
    sign, left = np.sign(total), total - alone.sum()
    if len(alone) < _MANY or sign * left <= 0 or (sign * alone).max() >= _LITTLE * abs(total):
        return alone
    shares = (sign * only()).clip(0)
    many = np.sum(shares > _LITTLE * shares.max()) >= _MANY
    return np.asarray(alone + left * shares / shares.sum()) if many else alone
