"""What is particular to the Kolmogorov-Gabor model. The shared tests cover the rest."""

import io

import numpy as np
import pandas as pd
import pytest
from eikg import KolmogorovGaborRegressor as Model
from eikg.io import load_model, save_model
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LinearRegression


def surface(X):
    return np.sin(4 * X[:, 0]) * X[:, 1] + np.exp(X[:, 2])


def draw(rows, noise=0.0, seed=0, columns=3):
    rng = np.random.default_rng(seed)
    X = rng.uniform(size=(rows, columns))
    return X, surface(X) + noise * rng.normal(size=rows)


FRESH, TRUTH = draw(1000, seed=99)


def error(model):
    return np.sqrt(np.mean((model.predict(FRESH) - TRUTH) ** 2))


def test_a_smooth_function_is_learnt_closely_from_few_runs():
    assert error(Model().fit(*draw(80))) < 2e-3


def test_the_order_of_the_rows_changes_no_bit():
    X, y = draw(1200, 0.1)
    order = np.argsort(y)
    assert_array_equal(Model().fit(X[order], y[order]).predict(FRESH), Model().fit(X, y).predict(FRESH))


@pytest.mark.parametrize("cell", [1e6, -999.0, 31.4])
def test_one_wild_cell_or_target_does_little_harm(cell):
    X, y = draw(400, 0.1)
    clean = error(Model().fit(X, y))
    assert error(Model().fit(X, np.r_[cell / 30, y[1:]].clip(-30, 30))) < 0.1
    X[0, 0] = cell
    assert error(Model().fit(X, y)) < 1.6 * clean


def test_an_exact_line_is_exact_and_a_trend_continues():
    X, far = draw(200)[0], np.array([[0.5, 0.5, 6.0]])
    line = Model().fit(X, X @ [1, 2, 3])
    assert (line.n_centres_, line.predict(far)[0]) == (0, pytest.approx(19.5))
    curve = Model().fit(X, np.cos(6 * X[:, 0]) + 3 * X[:, 2])
    assert curve.predict(far)[0] == pytest.approx(np.cos(3) + 18, rel=0.1)


@pytest.mark.parametrize(("rows", "columns"), [(15, 2), (30, 5), (40, 80), (60, 20)])
def test_noise_on_few_rows_earns_no_curve(rows, columns):
    for seed in range(4):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(rows + 1000, columns))
        y = X.sum(axis=1) / columns**0.5 + 0.5 * rng.normal(size=len(X))
        line, ours = (
            model.fit(X[:rows], y[:rows]).score(X[rows:], y[rows:]) for model in (LinearRegression(), Model())
        )
        assert ours > line - 0.1


def test_the_deviation_is_calibrated_and_grows_away_from_the_rows():
    X, y = draw(300, 0.05)
    is_kept = abs(X[:, 0] - 0.5) > 0.2
    model = Model().fit(X[is_kept], y[is_kept])
    mean, std = model.predict(FRESH, return_std=True)
    assert_array_equal(mean, model.predict(FRESH))
    assert 0.3 < np.std((mean - TRUTH) / std) < 1.5
    rows = [[first, 0.9, 0.5] for first in (0.15, 0.5, 1.5, 3, 30)]
    assert (np.diff(model.predict(rows, return_std=True)[1]) > 0).all()


def test_the_gradient_matches_finite_differences():
    rng = np.random.default_rng(0)
    X = np.c_[rng.uniform(size=(600, 2)), rng.lognormal(size=600), rng.integers(3, size=600)]
    y = np.sign(X[:, 0] - 0.5) * X[:, 1] + np.log(X[:, 2]) * X[:, 3] + 0.05 * rng.normal(size=600)
    X[::9, 1] = np.nan
    model, rows = Model(categorical_features=[3]).fit(X, y), X[:60] * [1.1, 0.9, 3, 1]
    steps = 1e-7 * np.eye(4)[:3]
    slopes = [(model.predict(rows + step) - model.predict(rows - step)) / 2e-7 for step in steps]
    assert_allclose(
        model.predict_gradient(rows), np.c_[np.transpose(slopes), np.zeros(60)], rtol=1e-4, atol=1e-4
    )


def test_columns_that_do_not_matter_have_no_importance():
    importances = Model().fit(*draw(300, 0.02, columns=8)).feature_importances_
    assert importances.sum() == pytest.approx(1)
    assert importances[:3].min() > 0.15 and importances[3:].max() < 0.01


