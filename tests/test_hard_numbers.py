"""Ordinary data on which a careless implementation is silently wrong."""

from fractions import Fraction

import numpy as np
import pytest
from eikg import EIKGPolynomialRegressor as Regressor
from eikg import EIKGPolynomialRegressorCV as RegressorCV
from eikg.metrics import mean_squared_error, r2_score
from numpy.testing import assert_allclose, assert_array_equal
from oracle import Oracle, sample

X, y = sample(240, 4, seed=5)
PLAIN = Regressor().fit(X, y).predict(X)


def exact_polynomial_fit(x, y, degree):
    """Least squares in rational arithmetic."""
    rows = np.array([[Fraction(value) ** k for k in range(degree + 1)] for value in x])
    system = rows.T @ np.c_[rows, [Fraction(value) for value in y]]
    for i in range(degree + 1):
        pivot = system[i] / system[i, i]
        system -= np.outer(system[:, i], pivot)
        system[i] = pivot
    return (rows @ system[:, -1]).astype(float)


@pytest.mark.parametrize("degree", range(1, 11))
def test_twelve_digits_on_an_offset_variable(degree):
    x = np.random.default_rng(degree).uniform(40, 46, 60)
    target = 3 + np.sin(x) + 0.01 * np.cos(40 * x)
    fitted = Regressor(degree, extrapolation="polynomial").fit(x[:, None], target).predict(x[:, None])
    assert_allclose(fitted, exact_polynomial_fit(x, target, degree), rtol=1e-12)


LATENTS = {
    "skewed": lambda rng, rows: rng.lognormal(size=rows),
    "heavy tails": lambda rng, rows: rng.standard_t(1.5, rows),
    "one outlier": lambda rng, rows: np.r_[rng.normal(size=rows - 1), 60],
    "two clusters": lambda rng, rows: rng.integers(2, size=rows) + 0.02 * rng.normal(size=rows),
    "sorted": lambda rng, rows: np.sort(rng.exponential(size=rows)),
    "two values": lambda rng, rows: rng.choice([0.1, 0.7], rows, p=[0.9, 0.1]),
    "four values": lambda rng, rows: rng.choice([0.0, 1.0, 2.0, 7.0], rows),
    "nearly three values": lambda rng, rows: rng.choice([0.0, 1.0, 3.0], rows) + 1e-7 * rng.normal(size=rows),
}


@pytest.mark.parametrize("degree", [4, 6, 8])
@pytest.mark.parametrize("latent", ["skewed", "heavy tails", "one outlier", "two clusters"])
def test_ill_conditioned_powers_keep_their_digits(latent, degree):
    rng = np.random.default_rng(degree)
    x = LATENTS[latent](rng, 150).astype("f4").astype(float)
    target = np.tanh(x) + 0.2 * rng.normal(size=150)
    model = Regressor(degree, extrapolation="polynomial").fit(x[:, None], target)
    t = (x - x.mean()) / x.std()
    powers = t[:, None] ** np.arange(degree + 1)
    # What QR of the scaled powers achieves. Their plain cross-products would square it.
    tolerance = 1e-13 + 4 * np.finfo(float).eps * np.linalg.cond(powers / np.linalg.norm(powers, axis=0))
    assert_allclose(
        model.predict(x[:, None]), exact_polynomial_fit(x, target, degree), rtol=0, atol=tolerance
    )


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("rows", [400, 20_000])
@pytest.mark.parametrize("latent", LATENTS)
def test_moments_agree_with_householder(latent, rows, weighted):
    """A search up to degree 9 takes QR for every degree, and one up to 6 takes moments where it can."""
    rng = np.random.default_rng(rows)
    x = LATENTS[latent](rng, rows)[:, None]
    target, weights = (
        np.tanh(x[:, 0]) + 0.2 * rng.normal(size=rows),
        rng.uniform(0, 2, rows) if weighted else None,
    )
    # Every fold trains on all rows, so that extrapolation magnifies no difference.
    splits = [(np.arange(rows), np.arange(start, rows, 2)) for start in (0, 1)]
    moments, reference = (RegressorCV(top, cv=splits).fit(x, target, weights) for top in (6, 9))
    assert_allclose(moments.cv_fold_scores_, reference.cv_fold_scores_[:6], rtol=1e-9)


@pytest.mark.parametrize("regularization", ["none", "ridge"])
def test_a_full_one_hot_block_has_the_least_norm(regularization):
    block = np.eye(3)[np.arange(240) % 3]
    model = Regressor(regularization=regularization).fit(np.c_[X, block], y)
    assert model.rank_ == 6
    assert model.beta_[4:].sum() == pytest.approx(0, abs=1e-12)


@pytest.mark.parametrize("offset", [32, 1e5, 1e9])
@pytest.mark.parametrize("rcond", [None, 0.0])
def test_a_column_repeated_in_other_units(offset, rcond):
    model = Regressor(lstsq_rcond=rcond).fit(np.c_[X, 0.3 * X[:, 1] + offset], y)
    assert model.rank_ == 4
    assert model.beta_[1] == pytest.approx(model.beta_[4], rel=1e-6)


