"""How good a model is beside simple rules, and where not to trust it, in plain words."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch

from disen_dgl.data.container import GraphData, with_fields
from disen_dgl.data.tables.table import listed
from disen_dgl.models.comparing import Outcome
from disen_dgl.models.evaluation import Evaluation
from disen_dgl.nodes.comparing import ComparedNodes
from disen_dgl.nodes.model import NodeModel
from disen_dgl.report.excerpt import SHORT_NAME, node_numbers, shortened
from disen_dgl.report.templates import number_in_words, span_in_words
from disen_dgl.training.devices import DeviceName

_MEANINGS = {
    "accuracy": "the share that it gets right",
    "micro_f1": "its F1 score, where 1 means no label missed or wrongly given",
    "macro_f1": "its mean F1 score over the classes, where 1 is no mistake",
    "roc_auc": "how often it ranks a true case above a false one, where 0.5 is chance",
    "average_precision": "its average precision, where 1 puts every true case first",
    "r2": "the share of the values' variation that it accounts for (R2)",
    "r2_log": "the share of the values' variation that it accounts for, on a log scale",
    "mrr": "the mean of 1 over a true link's rank among unlinked pairs",
    "hits_at_10": "the share of true links that rank above all but 9 unlinked pairs",
    "hits_at_100": "the share of true links that rank above all but 99 unlinked pairs",
}
_CLEAR = 2.5  # standard errors
# Rules of thumb, for what is worth a warning.
_FEW_CASES, _FEWEST_IN_A_ROW = 100, 5
_LOW_SHARE, _WORSE_BY, _LOW_COVERAGE = 0.6, 0.1, 0.85


class Verdict(NamedTuple):
    """``scores`` are the metric's values: first the model's, and then each simple rule's."""

    cases: int
    meaning: str
    scores: dict[str, float]
    comparison: str
    cautions: list[str]


class _WithConstant(ComparedNodes):
    def of_constant(self) -> Outcome:
        task, data = self.task, self.task.data
        mean = task.outputs_from(task.expected_values(data.train_nodes).mean(0, keepdim=True))
        return self.outcome(0, mean.expand(len(data.test_nodes), -1))


def on_nodes(model: NodeModel, data: GraphData, found: Evaluation, device: DeviceName) -> Verdict:
    """Compare the model with rules that know the training labels, on the same bootstrap samples."""
    table, target = found.nodes, model.description.target
    numbers = torch.from_numpy(node_numbers(data, table.index, table.get("type")))
    train, valid, judged = (
        numbers[torch.tensor(table.split.isin(names).to_numpy())]
        for names in (["train"], ["valid"], found.judged)
    )
    cautions = [*_general_cautions(found, len(judged)), *_node_cautions(found)]
    scores = {"This model": found.scores[found.judged[0]].get(found.metric, np.nan)}
    if not (len(train) and _is_held_out(found) and np.isfinite(scores["This model"])):
        words = "It cannot be judged on these labels."
        return Verdict(len(judged), _meaning(found.metric), scores, words, cautions)

    splits = {"train_nodes": train, "valid_nodes": valid if len(valid) else train}
    data = with_fields(model.task.aligned(data, target), test_nodes=judged, **splits)
    compared = _WithConstant(model.task(data).with_target(target), found.metric, 0)
    own = compared.of_model(model, model.checked_device(device))
    constant = "Always the commonest class" if target.classes else "Always the mean"
    rules = {
        "Spreading known labels along links": compared.of_baseline("label-propagation", 0),
        constant: compared.of_constant(),
    }
    leads = {}
    for name, rule in rules.items():
        error = float(np.std(np.subtract(own.resampled, rule.resampled)))
        # A bootstrap of a few nodes may show no spread, where the rule of three still leaves some.
        leads[name] = (own.test - rule.test, max(_CLEAR * error, 3 / len(judged)))
    if leads[constant][0] <= leads[constant][1]:
        words = "It is not clearly better than guessing."
    else:
        words = _compared(*min(leads.values()), "the best simple rule")
    scores = {"This model": own.test} | {name: rule.test for name, rule in rules.items()}
    return Verdict(len(judged), _meaning(found.metric), scores, words, cautions)


