"""With its defaults, the pursuit model is never clearly worse than a line, and has no cliffs."""

import numpy as np
import pandas as pd
import pytest
from eikg import PolynomialPursuitRegressor as Pursuit
from numpy.testing import assert_allclose
from sklearn.linear_model import LinearRegression

pytestmark = pytest.mark.filterwarnings("ignore::eikg.ExtrapolationWarning")


def shortfall(X, y, rows):
    line, ours = (
        model.fit(X[:rows], y[:rows]).score(X[rows:], y[rows:]) for model in (LinearRegression(), Pursuit())
    )
    return line - ours


def rmse(model, X, y):
    return np.sqrt(np.mean((model.predict(X) - y) ** 2))


@pytest.mark.parametrize("seed", range(4))
def test_a_wild_target_earns_no_term(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(400, 4))
    y = X @ [2, 1, 0, -1] + 0.5 * rng.normal(size=400)
    wild = Pursuit().fit(X, np.r_[y[0] + 80, y[1:]])
    assert abs(wild.predict(X[:1])[0] - y[0]) < 3


@pytest.mark.parametrize("rows", [400, 40_000])
def test_one_absurd_target_does_not_move_every_prediction(rows):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, 2))
    y = X[:, 0] + 0.3 * rng.normal(size=rows)
    assert Pursuit().fit(X, np.r_[1e7, y[1:]]).score(X, y) > 0.9


def test_a_dozen_rows_among_negligible_ones_are_the_whole_table():
    X = np.random.default_rng(0).normal(size=(500, 2))
    y, weights = np.r_[X[:12, 0], 50 - X[12:, 1]], np.r_[np.ones(12), np.full(488, 1e-9)]
    assert_allclose(Pursuit().fit(X, y, weights).predict(X), X[:, 0], atol=1e-6)


def test_a_skewed_target_keeps_its_mean():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(4000, 3))
    y = np.exp(0.6 * X[:, 0] + 1.3 * rng.normal(size=4000))
    predictions, is_high = Pursuit().fit(X, y).predict(X), X[:, 0] > 0.5
    assert predictions.mean() == pytest.approx(y.mean(), rel=0.01)
    assert predictions[is_high].mean() == pytest.approx(y[is_high].mean(), rel=0.1)


@pytest.mark.parametrize(("rows", "columns"), [(5, 3), (8, 3), (40, 6), (45, 40)])
def test_an_exact_line_is_exact(rows, columns):
    for seed in range(8):
        X = np.random.default_rng(seed).gamma(2, size=(rows + 100, columns))
        y = X @ np.arange(1.0, columns + 1)
        assert_allclose(Pursuit().fit(X[:rows], y[:rows]).predict(X[rows:]), y[rows:], rtol=1e-4)


@pytest.mark.parametrize("columns", [64, 65, 128, 129, 300])
def test_a_difference_of_two_columns_is_found_at_any_width(columns):
    rng = np.random.default_rng(1)
    X = rng.normal(size=(2000, columns))
    X[:, -1] = X[:, 3] + 0.03 * X[:, -1]
    assert shortfall(X, 30 * (X[:, 3] - X[:, -1]) + 0.2 * rng.normal(size=2000), 1200) < 0.02


def test_many_indicator_columns():
    rng = np.random.default_rng(2)
    group = rng.integers(150, size=2000)
    assert shortfall(np.eye(150)[group], np.cos(group) + 0.3 * rng.normal(size=2000), 800) < 0.02


@pytest.mark.parametrize("share", [0.01, 0.7])
def test_a_code_for_missing_does_not_hide_its_column(share):
    rng = np.random.default_rng(3)
    X = rng.uniform(size=(1500, 2))
    y = np.cos(6 * X[:, 0]) + X[:, 1]
    coded = np.c_[np.where(rng.random(1500) < share, 9999, X[:, 0]), X[:, 1]]
    assert Pursuit().fit(coded, y + 0.1 * rng.normal(size=1500)).score(X, y) > 0.95


@pytest.mark.parametrize("rows", [5000, 150_000])
@pytest.mark.parametrize("as_level", [False, True])
def test_a_strong_effect_on_a_dozen_rows_is_found(rows, as_level):
    rng = np.random.default_rng(4)
    X = np.c_[rng.normal(size=(rows, 2)), np.arange(rows) < 12]
    y = np.sin(2 * X[:, 0]) + 10 * X[:, 2] + 0.5 * rng.normal(size=rows)
    model = Pursuit(categorical_features=[2] if as_level else None).fit(X, y)
    assert np.mean(model.predict(X[:12]) - np.sin(2 * X[:12, 0])) == pytest.approx(10, abs=1)


def test_no_cliff_where_the_sample_starts():
    rng = np.random.default_rng(5)
    X = rng.uniform(-1, 1, (32_001, 3))
    truth = np.sin(3 * X[:, 0]) * X[:, 1]
    y = truth + rng.normal(size=len(X))
    below, above = (rmse(Pursuit(6).fit(X[:rows], y[:rows]), X, truth) for rows in (32_000, 32_001))
    assert above < 1.2 * below