@pytest.mark.parametrize("values", [[0, 1], [1000.1, 1000.3], [0, 1, 5]])
@pytest.mark.parametrize("regularization", ["none", "ridge"])
def test_fewer_distinct_values_than_the_degree(values, regularization):
    x = np.tile(values, 30).astype(float)[:, None]
    target = np.exp((x[:, 0] - x.min()) / np.ptp(x))
    model = Regressor(5, regularization, extrapolation="polynomial").fit(x, target)
    assert model.rank_latent_ == len(values) - 1
    assert_allclose(model.predict(x), target, rtol=1e-8)
    assert 0 < model.predict([[np.mean(values)]])[0] < 3


def test_a_column_of_rounding_noise_is_constant():
    noisy = np.where(X[:, 0] > 0, 0.7, np.nextafter(0.7, 1))
    model = Regressor().fit(np.c_[X, noisy], y)
    assert model.beta_[4] == 0
    assert_allclose(model.predict(np.c_[X, noisy + 5]), PLAIN, rtol=1e-12)


def test_a_column_that_varies_only_in_one_test_fold():
    column = np.where(X[:, 0] > 0, 0.7, np.nextafter(0.7, 1))
    column[-5:] = 9
    with_it, without = RegressorCV().fit(np.c_[X, column], y), RegressorCV().fit(X, y)
    assert_allclose(np.array(with_it.cv_fold_scores_)[:, -1], np.array(without.cv_fold_scores_)[:, -1])


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("offset", [0, 1000.1])
def test_a_flat_linear_stage_follows_the_first_of_tied_axes(seed, offset):
    grid = np.random.default_rng(seed).permutation(np.mgrid[-1:1:9j, -1:1:9j].reshape(2, -1).T)
    model = Regressor().fit(grid + offset, grid[:, 0] ** 2)
    assert_allclose(model.predict(grid + offset), grid[:, 0] ** 2, atol=1e-11)


@pytest.mark.parametrize("regularization", ["none", "ridge"])
def test_a_high_degree_on_heavy_tails(regularization):
    x = np.random.default_rng(3).lognormal(size=(1500, 1))
    assert Regressor(18, regularization).fit(x, np.sqrt(x[:, 0])).score(x, np.sqrt(x[:, 0])) > 0.999


def test_the_highest_degree_does_not_disturb_the_lower_ones():
    assert_allclose(
        RegressorCV(100).fit(X, y).cv_scores_[:6], RegressorCV(6).fit(X, y).cv_scores_, rtol=1e-10
    )


@pytest.mark.parametrize("x_unit", [1e-200, 1, 1e200])
@pytest.mark.parametrize("y_unit", [1e-200, 1, 1e200])
def test_units_change_nothing(make, x_unit, y_unit):
    plain, model = make().fit(X, y), make().fit(X * x_unit, y * y_unit)
    assert_allclose(model.predict(X * x_unit) / y_unit, plain.predict(X), atol=1e-6 * y.std())
    assert model.score(X * x_unit, y * y_unit) == pytest.approx(plain.score(X, y))


@pytest.mark.parametrize("unit", [1e-200, 1e200])
@pytest.mark.parametrize("option", ["scale", "scale_y", "normalize_latent"])
def test_unit_options_cost_no_accuracy(unit, option):
    model = Regressor(**{option: option == "scale_y"}).fit(X * unit, y * unit)
    assert_allclose(model.predict(X * unit) / unit, PLAIN, atol=1e-12)


def test_large_offsets_cost_no_accuracy():
    counts = np.round(X * 1000)
    expected = Regressor(3).fit(counts, y).predict(counts)
    for options in ({}, {"scale": False}):
        assert_allclose(
            Regressor(3, **options).fit(counts + 1e15, y).predict(counts + 1e15), expected, atol=1e-12
        )
    assert_allclose(Regressor(normalize_latent=False).fit(X, y + 1e9).predict(X) - 1e9, PLAIN, atol=1e-6)


def test_many_float32_rows_with_an_offset():
    features, target = sample(300_000, 2, noise=0)
    shifted = (features + 500).astype(np.float32)
    assert_allclose(
        Regressor().fit(shifted, target).beta_,
        Regressor().fit(shifted.astype(float), target).beta_,
        rtol=1e-13,
    )


def test_sizes_that_change_along_the_table():
    features, target = sample(6000, 2)
    features[:3000, 0] = 0
    expected = Regressor().fit(features, target).predict(features)
    for unit in (1e-200, 1e200):
        scaled = features * [unit, 1]
        assert_allclose(Regressor().fit(scaled, target).predict(scaled), expected, atol=1e-11)


@pytest.mark.parametrize("regularization", ["none", "ridge"])
@pytest.mark.parametrize("scoring", ["neg_mean_squared_error", "neg_mean_absolute_error", "r2"])
def test_an_exact_line_selects_degree_one(regularization, scoring):
    for seed in range(25):
        features = sample(80, 4, seed)[0] + seed**3
        model = RegressorCV(scoring=scoring, regularization=regularization)
        assert model.fit(features, features @ [3, -1, 2, 0.5] - 7).selected_degree_ == 1


