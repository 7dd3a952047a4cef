"""GraphClassifier and GraphRegressor, in scikit-learn's own tools."""

import contextlib
import pickle
from pathlib import Path
from unittest import SkipTest

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, KFold, cross_val_predict, cross_val_score
from sklearn.utils.estimator_checks import estimator_checks_generator

from disen_dgl import GraphClassifier, GraphRegressor, InputError
from disen_dgl.fitting import estimators

SAMPLE = Path(__file__).parents[1] / "data"
EDGES = pd.read_csv(SAMPLE / "edges.csv")
PEOPLE = pd.read_csv(SAMPLE / "people.csv")
KNOWN = PEOPLE.dropna(subset="team")
X, TEAM = KNOWN[["id"]], KNOWN.team
QUICK = {"model": "gcn", "epochs": 30}


def test_cross_validation_and_search():
    estimator = GraphClassifier(EDGES, PEOPLE, **QUICK)
    scores = cross_val_score(estimator, X, TEAM, cv=2)
    assert scores.min() > 0.8
    assert (cross_val_predict(estimator, X, TEAM, cv=2) == TEAM).mean() == pytest.approx(
        scores.mean(), abs=1e-3
    )
    search = GridSearchCV(estimator, {"learning_rate": [1e-9, 0.02]}, cv=2).fit(X, TEAM)
    assert search.best_params_ == {"learning_rate": 0.02}
    assert search.best_estimator_.model_.settings.learning_rate == 0.02
    assert "learning_rate" not in estimator.get_params()


def test_the_default_pickles_and_answers_in_the_order_asked():
    fitted = GraphClassifier(SAMPLE / "edges.csv", SAMPLE / "people.csv", epochs=3)
    fitted.fit([f"{each:04}" for each in KNOWN.id], TEAM)
    ids = ["0300", "0001", "0300"]
    shares = fitted.predict_proba(ids)
    assert np.array_equal(pickle.loads(pickle.dumps(fitted)).predict_proba(ids), shares)
    assert np.allclose(shares, fitted.predict_proba(ids[:2])[[0, 1, 0]], atol=1e-6)
    assert list(fitted.predict(ids)) == list(fitted.classes_[shares.argmax(1)])
    assert not hasattr(clone(fitted), "model_")


@pytest.mark.parametrize(
    ("column", "way", "as_y"),
    [
        ("secret", {}, lambda y: y.to_numpy()),
        ("secret", {}, lambda y: y.factorize()[0]),
        ("secret", {}, lambda y: y == "a"),  # known by its name
        ("secret", {"label": "secret"}, lambda y: (y == "a").to_numpy()),
        ("label", {}, lambda y: (y == "a").to_numpy()),
    ],
)
def test_a_column_of_labels_is_never_seen(column, way, as_y):
    secret = pd.Series(np.random.default_rng(0).choice(list("abc"), len(PEOPLE)), name=column)
    ids, y, quick = PEOPLE.id, as_y(secret), {"epochs": 3}
    with_it = GraphClassifier(EDGES, PEOPLE.join(secret), **way, **quick).fit(ids[:200], y[:200])
    without = GraphClassifier(EDGES, PEOPLE, **quick).fit(ids[:200], y[:200])
    assert np.array_equal(with_it.predict_proba(ids[200:]), without.predict_proba(ids[200:]))
    assert (with_it.data_.labels[200:] == -1).all()


def test_regression_finds_signal_and_not_its_own_column():
    folds, estimator = (
        KFold(2, shuffle=True, random_state=0),
        GraphRegressor(EDGES, PEOPLE, **QUICK),
    )
    in_sales = (TEAM == "sales").to_numpy(float)
    blind = clone(estimator).set_params(label="team")
    assert cross_val_score(blind, X, in_sales, cv=folds).min() > 0.5
    noise = np.random.default_rng(0).normal(size=len(PEOPLE))
    estimator.set_params(nodes=PEOPLE.assign(price=np.exp(noise)), model="mlp")
    assert cross_val_score(estimator, PEOPLE.id, noise, cv=folds).max() < 0.05


@pytest.mark.parametrize(
    ("ids", "y", "way", "message"),
    [
        (KNOWN[["id", "years"]], TEAM, {}, "one column of node ids"),
        ([1, 999], ["a", "b"], {}, "no node '999'"),
        ([1, 2, 1], ["a", "b", "b"], {}, "twice"),
        (PEOPLE.id, PEOPLE.team, {}, "blanks"),
        (X, TEAM, {"folds": 3}, "Leave out folds"),
        (X, TEAM, {"epoch": 3}, "epochs"),
    ],
)
def test_mistakes(ids, y, way, message):
    with pytest.raises(InputError, match=message):
        GraphClassifier(EDGES, PEOPLE, **way).fit(ids, y)


# These take X for a matrix of features, and here it holds ids.
NOT_FOR_IDS = {
    "it counts X's columns": "n_features_in n_features_in_after_fitting fit2d_predict1d fit1d",
    "X's values must predict y": "classifiers_train regressors_train classifiers_classes",
    "it wants X's numbers checked": "estimators_nan_inf complex_data dtype_object",
    "it wants scikit-learn's own words": "estimators_empty_data_messages fit2d_1sample",
    "X is sparse": "estimator_sparse_tag estimator_sparse_array estimator_sparse_matrix",
}


@pytest.mark.parametrize("kind", [GraphClassifier, GraphRegressor])
def test_scikit_learns_own_checks(kind, monkeypatch):
    """They make up rows of numbers. Each distinct row is taken for one node."""
    known, ids_in = {}, estimators._ids_in

    def row_ids(rows):
        return ids_in(
            [
                known.setdefault(repr(np.round(row, 4)), len(known))
                for row in np.asarray(rows, float)
            ]
        )

    monkeypatch.setattr(estimators, "_ids_in", row_ids)
    skipped = {f"check_{name}" for names in NOT_FOR_IDS.values() for name in names.split()}
    ring = pd.DataFrame({"source": range(400), "target": np.roll(range(400), 1)})
    for estimator, check in estimator_checks_generator(kind(ring, model="mlp", epochs=1)):
        known.clear()
        if check.func.__name__ not in skipped:
            with contextlib.suppress(SkipTest):
                check(estimator)
