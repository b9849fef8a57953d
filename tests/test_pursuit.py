"""The pursuit model recovers what was planted, and stays sound on awkward tables."""

import numpy as np
import pytest
from eikg import ExtrapolationWarning
from eikg import PolynomialPursuitRegressor as Pursuit
from numpy.testing import assert_allclose, assert_array_equal
from test_formula import evaluate


def planted(rows, seed, noise=0.1):
    directions = np.linalg.qr(np.random.default_rng(0).normal(size=(6, 3)))[0]
    rng = np.random.default_rng(seed)
    X = rng.uniform(-1.7, 1.7, (rows, 8))
    a, b, c = (X[:, :6] @ directions).T
    return X, a + 0.5 * b**2 + 0.3 * (c**3 - 2 * c) + noise * rng.normal(size=rows)


def rmse(model, X, y):
    return np.sqrt(np.mean((model.predict(X) - y) ** 2))


X, y = planted(3000, 1)
MODEL = Pursuit().fit(X, y)


def test_three_planted_terms_are_recovered_to_the_noise():
    assert rmse(MODEL, *planted(5000, 2)) < 0.106


def test_rows_beyond_the_sample_count():
    """The sample alone leaves a larger error than all the rows do."""
    clean, few = planted(5000, 2, noise=0), {"n_members": 2, "n_terms": 6}
    features, target = planted(300_000, 3, noise=2)
    assert rmse(Pursuit(**few).fit(features, target), *clean) < 0.6 * rmse(
        Pursuit(**few).fit(features[:32_000], target[:32_000]), *clean
    )


def test_importances_find_the_features_that_matter():
    assert MODEL.feature_importances_.sum() == pytest.approx(1)
    assert MODEL.feature_importances_[6:].max() < 0.01


def test_gradient_matches_finite_differences_through_warps():
    skewed = np.c_[np.exp(2 * X[:, :3]), np.ones(3000), 1e4 * X[:, 3:]]
    model, rows = Pursuit(n_members=2).fit(skewed, y), skewed[:40]
    assert "asinh" in model.formula()
    steps = np.diag(1e-6 * np.abs(rows).mean(axis=0))
    differences = np.transpose(
        [(model.predict(rows + step) - model.predict(rows - step)) / 2 for step in steps]
    )
    assert_allclose(model.predict_gradient(rows) @ steps, differences, rtol=1e-5, atol=1e-11)
    assert_allclose(
        evaluate(model.formula(), [f"x{j}" for j in range(9)], rows, raw=True),
        model.predict(rows),
        atol=1e-10,
    )


def test_seeds():
    small = {"n_members": 1, "n_terms": 3}
    first, again, other, fresh = (
        Pursuit(**small, random_state=seed).fit(X, y).predict(X) for seed in (0, 0, 1, None)
    )
    assert_array_equal(first, again)
    assert not np.array_equal(first, other)
    assert not np.array_equal(first, fresh)


@pytest.mark.parametrize("seed", range(4))
def test_a_small_model_has_a_short_formula(seed):
    model = Pursuit(3, 4, 1, random_state=seed).fit(X, y)
    assert (model.n_terms_, model.n_members_) == (3, 1)
    assert len(model.formula().splitlines()) < 60
    assert model.score(X, y) > 0.95


def test_the_warp_steps_aside_where_it_would_hide_the_signal():
    rng = np.random.default_rng(0)
    base, signal = rng.lognormal(0, 1.5, 1500), rng.normal(size=1500)
    features = np.c_[base, base + 0.02 * signal]
    assert Pursuit().fit(features[:1000], signal[:1000]).score(features[1000:], signal[1000:]) > 0.999


def awkward(name, rng):
    if name == "20 rows":
        features = rng.normal(size=(520, 3))
        return features, features @ [2, -1, 0], 20, 0.85
    if name == "more columns than rows":
        features = rng.normal(size=(560, 100))
        return features, 3 * features[:, 7] + features[:, 50], 60, 0.5
    if name == "1000 columns":
        features = rng.normal(size=(1500, 1000))
        return features, 2 * features[:, 900] + features[:, 5] ** 2, 1000, 0.8
    if name == "all of 200 columns":
        features = rng.normal(size=(1500, 200))
        return features, np.tanh(features.sum(axis=1) / 14) * 3, 1000, 0.9
    if name == "one-hot and constant columns":
        group = rng.integers(12, size=1000)
        return np.c_[np.eye(12)[group], np.full(1000, 0.1), np.zeros(1000)], np.sin(group), 500, 0.85
    features = rng.standard_cauchy((1500, 4))
    return features, np.arctan(features[:, 0]) + np.tanh(features[:, 1]), 1000, 0.9


@pytest.mark.parametrize(
    "name",
    [
        "20 rows",
        "more columns than rows",
        "1000 columns",
        "all of 200 columns",
        "one-hot and constant columns",
        "heavy tails",
    ],
)
def test_awkward_tables(name):
    rng = np.random.default_rng(0)
    features, target, rows, least = awkward(name, rng)
    target = target + 0.2 * rng.normal(size=len(target))
    model = Pursuit().fit(features[:rows], target[:rows])
    assert model.score(features[rows:], target[rows:]) > least


