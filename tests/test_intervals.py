"""Intervals cover what they say."""

import io
import json
from pathlib import Path

import eikg
import numpy as np
import pandas as pd
import pytest
from conftest import ESTIMATORS, RAW_ESTIMATORS, SEARCHES
from eikg.io import load_model, save_model
from oracle import sample

pytestmark = pytest.mark.filterwarnings("ignore::eikg.ExtrapolationWarning")
WITH_INTERVALS = [cls for cls in ESTIMATORS if hasattr(cls, "predict_interval")]
READING_COLUMNS = [cls for cls in WITH_INTERVALS if cls is not eikg.CombinatorialPolynomialNetwork]

X, y = sample(40_000, 4, noise=0)
y += np.random.default_rng(1).exponential(0.5, 40_000)


@pytest.mark.parametrize("cls", WITH_INTERVALS)
@pytest.mark.parametrize("rows", [3000, 20_000])
def test_coverage_under_skewed_noise(cls, rows):
    model = cls().fit(X[:rows], y[:rows])
    for coverage in (0.5, 0.9, 0.99):
        low, high = model.predict_interval(X[20_000:], coverage).T
        covered = np.mean((low <= y[20_000:]) & (y[20_000:] <= high))
        assert covered == pytest.approx(coverage, abs=4 * np.sqrt(coverage * (1 - coverage) / 2600))


def test_margins_are_the_weighted_quantiles_of_the_held_out_errors():
    # The noise and the weights ignore the features, so that every row has one width.
    noise = np.random.default_rng(0).exponential(0.5, 4000)
    targets, weights = X[:4000, 0] + noise, np.where(noise > np.median(noise), 3.0, np.arange(4000) % 2)
    model = eikg.EIKGPolynomialRegressorCV().fit(X[:4000], targets, weights)
    errors = (targets - model.oof_predictions_).repeat(weights.astype(int))
    margins = model.predict_interval(X[:1], 0.8)[0] - model.predict(X[:1])
    np.testing.assert_allclose(margins, np.quantile(errors, [0.1, 0.9]), atol=0.01)


@pytest.mark.parametrize("coverage", [0, 1, 90, -0.1, np.nan, "0.9", True])
def test_bad_coverage(coverage):
    with pytest.raises(ValueError, match="coverage"):
        eikg.EIKGPolynomialRegressorCV().fit(X[:50], y[:50]).predict_interval(X, coverage)


def test_integer_weights_repeat_rows():
    weights = np.arange(90) % 3 + 1
    weighted = eikg.EIKGPolynomialRegressorCV(cv=3).fit(X[:90], y[:90], weights)
    repeated = eikg.EIKGPolynomialRegressorCV(cv=3).fit(X[:90].repeat(weights, 0), y[:90].repeat(weights))
    np.testing.assert_allclose(weighted.predict_interval(X[:5]), repeated.predict_interval(X[:5]), rtol=1e-10)


def inside(model, X, y, coverage=0.9):
    low, high = model.predict_interval(X, coverage).T
    return (low <= y) & (y <= high)


def widths(model, X):
    return np.ptp(model.predict_interval(X), axis=1)


def plane(seed, rows, noise=lambda X: 0.5):
    rng = np.random.default_rng(seed)
    X = rng.uniform(-1, 1, (rows, 4))
    return X, X @ [2, -1, 0, 0] + noise(X) * rng.normal(size=rows)


def fanning(X):
    return np.exp(1.5 * X[:, 2]) / 4


@pytest.mark.parametrize("cls", READING_COLUMNS)
def test_the_width_follows_a_column_that_the_mean_ignores(cls):
    model, (new, targets) = cls().fit(*plane(0, 3000, fanning)), plane(1, 10_000, fanning)
    for part in np.array_split(inside(model, new, targets)[np.argsort(new[:, 2])], 4):
        assert 0.86 < part.mean() < 0.94


@pytest.mark.parametrize("cls", WITH_INTERVALS)
def test_proportional_noise_is_followed_and_stays_positive(cls):
    features, line = plane(0, 13_000, lambda X: 0)
    targets = np.exp(0.6 * line) * np.random.default_rng(1).gamma(6, size=13_000)
    model = cls().fit(features[:3000], targets[:3000])
    for part in np.array_split(inside(model, features[3000:], targets[3000:])[np.argsort(line[3000:])], 4):
        assert 0.85 < part.mean() < 0.95
    assert model.predict_interval(np.r_[features, 5 * features], 0.9999).min() >= 0


