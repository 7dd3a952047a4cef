"""Boosted trees and a perceptron. They learn from a table of nodes, and are kept as arrays."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import torch
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from torch import Tensor, nn

from disen_dgl.errors import InputError
from disen_dgl.graph_ops import Array, compiled
from disen_dgl.nn.network import Trainable
from disen_dgl.training import devices, loop
from disen_dgl.training.settings.groups import Settings

_MOST_TREES, _MOST_ROWS = 1200, 100_000
_HIDDEN, _DROPOUT, _FARTHEST = 128, 0.4, 6
_STEPS_PER_EPOCH = 16


class Examples(NamedTuple):
    """Some nodes' rows of the table, and their targets as ``expected_values``."""

    rows: Array
    values: Array


class Trees(NamedTuple):
    """All trees' nodes in one list, in which children come after their parent.

    Attributes:
        columns: What each node asks about, or -1 for a leaf.
        numbers: Its threshold, or a leaf's value.
        children: Where rows up to the threshold go, and where the others do.
        roots, outputs: Each tree's first node, and the output that it adds to.
    """

    columns: Array
    numbers: Array
    children: Array
    roots: Array
    outputs: Array
    offset: Array

    @classmethod
    def fitted(cls, train: Examples, valid: Examples, classes: bool) -> "Trees":
        """Grow them until the validation loss stops falling. Each node has one class or value."""
        train = Examples(*(each[:: -(-len(each) // _MOST_ROWS)] for each in train))
        width = train.values.shape[1]
        targets, held_out = (
            each.values.argmax(1) if classes else each.values[:, 0] for each in (train, valid)
        )
        seen = np.unique(targets) if classes else np.arange(1)
        judged = np.isin(held_out, seen) | (not classes)
        trees_a_round = len(seen) if len(seen) > 2 else 1
        grown = (HistGradientBoostingClassifier if classes else HistGradientBoostingRegressor)(
            learning_rate=0.05 if trees_a_round == 1 else 0.1,
            max_iter=_MOST_TREES // trees_a_round,
            max_leaf_nodes=16 if len(targets) > 2000 else 8,
            min_samples_leaf=10,
            l2_regularization=5.0,
            max_features=0.4,
            max_bins=127 if trees_a_round == 1 else 63,
            early_stopping=True,
            n_iter_no_change=30 if trees_a_round == 1 else 10,
            random_state=0,
        ).fit(train.rows, targets, X_val=valid.rows[judged], y_val=held_out[judged])
        rounds = grown._predictors[: max(int(grown.validation_score_.argmax()), 1)]
        trees = [tree.nodes for each in rounds for tree in each]
        sizes, nodes = [*map(len, trees)], np.concatenate(trees)
        roots = np.cumsum([0, *sizes[:-1]])
        # Of two classes, only the second has trees. One that training lacks is all but ruled out.
        offset, own = np.full(width, -10, np.float32), seen[-trees_a_round:]
        offset[seen] = 0
        offset[own] = grown._baseline_prediction.ravel()
        return cls(
            np.where(nodes["is_leaf"], -1, nodes["feature_idx"]).astype(np.int64),
            np.where(nodes["is_leaf"], nodes["value"], nodes["num_threshold"]),
            np.column_stack([nodes["left"], nodes["right"]]) + roots.repeat(sizes)[:, None],
            roots,
            np.tile(own, len(rounds)),
            offset,
        )

    def predict(self, rows: Array) -> Array:
        self._check(rows.shape[1])
        totals = np.tile(self.offset, (len(rows), 1))
        compiled(_add_leaves)(np.ascontiguousarray(rows), *self[:-1], totals)
        return totals

    def _check(self, width: int) -> None:
        """The kernel checks no bounds, and the arrays may come from a file."""
        count, inner = len(self.columns), np.flatnonzero(self.columns >= 0)
        shapes = (self.numbers.shape, self.children.shape, self.outputs.shape)
        if not (
            shapes == ((count,), (count, 2), self.roots.shape)
            and self.columns.max() < width
            and ((self.children[inner] > inner[:, None]) & (self.children[inner] < count)).all()
            and ((self.roots >= 0) & (self.roots < count)).all()
            and ((self.outputs >= 0) & (self.outputs < len(self.offset))).all()
        ):
            raise InputError("The model's trees are damaged. Train it again.")


def _add_leaves(
    rows: Array,
    columns: Array,
    numbers: Array,
    children: Array,
    roots: Array,
    outputs: Array,
    totals: Array,
) -> None:
    for row in range(len(rows)):
        for tree in range(len(roots)):
            node = roots[tree]
            while columns[node] >= 0:
                node = children[node, int(rows[row, columns[node]] > numbers[node])]
            totals[row, outputs[tree]] += numbers[node]


class Perceptron(NamedTuple):
    """One hidden layer, which corrects the outputs that the table's first columns hold."""

    centre: Array
    spread: Array
    first: Array
    first_bias: Array
    second: Array
    second_bias: Array

    @classmethod
    def fitted(
        cls, train: Examples, valid: Examples, loss: Callable[[Tensor, Tensor], Tensor]
    ) -> "Perceptron":
        spread = train.rows.std(0)
        scaling = train.rows.mean(0), np.where(spread > 1e-6, spread, np.inf).astype(np.float32)
        objective, progress = _Corrections(train, valid, scaling, loss), loop.Progress()
        settings = Settings(
            learning_rate=0.002,
            weight_decay=1e-5,
            averaging=1 - 1 / objective.steps,
            epochs=40,
            patience=3,
            stop_on="loss",
        )
        with torch.random.fork_rng([]), torch.enable_grad():
            loop.seed_torch(0, devices.CPU)
            layers = _Layers(train.rows.shape[1], train.values.shape[1])
            loop.train(layers, objective, settings, progress, lambda _: None)
        return cls(*scaling, *(each.numpy() for each in progress.best_weights.values()))

    def predict(self, rows: Array) -> Array:
        hidden = _standard(rows, self.centre, self.spread) @ self.first.T + self.first_bias
        corrections = hidden.clip(0) @ self.second.T + self.second_bias
        return np.asarray(rows[:, : len(self.second)] + corrections)


class _Layers(Trainable):
    def __init__(self, width: int, outputs: int) -> None:
        super().__init__()
        self.first, self.second = nn.Linear(width, _HIDDEN), nn.Linear(_HIDDEN, outputs)
        for each in self.second.parameters():
            nn.init.zeros_(each)

    def forward(self, rows: Tensor, starts: Tensor) -> Tensor:
        hidden = nn.functional.dropout(self.first(rows).relu(), _DROPOUT, self.training)
        outputs: Tensor = starts + self.second(hidden)
        return outputs


class _Corrections:
    """The perceptron's objective, for the training loop."""

    trains_all_weights = True

    def __init__(
        self,
        train: Examples,
        valid: Examples,
        scaling: tuple[Array, Array],
        loss: Callable[[Tensor, Tensor], Tensor],
    ) -> None:
        def tensors(rows: Array, values: Array) -> list[Tensor]:
            parts = (_standard(rows, *scaling), rows[:, : values.shape[1]], values)
            return [torch.from_numpy(each) for each in parts]

        self._train, self._valid, self._loss = tensors(*train), tensors(*valid), loss
        self.steps = max(len(train.rows) // 512, _STEPS_PER_EPOCH)

    def batches(self, seed: int, epoch: int) -> Iterator[list[Tensor]]:
        for some in torch.randperm(len(self._train[0])).tensor_split(self.steps):
            yield [each[some] for each in self._train]

    def loss(self, network: Any, batch: Any, average: Any = None) -> Tensor:
        rows, starts, values = batch
        return self._loss(network(rows, starts), values)

    def validate(self, network: Any) -> loop.Validation:
        return loop.Validation(0, self.loss(network, self._valid).item())


def _standard(rows: Array, centre: Array, spread: Array) -> Array:
    standard = (rows - centre) / spread
    return np.asarray(standard.clip(-_FARTHEST, _FARTHEST, out=standard))