def test_pure_noise_is_not_learnt():
    noise = np.random.default_rng(5).normal(size=3000)
    assert Pursuit().fit(X[:300], noise[:300]).score(X[300:], noise[300:]) > -0.1


@pytest.mark.parametrize("distance", [10, 1e6, 1e300])
def test_far_rows_stay_near_the_training_range_or_their_trend(distance):
    code = MODEL.formula()
    far, names = distance * X[:200], [f"x{j}" for j in range(8)]
    trend = np.array(evaluate(code + "\ny = trend", names, far, raw=True))
    slack = np.ptp(y) + 1e-9 * np.abs(trend)
    assert np.all(MODEL.predict(far) <= np.maximum(y.max(), trend) + slack)
    assert np.all(MODEL.predict(far) >= np.minimum(y.min(), trend) - slack)
    assert np.isfinite(MODEL.predict_gradient(distance * X)).all()


def test_a_trend_continues_beyond_the_data():
    model = Pursuit().fit(X, 3 * X[:, 0] + np.sin(4 * X[:, 1]) + 0.1 * y)
    near, far = model.predict(np.outer([20, 120], np.eye(8)[0]))
    assert (far - near) / 100 == pytest.approx(3, rel=0.2)


def test_the_band_warns_and_has_no_slope():
    """A sum of squares is highest in corners that the rows of a ball never reach."""
    rng = np.random.default_rng(0)
    ball = rng.normal(size=(3000, 8))
    ball *= rng.uniform(size=(3000, 1)) / np.linalg.norm(ball, axis=1, keepdims=True)
    target = np.sum(ball**2, axis=1) + 0.15 * rng.normal(size=3000)
    model, raw = (Pursuit(extrapolation=choice).fit(ball, target) for choice in ("bounded", "polynomial"))
    with pytest.warns(ExtrapolationWarning, match="bounded"):
        moved = model.predict(X) != raw.predict(X)
    assert_array_equal((model.predict_gradient(X) == 0).all(axis=1), moved)


def test_weights():
    weights, small = np.arange(300) % 3, {"n_members": 2, "max_iter": 10}
    wild = np.where(weights == 0, 1e9, y[:300])
    repeated = Pursuit(**small).fit(X[:300].repeat(weights, axis=0), y[:300].repeat(weights)).predict(X)
    assert_allclose(Pursuit(**small).fit(X[:300], wild, weights).predict(X), repeated, atol=1e-8)
    light, heavy = (
        Pursuit(**small).fit(X[:300], wild, unit * weights).predict(X) for unit in (1e-30, 1234.5)
    )
    assert_allclose(light, heavy, atol=1e-8)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("n_terms", 0),
        ("n_terms", 10**6),
        ("degree", 21),
        ("n_members", 2.0),
        ("max_iter", 0),
        ("tol", -1),
        ("loss", "absolute_error"),
        ("random_state", "a"),
    ],
)
def test_bad_parameters(name, value):
    with pytest.raises(ValueError, match=name):
        Pursuit(**{name: value}).fit(X, y)


def coverage(model, features, target):
    low, high = model.predict_interval(features).T
    return np.mean((low <= target) & (target <= high))


@pytest.mark.parametrize("weight", [3, 10, 1e9, 1e20])
def test_copies_of_rows_are_no_new_evidence(weight):
    plain, weighted = (Pursuit(n_members=2).fit(X[:300], y[:300], w) for w in (None, np.full(300, weight)))
    assert rmse(weighted, X[300:], y[300:]) == pytest.approx(rmse(plain, X[300:], y[300:]), rel=0.02)
    assert coverage(weighted, X[300:], y[300:]) > 0.8


def test_discrete_tables():
    rng = np.random.default_rng(0)
    bits = rng.integers(2, size=(6000, 3)).astype(float)
    odd = (bits[:, 0] + bits[:, 1]) % 2
    assert rmse(Pursuit().fit(bits, odd), bits, odd) < 0.02
    assert rmse(Pursuit().fit(bits, rng.random(6000) < 0.3 + 0.2 * odd), bits, 0.3 + 0.2 * odd) < 0.03


@pytest.mark.parametrize(
    ("rows", "columns", "active"), [(100, 100, 1), (40, 100, 1), (40, 30, 1), (80, 60, 60)]
)
def test_intervals_on_wide_tables(rows, columns, active):
    rng = np.random.default_rng(0)
    features = rng.normal(size=(1000, columns))
    target = 2 * features[:, :active].sum(axis=1) + 0.1 * rng.normal(size=1000)
    assert coverage(Pursuit().fit(features[:rows], target[:rows]), features[rows:], target[rows:]) > 0.7


def test_one_fill_value_does_not_spoil_a_column():
    dirty = X[:1000].copy()
    dirty[0, 0] = 1e37
    assert Pursuit(n_members=2).fit(dirty, y[:1000]).score(X[1000:], y[1000:]) > 0.97
