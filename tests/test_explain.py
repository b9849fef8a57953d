"""Explanations agree with brute force, with shap and with analytic values."""

import itertools
import math
import pickle
from html.parser import HTMLParser

import eikg
import numpy as np
import pandas as pd
import pytest
from awkward_table import NAMES, awkward_table
from conftest import ESTIMATORS, RAW_ESTIMATORS
from eikg import KolmogorovGaborRegressor as Kernel
from eikg import PolynomialPursuitRegressor as Pursuit
from eikg.bezier import BezierRegressor
from eikg.explain import contributions, effects, sobol_indices, summary
from numpy.testing import assert_allclose, assert_array_equal
from saved_files import saved_estimators

pytestmark = pytest.mark.filterwarnings("ignore::eikg.UnseenValueWarning")


def draw(rows, columns=4, seed=0):
    X = (rng := np.random.default_rng(seed)).uniform(-1, 1, (rows, columns))
    return X, np.exp(X[:, 0] * X[:, 1] + X[:, 2]) + X[:, 0] * X[:, 2] * X[:, 3] + 0.05 * rng.normal(size=rows)


X, y = draw(300)
GRID = np.array(list(itertools.product(*X[:3].T)))


@pytest.fixture(scope="module", params=[*ESTIMATORS, BezierRegressor], ids=lambda cls: cls.__name__)
def model(request):
    return request.param().fit(X, y)


@pytest.fixture(scope="module", params=RAW_ESTIMATORS, ids=lambda cls: cls.__name__)
def raw_model(request):
    return request.param().fit(*awkward_table(600))


def brute_force(worth, width):
    """Shapley values, from the mean prediction given each set of columns."""
    worths = {
        own: worth(list(own))
        for size in range(width + 1)
        for own in itertools.combinations(range(width), size)
    }
    return [
        sum(
            (worths[tuple(sorted((*own, j)))] - worths[own]) / width / math.comb(width - 1, len(own))
            for own in worths
            if j not in own
        )
        for j in range(width)
    ]


def test_contributions_equal_brute_force_on_a_full_grid(model):
    result = contributions(model, X[5:11], GRID)
    assert result.base_value == pytest.approx(model.predict(GRID).mean(), rel=1e-10)
    assert not result.standard_error.any()
    for row, values in zip(X[5:11], result.values):
        expected = brute_force(
            lambda own, row=row: model.predict(np.where(np.isin(range(4), own), row, GRID)).mean(), 4
        )
        assert_allclose(values, expected, atol=1e-9)


@pytest.mark.filterwarnings("ignore")
def test_contributions_equal_those_of_shap_and_draw_there():
    shap = pytest.importorskip("shap")
    for model in (Kernel().fit(X, y), Pursuit().fit(X, y)):
        theirs = shap.explainers.Exact(model.predict, shap.maskers.Independent(GRID, len(GRID)))(X[:5])
        ours = shap.Explanation(**contributions(model, X[:5], GRID).for_shap())
        assert_allclose(ours.values, theirs.values, atol=1e-9)
        assert_allclose(ours.base_values, theirs.base_values, atol=1e-9)
    shap.plots.waterfall(ours[0], show=False)
    shap.plots.beeswarm(ours, show=False)
    pytest.importorskip("matplotlib.pyplot").close("all")


def test_contributions_add_up_where_a_band_holds_the_prediction(model):
    rows = np.r_[X[:40], 9 * X[:40]]
    for result in (contributions(model, rows), contributions(model, rows, X[:7], n_repeats=2)):
        assert_allclose(result.base_value + result.values.sum(axis=1), model.predict(rows), atol=1e-10)


def test_estimates_lie_within_their_errors_and_do_not_depend_on_other_rows():
    wide, target = draw(500, 9)
    model, background = Pursuit(n_members=2).fit(wide, target), wide[100:130]
    result = contributions(model, wide[:40], background)
    exact = [
        brute_force(
            lambda own, row=row: model.predict(np.where(np.isin(range(9), own), row, background)).mean(), 9
        )
        for row in wide[:3]
    ]
    deviations = (result.values[:3] - exact) / result.standard_error[:3]
    assert abs(deviations).max() < 4 and 0.3 < deviations.std() < 1.2
    assert np.median(result.standard_error[:, :4] / abs(result.values[:, :4])) < 0.5
    assert_allclose(contributions(model, wide[:3], background, n_repeats=500).values, exact, atol=0.003)
    assert_array_equal(
        contributions(model.set_params(n_jobs=1), wide[33:34], background).values, result.values[33:34]
    )


