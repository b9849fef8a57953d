"""Cross-validation and degree search, fold by fold against the oracles."""

from fractions import Fraction

import bezier_oracle
import eikg
import numpy as np
import oracle
import pytest
from eikg.bezier import (
    BezierSpace,
    ConvergenceWarning,
    Ensemble,
    FixedControls,
    QuadraticPenalty,
    Samples,
    fit,
)
from eikg.io import load_model, save_model
from eikg.metrics import mean_squared_error
from eikg.model_selection import KFold, cross_validate, select_degree
from numpy.testing import assert_allclose, assert_array_equal, assert_equal

SEGMENT = BezierSpace.simplex(1, degree=2)
T, Y, W = bezier_oracle.sample([1], 60)
CV = KFold(3, seed=1)


class Given:
    def __init__(self, *splits):
        self.split = lambda rows: splits


def test_kfold():
    order = np.random.default_rng(5).permutation(11)
    for cv, rows in ((KFold(3, seed=5), order), (KFold(3, shuffle=False), np.arange(11))):
        expected = [(rows[4:], rows[:4]), (np.r_[rows[:4], rows[8:]], rows[4:8]), (rows[:8], rows[8:])]
        assert_equal(cv.split(11), expected)
    assert KFold().split(99)[0][1].tolist() != KFold().split(99)[0][1].tolist()
    with pytest.raises(ValueError, match="n_splits=5 cannot exceed"):
        KFold().split(4)


@pytest.mark.parametrize(
    ("dimensions", "degrees"),
    [([1], [4, 0, 2, 6, 2]), ([2], [1, 2, 3, 4]), ([1, 2], [(1, 2), 1, (3, 2), (2, 2)])],
)
@pytest.mark.parametrize(("rows", "drift"), [(50, 0), (4000, 0), (4000, 5e-7)])
@pytest.mark.parametrize("penalty", [(0, 0), (1e-3, 1e-2)])
def test_select_degree(dimensions, degrees, rows, drift, penalty):
    t, y, w = bezier_oracle.sample(dimensions, rows)
    t *= 1 + drift * np.cos(np.arange(rows))[:, None]
    template = BezierSpace.simploid(dimensions, degree=1)
    search = select_degree(
        template, Samples(t, y, weights=w), degrees=degrees, cv=CV, penalty=QuadraticPenalty(*penalty)
    )
    pooled = []
    for candidate, degree in zip(search.candidates, degrees, strict=True):
        assert (candidate.degree, candidate.space) == (degree, template.with_degree(degree))
        errors = []
        for fold, (train, test) in zip(candidate.validation.folds, CV.split(rows), strict=True):
            controls, terms, *_ = bezier_oracle.fit(candidate.space, t[train], y[train], w[train], *penalty)
            residual = bezier_oracle.basis(candidate.space, t[test]) @ controls - y[test]
            errors.append(np.average(np.mean(residual**2, axis=1), weights=w[test]))
            assert_equal((fold.train_indices, fold.test_indices), (train, test))
            assert_allclose(
                fold.result.model.coefficients, controls, rtol=0, atol=1e-10 * np.abs(controls).max()
            )
            assert fold.result.metrics["data_loss"] == pytest.approx(terms["data_loss"], rel=1e-9)
            mae = np.average(np.abs(residual).mean(axis=1), weights=w[test])
            assert fold.metrics == pytest.approx({"mse": errors[-1], "mae": mae}, rel=1e-9)
        pooled.append(np.average(errors, weights=[w[test].sum() for _, test in CV.split(rows)]))
        expected = {"mean_mse": np.mean(errors), "std_mse": np.std(errors), "pooled_mse": pooled[-1]}
        assert candidate.validation.metrics == pytest.approx(expected, rel=1e-8)
    assert (search.best_index, search.best_degree) == (np.argmin(pooled), degrees[np.argmin(pooled)])


