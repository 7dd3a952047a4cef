"""Reasons that are named after node columns, which may be mostly blank: ``--factors``."""

import functools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, cast

import numpy as np
import pandas as pd
import torch
from scipy import sparse
from torch import Tensor

from disen_dgl.data.container import GraphData
from disen_dgl.data.partitions import Data
from disen_dgl.errors import InputError
from disen_dgl.factors.named import task as hinted
from disen_dgl.factors.named.column_measures import MEASURES, CodedColumn, ColumnMeasures
from disen_dgl.factors.named.column_reasons import Sharing, reasons_for, sharing_of, worth_of_values
from disen_dgl.factors.named.folds import MOST_HIDDEN, hidings
from disen_dgl.factors.named.networks import HEADS
from disen_dgl.factors.named.task import (
    NONE_OF_THESE,
    Findings,
    HintedGraph,
    HintedTask,
    NamedFactorModel,
    Question,
)
from disen_dgl.io.progress import with_progress
from disen_dgl.links.evidence import Reasons
from disen_dgl.links.link_set import Array, Pairs
from disen_dgl.models.reading import by_id, chosen_nodes
from disen_dgl.training.devices import DeviceName
from disen_dgl.training.task import Target

_MOST_VALUES, _MOST_COLUMNS = 5000, 32
_MOST_WORK = 2 * 10**9  # values times links, which take minutes for each fold


