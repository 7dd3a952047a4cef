"""``why`` for a model of nodes, and ``predict``'s ranked list with its reasons."""

import functools
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from disen_dgl.data.container import GraphData, with_fields
from disen_dgl.data.prepare.labels import labelled
from disen_dgl.data.tables.table import LIST_SEPARATOR, cell_text, listed
from disen_dgl.data.tensors import array_of
from disen_dgl.errors import InputError, check_choice, check_counts
from disen_dgl.io.progress import with_progress
from disen_dgl.models.memberships import nodes_that_were_in
from disen_dgl.models.reading import by_id
from disen_dgl.nodes.classification import Classification
from disen_dgl.nodes.why.effects import Question
from disen_dgl.nodes.why.explanation import Flip, NodeExplanation
from disen_dgl.nodes.why.inputs import Inputs
from disen_dgl.nodes.why.measuring import Surroundings
from disen_dgl.nodes.why.pieces import Array, Cutter, Piece
from disen_dgl.training.devices import DeviceName

if TYPE_CHECKING:
    from disen_dgl.nodes.model import NodeModel

# Sizes are in rows: a row is what a model spends on a node with few edges and features.
_WHOLE_ROWS = 60_000  # a graph up to this size is copied or predicted whole
_NEAR_ROWS = 10_000  # of a node's surroundings
_CALL_ROWS, _BRIEF_CALL_ROWS = 3000, 1500  # of all the copies in one call of the model
_CUTS_CHECKED = 2
_SAMPLED = 5000  # labels or predictions, to say what is usual
_USUAL_REASONS = 20  # rows of a ranked list
_CLEAR = 2.5  # standard errors
NO_SIGNAL = "The model is not clearly better than guessing on labels that it did not learn"


