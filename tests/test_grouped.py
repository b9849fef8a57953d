"""A model for each group equals the separate fits, however the keys are held."""

import copy
import datetime
import io
import pickle

import eikg
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from awkward_table import awkward_table
from conftest import ESTIMATORS
from eikg import EIKGPolynomialRegressor as Regressor
from eikg import EIKGPolynomialRegressorCV as Search
from eikg import GroupedRegressor
from eikg.bezier import BezierRegressor
from eikg.io import load_model, save_model
from numpy.testing import assert_array_equal
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, GroupKFold, TimeSeriesSplit

rng = np.random.default_rng(0)
KEYS = rng.choice([3, 10, 7, 200], 400, p=[0.55, 0.2, 0.15, 0.1])
FEATURES = pd.DataFrame(rng.normal(size=(400, 4)), columns=list("abcd"))
X = FEATURES.assign(key=KEYS)[["a", "key", "b", "c", "d"]]
y = (
    np.sin(KEYS) * FEATURES["a"].to_numpy()
    + np.exp(FEATURES["b"].to_numpy() / 2)
    + 0.1 * rng.normal(size=400)
)
W = rng.integers(3, size=400)


def reloaded(model):
    save_model(file := io.StringIO(), model)
    return load_model(io.StringIO(file.getvalue()))


@pytest.mark.parametrize(
    "estimator",
    [
        *(cls() for cls in ESTIMATORS),
        BezierRegressor(),
        Regressor(3, dtype=np.float32),
        Search(shuffle=True, random_state=1),
        Search(cv=TimeSeriesSplit(3)),
    ],
    ids=repr,
)
def test_each_group_equals_its_separate_fit(estimator):
    fitted = GroupedRegressor(estimator, "key").fit(X, y, W)
    methods = [name for name in ("predict", "predict_interval") if hasattr(estimator, name)]
    assert hasattr(fitted, "predict_interval") == (len(methods) == 2)
    models = fitted, reloaded(fitted), pickle.loads(pickle.dumps(reloaded(fitted)))
    for place, key in enumerate([3, 7, 10, 200]):
        own = key == KEYS
        alone = clone(estimator).fit(FEATURES[own], y[own], W[own])
        for model in models:
            for name in methods:
                expected = getattr(alone, name)(FEATURES[own])
                assert_array_equal(getattr(model, name)(X)[own], expected, strict=True)
                assert_array_equal(getattr(model.model_for(key), name)(FEATURES[own]), expected, strict=True)
            assert_array_equal(
                model.predict_gradient(X)[own], np.insert(alone.predict_gradient(FEATURES[own]), 1, 0, axis=1)
            )
            assert [model.groups_[name][place] for name in ("key", "size", "status")] == [
                key,
                own.sum(),
                "fitted",
            ]
            assert model.groups_["score"][place] == pytest.approx(alone.score(FEATURES[own], y[own], W[own]))
    assert_array_equal(
        clone(models[1]).set_params(n_jobs=1).fit(X, y, W).groups_["size"], fitted.groups_["size"]
    )


@pytest.mark.parametrize(
    "table",
    [
        X.astype({"key": float}),
        X.astype({"key": "category"}),
        X.astype({"key": str}),
        X.astype({"key": "UInt8"}),
        X.astype({"key": object}),
        pl.from_pandas(X),
        pl.from_pandas(X.astype({"key": str})),
        pa.table(X),
        X.to_numpy(),
        X.to_numpy(object).tolist(),
    ],
)
def test_keys_are_matched_by_value(table):
    expected = (model := GroupedRegressor(Regressor(), "key").fit(X, y)).predict(X)
    assert_array_equal(model.predict(table), expected)
    assert_array_equal(model.predict(table[7:8]), expected[7:8])
    assert_array_equal(GroupedRegressor(Regressor(), 1).fit(table, y).predict(X), expected)


def test_several_keys_of_several_types_with_gaps():
    days = pd.to_datetime(np.where(W == 1, "2024-01-02", "2024-03-04"))
    table = FEATURES.assign(size=np.where(KEYS == 3, None, "None"), day=days, serial=2**60 + (W == 2))
    model = reloaded(GroupedRegressor(Regressor(1), ["size", 5, "serial"]).fit(table, y))
    groups = pd.DataFrame(model.groups_)
    assert list(groups) == ["size_key", "day", "serial", "size", "score", "status", "reason"]
    assert groups["serial"].tolist() == [2**60, 2**60, 2**60 + 1] * 2 and groups["size_key"].isna().sum() == 3
    assert pl.DataFrame(model.groups_).height == 6
    own = (KEYS == 3) & (W == 1)
    alone = Regressor(1).fit(FEATURES[own], y[own])
    assert_array_equal(model.predict(table)[own], alone.predict(FEATURES[own]))
    assert_array_equal(model.model_for((np.nan, datetime.date(2024, 1, 2), 2**60)).beta_, alone.beta_)


def test_groups_of_a_raw_table():
    table, target = awkward_table(300)
    estimator = eikg.PolynomialPursuitRegressor(2, n_members=1, categorical_features=["t1"])
    table["t1"] = (table["t1"] * 3).round()
    model, own = reloaded(GroupedRegressor(estimator, "is open").fit(table, target)), table["is open"]
    features = table[own].drop(columns="is open")
    assert_array_equal(
        model.predict(table)[own], clone(estimator).fit(features, target[own]).predict(features)
    )
    with pytest.warns(eikg.UnseenValueWarning, match="column 6 \\('t1'\\) has 300 rows"):
        model.predict(table.assign(t1=9))