def test_a_hundred_rows_get_enough_terms():
    X = np.random.default_rng(6).uniform(size=(1100, 4))
    y = np.sin(4 * X[:, 0] * X[:, 1]) + (X[:, 2] - 0.5) ** 2 + X[:, 3] * X[:, 0]
    default, two = (rmse(Pursuit(terms).fit(X[:100], y[:100]), X[100:], y[100:]) for terms in (None, 2))
    assert default < 0.5 * two


def test_steps_on_all_rows_are_counted():
    X = np.random.default_rng(7).normal(size=(40_000, 2))
    assert Pursuit(2, max_iter=8, tol=0).fit(X, np.sin(X[:, 0])).n_iter_ == 8


def test_units_do_not_change_the_model():
    rng = np.random.default_rng(8)
    X = rng.normal(size=(600, 4))
    y = np.sin(2 * X[:, 0]) + X[:, 1] * X[:, 2] + 0.2 * rng.normal(size=600)
    converted = Pursuit().fit(1.8 * X + 32, 0.3048 * y).predict(1.8 * X + 32) / 0.3048
    assert_allclose(converted, Pursuit().fit(X, y).predict(X), atol=1e-8)


def amounts(loss, rows):
    rng = np.random.default_rng(9)
    frame = pd.DataFrame(rng.uniform(-1, 1, (rows, 2)), columns=["a", "b"])
    frame["shop"] = rng.choice(["north", "south"], rows)
    mean = np.exp(1.5 * frame["a"] + np.sin(3 * frame["b"]) + (frame["shop"] == "north")).to_numpy()
    return frame, rng.poisson(mean) if loss == "poisson" else mean * rng.gamma(5, 0.2, rows), mean


@pytest.mark.parametrize("loss", ["poisson", "gamma"])
@pytest.mark.parametrize("rows", [3000, 50_000])
def test_a_log_link_recovers_the_mean(loss, rows):
    frame, y, mean = amounts(loss, rows)
    model = Pursuit(6, loss=loss).fit(frame, y)
    assert np.std(np.log(model.predict(frame) / mean)) < 5 / np.sqrt(rows)
    far = model.predict(frame.assign(a=1e6 * frame["a"]))
    assert np.all((far > 0) & np.isfinite(far))


def test_counts_on_more_columns_than_rows_stay_near_their_mean():
    for seed in range(6):
        rng = np.random.default_rng(seed)
        X, counts = rng.normal(size=(300, 60)), rng.poisson(2, 30)
        assert np.std(np.log(Pursuit(loss="poisson").fit(X[:30], counts).predict(X[30:]))) < 0.6


@pytest.mark.parametrize(("loss", "value"), [("poisson", -1.0), ("gamma", 0.0)])
def test_a_target_outside_the_domain_is_refused_with_its_row(loss, value):
    frame, y, _ = amounts("gamma", 50)
    y[17] = value
    with pytest.raises(ValueError, match=rf"(?s)(?=.*{loss})(?=.*row 17)"):
        Pursuit(loss=loss).fit(frame, y)


def test_a_file_read_with_the_wrong_separator_is_refused():
    frame = pd.DataFrame({"size;town": [f"{size};Bath" for size in range(40)]})
    with pytest.raises(ValueError, match=r"size;town.*separator ';'"):
        Pursuit().fit(frame, np.arange(40))


@pytest.mark.parametrize("column", [1, 3001, 3998])
def test_every_column_of_a_very_wide_table_is_read(column):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(500, 4000))
    X[:, column] *= 20
    assert shortfall(X, X[:, column] + rng.normal(size=500), 300) < 0.02


@pytest.mark.parametrize(("rows", "columns"), [(30, 60), (100, 700)])
def test_wide_skewed_columns_of_one_unit_fit_as_least_squares_does(rows, columns):
    for seed in range(6):
        rng = np.random.default_rng(seed)
        X = rng.lognormal(size=(rows + 1000, columns))
        assert shortfall(X, X @ rng.normal(size=columns), rows) < 0.05


def test_the_few_nonzero_targets_are_not_wild():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2040, 2))
    X[:3, 0] = 1.8, 2.0, 2.3
    assert shortfall(X, np.maximum(X[:, 0] - 1.5, 0), 40) < 0.05


def test_a_few_sites_with_many_readings_earn_no_terms():
    for seed in range(10):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(6, 2))
        y = np.repeat(X[:, 0] + rng.normal(size=6), 5) + 0.01 * rng.normal(size=30)
        assert Pursuit().fit(np.repeat(X, 5, axis=0), y).n_terms_ == 0


def test_one_strong_column_among_a_thousand_is_counted_once():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(500, 1000))
    y = X[:, 1] + 0.05 * rng.normal(size=500)
    model = Pursuit().fit(X[:300], y[:300])
    assert min(model.score(X[:300], y[:300]), model.score(X[300:], y[300:])) > 0.98
