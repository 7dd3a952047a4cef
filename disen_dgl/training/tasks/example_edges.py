"""Reasons that are named by example, in an edge column that is mostly blank: ``--edge-label``."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any, cast

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from disen_dgl.data.container import GraphData, edge_examples
from disen_dgl.data.link_hints import EdgeExamples
from disen_dgl.data.partitions import Data
from disen_dgl.errors import InputError
from disen_dgl.hints.example_evidence import MEASURES, Describe, ExampleEvidence
from disen_dgl.hints.link_shapes import LinkShapes
from disen_dgl.io.progress import with_progress
from disen_dgl.links.evidence import Reasons
from disen_dgl.links.link_set import Array, Pairs
from disen_dgl.training.tasks import hinted
from disen_dgl.training.tasks.hinted import HintedGraph, HintedTask, Question, Trained
from disen_dgl.training.tasks.task import Target

_FOLDS = 8
_MOST_NAMES = 200


class ExampleEdges(HintedTask):
    """Gives every link one of the examples' names."""

    name, flag, hint = "example_edges", "--edge-label", "examples"
    metrics = ("balanced_accuracy", "accuracy")
    feature_width, prior_weight = 16, 25.0

    @classmethod
    def suits(cls, data: Data) -> bool:
        return isinstance(data, GraphData) and edge_examples(data) is not None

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

    @property
    def target(self) -> Target:
        sizes = {"measures": MEASURES, "hints": len(self.hints)}
        return Target(self.name, 1, self._examples.names, {"sizes": sizes})

    @functools.cached_property
    def hints(self) -> Array:
        """Each example: the hashes of its ends' ids, and its name's code."""
        hashes = self.graph.links.node_hashes.view(np.int64)
        return np.column_stack([*hashes[self._examples.ends], self._examples.codes])

    def questions(self, routed: bool) -> list[Question]:
        (ends, codes, names), links, views = self._examples, self.graph.links, _views(self.graph)
        # A link with two names is hidden as a whole. Each fold gets its part of every name.
        _, first, link_of = np.unique(links.keys_of(ends), return_index=True, return_inverse=True)
        by_ids = links.node_hashes[ends[:, first]].sum(axis=0)
        pieces = []
        folds = hinted.hidden_folds(np.lexsort([by_ids, codes[first]]), _FOLDS)
        for some in with_progress(folds, "Gathering evidence, fold"):
            hidden = np.isin(link_of, some)
            rest = EdgeExamples(ends[:, ~hidden], codes[~hidden], names)
            measures = ExampleEvidence(links, views, rest, routed).measures(ends[:, hidden])
            pieces.append((np.concatenate(list(measures)), codes[hidden], codes[hidden]))
        return [hinted.joined(pieces)]

    def findings(self, questions: Sequence[Question], given: Sequence[Tensor]) -> dict[str, Any]:
        counts, names = questions[0].codes.bincount().tolist(), self._examples.names
        return {
            names[code]: {"held_out": counts[code], "accuracy": recall}
            for code, recall in hinted.recalls(questions[0], given[0]).items()
        }

    @classmethod
    def findings_in_words(cls, target: Target) -> list[str]:
        findings = target.details["factors"]
        count = sum(each["held_out"] for each in findings.values())
        accuracy = sum(each["held_out"] * each["accuracy"] for each in findings.values()) / count
        margin = 2 * (max(accuracy * (1 - accuracy), 1 / count) / count) ** 0.5
        return [
            f"Expect about {accuracy:.0%} of links like the examples to be named rightly, give or "
            f"take {100 * margin:.0f} points. That is from {count:,} held-out examples:",
            *(
                f"  {each['accuracy']:>4.0%} of {each['held_out']:,}  {name}"
                for name, each in findings.items()
            ),
        ]

    @classmethod
    def reasons(cls, graph: HintedGraph, trained: Trained) -> Reasons:
        examples, links, network = _examples_for(graph, trained), graph.links, trained.network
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

        return Reasons(examples.names, of_pairs)

    @property
    def _examples(self) -> EdgeExamples:
        return cast(EdgeExamples, edge_examples(cast(GraphData, self.data)))


def _views(graph: HintedGraph) -> list[Describe]:
    def by_features(pairs: Pairs) -> Array:
        first, second = graph.features[pairs]
        difference = first - second if graph.links.directed else np.abs(first - second)
        return np.hstack([first + second, difference])

    return [LinkShapes(graph.links).of, by_features]


def _examples_for(graph: HintedGraph, trained: Trained) -> EdgeExamples:
    """Return the graph's own examples or, if it has none, those of training."""
    own = edge_examples(graph.data)
    if own is not None and len(own.names) > 1:
        return own
    hints = trained.network.hints.cpu().numpy().T
    ends = hinted.nodes_with_hashes(graph.links, hints[:2])
    present = (ends >= 0).all(axis=0)
    if not present.any():
        raise InputError(
            f"{graph.data.name} has none of the examples that the model learned from, and none "
            "of its own. Name some of its links in the same column."
        )
    return EdgeExamples(ends[:, present], hints[2, present], trained.target.classes)
