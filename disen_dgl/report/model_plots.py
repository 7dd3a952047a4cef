"""The plots of a model's page, which are of the held-out cases."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, NullLocator, PercentFormatter

from disen_dgl.models.evaluation import Evaluation
from disen_dgl.report.excerpt import GREY
from disen_dgl.report.plots import Plot, plot
from disen_dgl.report.templates import number_in_words

_POINTS = 3000
_FEWEST = 10  # cases above a threshold, for a precision to be drawn


def plots_of(found: Evaluation) -> dict[str, Plot]:
    cases = found.nodes[found.nodes.split.isin(found.judged)]
    if found.unit == "links":
        return {"thresholds": plot(_link_thresholds, cases)}
    if "value" in cases:
        return {"values": plot(_values, cases, found.metric == "r2_log")}
    plots = {"calibration": plot(_calibration, found.details["calibration"])}
    if "thresholds" in found.details:
        rarer = found.details["thresholds"]["class"].iloc[0]
        chances = cases.confidence.where(cases.label == rarer, 1 - cases.confidence)
        true = cases["true"] == rarer
        return plots | {"thresholds": plot(_thresholds, chances, true, true.sum(), "probability")}
    asked = (cases.confidence, cases.correct, len(cases), "confidence")
    return plots | {"thresholds": plot(_thresholds, *asked)}


def _calibration(axes: Axes, table: pd.DataFrame) -> None:
    axes.plot([0, 1], [0, 1], "--", color=GREY, label="as sure as it should be")
    axes.plot(table.mean_confidence, table.share_right, "o-", label="the model")
    axes.set(xlabel="confidence", ylabel="answers that are right")
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(PercentFormatter(1))


def _thresholds(axes: Axes, scores: pd.Series, hits: pd.Series, total: int, name: str) -> None:
    by_score = hits.astype(int).groupby(scores.to_numpy()).agg(["sum", "size"])[::-1].cumsum()
    _curves(axes, by_score.index, by_score["sum"], by_score["size"], total)
    axes.set(xlabel=f"threshold on the {name}")
    axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))


def _link_thresholds(axes: Axes, links: pd.DataFrame) -> None:
    """A link's rank is one more than the number of random pairs that score as high."""
    by_score = links[links.score > 0].groupby("score")["rank"].agg(["size", "max"])[::-1]
    hits = by_score["size"].cumsum()
    _curves(axes, by_score.index, hits, hits + by_score["max"] - 1, len(links))
    axes.set(xlabel="threshold on the score", xscale="log")


def _curves(
    axes: Axes, thresholds: pd.Index, hits: pd.Series, taken: pd.Series, total: int
) -> None:
    axes.plot(thresholds, (hits / taken).where(taken >= min(_FEWEST, total)), label="precision")
    axes.plot(thresholds, hits / total, label="recall")
    axes.set(ylim=(0, 1.03))
    axes.yaxis.set_major_formatter(PercentFormatter(1))


def _values(axes: Axes, cases: pd.DataFrame, logarithmic: bool) -> None:
    some = cases.sample(min(len(cases), _POINTS), random_state=0)
    axes.scatter(some.value, some["true"], 14 if len(some) < 300 else 5, alpha=0.5, linewidths=0)
    span = [some.value.min(), some.value.max()]
    axes.plot(span, span, "--", color="black", linewidth=1, label="no error")
    axes.set(xlabel="predicted", ylabel="true")
    if logarithmic and np.all(some[["value", "true"]] > 0):
        axes.set(xscale="log", yscale="log")
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_locator(LogLocator(subs=(1, 3) if span[1] < 1000 * span[0] else (1,)))
            axis.set_minor_locator(NullLocator())
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(lambda value, _: number_in_words(value))
    axes.tick_params(axis="x", labelrotation=20)
