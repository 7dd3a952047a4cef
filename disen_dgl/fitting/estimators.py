"""scikit-learn's estimators, whose ``X`` is a column of node ids."""

import contextlib
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import check_array, check_consistent_length, check_random_state, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted

from disen_dgl.data.container import GraphData
from disen_dgl.data.loading import log_notes, read
from disen_dgl.data.options import DECLARED, options_from
from disen_dgl.data.parsed_graph import UNLABELLED
from disen_dgl.data.prepare.splits import split_by_ids
from disen_dgl.data.tables.numbers import is_missing, read_numbers
from disen_dgl.data.tables.table import Table, as_text, listed
from disen_dgl.errors import InputError
from disen_dgl.fitting.fit import fit
from disen_dgl.models.reading import chosen_nodes

_TRAIN_SHARE = 0.8  # of the labels. The others validate.
_SAME_ORDER = 0.9999  # the rank correlation from which a column is the target in another unit
# What scikit-learn decides, by what it passes to `fit`.
_NOT_OPTIONS = ("task", "split", "shares", "split_by", "folds", "fold", "factors", "edge_label")


class _GraphEstimator(BaseEstimator):
    def __init__(
        self,
        edges: Any,
        nodes: Any = None,
        *,
        recipe: Any = None,
        device: str | None = None,
        random_state: Any = 0,
        **options: Any,
    ) -> None:
        self.edges = edges
        self.nodes = nodes
        self.recipe = recipe
        self.device = device
        self.random_state = random_state
        self._options = options

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {**super().get_params(deep=False), **self._options}

    def set_params(self, **params: Any) -> "_GraphEstimator":
        own = {name: params.pop(name) for name in self._get_param_names() if name in params}
        self._options = self._options | params
        super().set_params(**own)
        return self

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = True
        return tags

    def _fit(self, X: Any, y: Any, targets: NDArray[Any], class_names: tuple[str, ...]) -> None:
        """Train on ``targets``, which are ``y`` as class numbers or as floats."""
        ids = _ids_in(X)
        check_consistent_length(ids, targets)
        reading = {name: each for name, each in self._options.items() if name in DECLARED}
        settings = {name: each for name, each in self._options.items() if name not in DECLARED}
        for name in reading.keys() & _NOT_OPTIONS:
            raise InputError(f"Leave out {name}: the estimator learns what is passed to its fit.")
        named = [*_names(reading.pop("label", None)), getattr(y, "name", None)]
        data = read(self.edges, options_from(nodes=self.nodes, **reading))
        nodes = _nodes_with(ids, data)
        if copies := self._label_columns(data.provenance.parsed().table, nodes, targets, named):
            reading["ignore"] = [*_names(reading.get("ignore")), *copies]
            data = read(self.edges, options_from(nodes=self.nodes, **reading))
        log_notes(data.notes)
        self.data_ = _with_labels(data, nodes, targets, class_names)
        seed = self.random_state
        if not isinstance(seed, int | np.integer):
            seed = check_random_state(seed).randint(2**31)
        self.result_ = fit(self.data_, seed, recipe=self.recipe, device=self.device, **settings)
        self.model_ = self.result_.model

    def _label_columns(
        self, table: Table | None, nodes: NDArray[Any], targets: NDArray[Any], named: list[Any]
    ) -> list[str]:
        """Return the node columns that have the labels' name, or the labels under any names."""
        if table is None:
            return []
        by_name = {table.find([str(name)]) for name in named if name is not None}
        return [
            name
            for name in table.names
            if name in by_name or self._is_copy(table, name, nodes, targets)
        ]

    def _is_copy(self, table: Table, name: str, nodes: NDArray[Any], targets: NDArray[Any]) -> bool:
        """Return whether each of a column's values goes with one label, and each label with one."""
        cells = table.text(name).iloc[nodes]
        pairs = pd.DataFrame({"cell": cells.to_numpy(), "label": targets})
        pairs = pairs[~is_missing(cells).to_numpy()]
        distinct = len(pairs.drop_duplicates())
        return 1 < distinct <= len(pairs) / 2 and bool((pairs.nunique() == distinct).all())

    def _predicted(self, X: Any, probabilities: bool = False) -> pd.DataFrame:
        check_is_fitted(self)
        asked = {"only": _ids_in(X), "probabilities": probabilities, "device": self.device}
        return self.model_.predict(self.data_, as_is=True, **asked)


