"""Plots draw the model's own numbers on the given axes."""

import eikg
import numpy as np
import pytest
from awkward_table import NAMES, SHOPS, awkward_table
from conftest import RAW_ESTIMATORS
from numpy.testing import assert_allclose
from oracle import sample
from test_formula import evaluate

Figure = pytest.importorskip("matplotlib.figure").Figure
X, y = sample(200, 4)


@pytest.fixture
def ax():
    axes = Figure().subplots()
    yield axes
    axes.figure.draw_without_rendering()


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pytest.importorskip("matplotlib.pyplot").close("all")


def line(ax, label):
    return next(line for line in ax.lines if line.get_label() == label).get_xydata().T


def test_degree_scores(make_search, ax):
    model = make_search().fit(X, y)
    assert eikg.plot.degree_scores(model, ax) is ax
    last = getattr(model, "final_estimator_", model)
    assert_allclose(line(ax, "selected").ravel(), [last.selected_degree_, last.best_score_])


def test_latent_curve_passes_through_the_predictions(make_search, ax):
    model = make_search().fit(X, y)
    assert eikg.plot.latent_curve(model, X, y, ax) is ax
    assert_allclose(np.interp(line(ax, "data")[0], *line(ax, "fitted curve")), model.predict(X), atol=1e-2)


def test_residuals(make, ax):
    model = make().fit(X, y)
    assert_allclose(eikg.plot.residuals(model, X, y, ax).lines[0].get_ydata(), y - model.predict(X))


def test_ranking_shows_names_as_text(ax):
    table = np.rec.fromarrays(X.T, names=[r"$\oops", "b$", "_c", "d"])
    eikg.plot.ranking(eikg.CombinatorialPolynomialNetwork().fit(table, y), ax)
    assert any(label.get_text().startswith(r"$\oops, b$") for label in ax.get_yticklabels())


def test_the_wrong_model_is_refused(ax):
    with pytest.raises(TypeError, match="needs a fitted search"):
        eikg.plot.degree_scores(eikg.DeepPolyNetwork().fit(X, y), ax)
    with pytest.raises(ValueError, match="not fitted"):
        eikg.plot.ranking(eikg.CombinatorialPolynomialNetwork(), ax)


def test_bezier_search_figure(ax):
    x = np.linspace(0, 1, 30)
    samples = eikg.bezier.Samples(eikg.bezier.to_barycentric(x), x**2 + 0.01 * np.cos(99 * x))
    segment, cv = eikg.bezier.BezierSpace.simplex(1, degree=1), eikg.model_selection.KFold(seed=0)
    search = eikg.model_selection.select_degree(segment, samples, degrees=[9, 1, 2], cv=cv)
    grid, values = line(eikg.plot.degree_curves(search, samples, ax), "degree 2 (selected)")
    assert_allclose(values, grid**2, atol=0.01)
    ax.clear()
    assert_allclose(
        line(eikg.plot.degree_errors(search, ax), "pooled")[1], [r["pooled_mse"] for r in search.to_records()]
    )
    assert ax.get_yscale() == "log"


def test_term_curves(ax):
    model = eikg.PolynomialPursuitRegressor(1, n_members=1).fit(X, y)
    values = eikg.plot.term_curves(model, ax).lines[0].get_ydata()
    trend = evaluate(model.formula() + "\ny = trend", [f"x{j}" for j in range(X.shape[1])], X, raw=True)
    assert_allclose(np.ptp(values), np.ptp(model.predict(X) - trend), rtol=1e-3)


@pytest.mark.parametrize("cls", RAW_ESTIMATORS)
def test_explanations_show_the_numbers_under_the_caller_s_names(cls):
    rows, target = awkward_table(500)
    rows = rows.rename(columns={"t1": r"$\frac{$"})
    model = cls().fit(rows, target)
    result = eikg.explain.contributions(model, rows[:5])
    bars, steps = eikg.plot.importances(model), eikg.plot.contributions(result, 2)
    assert [bar.get_width() for bar in bars.patches] == sorted(model.feature_importances_, reverse=True)
    assert sum(bar.get_width() for bar in steps.patches) == pytest.approx(result.values[2].sum())
    shops, panels = eikg.plot.effects(model, rows, NAMES[0]), eikg.plot.effects(model, rows, list(rows))
    assert {label.get_text() for label in shops.get_yticklabels()} == {*SHOPS, "(gap)"}
    assert [panel.get_title() for panel in panels] == list(rows)
    for ax in (bars, steps, shops, panels[0], eikg.plot.importances(model, rows)):
        ax.figure.canvas.draw()


def test_terms_are_named_by_their_main_columns():
    rows = np.random.default_rng(0).uniform(-1, 1, (500, 4))
    table = np.rec.fromarrays(rows.T, names=["a", r"$\frac{$", "c", "d"])
    model = eikg.PolynomialPursuitRegressor(1, n_members=1).fit(table, np.cos(2 * rows[:, 1] + rows[:, 3]))
    ax = eikg.plot.term_curves(model)
    ax.figure.canvas.draw()
    assert [text.get_text() for text in ax.get_legend().get_texts()] == [r"term 1: $\frac{$, d"]