class FactorColumns(HintedTask):
    """Fills in the columns. A link's reason is a value that its ends are likely to share."""

    name = "factor_columns"
    hint = "columns"
    warning = "No column clearly explains any links. Fill in more values, or try other columns."
    metrics = ("accuracy", "balanced_accuracy")
    feature_width = 64
    prior_weight = 3.0

    @classmethod
    def suits(cls, data: Data) -> bool:
        return isinstance(data, GraphData) and data.hints.factors is not None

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
        values = sum(column.size for column in self._columns)
        links = self.data.num_edges // 2
        if values * links > _MOST_WORK:
            raise InputError(
                f"The factors have {values:,} values, and with {links:,} links they may have "
                f"{_MOST_WORK // links:,}. Group their values, or name fewer columns."
            )

    @property
    def target(self) -> Target:
        names = tuple(self._frame)
        return Target(self.name, len(names), names, {"sizes": {"measures": MEASURES}})

    @property
    def hint_count(self) -> int:
        return int(self._frame.count().sum())

    def questions(self, routed: bool) -> list[Question]:
        _, links, features = self.graph
        ways = list(hidings(links.node_hashes, [column.codes >= 0 for column in self._columns]))
        pieces: list[list[tuple[Array, ...]]] = [[] for _ in self._columns]
        for hidden, roles in with_progress(ways, "Measuring the hints, fold"):
            rest = [
                CodedColumn(np.where(hidden, -1, each.codes), each.size) for each in self._columns
            ]
            measured = ColumnMeasures(links, features, rest, routed)
            for place, column in enumerate(self._columns):
                nodes = np.flatnonzero(hidden & (column.codes >= 0))
                most = MOST_HIDDEN if len(ways) == 1 else MOST_HIDDEN // HEADS
                nodes = nodes[:: max(-(-len(nodes) // most), 1)]
                codes = column.codes[nodes].astype(np.int64)
                is_right = measured.candidates(place)[nodes] == codes[:, None]
                answers = np.where(is_right.any(axis=1), is_right.argmax(axis=1), is_right.shape[1])
                if len(nodes):
                    measures = np.concatenate(list(measured.of(place, nodes)))
                    pieces[place].append((measures, answers, codes, nodes, roles[nodes]))
        return list(map(hinted.joined, pieces))

    @staticmethod
    def chosen(logits: Tensor) -> Tensor:
        return logits[:, :-1].argmax(1)  # "another value" is no answer

    def findings(self, questions: Sequence[Question], given: Sequence[Tensor]) -> Findings:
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
    def verdict(cls, findings: Findings, name: str) -> tuple[bool, str]:
        if name == NONE_OF_THESE:
            return True, "The ends of these links probably share no value that would explain them."
        sharing = Sharing(*(findings[name][key] for key in Sharing._fields))
        if not sharing.links:
            return False, "It is unchecked: no link has a known value at both ends."
        counts = (
            f"{sharing.rate:.0%} of the {sharing.links:,} links with both ends known share it, "
            f"where chance gives {sharing.chance:.0%}"
        )
        if not sharing.is_clear:
            return False, f"It explains no more than chance might: {counts}."
        share = sharing.beyond_chance
        return True, f"It explains {share:.0%} of the links beyond chance: {counts}."

    @classmethod
    def findings_in_words(cls, target: Target) -> list[str]:
        lines = []
        for name, found in target.details["factors"].items():
            verdict = cls.verdict(target.details["factors"], name)[1]
            lines.append(name + verdict.removeprefix("It"))
            lines.append(
                f"  It is filled in rightly for {found['accuracy']:.0%} of {found['held_out']:,} "
                f"held-out nodes. Its commonest value would get {found['commonest']:.0%}."
            )
        return lines

    @property
    def _frame(self) -> pd.DataFrame:
        return cast(GraphData, self.data).hints.factors

    @functools.cached_property
    def _columns(self) -> list[CodedColumn]:
        return [_as_column(column) for _, column in self._frame.items()]


class ColumnFactorModel(NamedFactorModel):
    """What ``fit`` trains with ``factors``."""

    purpose = "names the reasons for links after node columns"

    def predict(
        self,
        graph: Any,
        *,
        only: Any = None,
        probabilities: bool = False,
        device: DeviceName = None,
        as_is: bool = False,
        **reading: Any,
    ) -> pd.DataFrame:
        """Return each of the columns, filled in, and its ``NAME_confidence``, keyed by id.

        The arguments are those of a model of nodes' ``predict``.
        """
        self.checked_device(device)
        data = self.read(graph, reading, as_is)
        nodes = chosen_nodes(data, only, self.description.schema.labelled)
        hinted_graph = self._hinted_graph(data)
        frame = _known_values(hinted_graph, self)
        table, extra = {}, dict[str, Array]()
        for name, beliefs in zip(frame, _beliefs(hinted_graph, self, frame), strict=True):
            own = beliefs[nodes.numpy()]
            values = frame[name].cat.categories
            table[name] = values.astype(str)[np.ravel(own.argmax(axis=1))]
            table[f"{name}_confidence"] = own.max(axis=1).toarray().ravel()
            if probabilities:
                extra |= dict(zip(f"p_{name}_" + values, own.toarray().T, strict=True))
        return by_id(pd.DataFrame(table | extra), data, nodes)

    def findings(self, data: Data) -> Findings:
        graph = self._hinted_graph(data)
        columns = _known_values(graph, self).items()
        return {name: sharing_of(graph.links, _as_column(own))._asdict() for name, own in columns}

    def reasons(self, data: Data) -> Reasons:
        graph = self._hinted_graph(data)
        frame = _known_values(graph, self)
        columns = [_as_column(column) for _, column in frame.items()]
        sharings = [sharing_of(graph.links, column) for column in columns]

        def shown(pairs: Pairs) -> Array:
            ends = [column.codes[pairs] for column in columns]
            same = np.column_stack([(first == second) & (first >= 0) for first, second in ends])
            differ = np.all([(each >= 0).all(axis=0) for each in ends], axis=0) & ~same.any(axis=1)
            return np.column_stack([same, differ])

        of_pairs = functools.partial(
            reasons_for,
            beliefs=list(_beliefs(graph, self, frame)),
            worths=list(map(worth_of_values, columns, sharings)),
            sharings=sharings,
        )
        return Reasons((*frame, NONE_OF_THESE), of_pairs, shown)


def _as_column(column: pd.Series) -> CodedColumn:
    if (size := len(column.cat.categories)) > _MOST_VALUES:
        raise InputError(
            f"The column {column.name!r} has {size:,} values, and a factor may have "
            f"{_MOST_VALUES:,}. Group its values, or leave it out of --factors."
        )
    return CodedColumn(column.cat.codes.to_numpy(np.int32), size)


def _known_values(graph: HintedGraph, model: NamedFactorModel) -> pd.DataFrame:
    """Return the graph's own columns. For one that it lacks, take those that the model holds."""
    own = graph.data.hints.factors
    found = {}
    hashes, places, codes = model.network.hints.cpu().numpy().T
    for place, name in enumerate(model.description.target.classes):
        if own is not None and name in own and own[name].count():
            found[name] = own[name]
            continue
        nodes = hinted.nodes_with_hashes(graph.links, hashes[places == place])
        if (nodes < 0).all():
            raise InputError(
                f"No node of {graph.data.name} has a known {name!r}. Pass --nodes with a table "
                "that has this column, since the model holds no node's values."
            )
        column = np.full(graph.links.nodes, -1)
        column[nodes[nodes >= 0]] = codes[places == place][nodes >= 0]
        found[name] = pd.Categorical.from_codes(
            column, model.description.target.details["values"][name]
        )
    return pd.DataFrame(found)


def _beliefs(
    graph: HintedGraph, model: NamedFactorModel, frame: pd.DataFrame
) -> Iterator[sparse.csr_array]:
    network = model.network
    columns = [_as_column(column) for _, column in frame.items()]
    measured = ColumnMeasures(graph.links, graph.features, columns, network.routed)
    for place, column in enumerate(columns):
        candidates = measured.candidates(place)
        unknown = np.flatnonzero(column.codes < 0)
        probabilities = np.zeros(candidates.shape, np.float32)
        if len(unknown):
            pieces = map(torch.from_numpy, measured.of(place, unknown))
            found = torch.cat([network.probabilities(place, each) for each in pieces])
            probabilities[unknown] = found[:, :-1].numpy()
        yield column.beliefs(candidates, probabilities)