@pytest.mark.parametrize("cls", WITH_INTERVALS)
def test_the_skew_follows_the_prediction(cls):
    features, line = plane(0, 6000, lambda X: 0)
    skewed = np.sign(line) * (np.random.default_rng(1).exponential(size=6000) - 1)
    model, rows = cls().fit(features, 5 * line + skewed), [[-0.7, 0, 0, 0], [0.7, 0, 0, 0]]
    (below_low, above_low), (below_high, above_high) = abs(
        model.predict_interval(rows).T - model.predict(rows)
    ).T
    assert below_low > 1.3 * above_low
    assert above_high > 1.3 * below_high


@pytest.mark.parametrize("loss", ["poisson", "gamma"])
def test_a_log_link_has_no_negative_ends(loss):
    features, line = plane(0, 12)
    model = eikg.PolynomialPursuitRegressor(loss=loss).fit(features, np.exp(line))
    assert model.predict_interval(np.r_[features, 5 * features], 0.999).min() >= 0


@pytest.mark.parametrize("cls", WITH_INTERVALS)
def test_even_noise_gives_nearly_one_width_despite_a_wild_target(cls):
    features, targets = plane(0, 2000)
    targets[0] += 30
    found = widths(cls().fit(features, targets), features)
    assert found.max() < 1.3 * found.min()


@pytest.mark.parametrize("cls", RAW_ESTIMATORS)
def test_a_target_that_moves_the_mean_moves_the_errors_too(cls):
    features, targets = plane(0, 400)
    targets[0] += 1e4
    assert inside(cls().fit(features, targets), *plane(1, 4000)).mean() > 0.85


@pytest.mark.parametrize("cls", RAW_ESTIMATORS)
def test_the_width_grows_away_from_the_data(cls):
    found = widths(cls().fit(*plane(0, 500)), [[distance, 0, 0, 0] for distance in (0, 1.5, 3, 9)])
    assert (np.diff(found) > 0).all()
    assert found[2] > 3 * found[0]


@pytest.mark.parametrize("cls", RAW_ESTIMATORS)
def test_readings_of_one_site_are_held_out_together(cls):
    (sites, targets), rng = plane(0, 120), np.random.default_rng(2)
    near_copies = sites.repeat(10, 0) + 1e-6 * rng.normal(size=(1200, 4))
    model = cls().fit(near_copies, targets.repeat(10) + 0.02 * rng.normal(size=1200))
    assert 0.84 < inside(model, *plane(1, 4000)).mean() < 0.96


@pytest.mark.parametrize("cls", RAW_ESTIMATORS)
def test_levels_recur_and_have_their_own_noise(cls):
    rng = np.random.default_rng(0)
    level = rng.integers(20, size=8000)
    targets = 5 * rng.normal(size=20)[level] + np.where(level % 2, 1, 0.2) * rng.normal(size=8000)
    model = cls(categorical_features=[0]).fit(level[:4000, None], targets[:4000])
    found = widths(model, np.arange(20)[:, None])
    assert np.median(found[::2]) == pytest.approx(0.2 * 3.29, rel=0.2)
    assert np.median(found[1::2]) == pytest.approx(3.29, rel=0.2)
    assert inside(model, level[4000:, None], targets[4000:]).mean() == pytest.approx(0.9, abs=0.025)


@pytest.mark.parametrize("cls", RAW_ESTIMATORS)
@pytest.mark.parametrize(
    "column, value", [("shop", "new"), ("shop", None), ("price", np.nan), ("idle", np.nan)]
)
def test_an_unknown_value_widens_the_interval(cls, column, value):
    rng = np.random.default_rng(0)
    shop, (price, idle) = rng.integers(30, size=2000), rng.normal(size=(2, 2000))
    table = pd.DataFrame({"shop": [f"shop {i}" for i in shop], "price": price, "idle": idle})
    targets = rng.normal(size=30)[shop] + price + 0.2 * rng.normal(size=2000)
    model, unknown = cls().fit(table, targets), table.assign(**{column: value})
    with pytest.warns(eikg.UnseenValueWarning, match=column):
        assert (widths(model, unknown) > widths(model, table)).all()
        assert 0.84 < inside(model, unknown, targets).mean() < 0.97


