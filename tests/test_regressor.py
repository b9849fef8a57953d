"""The regressor against the NumPy oracle."""

import itertools

import numpy as np
import pytest
from eikg import EIKGPolynomialRegressor as Regressor
from eikg import ExtrapolationWarning
from numpy.testing import assert_allclose, assert_array_equal
from oracle import EPS, Oracle, sample


def assert_like_oracle(X, y, weights=None, tolerance=1e-10, **options):
    model, oracle = Regressor(**options).fit(X, y, weights), Oracle(**options).fit(X, y, weights)
    assert (model.rank_, model.rank_latent_) == (oracle.first.rank, oracle.second.rank)
    for rows in (X, X[:50] * 3):
        assert_allclose(model.predict(rows), oracle.predict(rows), rtol=tolerance, atol=tolerance * y.std())
    return model, oracle


def test_three_points_on_a_parabola():
    model = Regressor().fit([[0], [1], [2]], [1, 2, 5])
    assert model.predict([[0.5], [1.5]]) == pytest.approx([1.25, 3.25], abs=1e-13)


@pytest.mark.parametrize("rows", [9, 31, 255, 256, 257, 513, 2047, 2049, 9001, 40_003])
@pytest.mark.parametrize("columns", [1, 2, 3, 4, 5, 7])
def test_block_and_chunk_edges(rows, columns):
    assert_like_oracle(*sample(rows, columns, seed=rows), degree=3)


@pytest.mark.parametrize("seed", range(40))
def test_random_shapes_and_weights(seed):
    rng = np.random.default_rng(seed)
    X, y = sample(int(rng.integers(120, 6000)), int(rng.integers(1, 70)), seed)
    weights = rng.uniform(0, 3, len(y)) * (rng.random(len(y)) > 0.2) if seed % 2 else None
    ridge = {"regularization": "ridge", "alpha_ridge": 10 ** rng.uniform(-8, 2)} if seed % 3 else {}
    assert_like_oracle(
        X + rng.normal(size=X.shape[1]), y, weights, 1e-8, degree=int(rng.integers(1, 10)), **ridge
    )


FLAGS = ["fit_intercept", "scale", "scale_y", "normalize_latent"]
PENALTIES = [{}, {"regularization": "ridge", "alpha_ridge": 3.0}, {"lstsq_rcond": 1e-9}]


@pytest.mark.parametrize("flags", list(itertools.product([True, False], repeat=4)))
@pytest.mark.parametrize("penalty", PENALTIES)
def test_every_option_and_attribute(flags, penalty):
    X, y = sample(150, 4)
    weights = np.random.default_rng(1).uniform(0.5, 2, 150)
    options = {"degree": 3, **dict(zip(FLAGS, flags)), **penalty}
    model, oracle = assert_like_oracle(X * [1, 5, 0.2, 2] + 1, 2 * y, weights, 1e-9, **options)
    for ours, expected in [
        (model.beta_, oracle.first.coefficients),
        (model.intercept_1_, oracle.first.intercept),
        (model.singular_values_, oracle.first.singular_values),
        (model.condition_number_, oracle.first.condition),
        ((model.latent_mean_, model.latent_scale_), oracle.z_units),
        (model.alpha_, oracle.second.coefficients),
        (model.intercept_2_, oracle.second.intercept),
        (model.singular_values_latent_, oracle.second.singular_values),
    ]:
        assert_allclose(ours, expected, rtol=1e-8, atol=1e-11)


@pytest.mark.parametrize("scale", [True, False])
@pytest.mark.parametrize("penalty", PENALTIES[:2])
def test_a_given_rcond_drops_directions(scale, penalty):
    X, y = sample(300, 4)
    X[:, 3] = X[:, 0] + 1e-4 * X[:, 3]
    model, _ = assert_like_oracle(X * [1, 2, 3, 4], y, scale=scale, lstsq_rcond=1e-2, **penalty)
    assert model.rank_ == 3


@pytest.mark.parametrize("rows", [100, 3000])
def test_ridge_on_dependent_columns_in_their_own_units(rows):
    X, y = sample(rows, 3)
    wide = np.c_[X * [1, 10, 0.1], X[:, 0] + 5 * X[:, 1]]
    model, oracle = assert_like_oracle(wide, y, scale=False, regularization="ridge", alpha_ridge=2.0)
    assert_allclose(model.beta_, oracle.first.coefficients, atol=1e-10)


@pytest.mark.parametrize(("rows", "columns"), [(3, 8), (12, 12), (13, 12), (14, 12), (20, 300), (270, 400)])
@pytest.mark.parametrize("penalty", PENALTIES[:2])
def test_more_columns_than_rows(rows, columns, penalty):
    X, y = sample(rows, columns)
    model, oracle = assert_like_oracle(X, y, tolerance=1e-8, **penalty)
    assert_allclose(model.beta_, oracle.first.coefficients, atol=1e-10)
    assert len(model.singular_values_) == min(rows, columns)


