"""Reasons that are named after node columns, which may be mostly blank: ``--factors``."""

import functools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, cast

import numpy as np
import pandas as pd
import torch
from scipy import sparse
from torch import Tensor

from disen_dgl.data.container import GraphData, factor_columns
from disen_dgl.data.partitions import Data
from disen_dgl.errors import InputError
from disen_dgl.hints.column_evidence import MEASURES, Column, ColumnEvidence
from disen_dgl.hints.column_reasons import Sharing, reasons_for, sharing_of, worth_of_values
from disen_dgl.io.progress import with_progress
from disen_dgl.links.evidence import Reasons
from disen_dgl.links.link_set import Array
from disen_dgl.training.tasks import hinted
from disen_dgl.training.tasks.hinted import HintedGraph, HintedTask, Question, Trained
from disen_dgl.training.tasks.task import Target

_FOLDS = 5
_MOST_VALUES, _MOST_COLUMNS = 5000, 32


class FactorColumns(HintedTask):
    """Fills in the columns. A link's reason is a value that its ends are likely to share."""

    name, flag, hint = "factor_columns", "--factors", "columns"
    metrics = ("accuracy", "balanced_accuracy")
    feature_width, prior_weight = 64, 3.0

    @classmethod
    def suits(cls, data: Data) -> bool:
        return isinstance(data, GraphData) and factor_columns(data) is not None

    def check(self, overrides: Mapping[str, Any]) -> None:
        if not self.suits(self.data):
            raise InputError("Name the reasons with --factors or --edge-label.")
        hinted.check_names(list(self._frame), "column")
        if self._frame.shape[1] > _MOST_COLUMNS:
            raise InputError(f"--factors takes up to {_MOST_COLUMNS} columns.")
        for name, column in self._frame.items():
            if column.count() < hinted.FEWEST_HINTS:
                raise InputError(
                    f"The column {name!r} is known for {column.count()} nodes, and a factor needs "
                    f"{hinted.FEWEST_HINTS}. Fill in more, or leave it out of --factors."
                )
            _as_column(column)  # which checks its size

    @property
    def target(self) -> Target:
        values = {name: list(column.cat.categories) for name, column in self._frame.items()}
        sizes = {"measures": MEASURES, "hints": len(self.hints)}
        return Target(self.name, len(values), tuple(values), {"sizes": sizes, "values": values})

    @functools.cached_property
    def hints(self) -> Array:
        """Each known cell: the hash of its node's id, its column, and its value's code."""
        codes = np.column_stack([column.codes for column in self._columns])
        nodes, places = np.nonzero(codes >= 0)
        hashes = self.graph.links.node_hashes.view(np.int64)
        return np.column_stack([hashes[nodes], places, codes[nodes, places]])

    def questions(self, routed: bool) -> list[Question]:
        _, links, features = self.graph
        known = np.flatnonzero(self._frame.notna().any(axis=1))
        # In this order, each fold gets its part of every pattern of blanks.
        patterns = [column.codes[known] >= 0 for column in self._columns]
        patterns.sort(key=np.count_nonzero, reverse=True)
        ordered = known[np.lexsort([links.node_hashes[known], *patterns])]
        pieces: list[list[tuple[Array, Array, Array]]] = [[] for _ in self._columns]
        for hidden in with_progress(self._folds(ordered), "Gathering evidence, fold"):
            shown = np.ones(links.nodes, bool)
            shown[hidden] = False
            rest = [Column(np.where(shown, each.codes, -1), each.size) for each in self._columns]
            evidence = ColumnEvidence(links, features, rest, routed)
            for place, column in enumerate(self._columns):
                nodes = hidden[column.codes[hidden] >= 0]
                codes = column.codes[nodes]
                is_right = evidence.candidates(place)[nodes] == codes[:, None]
                answers = np.where(is_right.any(axis=1), is_right.argmax(axis=1), is_right.shape[1])
                if len(nodes):
                    measures = np.concatenate(list(evidence.measures(place, nodes)))
                    pieces[place].append((measures, answers, codes.astype(np.int64)))
        return list(map(hinted.joined, pieces))

    @staticmethod
    def chosen(logits: Tensor) -> Tensor:
        return logits[:, :-1].argmax(1)  # "another value" is no answer

    def findings(self, questions: Sequence[Question], given: Sequence[Tensor]) -> dict[str, Any]:
        found = {}
        for place, (name, question) in enumerate(zip(self._frame, questions, strict=True)):
            sharing = sharing_of(self.graph.links, self._columns[place])
            found[name] = sharing._asdict() | {
                "beyond_chance": sharing.beyond_chance,
                "held_out": len(question.codes),
                "accuracy": (given[place] == question.answers).double().mean().item(),
                "commonest": question.codes.bincount().max().item() / len(question.codes),
            }
        return found

    @classmethod
    def findings_in_words(cls, target: Target) -> list[str]:
        lines = []
        for name, found in target.details["factors"].items():
            lines.append(
                f"{name} explains {found['beyond_chance']:.0%} of the links beyond chance: "
                f"{found['rate']:.0%} of the {found['links']:,} links with both ends known share "
                f"it, where chance gives {found['chance']:.0%}."
                if found["links"]
                else f"No link has a known {name} at both ends, so it is given as no link's reason."
            )
            lines.append(
                f"  It is filled in rightly for {found['accuracy']:.0%} of {found['held_out']:,} "
                f"held-out nodes. Its commonest value would get {found['commonest']:.0%}."
            )
        return lines

    @classmethod
    def filled_in(
        cls, graph: HintedGraph, trained: Trained, nodes: Array, probabilities: bool
    ) -> dict[str, Any]:
        frame, table, extra = _known_values(graph, trained), {}, dict[str, Array]()
        for name, beliefs in zip(frame, _beliefs(graph, trained, frame), strict=True):
            own, values = beliefs[nodes], frame[name].cat.categories
            best = np.ravel(own.argmax(axis=1))
            table[name] = values.astype(str)[best]
            table[f"{name}_confidence"] = own.max(axis=1).toarray().ravel()
            if probabilities:
                extra |= dict(zip(f"p_{name}_" + values, own.toarray().T, strict=True))
        return table | extra

    @classmethod
    def reasons(cls, graph: HintedGraph, trained: Trained) -> Reasons:
        frame, findings = _known_values(graph, trained), trained.target.details["factors"]
        sharings = [Sharing(*(findings[name][key] for key in Sharing._fields)) for name in frame]
        columns = (_as_column(column) for _, column in frame.items())
        of_pairs = functools.partial(
            reasons_for,
            beliefs=list(_beliefs(graph, trained, frame)),
            worths=list(map(worth_of_values, columns, sharings)),
            sharings=sharings,
        )
        return Reasons((*frame, hinted.NONE_OF_THESE), of_pairs)

    @property
    def _frame(self) -> pd.DataFrame:
        return factor_columns(cast(GraphData, self.data))

    @functools.cached_property
    def _columns(self) -> list[Column]:
        return [_as_column(column) for _, column in self._frame.items()]

    def _folds(self, ordered: Array) -> Iterator[Array]:
        """Yield folds of the nodes with any value, and more for a column that those hardly had."""
        counts = np.zeros(len(self._columns), int)
        for hidden in hinted.hidden_folds(ordered, _FOLDS):
            counts += [np.count_nonzero(each.codes[hidden] >= 0) for each in self._columns]
            yield hidden
        for column, count in zip(self._columns, counts, strict=True):
            if count < hinted.FEWEST_HINTS:
                yield from hinted.hidden_folds(ordered[column.codes[ordered] >= 0], _FOLDS)


