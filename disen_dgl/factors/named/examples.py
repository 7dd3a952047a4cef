"""Reasons that are named by example, in an edge column that is mostly blank: ``--edge-label``."""

import functools
import hashlib
from collections.abc import Mapping, Sequence
from typing import Any, cast

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from disen_dgl.data.container import GraphData
from disen_dgl.data.link_hints import EdgeExamples
from disen_dgl.data.partitions import Data
from disen_dgl.errors import InputError
from disen_dgl.factors.named import task as hinted
from disen_dgl.factors.named.example_measures import MEASURES, Describe, ExampleMeasures, LinkShapes
from disen_dgl.factors.named.folds import TEST, example_groups, hidings
from disen_dgl.factors.named.networks import HEADS
from disen_dgl.factors.named.task import (
    Findings,
    HintedGraph,
    HintedTask,
    NamedFactorModel,
    Question,
)
from disen_dgl.io.progress import with_progress
from disen_dgl.links.evidence import Reasons
from disen_dgl.links.link_set import Array, Pairs
from disen_dgl.training.task import Target

_MOST_NAMES = 200
# Two hints that happen to agree are each answered by the other, which can double a variance.
_PAIRED = 2


class ExampleEdges(HintedTask):
    """Gives every link one of the examples' names."""

    name = "example_edges"
    hint = "examples"
    warning = "Held-out examples are named no better than by chance. Name more links."
    metrics = ("balanced_accuracy", "accuracy")
    feature_width = 16
    prior_weight = 25.0

    @classmethod
    def suits(cls, data: Data) -> bool:
        return isinstance(data, GraphData) and data.hints.examples is not None

    def check(self, overrides: Mapping[str, Any]) -> None:
        names = self._examples.names
        count = len(self._examples.codes)
        hinted.check_names(names, "edge label")
        if len(names) < 2:
            raise InputError(f"All examples are {names[0]!r}. Name some links of another kind too.")
        if len(names) > _MOST_NAMES:
            raise InputError(
                f"The examples have {len(names):,} names, and {_MOST_NAMES} are allowed. "
                "Group the rare ones, or leave them blank."
            )
        if count < hinted.FEWEST_HINTS:
            raise InputError(
                f"Only {count} links are named, and {hinted.FEWEST_HINTS} are needed. Name more."
            )
        if (groups := len(np.unique(self._groups))) < HEADS:
            raise InputError(
                f"The examples lie at {groups} node(s), and so are unlike the other links. Name "
                "links of more nodes, drawn from the whole graph."
            )

    @property
    def target(self) -> Target:
        details = {"sizes": {"measures": MEASURES}, "digest": self._digest}
        return Target(self.name, 1, self._examples.names, details)

    @property
    def hint_count(self) -> int:
        return len(self._examples.codes)

    def questions(self, routed: bool, tests_only: bool = False) -> list[Question]:
        ends, codes, names = self._examples
        views = _views(self.graph)
        ways = list(hidings(self._groups, [np.ones(len(codes), bool)], tests_only))
        pieces = []
        for hidden, roles in with_progress(ways, "Measuring the hints, fold"):
            rest = EdgeExamples(ends[:, ~hidden], codes[~hidden], names)
            measures = ExampleMeasures(self.graph.links, views, rest, routed).of(ends[:, hidden])
            about = (codes[hidden], codes[hidden], np.flatnonzero(hidden), roles[hidden])
            pieces.append((np.concatenate(list(measures)), *about))
        return [hinted.joined(pieces)]

    def findings(self, questions: Sequence[Question], given: Sequence[Tensor]) -> Findings:
        (question,) = questions
        found = {}
        for code, recall in hinted.recalls(question, given[0]).items():
            groups = self._groups[question.hints[question.codes == code].numpy()]
            sizes = np.unique(groups, return_counts=True)[1]
            found[self._examples.names[code]] = {
                "held_out": len(groups),
                "independent": float(sizes.sum() ** 2 / np.square(sizes).sum()),
                "accuracy": recall,
            }
        return found

    @classmethod
    def verdict(cls, findings: Findings, name: str) -> tuple[bool, str]:
        if name not in findings:
            return False, "It is unchecked: this graph has too few examples to hold any out."
        own = findings[name]
        chance = 1 / len(findings)
        counts = (
            f"{own['accuracy']:.0%} of its {own['held_out']:,} held-out examples were named "
            f"rightly, where chance gives {chance:.0%}"
        )
        if not _names_beat_chance(findings):
            return False, (
                f"Do not trust it: the names as a whole do no better than chance ({counts})."
            )
        trusted = own["accuracy"] > max(chance, 1 / 3)
        return trusted, f"{'It is learned' if trusted else 'It is often missed'}: {counts}."

    @classmethod
    def findings_in_words(cls, target: Target) -> list[str]:
        findings = target.details["factors"]
        count = sum(each["held_out"] for each in findings.values())
        accuracy = sum(each["held_out"] * each["accuracy"] for each in findings.values()) / count
        independent = sum(each["independent"] for each in findings.values())
        margin = (
            2 * (_PAIRED * max(accuracy * (1 - accuracy), 1 / independent) / independent) ** 0.5
        )
        lines = [
            f"Expect about {accuracy:.0%} of links like the examples to be named rightly, give or "
            f"take {100 * margin:.0f} points. That is from {count:,} held-out examples:",
            *(
                f"  {each['accuracy']:>4.0%} of {each['held_out']:,}  {name}"
                for name, each in findings.items()
            ),
        ]
        if independent < count / 2:
            lines.append(
                "The examples crowd at a few nodes, unlike the other links, so they were held out "
                "node by node. Examples from the whole graph would teach more."
            )
        return [*lines, *cls.warnings(findings)]

    @functools.cached_property
    def _groups(self) -> Array:
        return example_groups(self.graph.links, self._examples.ends)

    @property
    def _digest(self) -> str:
        """Tells whether another graph is the same, so that its findings need no measuring."""
        links = self.graph.links
        ends, codes, names = self._examples
        arrays = (
            links.node_hashes,
            links.keys,
            links.entry_weights,
            ends,
            codes,
            self.graph.features,
        )
        parts = [repr(names).encode(), *(each.tobytes() for each in arrays)]
        return hashlib.sha256(b"".join(parts)).hexdigest()

    @property
    def _examples(self) -> EdgeExamples:
        return cast(EdgeExamples, cast(GraphData, self.data).hints.examples)