def test_overlapping_splits_with_fixed_controls():
    samples, fixed = Samples(T, Y, weights=W), FixedControls({0: [1, 2]})
    splits = [(np.arange(40) // 2, np.arange(30, 50)), (np.arange(20, 60), np.arange(35))]
    for fold, (train, _) in zip(
        cross_validate(SEGMENT, samples, cv=Given(*splits), fixed=fixed).folds, splits
    ):
        assert_allclose(
            fold.result.model.coefficients, fit(SEGMENT, samples.take(train), fixed=fixed).model.coefficients
        )


def test_rows_of_weight_zero_may_hold_anything():
    wild = np.where(W[:, None] == 0, 1e308, Y)
    assert (W == 0).any()
    results = [cross_validate(SEGMENT, Samples(T, y, weights=W), cv=CV).metrics for y in (Y, wild)]
    assert results[0] == results[1]


def test_folds_of_very_different_weight():
    weights = np.repeat([1e-300, 1e300], 30)
    result = cross_validate(SEGMENT, Samples(T, Y, weights=weights), cv=KFold(2, shuffle=False))
    plain = cross_validate(SEGMENT, Samples(T, Y), cv=KFold(2, shuffle=False))
    assert [fold.metrics for fold in result.folds] == [pytest.approx(fold.metrics) for fold in plain.folds]
    assert result.metrics["pooled_mse"] == result.folds[1].metrics["mse"]


@pytest.mark.parametrize(
    ("errors", "weights"),
    [
        ([1e154] * 9, [1e300] * 9),
        ([1e300, 1], [1e-300, 1e10]),
        ([3e-162] * 5, [1e-300, 1, 2, 3, 4]),
        ([2e154, 0, 0, 0], [1] * 4),
    ],
)
def test_representable_errors_are_rounded_once(errors, weights):
    exact = sum(Fraction(w) * Fraction(e) ** 2 for e, w in zip(errors, weights)) / sum(map(Fraction, weights))
    assert mean_squared_error(errors, np.zeros(len(errors)), sample_weight=weights) == float(exact) > 0


def test_failures_stay_visible_and_cannot_win():
    line = 1e160 * T[:, 0]
    with pytest.warns(ConvergenceWarning):
        search = select_degree(SEGMENT, Samples(T, line), degrees=[0, 1], cv=CV)
        nothing = select_degree(SEGMENT, Samples(T, line), degrees=[0], cv=CV)
    assert [fold.result.status for fold in search.candidates[0].validation.folds] == ["numerical_failure"] * 3
    assert (search.best_degree, search.success) == (1, True)
    assert (nothing.best_index, nothing.best_degree, nothing.best_space, nothing.success) == (
        None,
        None,
        None,
        False,
    )


@pytest.mark.parametrize(
    ("estimator", "degrees"),
    [
        (eikg.EIKGPolynomialRegressor(regularization="ridge"), [1, 2, 5]),
        (eikg.DeepPolyNetwork(2), [1, (2, 1), (3, 3)]),
    ],
)
def test_estimators_in_place_of_a_space(estimator, degrees):
    X, y = oracle.sample(60)
    search = select_degree(estimator, Samples(X, y, weights=W), degrees=degrees, cv=CV)
    for candidate in search.candidates:
        scores, _ = oracle.cross_validate(
            lambda c=candidate: type(estimator)(**c.estimator.get_params()), X, y, CV.split(60), W
        )
        assert_allclose([fold.metrics["mse"] for fold in candidate.validation.folds], -np.array(scores))
        assert all(model.is_fitted_ for model in candidate.validation.models)
    assert search.best_estimator.get_params() == {**estimator.get_params(), "degree": search.best_degree}
    assert not hasattr(search.best_estimator, "is_fitted_")
    assert not hasattr(estimator, "is_fitted_")


def test_both_kinds_of_search_share_their_folds():
    X, y = oracle.sample(61)
    folds = cross_validate(eikg.EIKGPolynomialRegressor(2), Samples(X, y), cv=CV).folds
    for options in ({"cv": CV}, {"cv": 3, "shuffle": True, "random_state": 1}):
        scores = eikg.EIKGPolynomialRegressorCV(2, **options).fit(X, y).cv_fold_scores_[1]
        assert_allclose(scores, [-fold.metrics["mse"] for fold in folds], rtol=1e-11)


@pytest.mark.parametrize("space", [SEGMENT, eikg.EIKGPolynomialRegressor()])
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"degrees": []}, "at least one degree"),
        ({"degrees": [1, -1]}, "degree must be >="),
        ({"degrees": [(1, 2)]}, "degree"),
        ({"degrees": [1], "cv": KFold(2, shuffle=False)}, "Fold 0 has no test weight"),
        ({"degrees": [1], "cv": Given(([30], [60]))}, "names row 60"),
        ({"degrees": [1], "cv": 5}, "split method"),
    ],
)
def test_bad_searches(space, options, message):
    with pytest.raises(ValueError, match=message):
        select_degree(space, Samples(T, Y[:, 0], weights=np.arange(60) >= 30), **options)


def test_evidence_prints_and_is_saved(tmp_path):
    samples = Samples(T, 1e155 * T[:, 0] ** 2)
    with pytest.warns(ConvergenceWarning):
        search = select_degree(SEGMENT, samples, degrees=[0, 2], cv=CV)
    assert str(search).split()[:5] == ["degree", "n_controls", "mean_mse", "std_mse", "pooled_mse"]
    assert [record["selected"] for record in search.to_records()] == [False, True]
    assert search.to_dict()["settings"]["cv"] == "KFold(n_splits=3, shuffle=True, seed=1)"
    validation = search.candidates[1].validation
    for model, evidence in (
        (fit(search.best_space, samples).model, search),
        (Ensemble(validation.models), validation),
    ):
        save_model(tmp_path / "model.json", model, evidence)
        loaded = load_model(tmp_path / "model.json")
        assert type(loaded) is type(model)
        assert_array_equal(loaded(T), model(T))
        assert_equal(loaded.evidence, evidence.to_dict())