def _as_column(column: pd.Series) -> Column:
    if (size := len(column.cat.categories)) > _MOST_VALUES:
        raise InputError(
            f"The column {column.name!r} has {size:,} values, and a factor may have "
            f"{_MOST_VALUES:,}. Group its values, or leave it out of --factors."
        )
    return Column(column.cat.codes.to_numpy(np.int32), size)


def _known_values(graph: HintedGraph, trained: Trained) -> pd.DataFrame:
    """Return the graph's own columns. For one that it lacks, take the values of training."""
    own, found = factor_columns(graph.data), {}
    hashes, places, codes = trained.network.hints.cpu().numpy().T
    for place, name in enumerate(trained.target.classes):
        if own is not None and name in own and own[name].count():
            found[name] = own[name]
            continue
        nodes = hinted.nodes_with_hashes(graph.links, hashes[places == place])
        if (nodes < 0).all():
            raise InputError(
                f"No node of {graph.data.name} has a known {name!r}. Pass --nodes with a table "
                "that has this column."
            )
        column = np.full(graph.links.nodes, -1)
        column[nodes[nodes >= 0]] = codes[places == place][nodes >= 0]
        found[name] = pd.Categorical.from_codes(column, trained.target.details["values"][name])
    return pd.DataFrame(found)


def _beliefs(
    graph: HintedGraph, trained: Trained, frame: pd.DataFrame
) -> Iterator[sparse.csr_array]:
    columns, network = [_as_column(column) for _, column in frame.items()], trained.network
    evidence = ColumnEvidence(graph.links, graph.features, columns, network.routed)
    for place, column in enumerate(columns):
        candidates, unknown = evidence.candidates(place), np.flatnonzero(column.codes < 0)
        probabilities = np.zeros(candidates.shape, np.float32)
        if len(unknown):
            pieces = map(torch.from_numpy, evidence.measures(place, unknown))
            found = torch.cat([network.probabilities(place, each) for each in pieces])
            probabilities[unknown] = found[:, :-1].numpy()
        yield column.beliefs(candidates, probabilities)
