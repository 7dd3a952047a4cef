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
from disen_dgl.factors.named.example_evidence import MEASURES, Describe, ExampleEvidence
from disen_dgl.factors.named.folds import TEST, example_groups, hidings
from disen_dgl.factors.named.link_shapes import LinkShapes
from disen_dgl.factors.named.model import NamedFactorModel
from disen_dgl.factors.named.networks import HEADS
from disen_dgl.factors.named.task import HintedGraph, HintedTask, Question
from disen_dgl.factors.named.verdicts import PAIRED, Findings, warnings_on_names
from disen_dgl.io.progress import with_progress
from disen_dgl.links.evidence import Reasons
from disen_dgl.links.link_set import Array, Pairs
from disen_dgl.training.task import Target

_MOST_NAMES = 200


class ExampleEdges(HintedTask):
    """Gives every link one of the examples' names."""

    name = "example_edges"
    hint = "examples"
    metrics = ("balanced_accuracy", "accuracy")
    feature_width, prior_weight = 16, 25.0

    @classmethod
    def suits(cls, data: Data) -> bool:
        return isinstance(data, GraphData) and data.hints.examples is not None

    def check(self, overrides: Mapping[str, Any]) -> None:
        names, count = self._examples.names, len(self._examples.codes)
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
        (ends, codes, names), links, views = self._examples, self.graph.links, _views(self.graph)
        pieces, ways = [], list(hidings(self._groups, [np.ones(len(codes), bool)], tests_only))
        for hidden, roles in with_progress(ways, "Gathering evidence, fold"):
            rest = EdgeExamples(ends[:, ~hidden], codes[~hidden], names)
            measures = ExampleEvidence(links, views, rest, routed).measures(ends[:, hidden])
            about = (codes[hidden], codes[hidden], np.flatnonzero(hidden), roles[hidden])
            pieces.append((np.concatenate(list(measures)), *about))
        return [hinted.joined(pieces)]

    def findings(self, questions: Sequence[Question], given: Sequence[Tensor]) -> Findings:
        (question,), found = questions, {}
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
    def findings_in_words(cls, target: Target) -> list[str]:
        findings = target.details["factors"]
        count = sum(each["held_out"] for each in findings.values())
        accuracy = sum(each["held_out"] * each["accuracy"] for each in findings.values()) / count
        independent = sum(each["independent"] for each in findings.values())
        margin = 2 * (PAIRED * max(accuracy * (1 - accuracy), 1 / independent) / independent) ** 0.5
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
        return [*lines, *warnings_on_names(cls.hint, findings)]

    @functools.cached_property
    def _groups(self) -> Array:
        return example_groups(self.graph.links, self._examples.ends)

    @property
    def _digest(self) -> str:
        """Tells whether another graph is the same, so that its findings need no measuring."""
        links, (ends, codes, names) = self.graph.links, self._examples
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
        task.graph, details = graph, self.description.target.details
        if task._digest == details.get("digest") and "factors" in details:
            return dict(details["factors"])
        if task.hint_count < hinted.FEWEST_HINTS or len(np.unique(task._groups)) < HEADS:
            return {}
        questions = task.questions(self.network.routed, tests_only=True)
        return task.findings(questions, hinted.answers_to(questions, TEST, self.network, task))

    def reasons(self, data: Data) -> Reasons:
        graph = self._hinted_graph(data)
        examples, links, network = _examples_for(graph, self), graph.links, self.network
        evidence = ExampleEvidence(links, _views(graph), examples, network.routed)
        keys, rows = np.unique(links.keys_of(examples.ends), return_inverse=True)
        shares = 1 / np.bincount(rows)[rows]
        given = sparse.csr_array((shares, (rows, examples.codes)), (len(keys), len(examples.names)))

        def of_pairs(pairs: Pairs) -> Array:
            found, done = np.empty((pairs.shape[1], len(examples.names)), np.float32), 0
            for measures in map(torch.from_numpy, evidence.measures(pairs)):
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
