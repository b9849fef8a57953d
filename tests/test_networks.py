"""Each network against the same network composed by hand from the public regressors."""

import itertools
import math
from functools import partial

import eikg
import numpy as np
import pytest
from eikg import CombinatorialPolynomialNetwork as Stack
from eikg import DeepPolyNetwork as Cascade
from eikg import DeepPolyNetworkCV as CascadeCV
from eikg import EIKGPolynomialRegressor as Regressor
from eikg import EIKGPolynomialRegressorCV as RegressorCV
from numpy.testing import assert_allclose, assert_array_equal
from oracle import Oracle, cross_validate, sample, splits

close = partial(assert_allclose, rtol=1e-9, atol=1e-9)
OPTIONS = [
    {},
    {"extrapolation": "polynomial"},
    {"alpha_ridge": 0.7, "scale": False, "normalize_latent": False},
    {"alpha_ridge": 0.1, "fit_intercept": False, "scale": False, "scale_y": True},
]


def problem(rows=300, columns=4, seed=0):
    X, y = sample(rows, columns, seed, noise=0.3)
    weights = np.random.default_rng(seed).integers(0, 4, rows).astype(float) if seed % 2 else None
    return X * np.arange(1, columns + 1), y + np.sin(2 * X[:, 1]), weights


class CascadeByHand:
    def __init__(self, degrees, **options):
        self.degrees, self.options = degrees, {"regularization": "ridge", **options}

    def fit(self, X, y, weights=None):
        counted = slice(None) if weights is None else weights > 0
        self.base, self.layers, self.scales = np.abs(X[counted]).max(axis=0), [], []
        for degree in self.degrees:
            inputs = self.next_input(X)
            self.layers.append(Regressor(degree, **self.options).fit(inputs, y, weights))
            self.scales.append(np.abs(self.layers[-1].predict(inputs)[counted]).max())
        self.first = Oracle(1, **self.options).fit(X / self.base, y, weights)
        self.last = Oracle(degree, **self.options).fit(inputs, y, weights)
        return self

    def next_input(self, X, layers=None):
        inputs = X / self.base
        for exponent, (layer, scale) in enumerate(zip(self.layers[:layers], self.scales), start=2):
            inputs = np.c_[layer.predict(inputs) / scale, (X / self.base) ** exponent]
        return inputs

    def predict(self, X):
        values = self.layers[-1].predict(self.next_input(X, -1))
        return self.last.clamp(values, self.first.linear(X / self.base))


@pytest.mark.parametrize("options", OPTIONS)
@pytest.mark.parametrize(("degrees", "rows"), [((3,), 257), ((2, 3), 5001), ((1, 2, 3, 2), 300)])
def test_cascade(degrees, rows, options):
    X, y, weights = problem(rows, seed=rows)
    model = Cascade(len(degrees), degrees, **options).fit(X, y, weights)
    expected = CascadeByHand(degrees, **options).fit(X, y, weights)
    close(model.predict(2 * X), expected.predict(2 * X), rtol=1e-8)
    close(model.base_scale_, expected.base)
    close(model.layer_prediction_scales_, expected.scales[:-1])
    assert model.layer_input_sizes_ == [4] + [5] * (len(degrees) - 1)
    assert (model.degrees_, model.degree_) == (degrees, 3 if len(degrees) == 1 else None)
    for index, (ours, theirs) in enumerate(zip(model.layers_, expected.layers, strict=True)):
        assert ours.get_params() == theirs.get_params()
        close(ours.beta_, theirs.beta_)
        close(ours.intercept_1_, theirs.intercept_1_)
        close(ours.predict(expected.next_input(X, index)), theirs.predict(expected.next_input(X, index)))


