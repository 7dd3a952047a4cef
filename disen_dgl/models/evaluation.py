"""What ``evaluate`` returns, for nodes and for links."""

from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from disen_dgl.displayed import Displayed

_QUANTILES = 5


@dataclass(frozen=True, eq=False, kw_only=True)
class Evaluation(Displayed):
    """What a model's ``evaluate`` returns.

    Attributes:
        scores: By split and name. The split ``new`` has the labelled nodes that were in none
            during training. A split without nodes is left out.
        judged: The splits that ``details`` describes: ``test`` and ``new`` if they have nodes.
        details: Tables by name: ``by_degree`` and ``calibration``; for classes, also ``classes``
            (precision and recall) and ``confusion``; for two, ``thresholds``; and the
            ``importance`` of each input.
        nodes: Each labelled node's split, true value and prediction, keyed by id.
        unit: ``"nodes"``, or ``"links"`` for a model of links. ``nodes`` then has a row for each
            link that was scored, and ``details`` has ``resource_allocation`` and ``by_degree``.
    """

    metric: str
    scores: dict[str, dict[str, float]]
    judged: tuple[str, ...]
    details: dict[str, pd.DataFrame] = field(repr=False)
    nodes: pd.DataFrame = field(repr=False)
    unit: str = "nodes"

    @property
    def train(self) -> float | None:
        return self.scores.get("train", {}).get(self.metric)

    @property
    def valid(self) -> float | None:
        return self.scores.get("valid", {}).get(self.metric)

    @property
    def test(self) -> float | None:
        return self.scores.get("test", {}).get(self.metric)


def by_quantile(rows: Any, values: pd.Series, name: str) -> Any:
    """Group rows by their values, into up to five ranges that have about equally many."""
    bounds = values.quantile([step / _QUANTILES for step in range(1, _QUANTILES)], "lower")
    codes = pd.factorize(bounds.unique().searchsorted(values), sort=True)[0]
    ranges = values.groupby(codes).agg(["min", "max"])
    names = [f"{low:.6g} to {high:.6g}" for low, high in ranges.itertuples(index=False)]
    groups = pd.Categorical(pd.Index(names)[codes], pd.Index(names).unique())
    return rows.groupby(pd.Series(groups, name=name), observed=True)
