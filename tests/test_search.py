"""The degree search against fitting each fold by hand."""

from functools import partial

import numpy as np
import pytest
from eikg import EIKGPolynomialRegressor as Regressor
from eikg import EIKGPolynomialRegressorCV as RegressorCV
from numpy.testing import assert_allclose, assert_array_equal
from oracle import Oracle, cross_validate, sample, splits

SCORINGS = ["neg_mean_squared_error", "neg_root_mean_squared_error", "neg_mean_absolute_error", "r2"]


def assert_like_by_hand(model, X, y, folds, weights=None, plain=Regressor, **options):
    by_hand = [
        cross_validate(partial(plain, degree, **options), X, y, folds, weights, model.scoring)
        for degree in range(1, model.max_degree + 1)
    ]
    means = [np.mean(scores) for scores, _ in by_hand]
    assert_allclose(model.cv_fold_scores_, [scores for scores, _ in by_hand], rtol=1e-11, atol=1e-11)
    assert_allclose(model.cv_scores_, means, rtol=1e-11, atol=1e-11)
    assert model.selected_degree_ == np.argmax(means) + 1
    assert model.best_score_ == max(model.cv_scores_)
    assert_allclose(model.oof_predictions_, by_hand[np.argmax(means)][1], rtol=1e-11, atol=1e-11)
    refit = plain(model.selected_degree_, **options).fit(X, y, weights)
    assert_allclose(model.predict(X), refit.predict(X), rtol=1e-11, atol=1e-11)


@pytest.mark.parametrize("seed", range(24))
@pytest.mark.parametrize("plain", [Regressor, Oracle])
def test_equals_one_fit_per_fold(seed, plain):
    rng = np.random.default_rng(seed)
    X, y = sample(int(10 ** rng.uniform(2, 4.2)), int(rng.integers(1, 12)), seed)
    weights = rng.integers(0, 4, len(y)).astype(float) if seed % 3 == 0 else None
    options = {"regularization": "ridge", "alpha_ridge": 0.5} if seed % 5 < 2 else {}
    count, shuffle = int(rng.integers(2, 8)), seed % 8 > 3
    model = RegressorCV(5, SCORINGS[seed % 4], count, shuffle=shuffle, random_state=seed, **options).fit(
        X, y, weights
    )
    assert_like_by_hand(
        model, X, y, splits(len(y), count, seed if shuffle else None), weights, plain, **options
    )


def test_leave_one_out_and_wide_tables():
    X, y = sample(90, 3)
    assert_like_by_hand(RegressorCV(3, cv=90).fit(X, y), X, y, splits(90, 90))
    X, y = sample(30, 70)
    options = {"regularization": "ridge", "alpha_ridge": 20.0}
    assert_like_by_hand(RegressorCV(3, **options).fit(X, y), X, y, splits(30, 5), **options)


@pytest.mark.parametrize("rows", [120, 9000])
@pytest.mark.parametrize("kind", ["normal", "collinear", "skewed"])
@pytest.mark.parametrize("shuffle", [False, True])
def test_a_fold_never_sees_its_own_targets(rows, kind, shuffle):
    X, y = sample(rows, 4)
    X = {"normal": X, "collinear": np.c_[X, X.sum(axis=1)], "skewed": np.exp(2 * X)}[kind]
    model = RegressorCV(1, shuffle=shuffle, random_state=3, scale_y=True)
    before = model.fit(X, y).oof_predictions_
    for _, test in splits(rows, 5, 3 if shuffle else None):
        changed = y.copy()
        changed[test] = 1e7 - 333 * y[test] ** 2
        assert_array_equal(model.fit(X, changed).oof_predictions_[test], before[test])


def test_a_fold_never_sees_its_own_targets_at_a_higher_degree():
    X, y = sample(5000, 3)
    changed = y + (np.arange(5000) < 1000) * 0.01 * np.pi
    before, after = RegressorCV(2).fit(X, y), RegressorCV(2).fit(X, changed)
    assert before.selected_degree_ == after.selected_degree_ == 2
    assert_array_equal(after.oof_predictions_[:1000], before.oof_predictions_[:1000])


def test_overlapping_partial_and_repeated_splits():
    X, y = sample(3000, 3)
    rng = np.random.default_rng(0)
    folds = [(rng.integers(0, 2000, 1500), 1900 + rng.integers(0, 900, 400)) for _ in range(4)]
    model = RegressorCV(4, cv=folds).fit(X, y)
    assert np.isnan(model.oof_predictions_[:1900]).all()
    assert_like_by_hand(model, X, y, folds)