class Explainer:
    """Explains nodes of a graph that a model's ``read_labelled`` returned."""

    def __init__(self, model: "NodeModel", data: GraphData, device: DeviceName = None) -> None:
        self._model, self._data, self._device = model, data, device
        self._task, self._target = model.task, model.description.target
        self._arrays = with_fields(data, features=array_of(data, "features"))
        self._cutter, self._inputs = Cutter(self._arrays, model.hops), Inputs(self._arrays)
        self._takes_labels = model.takes_labels
        self._small = self._cutter.whole_cost <= _WHOLE_ROWS

    def explain(
        self,
        nodes: Sequence[int],
        class_: Any = None,
        brief: bool = False,
        outputs: Tensor | None = None,
    ) -> Iterator[NodeExplanation]:
        """Yield an explanation for each node.

        Args:
            nodes: Their numbers.
            class_: The class to explain, by default the predicted one.
            brief: Use smaller copies, and leave out ``through``, ``flip`` and most of ``together``.
            outputs: The model's for these nodes, if they are at hand.
        """
        place = None if class_ is None else class_place(self._target.classes, class_)
        if outputs is None:
            outputs = self._model.outputs(self._data, torch.tensor(nodes).long(), self._device)
        rows = _BRIEF_CALL_ROWS if brief else _CALL_ROWS
        for number, node in enumerate(map(int, nodes)):
            near, complete = self._cutter.around(np.array([node]), _NEAR_ROWS)
            degree = min(len(self._cutter.neighbours(node)), len(near.nodes) - 1)
            around = Surroundings(near, degree, self._outputs, outputs[[number]], rows)
            yield self._explained(around, place, brief, complete)

    def values(self, outputs: Tensor, place: int | None) -> Array:
        """Return the probabilities of the class at a place, or else the predicted numbers."""
        if issubclass(self._task, Classification):
            return self._task.probabilities(outputs.double())[:, place].numpy()
        return np.asarray(next(iter(self._predictions(outputs).values())), float)

    def _explained(
        self, around: Surroundings, place: int | None, brief: bool, complete: bool
    ) -> NodeExplanation:
        node, classes = around.piece.nodes[0], self._target.classes
        prediction: Any = pd.DataFrame(self._predictions(around.actual)).to_dict("records")[0]
        if place is None and classes:
            single = prediction["label"] in classes
            place = classes.index(prediction["label"]) if single else int(around.actual.argmax())
        value = functools.partial(self.values, place=place)
        question = Question(around, self._inputs, value, bool(classes))
        degree, notes = len(self._cutter.neighbours(node)), list(self._data.notes)
        columns, items = question.columns()
        neighbours, of_links = question.neighbours(degree, self._label)
        support = neighbours.index[neighbours.effect > 0].to_numpy()
        question = replace(question, around=replace(around, rows=_BRIEF_CALL_ROWS))
        together = {} if brief else question.together(items, np.sum(columns.effect > 0), support)
        flip = None
        if classes and not brief:
            # They are those that keep the answer up, which need not be the class asked about.
            asked = classes[place or 0] in prediction["label"].split(LIST_SEPARATOR)
            order = neighbours.index.to_numpy()[:: 1 if asked else -1]
            flip = self._flip(question, order, self._small and not complete)
        if degree > len(neighbours):
            notes.append(f"Of its {degree:,} neighbours, {len(neighbours):,} were looked at.")
        return NodeExplanation(
            id=self._data.ids[node],
            name=self._inputs.names(np.array([node]))[0],
            prediction=prediction,
            class_=None if place is None else classes[place],
            value=float(value(around.actual)[0]),
            usual=float((np.mean if classes else np.median)(value(self._usual))),
            columns=columns,
            neighbours=neighbours.reset_index(drop=True),
            through=question.through(neighbours[: 0 if brief else None]),
            together={"links": of_links, **together},
            flip=flip,
            warnings=self.warnings,
            notes=tuple(notes),
        )

    def _flip(self, question: Question, neighbours: Array, in_whole: bool) -> Flip | None:
        """Return the first cut that also changes the label in the largest copy of the graph."""

        def labels(outputs: Tensor) -> Array:
            return np.asarray(self._predictions(outputs)["label"], object)

        near, actual = question.around.piece, question.around.actual
        for cut in itertools.islice(question.cuts_that_flip(neighbours, labels), _CUTS_CHECKED):
            piece, centre = (self._everything, near.nodes[0]) if in_whole else (near, 0)
            ends = piece.nodes[piece.ends]
            gone = (ends == near.nodes[0]).any(0) & np.isin(ends, near.nodes[cut]).any(0)
            after = self._outputs(piece.without_edges(gone), np.array([centre]))
            if not in_whole:  # less what cutting out the piece does
                after += actual - self._outputs(piece, np.array([centre]))
            if (label := labels(after)[0]) != labels(actual)[0]:
                nodes = near.nodes[cut]
                return Flip((*self._data.ids[nodes],), (*self._inputs.names(nodes),), label)
        return None

    def _outputs(self, piece: Piece, places: Array) -> Tensor:
        graph, numbers = piece.graph()
        return self._model.outputs(graph, torch.from_numpy(numbers[places]), self._device)

    def _predictions(self, outputs: Tensor) -> dict[str, Any]:
        return self._task.predictions(outputs, self._target, False)

    def _label(self, node: int) -> str:
        """Return a node's known label, if the model takes labels."""
        label, names = array_of(self._data, "labels")[node], self._data.class_names
        if not (self._takes_labels and labelled(label[None])[0]):
            return ""
        return LIST_SEPARATOR.join(np.ravel(np.array(names)[label])) if names else cell_text(label)

    @functools.cached_property
    def _everything(self) -> Piece:
        return Piece.of(self._arrays, np.arange(len(self._data.ids)))

    @functools.cached_property
    def _sample(self) -> GraphData:
        """The graph, or a piece around some of the nodes that the model predicts."""
        if self._small:
            return self._data
        seeds = _some(predicted_nodes(self._model, self._data), _NEAR_ROWS // 20)
        return self._cutter.around(seeds, _NEAR_ROWS)[0].graph()[0]

    @functools.cached_property
    def _usual(self) -> Tensor:
        """Outputs that stand for some of the known labels or, without any, for predictions."""
        labels = array_of(self._data, "labels")
        some = with_fields(self._data, labels=labels[_some(np.flatnonzero(labelled(labels)))])
        values = self._task.known_values(some, self._target)[1]
        if len(values):
            return self._task(self._data).outputs_from(values)
        nodes = torch.from_numpy(_some(predicted_nodes(self._model, self._sample)))
        return self._model.outputs(self._sample, nodes, self._device)

    @functools.cached_property
    def warnings(self) -> tuple[str, ...]:
        """Says if the model does no better than guessing."""
        description, classes = self._model.description, len(self._target.classes)
        if not description.splits:
            return ()
        # The test scores that the model keeps mostly settle it. Otherwise it is tried.
        tested, error = description.scores["test"], max(len(description.splits["test"]), 1) ** -0.5
        lead = max(tested.get("r2", 0), tested.get("r2_log", 0))
        if "macro_f1" in tested and "micro_f1_thresholded" not in tested:
            lead = 2 * (tested["macro_f1"] - 1 / classes)
        if lead > _CLEAR * error:
            return ()
        nodes, values = self._task.known_values(self._sample, self._target)
        splits = nodes_that_were_in(description.splits, self._sample, nodes)
        unseen = ~torch.isin(nodes, splits["train"])
        if len(splits["test"]):
            unseen &= ~torch.isin(nodes, splits["valid"])
        if not unseen.any():
            return ()
        outputs = self._model.outputs(
            self._sample, nodes[unseen], self._device, shown=splits["train"]
        )
        found = (
            self._task.probabilities(outputs) if issubclass(self._task, Classification) else outputs
        )
        clear = beats_chance(found.numpy(), values[unseen].numpy())
        return () if clear else (f"{NO_SIGNAL}. These reasons are the model's, and may be noise.",)


def beats_chance(predicted: Array, true: Array) -> bool:
    """Return whether some nodes' predictions, a row each, clearly go with their true values."""
    products = ((predicted - predicted.mean(0)) * (true - true.mean(0))).sum(1)
    return bool(products.sum() > _CLEAR * np.sqrt(np.square(products).sum()))


def class_place(classes: Sequence[str], wanted: Any) -> int:
    if not classes:
        raise InputError("The model predicts a number, and has no classes. Leave out --class.")
    for fold in (str, str.lower):
        if (text := fold(cell_text(wanted))) in (names := [*map(fold, classes)]):
            return names.index(text)
    raise InputError(f"The model has no class {listed([text])}. It has {listed(classes, 40)}.")


def predicted_nodes(model: "NodeModel", data: GraphData) -> Array:
    """Return the nodes of the types that had labels."""
    if not data.types:
        return np.arange(len(data.ids))
    own = (data.types.nodes.get(name, range(0)) for name in model.description.schema.labelled)
    return np.concatenate([np.arange(each.start, each.stop) for each in own])


def ranked(
    model: "NodeModel",
    data: GraphData,
    nodes: Tensor,
    wanted: Any,
    top: int | None,
    probabilities: bool,
    device: DeviceName,
) -> pd.DataFrame:
    """Return ``predict``'s table of the unlabelled among some nodes, in order, with reasons."""
    target, explainer = model.description.target, Explainer(model, data, device)
    check_counts(top=1 if top is None else top)
    if not target.classes:
        check_choice("rank of a number", wanted, ("high", "low"))
    place = class_place(target.classes, wanted) if target.classes else None
    sign = -1 if place is None and wanted == "low" else 1
    nodes = nodes[torch.from_numpy(~labelled(data.labels[nodes].numpy()))]
    outputs = model.outputs(data, nodes, device)
    values = explainer.values(outputs, place)
    order = np.argsort(-sign * values, kind="stable")[:top]
    nodes, outputs = nodes[order], outputs[order]
    table = pd.DataFrame(model.task.predictions(outputs, target, probabilities))
    class_ = None if place is None else target.classes[place]
    if class_ is not None:
        table[f"p_{class_}"] = values[order].astype(np.float32)
    first = nodes[: top or _USUAL_REASONS].tolist()
    found = with_progress(
        explainer.explain(first, class_, True, outputs), "Reasons, node", len(first)
    )
    reasons = [each.reasons(sign) for each in found]
    table["reasons"] = reasons + [""] * (len(table) - len(first))
    table = by_id(table, data, nodes)
    if not len(table):
        notes = ["Warning: only nodes without a label are ranked, and there are none."]
    else:
        notes = [f"Warning: {each}" for each in explainer.warnings]
    if len(table) > len(first):
        notes.append(f"The first {len(first)} have reasons. With --top, every row has.")
    table.attrs["notes"] += tuple(notes)
    return table


def _some(nodes: Array, most: int = _SAMPLED) -> Array:
    return nodes if len(nodes) <= most else np.random.default_rng(0).choice(nodes, most, False)