def test_contributions_of_a_raw_table_equal_brute_force(raw_model):
    rows, background = awkward_table(20, seed=1, is_new=True)[0], awkward_table(30, seed=2)[0]
    result = contributions(raw_model, rows, background.iloc[[17]])
    assert (result.names, result.data[0, 0], result.data[1, 0]) == (tuple(NAMES), None, "(new level)")
    both = pd.concat([rows, background.iloc[[17]]]).astype({"aisle": int})
    subsets = np.array(list(itertools.product([False, True], repeat=8)))
    for row in range(4):
        mixed = pd.DataFrame(
            {name: both[name].iloc[np.where(own, row, -1)].array for name, own in zip(NAMES, subsets.T)}
        )
        worths = raw_model.predict(mixed)
        assert_allclose(
            result.values[row],
            brute_force(lambda own, worths=worths: worths[sum(128 >> j for j in own)], 8),
            atol=1e-8,
        )


def ishigami(rows):
    return np.sin(rows[:, 0]) * (1 + 0.1 * rows[:, 2] ** 4) + 7 * np.sin(rows[:, 1]) ** 2


@pytest.mark.parametrize("seed", range(3))
def test_sobol_indices_of_ishigami_from_200_runs(seed):
    runs = np.random.default_rng(seed).uniform(-np.pi, np.pi, (200, 3))
    indices = sobol_indices(Kernel().fit(runs, ishigami(runs)), bounds=(-np.pi, np.pi), random_state=seed)
    assert_allclose(indices.first, [0.3139, 0.4424, 0], atol=0.01)
    assert_allclose(indices.total, [0.5576, 0.4424, 0.2437], atol=0.01)
    assert next(iter(indices.pairs)) == ("x0", "x2")
    assert_allclose(list(indices.pairs.values()), [0.2437, 0, 0], atol=0.01)


@pytest.mark.parametrize("unit", [1, 1e200])
def test_sobol_indices_follow_bounds_then_rows_then_the_training_spread(unit):
    rows = X * [1, 3, 1, 0] + 1e3
    line = eikg.EIKGPolynomialRegressor(1).fit(rows, unit * rows.sum(axis=1))
    for indices, variances in [
        (sobol_indices(line), rows.var(axis=0)),
        (sobol_indices(line, X, bounds={"x2": (0, 6)}), [*X.var(axis=0)[:2], 3, 0]),
    ]:
        assert_allclose(indices.first, np.divide(variances, sum(variances)), atol=0.005)
        assert_allclose(indices.total, indices.first, atol=0.005)


def test_effects_are_mean_predictions(raw_model):
    rows = awkward_table(100, seed=3)[0]
    found = effects(raw_model, rows)
    assert list(found) == NAMES and not len(found["serial"].values) and -999 not in found[NAMES[2]].values
    for name in NAMES[:-1]:
        effect = found[name]
        for value, size in [
            *zip(effect.values[::7], effect.effect[::7]),
            *[(None, effect.gap)] * (effect.gap is not None),
        ]:
            assert found.base_value + size == pytest.approx(
                raw_model.predict(rows.assign(**{name: value})).mean()
            )


@pytest.mark.parametrize("cls", RAW_ESTIMATORS)
def test_importances_rank_as_permutation_does(cls):
    rng = np.random.default_rng(0)
    rows = np.c_[rng.uniform(-1, 1, (1500, 5)), rng.integers(5, size=1500)]
    # A steep, small wave, a step, a pure interaction, a column of noise, and levels.
    target = (
        0.4 * np.sin(9 * rows[:, 0])
        + 3 * np.sign(rows[:, 1])
        + 4.5 * rows[:, 2] * rows[:, 3]
        + 0.5 * rows[:, 5]
    )
    model = cls(categorical_features=[5]).fit(rows, target + 0.05 * rng.normal(size=1500))
    order = np.argsort(-model.feature_importances_)
    assert (order[0], {*order[1:3]}, *order[3:]) == (1, {2, 3}, 5, 0, 4)