@pytest.mark.parametrize(
    "name", ["KFold", "GroupKFold", "TimeSeriesSplit", "RepeatedKFold", "LeaveOneGroupOut"]
)
def test_scikit_learn_splitters(name):
    selection = pytest.importorskip("sklearn.model_selection")
    X, y = sample(400, 3)
    splitter = getattr(selection, name)(**({"random_state": 0} if "Repeated" in name else {}))
    groups = np.arange(400) % 7 if "Group" in name else None
    model = RegressorCV(3, cv=splitter).fit(X, y, groups=groups)
    assert_like_by_hand(model, X, y, list(splitter.split(X, y, groups)))


def test_attribute_types():
    X, y = sample()
    model = RegressorCV().fit(X, y)
    assert type(model.cv_scores_) is type(model.cv_fold_scores_) is type(model.cv_fold_scores_[0]) is list
    assert model.estimator_ is model.estimator_
    assert model.estimator_.degree == model.estimator_.degree_ == model.selected_degree_
    assert_array_equal(model.estimator_.predict(X), model.predict(X))


@pytest.mark.parametrize(
    ("options", "arguments", "message"),
    [
        ({"cv": 41}, {}, "cv=41 cannot exceed the number of samples"),
        ({"cv": 1}, {}, "cv must be >= 2"),
        ({"cv": "5"}, {}, "cv must be"),
        ({"cv": []}, {}, "no splits"),
        ({"cv": [([0, 1], [40])]}, {}, "names row 40"),
        ({"cv": [([0, 1], [-1])]}, {}, "row numbers"),
        ({"cv": [([0, 1], [])]}, {}, "Fold 0 has no test weight"),
        ({"cv": [([], range(40))]}, {}, "Fold 0 has no training weight"),
        ({}, {"sample_weight": np.arange(40) >= 8}, "Fold 0 has no test weight"),
        ({}, {"groups": np.arange(40)}, "groups would be ignored"),
        ({"max_degree": 101}, {}, "limit of 100"),
        ({"shuffle": 1}, {}, "shuffle"),
        ({"random_state": -1}, {}, "random_state"),
    ],
)
def test_bad_searches(make_search, options, arguments, message):
    with pytest.raises(ValueError, match=message):
        make_search(**options).fit(*sample(40, 4), **arguments)


def test_r2_needs_two_rows_in_a_fold():
    with pytest.raises(ValueError, match="at least 2 validation samples"):
        RegressorCV(scoring="r2", cv=25).fit(*sample(40))


@pytest.mark.parametrize("seed", range(6))
def test_few_rows_of_few_values_equal_one_fit_per_fold(seed):
    """Held-out levels have great leverage, so that moments of plain powers would lose digits."""
    rng = np.random.default_rng(seed)
    x = np.sort(rng.choice(np.cumsum(rng.uniform(0.2, 1, 12)), 600))[:, None]
    target = np.sin(x[:, 0]) + 0.1 * x[:, 0] + 0.3 * rng.normal(size=600)
    scores = RegressorCV().fit(x, target).cv_fold_scores_
    for fold, test in enumerate(np.array_split(np.arange(600), 5)):
        model = Regressor(6).fit(np.delete(x, test, axis=0), np.delete(target, test))
        spectrum = model.singular_values_latent_
        tolerance = max(1e-11, 100 * np.finfo(float).eps * spectrum[0] / spectrum[-1])
        assert -scores[5][fold] == pytest.approx(
            np.mean((model.predict(x[test]) - target[test]) ** 2), rel=tolerance, abs=0
        )


@pytest.mark.parametrize(("rows", "count"), [(700, 700), (1500, 97), (2600, 40)])
@pytest.mark.parametrize("shuffle", [False, True])
def test_many_small_folds_keep_both_invariants(rows, count, shuffle):
    X, y = sample(rows, 3)
    weights, folds = 1.0 + np.arange(rows) % 3, splits(rows, count, 3 if shuffle else None)
    model = RegressorCV(2, cv=count, shuffle=shuffle, random_state=3).fit(X, y, weights)
    assert_like_by_hand(model, X, y, folds, weights)
    before = model.set_params(max_degree=1).fit(X, y).oof_predictions_
    for _, test in folds[:: count // 6]:
        changed = y.copy()
        changed[test] = 1e150
        assert_array_equal(model.fit(X, changed).oof_predictions_[test], before[test])


def test_many_small_folds_in_the_networks(make_search):
    """Giving each split twice makes the folds overlap, so that no block is shared between fits."""
    X, y = sample(600, 4)
    shared, apart = (make_search(cv=cv).fit(X, y) for cv in (200, 2 * splits(600, 200)))
    assert_allclose(shared.predict(X), apart.predict(X), atol=1e-9)
    assert_array_equal(make_search(cv=200, n_jobs=1).fit(X, y).predict(X), shared.predict(X))
    batches = make_search(cv=200).fit_batches(lambda: [(X[:250], y[:250]), (X[250:], y[250:])])
    assert_allclose(batches.predict(X), shared.predict(X), atol=1e-9)