def on_links(found: Evaluation) -> Verdict:
    (split,), metric = found.judged, found.metric
    own, rule = found.scores[split], found.details["resource_allocation"].loc[split]
    cases = int((found.nodes.split == split).sum())
    metric = metric if metric in own else "average_precision"
    scores = {
        "This model": own[metric],
        "A weighted count of common neighbours": rule[metric],
    }
    margin = cases**-0.5  # two standard errors of a share, at the most
    if own["average_precision"] - 0.5 <= margin:
        words = "It is not clearly better than guessing."
    else:
        words = _compared(own[metric] - rule[metric], margin, "a simple rule")
    cautions = [*_general_cautions(found, cases)]
    if "hard_average_precision" in own:
        cautions.append(
            f"Its average precision is {own['average_precision']:.2f} against random pairs, but "
            f"{own['hard_average_precision']:.2f} against the many that are already close. "
            "Real proposals are like the latter."
        )
    return Verdict(cases, _meaning(metric), scores, words, cautions)


def _meaning(metric: str) -> str:
    plain = metric.removeprefix("hard_").removesuffix("_thresholded")
    near = ", among pairs that are already close" if metric.startswith("hard_") else ""
    return _MEANINGS.get(plain, f"its {metric}") + near


def _compared(lead: float, margin: float, rule: str) -> str:
    if abs(lead) <= margin:
        return f"It is about as good as {rule}."
    return f"It is clearly {'better' if lead > 0 else 'worse'} than {rule}."


def _is_held_out(found: Evaluation) -> bool:
    return found.judged[0] in ("test", "new")


def _general_cautions(found: Evaluation, cases: int) -> Iterator[str]:
    if not _is_held_out(found):
        yield f"No {found.unit} were held out, so every score here is too high."
    elif cases < _FEW_CASES:
        yield f"So few {found.unit} were held out, {cases} in all, that the scores are rough."
    counts, scores = (column for _, column in found.details["by_degree"].items())
    scores = scores[counts >= _FEWEST_IN_A_ROW].dropna()
    if len(scores) > 1 and scores.iloc[0] < scores.iloc[-1] - _WORSE_BY:
        few, many = (span_in_words(each) for each in scores.index[[0, -1]])
        which = "nodes with" if found.unit == "nodes" else "links whose less linked end has"
        yield (
            f"It is worse on {which} few links: {scores.name} is {scores.iloc[0]:.2f} with {few}, "
            f"and {scores.iloc[-1]:.2f} with {many}."
        )


def _node_cautions(found: Evaluation) -> Iterator[str]:
    calibration = found.details.get("calibration", pd.DataFrame())
    if (classes := found.details.get("classes")) is not None:
        missed = classes[(classes.nodes >= _FEWEST_IN_A_ROW) & (classes.recall < _LOW_SHARE)]
        if len(missed):
            names = [shortened(name, SHORT_NAME) for name in missed.sort_values("recall").index]
            yield f"It finds under {_LOW_SHARE:.0%} of the nodes of {listed(names, 4)}."
    if "share_right" in calibration and len(calibration):
        least_sure, weights = calibration.iloc[0], calibration.predictions
        if len(calibration) > 1 and least_sure.share_right < _LOW_SHARE:
            yield (
                f"Where it is under {float(str(least_sure.name).split()[-1]):.0%} sure, only "
                f"{least_sure.share_right:.0%} of its answers are right."
            )
        sure, right = (
            np.average(calibration[name], weights=weights)
            for name in ("mean_confidence", "share_right")
        )
        if sure > right + _WORSE_BY:
            yield f"It is too sure of itself: {sure:.0%} on average, with {right:.0%} right."
    if "coverage" in calibration:
        scores = found.scores[found.judged[0]]
        yield f"A prediction is off by {number_in_words(scores['mae'])} on average."
        if (worst := calibration.coverage.min()) < _LOW_COVERAGE:
            yield (
                f"Its intervals aim to hold 90% of the values, and hold {worst:.0%} where it "
                f"predicts {span_in_words(calibration.coverage.idxmin())}."
            )