def test_a_faint_curve_is_not_a_tie():
    x = np.linspace(-1, 1, 100)
    assert RegressorCV().fit(x[:, None], x + 1e-9 * x**2).selected_degree_ == 2


def test_a_failed_degree_stays_visible_and_cannot_win():
    dirty = X.copy()
    dirty[3, 1] = 1e60
    model = RegressorCV().fit(dirty, y)
    assert model.cv_scores_[5] == -np.inf
    assert np.isfinite(model.best_score_)
    dirty[3, 1] = 1e300
    with pytest.raises(FloatingPointError, match="every degree failed"):
        RegressorCV().fit(dirty, y)


def test_an_exact_polynomial_extrapolates_but_not_from_few_rows():
    x = np.linspace(1, 2, 25)[:, None]
    assert Regressor(4).fit(x, x[:, 0] ** 4).predict([[50]])[0] == pytest.approx(50**4, rel=1e-7)
    assert Regressor(4).fit(x[::3], x[::3, 0] ** 4).predict([[50]])[0] < 1000


def test_no_intercept_goes_through_the_origin():
    assert Regressor(3, fit_intercept=False, scale_y=True).fit(X + 4, y).predict(np.zeros((1, 4)))[0] == 0
    ones = np.c_[X, np.ones(240)]
    assert_allclose(
        Regressor(1, fit_intercept=False).fit(ones, y).predict(ones), Regressor(1).fit(X, y).predict(X)
    )


def test_constant_targets_and_features(make):
    assert_array_equal(make().fit(X, np.full(240, 0.1)).predict(X * 9), 0.1)
    assert_allclose(make().fit(np.ones((240, 4)), y).predict(X), y.mean(), rtol=0.05)


def test_one_row():
    assert Regressor().fit([[1, 2]], [3]).predict([[5, 6]])[0] == 3


@pytest.mark.parametrize("unit", [1e-200, 1, 1e200])
def test_metrics_in_any_unit(unit):
    weights = np.arange(240) % 3
    assert r2_score(y * unit, PLAIN * unit) == pytest.approx(
        1 - np.mean((y - PLAIN) ** 2) / y.var(), rel=1e-13
    )
    expected = np.average((y - PLAIN) ** 2, weights=weights) * unit
    assert mean_squared_error(y * unit**0.5, PLAIN * unit**0.5, sample_weight=weights) == pytest.approx(
        expected, rel=1e-12, abs=0
    )
    assert r2_score([unit] * 3, [unit] * 3) == 1
    assert r2_score([unit] * 3, [unit, unit, 0]) == 0


@pytest.mark.parametrize("degree", [2, 3, 4])
@pytest.mark.parametrize("alpha", [1e-8, 1.0])
def test_ridge_on_an_unnormalised_latent_of_two_values(degree, alpha):
    x = np.tile([0.0, 1, 0], 30)[:, None]
    options = {
        "regularization": "ridge",
        "alpha_ridge": alpha,
        "normalize_latent": False,
        "extrapolation": "polynomial",
    }
    model, oracle = (make(degree, **options).fit(x, 100 + 10 * x[:, 0]) for make in (Regressor, Oracle))
    rows = np.array([[0], [1], [2]])
    assert_allclose(model.predict(rows), oracle.predict(rows), rtol=1e-9)


@pytest.mark.parametrize("degree", [3, 10, 25, 30, 40, 100])
@pytest.mark.parametrize("offset", [450, 1e9])
def test_ridge_on_an_unnormalised_latent_far_from_zero(degree, offset):
    target = offset + 5 * y
    model = Regressor(degree, "ridge", normalize_latent=False, extrapolation="polynomial").fit(X, target)
    assert model.score(X, target) >= Regressor(1).fit(X, target).score(X, target) - 1e-5


def test_score_leaves_out_a_row_of_weight_zero(make):
    model, wild = make().fit(X, y), np.r_[X, np.full((1, 4), 1e300)]
    assert model.score(wild, np.r_[y, 0], np.r_[np.ones(240), 0]) == pytest.approx(model.score(X, y))


@pytest.mark.parametrize("fault", ["none", "a constant column", "a repeated column", "an exact fit"])
def test_a_table_that_is_wide_enough_for_openblas(fault):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1700, 790)) + 100
    if fault.endswith("column"):
        X[:, 200] = 3 if "constant" in fault else X[:, 7]
    y = X @ rng.normal(size=790) + (fault != "an exact fit") * rng.normal(size=1700)
    centred = X - X.mean(axis=0)
    expected = y.mean() + centred @ np.linalg.lstsq(centred, y - y.mean(), rcond=1e-10)[0]
    one, both = (Regressor(1, n_jobs=count).fit(X, y) for count in (1, 2))
    assert_allclose(both.predict(X), expected, rtol=0, atol=1e-9 * y.std())
    assert (one.predict(X) == both.predict(X)).all() and both.rank_ == 790 - fault.endswith("column")