def test_a_very_wide_table_stays_cheap():
    X, y = sample(40, 50_000)
    assert Regressor(degree=1).fit(X, y).score(X, y) > 1 - 1e-12


@pytest.mark.parametrize("digits", range(16))
@pytest.mark.parametrize("rows", [60, 5000])
def test_condition_numbers(digits, rows):
    rng = np.random.default_rng(digits)
    basis = np.linalg.qr(np.c_[np.ones(rows), rng.normal(size=(rows, 4))])[0][:, 1:]
    values = np.array([1, 0.7, 0.4, 10.0**-digits])
    X = basis * values @ np.linalg.qr(rng.normal(size=(4, 4)))[0]
    y = basis @ rng.normal(size=4) + 0.1 * rng.normal(size=rows) / rows**0.5
    model, oracle = Regressor(degree=1).fit(X, y), Oracle(degree=1).fit(X, y)
    tolerance = 100 * EPS * oracle.first.condition + 1e-12
    assert model.rank_ == oracle.first.rank
    assert_allclose(model.predict(X), oracle.predict(X), rtol=0, atol=tolerance * y.std())
    assert model.score(X, y) == pytest.approx(1 - np.var(y - oracle.predict(X)) / y.var(), abs=tolerance)
    largest = oracle.first.singular_values[0]
    assert_allclose(model.singular_values_, oracle.first.singular_values, rtol=0, atol=1e-13 * largest)


@pytest.mark.parametrize("noise", [1e-2, 1e-5, 1e-9])
def test_band_follows_a_tiny_residual_sum(noise):
    x = np.linspace(0, 1, 500)[:, None]
    y = x[:, 0] ** 3 + noise * np.random.default_rng(0).normal(size=500)
    oracle = Oracle(degree=3).fit(x, y)
    far = [[(10 * oracle.band[1]) ** (1 / 3)]]
    assert Regressor(degree=3).fit(x, y).predict(far)[0] == pytest.approx(oracle.band[1], rel=1e-5)


def test_integer_weights_repeat_rows_and_zero_drops_them():
    X, y = sample(600, 3)
    weights = np.random.default_rng(0).integers(0, 4, 600)
    weights[:300] = 0
    X[:300], y[:300] = 1e200, -1e250
    options = {"degree": 4, "regularization": "ridge", "alpha_ridge": 5.0}
    weighted = Regressor(**options).fit(X, y, weights)
    repeated = Regressor(**options).fit(X.repeat(weights, axis=0), y.repeat(weights))
    assert_allclose(weighted.predict(4 * X[300:]), repeated.predict(4 * X[300:]), rtol=1e-11)


def test_one_warning_counts_the_bounded_rows():
    X, y = sample(noise=1)
    model = Regressor(degree=5).fit(X, y)
    rows = np.r_[X[:8] / 10, np.full((3, 3), 40)]
    with pytest.warns(ExtrapolationWarning, match="3 of 11 predictions were bounded") as caught:
        model.predict(rows)
    assert [warning.filename for warning in caught] == [__file__]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("regularization", ["none", "ridge"])
def test_a_line_is_never_bounded(regularization):
    X, y = sample()
    bounded = Regressor(1, regularization).fit(X, y).predict(1e6 * X)
    assert_allclose(
        bounded, Regressor(1, regularization, extrapolation="polynomial").fit(X, y).predict(1e6 * X)
    )


@pytest.mark.parametrize("extrapolation", ["bounded", "polynomial"])
def test_overflow_names_the_row(extrapolation):
    X, y = sample()
    model = Regressor(degree=4, extrapolation=extrapolation).fit(X, y)
    X[7] = 1e200
    with pytest.raises(FloatingPointError, match=r"Overflow.*row 7"):
        model.predict(X)


def test_float32_is_only_the_type_of_the_results():
    X, y = sample()
    model = Regressor(dtype=np.float32).fit(X, y)
    assert model.beta_.dtype == model.singular_values_.dtype == np.float32
    assert_array_equal(model.predict(X), Regressor().fit(X, y).predict(X).astype(np.float32), strict=True)
    with pytest.raises(FloatingPointError, match="Overflow"):
        Regressor(dtype=np.float32).fit(X, 1e100 * y).predict(X)


def test_any_byte_but_zero_is_true(make):
    flags = sample(300, 4)[0] > 0
    odd = (flags * np.array([255, 2, 1, 128], np.uint8)).view(bool)
    expected = make().fit(flags, flags[:, 0] & flags[:, 1], flags[:, 3]).predict(flags)
    both = ((flags[:, 0] & flags[:, 1]) * np.uint8(255)).view(bool)
    np.testing.assert_array_equal(make().fit(odd, both, odd[:, 3]).predict(odd), expected)