@pytest.mark.parametrize("cls", WITH_INTERVALS)
def test_rows_of_negligible_weight_are_absent(cls):
    features, targets = plane(0, 2000)
    weights = np.where(np.arange(2000) % (200 if cls in SEARCHES else 80), 1e-12, 1)
    found = []
    for shift in (0, 50):
        model = cls().fit(features, targets + shift * (weights < 1), weights)
        found.append(model.predict_interval(features[:20], 0.999).T - model.predict(features[:20]))
    np.testing.assert_allclose(*found, atol=1e-4)


@pytest.mark.parametrize("cls", WITH_INTERVALS)
def test_a_few_heavy_rows_are_not_the_whole_sample(cls):
    features, targets = plane(0, 1000)
    # The heavy rows have no noise, so their errors alone would give hardly any width.
    heavy = np.arange(1000) % 100 == 0
    model = cls().fit(features, np.where(heavy, features @ [2, -1, 0, 0], targets), np.where(heavy, 1e4, 1))
    assert 0.85 < inside(model, *plane(1, 4000)).mean() < 0.95


@pytest.mark.parametrize("cls", WITH_INTERVALS)
@pytest.mark.parametrize("rows, coverage", [(10, 0.9), (20, 0.99), (60, 0.999)])
def test_few_rows_meet_a_high_coverage_on_average(cls, rows, coverage):
    new = plane(99, 4000)
    missed = np.mean([~inside(cls().fit(*plane(seed, rows)), *new, coverage) for seed in range(30)])
    assert missed < 1.25 * (1 - coverage)


@pytest.mark.parametrize("cls", WITH_INTERVALS)
def test_exact_and_constant_targets_have_no_width(cls):
    features, line = plane(0, 200, lambda X: 0)
    assert widths(cls().fit(features, np.full(200, 3.0)), features).max() < 1e-9
    if cls is not eikg.CombinatorialPolynomialNetwork:
        assert widths(cls().fit(features, line), features).max() < 1e-4


@pytest.mark.parametrize("cls", WITH_INTERVALS)
def test_threads_batches_and_files_give_the_same_intervals(cls):
    features, targets = plane(0, 20_000, lambda X: fanning(X) * (2 + X[:, 0]))
    model = cls(n_jobs=1).fit(features, targets)
    expected = model.predict_interval(features)
    assert np.ptp(np.ptp(expected, axis=1)) > 0.5
    np.testing.assert_array_equal(cls(n_jobs=3).fit(features, targets).predict_interval(features), expected)
    batched = cls().fit_batches(lambda: zip(np.array_split(features, 7), np.array_split(targets, 7)))
    np.testing.assert_allclose(batched.predict_interval(features), expected, atol=1e-6)
    save_model(file := io.StringIO(), model)
    np.testing.assert_array_equal(
        load_model(io.StringIO(file.getvalue())).predict_interval(features), expected
    )
    assert len(json.dumps(json.loads(file.getvalue())["content"]["predictor"]["intervals"])) < 10_000


@pytest.mark.parametrize("name", ["EIKGPolynomialRegressorCV", "PolynomialPursuitRegressor"])
def test_version_1_keeps_its_one_width(name):
    path = Path(__file__).parent / "fixtures" / "v1" / f"{name}.json"
    (stored,) = json.loads(path.read_text())["content"]["model"].values()
    quantiles, model = stored["residuals"]["quantiles"], load_model(path)
    rows = 10 * np.random.default_rng(0).normal(size=(50, model.n_features_in_))
    if hasattr(model, "feature_names_in_"):
        rows = pd.DataFrame(rows, columns=model.feature_names_in_)
    margins = np.interp([0.0005, 0.9995], (1 - np.cos(np.linspace(0, np.pi, len(quantiles)))) / 2, quantiles)
    np.testing.assert_allclose(model.predict_interval(rows, 0.999), model.predict(rows)[:, None] + margins)