def test_each_of_several_targets_is_its_own_fit():
    X, y = draw(150, 0.05)
    targets = np.c_[y, 1e6 * X[:, 0] ** 2, np.full(150, 3.0)]
    save_model(file := io.StringIO(), Model().fit(X, targets))
    model, singles = (
        load_model(io.StringIO(file.getvalue())),
        [Model().fit(X, target) for target in targets.T],
    )
    for call in (
        lambda model: model.predict(FRESH),
        lambda model: model.predict(FRESH, return_std=True)[1],
        lambda model: model.predict_interval(FRESH),
        lambda model: model.predict_gradient(FRESH),
        lambda model: model.feature_importances_,
    ):
        assert_allclose(call(model), np.stack([call(single) for single in singles], axis=-1), rtol=1e-9)
    assert model.score(X, targets) > 0.98


def test_several_targets_on_dask():
    da, dd = (pytest.importorskip(name) for name in ("dask.array", "dask.dataframe"))
    X, y = draw(100, 0.05)
    model = Model().fit(da.from_array(X, (30, 3)), da.from_array(np.c_[y, -y], (30, 2)))
    for lazy in (da.from_array(X, (30, 3)), dd.from_pandas(pd.DataFrame(X), 3)):
        # BLAS rounds a row's variance by its place in a block, and the variance is a small difference.
        stds = model.predict(lazy, return_std=True)[1].compute(), model.predict(X, return_std=True)[1]
        assert_allclose(*stds, rtol=1e-9)
        assert_array_equal(
            np.reshape(np.asarray(model.predict_gradient(lazy).compute()), (100, 3, 2)),
            model.predict_gradient(X),
        )


def test_a_very_large_table_uses_all_its_rows_and_levels_in_any_batches():
    X, y = draw(90_000, 0.5)
    rng = np.random.default_rng(1)
    shop, effects = rng.integers(3000, size=len(y)), rng.normal(size=3000)
    X, y, calls = np.c_[X, shop], y + effects[shop], []

    def batches():
        calls.append(1)
        return zip(np.array_split(X, 3), np.array_split(y, 3))

    model = Model(categorical_features=[3]).fit_batches(batches)
    fresh, truth = np.c_[FRESH, shop[:1000]], TRUTH + effects[shop[:1000]]
    # Each level has 30 rows, so its effect is known to 0.5 / √30 = 0.091.
    assert np.sqrt(np.mean((model.predict(fresh) - truth) ** 2)) < 0.11
    # The deviation is approximate here. The spread of the levels themselves would be ten times too large.
    assert 0.091 < np.median(model.predict(fresh, return_std=True)[1]) < 2 * 0.091
    readings = truth + 0.5 * rng.normal(size=1000)
    assert 0.86 < np.mean(np.clip(readings, *model.predict_interval(fresh).T) == readings) < 0.95
    assert len(calls) <= 7


def test_many_readings_of_few_sites_are_few_observations():
    (X, y), rng = draw(150, 0.3), np.random.default_rng(1)
    model = Model().fit(np.repeat(X, 300, axis=0), np.repeat(y, 300) + 0.02 * rng.normal(size=45_000))
    readings = TRUTH + 0.3 * rng.normal(size=1000)
    assert error(model) < 0.15
    assert np.mean(np.clip(readings, *model.predict_interval(FRESH).T) == readings) > 0.8


def test_it_has_no_formula_and_says_which_model_has():
    with pytest.raises(ValueError, match=r"no formula.*PolynomialPursuitRegressor"):
        Model().fit(*draw(30)).formula()


@pytest.mark.parametrize("count", [3, 8])
def test_several_wild_targets_at_the_edge_earn_no_bump(count):
    for seed in range(3):
        X = (rng := np.random.default_rng(seed)).normal(size=(3000, 6))
        truth = X.sum(axis=1) / 2 + np.sin(2 * X[:, 0])
        y = truth[:1000] + 0.1 * rng.normal(size=1000)
        y[np.argsort(X[:1000, 1])[: 5 * count : 5]] += 50
        # The wild targets rightly move the mean.
        assert np.std(Model().fit(X[:1000], y).predict(X[1000:]) - truth[1000:]) < 0.4