class GraphClassifier(ClassifierMixin, _GraphEstimator):
    """Predicts the nodes' classes. It sees the whole graph, but only the labels passed to ``fit``.

    A node column that holds the labels is left out: one that ``label`` names, that has the name
    of ``y``, or that is ``y`` in other words.

    Args:
        edges, nodes: The graph, as for :func:`load`.
        recipe, device: As for :func:`fit`.
        random_state: The seed.
        **options: Any of ``load``'s keywords, such as ``text``, and any setting, such as
            ``dropout``. ``GridSearchCV`` can search them.

    Attributes:
        classes_: The labels, in the order of ``predict_proba``'s columns.
        model_, result_, data_: The trained model, what ``fit`` returned, and the graph it took.

    Example:
        >>> import networkx as nx
        >>> club = GraphClassifier(nx.barbell_graph(8, 0), epochs=20)
        >>> club.fit([0, 1, 2, 13, 14, 15], list("aaabbb")).predict([4, 11]).tolist()
        ['a', 'b']
    """

    def fit(self, X: Any, y: Any) -> "GraphClassifier":
        """Learn the labels ``y`` of the nodes with the ids ``X``."""
        labels = column_or_1d(y, warn=True)
        if pd.isna(labels).any():
            raise InputError("y has blanks or NaN. Pass the nodes that have a label alone.")
        check_classification_targets(labels)
        self.classes_, codes = np.unique(labels, return_inverse=True)
        self._fit(X, y, codes, tuple(map(str, self.classes_)))
        return self

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """Return each class's probability. No node sees its own label."""
        table = self._predicted(X, probabilities=True)
        shares = table[[f"p_{name}" for name in self.data_.class_names]].to_numpy(float)
        return np.asarray(shares / shares.sum(axis=1, keepdims=True))

    def predict(self, X: Any) -> NDArray[Any]:
        """Return the likeliest class."""
        likeliest = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[likeliest])


class GraphRegressor(RegressorMixin, _GraphEstimator):
    """Predicts a number for each node. Its arguments are those of :class:`GraphClassifier`."""

    def fit(self, X: Any, y: Any) -> "GraphRegressor":
        """Learn the values ``y`` of the nodes with the ids ``X``."""
        values = check_array(column_or_1d(y, warn=True), ensure_2d=False, dtype=float)
        self._fit(X, y, values, ())
        return self

    def predict(self, X: Any) -> NDArray[np.float64]:
        """Return the values. No node sees its own."""
        return np.asarray(self._predicted(X)["value"].to_numpy(float))

    def _is_copy(self, table: Table, name: str, nodes: NDArray[Any], targets: NDArray[Any]) -> bool:
        """Return whether a column orders the nodes as the targets do, as their logarithm would."""
        with contextlib.suppress(InputError):  # it holds no numbers
            pairs = pd.DataFrame({"cell": read_numbers(table, name, "")[nodes], "value": targets})
            return bool(abs(pairs.corr("spearman", min_periods=5).iloc[0, 1]) > _SAME_ORDER)
        return False


def _names(columns: Any) -> list[Any]:
    return [columns] if isinstance(columns, str) else list(columns or ())


def _ids_in(X: Any) -> pd.Series:
    ids = np.asarray(X)
    if ids.ndim not in (1, 2) or not len(ids) or ids.size != len(ids):
        raise InputError(
            f"X must be one column of node ids, and its shape is {ids.shape}. "
            "The nodes' other columns belong in the table nodes."
        )
    return as_text(ids.ravel())


def _nodes_with(ids: pd.Series, data: GraphData) -> NDArray[Any]:
    nodes = chosen_nodes(data, ids).numpy()
    if len(nodes) > len(ids):
        raise InputError("Some ids of X belong to nodes of several types. Give each its own id.")
    return nodes


def _with_labels(
    data: GraphData, nodes: NDArray[Any], targets: NDArray[Any], class_names: tuple[str, ...]
) -> GraphData:
    """Return the graph with these labels, and no others."""
    labels = np.full(len(data.ids), UNLABELLED if class_names else np.nan)
    labels[nodes] = targets
    if len(torn := nodes[labels[nodes] != targets]):
        raise InputError(f"X has the node {listed(data.ids[torn[:1]])} twice, with two labels.")
    split = split_by_ids(labels, np.unique(nodes), data.ids, _TRAIN_SHARE, 1)
    train, valid, test = map(torch.from_numpy, split)
    return replace(
        data,
        labels=torch.from_numpy(labels),
        class_names=class_names,
        train_nodes=train,
        valid_nodes=valid,
        test_nodes=test,
    )