def test_failed_groups_and_new_keys_are_errors_or_pooled():
    table, new = X.assign(key=np.r_[[-1] * 3, KEYS[3:]]), X[:5].assign(key=99)
    with pytest.raises(ValueError, match=r'1 group.*key "-1" and 3 row.*cv=5 cannot exceed.*pooled'):
        GroupedRegressor(Search(), "key").fit(table, y)
    strict = GroupedRegressor(Search(), "key").fit(X, y)
    for call in (
        lambda: strict.predict(new),
        lambda: strict.predict_interval(new),
        lambda: strict.model_for(99),
    ):
        with pytest.raises(ValueError, match='No group had the key "99"'):
            call()
    model, pooled = (
        reloaded(GroupedRegressor(Search(), "key", fallback="pooled").fit(table, y)),
        Search().fit(FEATURES, y),
    )
    assert_array_equal(model.predict(table)[:3], pooled.predict(FEATURES[:3]))
    assert_array_equal(model.predict_interval(new), pooled.predict_interval(FEATURES[:5]))
    assert model.groups_["status"] == ["pooled"] + ["fitted"] * 4 and "cv=5" in model.groups_["reason"][0]


@pytest.mark.parametrize("fallback", [None, "pooled"])
def test_a_bad_cell_is_named_by_its_place_in_the_whole_table(fallback):
    model, spoilt = GroupedRegressor(Regressor(), "key", fallback=fallback), X.copy()
    spoilt.loc[333, "c"] = np.nan
    for call, message in [
        (lambda: model.fit(spoilt, y), r"X contains NaN.*row 333, column 3 \('c'\)"),
        (lambda: model.fit(X, spoilt["c"]), "y contains NaN.*row 333"),
        (lambda: model.fit(X, y, np.where(np.arange(400) == 333, -1, 1)), "negative at row 333"),
        (lambda: model.fit(X, y).predict(spoilt), r"row 333, column 3 \('c'\)"),
        (lambda: model.fit(X.assign(b="text"), y), r"Column 2 \('b'\) of X holds text"),
        (lambda: model.fit(X, y).predict(FEATURES), "now missing:\n- key"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()


def test_bad_requests_name_the_remedy():
    for estimator, by, message in [
        (Regressor(), "shop", "by holds 'shop'"),
        (Regressor(), ["key", 1], "each key column once"),
        (Regressor(), list(X), "another column to fit"),
        (Regressor(-1), "key", "^degree must be"),
        (Search(cv=[([0], [1])]), "key", "cannot list the rows"),
        (Search(cv=GroupKFold()), "key", "groups"),
        (Regressor, "key", "an instance of one of eikg's classes"),
    ]:
        with pytest.raises((ValueError, TypeError), match=message):
            GroupedRegressor(estimator, by).fit(X, y)
    model = GroupedRegressor(Regressor(), "key").fit(X, y)
    for call in (model.formula, lambda: eikg.explain.contributions(model, X)):
        with pytest.raises((ValueError, TypeError), match="model_for"):
            call()


def test_many_uneven_groups_on_any_number_of_threads():
    keys = np.random.default_rng(1).zipf(1.3, 30_000) % 2000
    table = np.c_[keys, np.random.default_rng(2).normal(size=(30_000, 2))]
    target = keys * table[:, 1] - table[:, 2]
    one, both = (GroupedRegressor(Regressor(1), 0, n_jobs=count).fit(table, target) for count in (1, 2))
    assert_array_equal(one.predict(table), both.predict(table))
    assert_array_equal(both.groups_["size"], np.unique(keys, return_counts=True)[1])
    assert both.score(table, target) == pytest.approx(1)


def test_scikit_learn_searches_its_estimator_s_parameters():
    search = GridSearchCV(GroupedRegressor(Regressor(), "key"), {"estimator__degree": [1, 2]}, cv=2).fit(X, y)
    model = copy.deepcopy(search.best_estimator_).set_params(estimator__degree=5)
    assert reloaded(model).model_for(3).degree_ == search.best_params_["estimator__degree"]


def test_dask_predicts_lazily_and_points_to_the_recipe():
    frame, model = (
        pytest.importorskip("dask.dataframe").from_pandas(X, 3),
        GroupedRegressor(Search(), "key").fit(X, y),
    )
    assert_array_equal(model.predict(frame).compute(), model.predict(X))
    assert_array_equal(model.predict_interval(frame).compute(), model.predict_interval(X))
    with pytest.raises(TypeError, match="one for each partition"):
        model.fit(frame, y)


@pytest.mark.parametrize(
    "pair", [(datetime.date(2024, 1, 2), datetime.date(1960, 3, 4)), (True, False), (10, 9), (0.5, 2.0)]
)
def test_the_table_of_groups_joins_back_to_its_keys(pair):
    keys = [pair[int(key > 5)] for key in KEYS]
    for table in (
        FEATURES.assign(key=pd.Series(keys, dtype=object)),
        pl.from_pandas(FEATURES).with_columns(key=pl.Series(keys)),
    ):
        found = reloaded(GroupedRegressor(Regressor(), "key").fit(table, y)).groups_["key"]
        assert (found, type(found[0])) == (sorted(pair), type(pair[0]))


def test_an_integer_that_is_both_a_label_and_a_position_is_refused():
    table = X.set_axis([5, 2, 3, 4, 6], axis=1)
    with pytest.raises(ValueError, match=r'position or its label.*"2"'):
        GroupedRegressor(Regressor(), 2).fit(table, y)
    assert GroupedRegressor(Regressor(), "2").fit(table, y).groups_["2"] == [3, 7, 10, 200]