class ExampleFactorModel(NamedFactorModel):
    """What ``fit`` trains with ``edge_label``."""

    purpose = "names the reasons for links after examples"

    def findings(self, data: Data) -> Findings:
        graph = self._hinted_graph(data)
        task = ExampleEdges(graph.data.with_hints(examples=_examples_for(graph, self)))
        task.graph = graph
        details = self.description.target.details
        if task._digest == details.get("digest") and "factors" in details:
            return dict(details["factors"])
        if task.hint_count < hinted.FEWEST_HINTS or len(np.unique(task._groups)) < HEADS:
            return {}
        questions = task.questions(self.network.routed, tests_only=True)
        return task.findings(questions, hinted.answers_to(questions, TEST, self.network, task))

    def reasons(self, data: Data) -> Reasons:
        graph = self._hinted_graph(data)
        links, network = graph.links, self.network
        examples = _examples_for(graph, self)
        measured = ExampleMeasures(links, _views(graph), examples, network.routed)
        keys, rows = np.unique(links.keys_of(examples.ends), return_inverse=True)
        shares = 1 / np.bincount(rows)[rows]
        given = sparse.csr_array((shares, (rows, examples.codes)), (len(keys), len(examples.names)))

        def of_pairs(pairs: Pairs) -> Array:
            found = np.empty((pairs.shape[1], len(examples.names)), np.float32)
            done = 0
            for measures in map(torch.from_numpy, measured.of(pairs)):
                found[done : done + len(measures)] = network.probabilities(0, measures).numpy()
                done += len(measures)
            asked = links.keys_of(pairs)
            named = np.isin(asked, keys)
            found[named] = given[keys.searchsorted(asked[named])].toarray()
            return found

        def shown(pairs: Pairs) -> Array:
            asked = links.keys_of(pairs)
            own = given[keys.searchsorted(asked).clip(max=len(keys) - 1)].toarray() > 0
            return np.asarray(own & np.isin(asked, keys)[:, None])

        return Reasons(examples.names, of_pairs, shown)


def _names_beat_chance(findings: Findings) -> bool:
    """One name's examples are all found if every link is given it, so all names count together."""
    chance = 1 / len(findings)
    mean = chance * sum(each["accuracy"] for each in findings.values())
    variance = chance**3 * (1 - chance) * sum(1 / each["independent"] for each in findings.values())
    return bool(mean - chance > 2 * (_PAIRED * variance) ** 0.5)


def _views(graph: HintedGraph) -> list[Describe]:
    def by_features(pairs: Pairs) -> Array:
        first, second = graph.features[pairs]
        difference = first - second if graph.links.directed else np.abs(first - second)
        return np.hstack([first + second, difference])

    return [LinkShapes(graph.links).of, by_features]


def _examples_for(graph: HintedGraph, model: NamedFactorModel) -> EdgeExamples:
    """Return the graph's own examples or, if it has none, those that the model holds."""
    own = graph.data.hints.examples
    if own is not None and len(own.names) > 1:
        return own
    hints = model.network.hints.cpu().numpy().T
    ends = hinted.nodes_with_hashes(graph.links, hints[:2])
    present = (ends >= 0).all(axis=0)
    if not present.any():
        raise InputError(
            f"{graph.data.name} has no examples of two names, and the model holds none of its "
            "links. Name some of them in the same column as in training."
        )
    return EdgeExamples(ends[:, present], hints[2, present], model.description.target.classes)