@pytest.mark.parametrize("seed", range(4))
def test_cascade_search(seed):
    X, y, weights = problem(200 + 1500 * seed, seed=seed)
    scoring, options = ["neg_mean_squared_error", "r2"][seed // 2], OPTIONS[seed]
    model = CascadeCV(3, 3, scoring, 4, seed > 0, seed, **options).fit(X, y, weights)
    folds, chosen = splits(len(y), 4, seed or None), ()
    for layer in range(3):
        makers = [partial(CascadeByHand, (*chosen, degree), **options) for degree in (1, 2, 3)]
        scores = [cross_validate(make, X, y, folds, weights, scoring)[0] for make in makers]
        close(model.layer_cv_fold_scores_[layer], scores, rtol=1e-11, atol=1e-11)
        chosen = (*chosen, np.argmax(np.mean(scores, axis=1)) + 1)
    assert model.selected_degrees_ == model.estimator_.degrees_ == model.estimator_.degree == chosen
    assert model.layer_best_scores_ == [max(scores) for scores in model.layer_cv_scores_]
    assert (model.selected_degree_, model.best_score_) == (chosen[-1], model.layer_best_scores_[-1])
    assert model.cv_scores_ == model.layer_cv_scores_[-1]
    assert model.cv_fold_scores_ == model.layer_cv_fold_scores_[-1]
    close(model.predict(2 * X), Cascade(3, chosen, **options).fit(X, y, weights).predict(2 * X))


def test_underflow_names_its_columns():
    X, y = sample(50, 3)
    X[4, 1] = 1e-120
    Cascade(2).fit(X, y)
    for make in (Cascade, CascadeCV):
        with pytest.warns(RuntimeWarning, match=r"underflow.*\[1\]") as caught:
            model = make(3).fit(X, y)
        assert len(caught) == 1
        with pytest.warns(RuntimeWarning, match=r"underflow.*\[1\]"):
            model.predict(X)


@pytest.mark.parametrize("make", [Cascade, Stack])
def test_overflow_raises(make):
    X, y = sample(80, 4)
    with pytest.raises(FloatingPointError, match="Overflow"):
        make().fit(X, y).predict(1e200 * X)


def test_powers_do_not_turn_rounding_into_signal():
    X, y = sample(200, 2)
    noisy = np.where(X[:, 0] > 0, 0.7, np.nextafter(0.7, 1))
    assert all(layer.beta_[-1] == 0 for layer in Cascade(30, 1).fit(np.c_[X, noisy], y).layers_)


@pytest.mark.parametrize("seed", range(4))
def test_stack(seed):
    X, y, weights = problem(150 + 1900 * seed, 5, seed)
    options = {"regularization": "ridge", **OPTIONS[seed]}
    search = {"max_degree": 4, "cv": 3, "shuffle": seed > 1, "random_state": seed, **options}
    model = Stack(3, 2, 4, **search).fit(X, y, weights)

    subsets = [subset for size in (2, 3, 4) for subset in itertools.combinations(range(5), size)]
    fits = {subset: RegressorCV(**search).fit(X[:, subset], y, weights) for subset in subsets}
    ranked = sorted(subsets, key=lambda subset: -fits[subset].best_score_)
    for rank, (record, subset) in enumerate(zip(model.ranking_, ranked, strict=True), start=1):
        errors = -np.array(fits[subset].cv_fold_scores_[fits[subset].selected_degree_ - 1])
        assert record == {
            "rank": rank,
            "combination": subset,
            "feature_names": None,
            "combination_size": len(subset),
            "selected_degree": fits[subset].selected_degree_,
            "cv_mse_fold_scores": pytest.approx(tuple(errors), rel=1e-11),
            "cv_mse_mean": pytest.approx(errors.mean(), rel=1e-11),
            "cv_mse_std": pytest.approx(errors.std(), rel=1e-8),
            "selected": rank <= 3,
        }
    kept = ranked[:3]
    assert (model.n_candidates_, model.top_k_, model.selected_combinations_) == (25, 3, tuple(kept))
    assert model.selected_degrees_ == tuple(fits[subset].selected_degree_ for subset in kept)
    held_out = np.transpose([fits[subset].oof_predictions_ for subset in kept])
    close(model.oof_predictions_, held_out)
    for inner, subset in zip(model.selected_models_, kept):
        close(inner.oof_predictions_, fits[subset].oof_predictions_)
        close(inner.predict(X[:, subset]), fits[subset].predict(X[:, subset]))

    final = RegressorCV(**search).fit(held_out, y, weights)
    assert model.final_degree_ == final.selected_degree_
    close(model.final_estimator_.oof_predictions_, final.oof_predictions_)
    far = 2 * X
    values = final.predict(np.transpose([fits[subset].predict(far[:, subset]) for subset in kept]))
    linear = Oracle(1, **options).fit(X[:, kept[0]], y, weights).linear(far[:, kept[0]])
    band = Oracle(final.selected_degree_, **options).fit(held_out, y, weights)
    close(model.predict(far), band.clamp(values, linear), rtol=1e-7)


def test_many_candidates_in_several_waves():
    X, y = sample(120, 24)
    model = Stack(4, 2, 3, 5000).fit(X, y)
    assert sorted(record["combination"] for record in model.ranking_) == sorted(
        subset for size in (2, 3) for subset in itertools.combinations(range(24), size)
    )
    errors = [record["cv_mse_mean"] for record in model.ranking_]
    assert errors == sorted(errors)
    assert [-inner.best_score_ for inner in model.selected_models_] == errors[:4]


def test_ties_keep_the_order_of_enumeration():
    X, y = sample(200, 2)
    model = Stack(3).fit(np.c_[X, 3 * X[:, 1] + 1, X[:, 1]], y)
    assert model.selected_combinations_ == ((0, 1), (0, 2), (0, 3))


def test_failed_candidates_stay_visible():
    X, y = sample(100, 4)
    X[0, 3] = 1e300
    model = Stack().fit(X, y)
    assert [record["cv_mse_mean"] == np.inf for record in model.ranking_] == [False] * 3 + [True] * 3
    assert model.top_k_ == 3


def test_a_stack_fold_never_sees_its_own_targets():
    X, y = sample(3000, 4)
    changed = np.where(np.arange(3000) < 600, 50 - y, y)
    before, after = (Stack(6, max_degree=1).fit(X, target) for target in (y, changed))
    for j, subset in enumerate(before.selected_combinations_):
        column = after.selected_combinations_.index(subset)
        assert_array_equal(after.oof_predictions_[:600, column], before.oof_predictions_[:600, j])


def test_rows_never_tested_leave_the_second_level():
    X, y = sample(400, 4)
    forward = [(np.arange(end), np.arange(end, end + 100)) for end in (100, 200, 300)]
    model = Stack(2, cv=forward).fit(X, y)
    assert np.isnan(model.oof_predictions_[:100]).all()
    rest = [(train[100:] - 100, test - 100) for train, test in forward[1:]]
    final = RegressorCV(cv=rest, regularization="ridge").fit(model.oof_predictions_[100:], y[100:])
    close(model.final_estimator_.cv_fold_scores_, final.cv_fold_scores_)
    with pytest.raises(ValueError, match="second level has no rows"):
        Stack(2, cv=forward[:1]).fit(X, y)


@pytest.mark.parametrize(
    ("model", "columns", "message"),
    [
        (Stack(), 3, r"top_k=5 cannot exceed .*\(3\)"),
        (Stack(max_combination_size=5), 4, "max_combination_size=5 cannot exceed"),
        (Stack(min_combination_size=3), 4, "min_combination_size=3 cannot exceed"),
        (Stack(min_combination_size=1), 4, "min_combination_size must be >= 2"),
        (Stack(), 50, "1225 candidates, exceeding max_candidates=1000 .*37975"),
        (Stack(max_combination_size=200), 200, f"{2**200 - 201} candidates"),
        (Stack(max_combination_size=20_000), 20_000, "over 1e308 candidates"),
        (Stack(1, 9, 9, 10**30), 200, f"limit.*{math.comb(200, 9)} candidates"),
        (Cascade(101), 2, "limit of 100"),
        (Cascade(0), 2, "n_layers must be >= 1"),
        (Cascade(degree=(1, 2)), 2, "exactly n_layers=3"),
        (Cascade(degree=(1, 2, True)), 2, "degree must be >= 1"),
    ],
)
def test_refusals(model, columns, message):
    with pytest.raises(ValueError, match=message):
        model.fit(*sample(20, columns))


def test_aliases():
    assert (eikg.PolynomialNetwork, eikg.PolynomialNetworkCV) == (Cascade, CascadeCV)