def test_gradients_match_finite_differences(model):
    rows = np.r_[X[:30], 5 * X[:30]] * 0.99
    slopes = [(model.predict(rows + step) - model.predict(rows - step)) / 2e-7 for step in 1e-7 * np.eye(4)]
    assert_allclose(model.predict_gradient(rows), np.transpose(slopes), rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("cls", [Kernel, BezierRegressor])
def test_several_targets_add_a_last_axis(cls):
    both, second = cls().fit(X, np.c_[-y, y**2]), cls().fit(X, y**2)
    for call in (
        lambda model: contributions(model, X[:9], GRID).values,
        lambda model: contributions(model, X[:9], GRID, n_repeats=1).standard_error,
        lambda model: sobol_indices(model, X, n_samples=256).total,
        lambda model: effects(model, X[:50], "x1")["x1"].effect,
        lambda model: model.predict_gradient(X),
    ):
        assert_allclose(call(both)[..., 1], call(second), atol=1e-9)
    assert summary(both, X, np.c_[-y, y**2], target=1).r2 == pytest.approx(second.score(X, y**2))


def test_a_summary_gives_the_fit_and_keeps_names_as_text(raw_model):
    rows, target = awkward_table(200, seed=4)
    report, tags, texts = pickle.loads(pickle.dumps(summary(raw_model, rows, target, top=8))), set(), []
    low, high = raw_model.predict_interval(rows).T
    assert report.r2 == pytest.approx(raw_model.score(rows, target))
    assert report.coverage == np.mean((low <= target) & (target <= high))
    assert all(name in str(report) for name in NAMES) and f"{report.r2:.3f}" in str(report)
    parser = HTMLParser()
    parser.handle_starttag, parser.handle_data = lambda tag, _: tags.add(tag), texts.append
    parser.feed(report.to_html())
    assert "svg" in tags and not tags & {"i", "b", "script", "img", "link"} and set(NAMES) <= set(texts)


def test_a_constant_target_has_nothing_to_explain(make):
    model = make().fit(X, np.full(len(X), 0.1))
    assert not contributions(model, X[:20]).values.any() and not sobol_indices(model, X).total.any()
    assert "nan" not in summary(model, X, y).to_html()


def test_files_of_every_version_explain():
    for model, rows in saved_estimators():
        rows = (
            np.rec.fromarrays(rows.T, names=list(model.feature_names_in_))
            if hasattr(model, "feature_names_in_")
            else rows
        )
        result, predictions = contributions(model, rows), model.predict(rows)
        assert_allclose(
            result.base_value + result.values.sum(axis=1), predictions, atol=1e-9 * abs(predictions).max()
        )
        assert summary(model, rows, predictions).r2 == pytest.approx(1)
        assert sobol_indices(model, None if model._require_fit().knows_ranges else rows).total.any()


def test_bad_requests_name_the_remedy(raw_model):
    line, spoilt = eikg.EIKGPolynomialRegressor(scale=False).fit(X, y), np.r_[X[:2], [[0, np.nan, 0, 0]]]
    for call, message in [
        (lambda: contributions(line, X[:1]), "Pass background="),
        (lambda: contributions(line, X, X[:, :2]), "In background.*2 features"),
        (lambda: contributions(line, X, spoilt), "In background.*row 2, column 1"),
        (lambda: effects(line, spoilt), "row 2, column 1"),
        (lambda: effects(line, X, ["size"]), "'size' is not one of"),
        (lambda: effects(line, pd.DataFrame(X, columns=[1, 2, 3, 4]), 1), "position or its label"),
        (lambda: contributions(line, X).reasons(target=1), "target must be a position from 0 to 0"),
        (lambda: contributions(line, X).reasons(300), "row must be a position from 0 to 299"),
        (lambda: sobol_indices(line), "Pass X, or bounds"),
        (lambda: sobol_indices(line, bounds=(1, 0)), "lower one first"),
        (lambda: sobol_indices(line, X, n_samples=10**6), "limit of 65536"),
        (lambda: sobol_indices(raw_model, bounds=(0, 1)), "shop.*holds levels"),
        (lambda: summary(line, X, y[1:]), "X and y row mismatch"),
        (lambda: summary(line, pd.DataFrame(X, columns=list("aabc")), y), "two are the same"),
        (lambda: sobol_indices(eikg.EIKGPolynomialRegressor(fit_intercept=False).fit(X, y)), "Pass X"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
    with pytest.raises(TypeError, match="estimator from eikg, got str"):
        effects("model", X)


def test_a_cascade_remembers_the_range_of_a_column_with_no_linear_effect():
    grid = np.array(list(itertools.product(np.linspace(-1, 1, 9), repeat=2)))
    model = eikg.DeepPolyNetwork().fit(grid, grid[:, 0] + 3 * grid[:, 1] ** 2)
    assert sobol_indices(model).total[1] > 0.6


def test_labelled_bounds_are_read_by_their_labels():
    table = pd.DataFrame(X[:, :2] * [1, 100] + [0, 500], columns=["a", "b"])
    line, ends = eikg.EIKGPolynomialRegressor(1).fit(table, X[:, :2].sum(axis=1)), table.agg(["min", "max"])
    for bounds in ((table.min(), table.max()), ends, ends.T[::-1]):
        assert_allclose(sobol_indices(line, bounds=bounds).first, 0.5, atol=0.01)
