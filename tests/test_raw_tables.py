"""The rules for raw tables, each from pandas, polars and Arrow."""

import math
import pickle
import time
import tracemalloc
from datetime import date, datetime, timedelta
from decimal import Decimal

import eikg
import numpy as np
import pytest
from conftest import ESTIMATORS, RAW_ESTIMATORS
from eikg.bezier import BezierRegressor
from eikg.io import load_model, save_model
from numpy.testing import assert_allclose, assert_array_equal
from raw_frames import EFFECTS, LIBRARIES, ROWS, as_categories, cut, each_library, pd, pl, quick, sample

COLUMNS, y = sample()
NEW, NEW_Y = sample(seed=1)
CODES = [10 * list(EFFECTS).index(cell) for cell in COLUMNS["colour"]]


@pytest.fixture(scope="module")
def model():
    return quick().fit(pd.DataFrame(COLUMNS), y)


def with_cell(name, row, cell, columns=COLUMNS):
    return {**columns, name: [cell if i == row else old for i, old in enumerate(columns[name])]}


def error_of(model, table, target):
    return np.sqrt(np.mean((model.predict(table) - target) ** 2))


@each_library
def test_every_library_gives_the_same_fit(frame, model):
    expected = model.predict(pd.DataFrame(NEW))
    for table in (frame(COLUMNS), as_categories(frame, COLUMNS, "colour")):
        assert_array_equal(quick().fit(table, y).predict(frame(NEW)), expected)
    assert error_of(model, frame(NEW), NEW_Y) < 0.2
    assert model.score(frame(NEW), NEW_Y) > 0.99


@each_library
@pytest.mark.parametrize("cls", [*(cls for cls in ESTIMATORS if cls not in RAW_ESTIMATORS), BezierRegressor])
@pytest.mark.parametrize("name", ["size", "colour", "when"])
def test_other_estimators_point_to_the_pursuit_model(frame, cls, name):
    numbers = dict(zip("abcd", np.random.default_rng(0).normal(size=(4, ROWS))))
    table, fitted = frame({**numbers, "d": COLUMNS[name]}), cls().fit(frame(numbers), y)
    for call in (
        lambda: cls().fit(table, y),
        lambda: cls().fit_batches(lambda: [(table, y)]),
        lambda: fitted.predict(table),
    ):
        with pytest.raises(ValueError, match=r"column 3 \('d'\).*PolynomialPursuitRegressor") as caught:
            call()
        assert str(caught.value).count("PolynomialPursuitRegressor") == 1


@each_library
def test_infinity_is_refused(frame, model):
    table, refused = frame(with_cell("size", 7, math.inf)), quick().fit(frame(COLUMNS), y)
    for call in (lambda: refused.fit(table, y), lambda: model.predict(table)):
        with pytest.raises(ValueError, match=r"inf at row 7, column 0 \('size'\)"):
            call()
    assert not hasattr(refused, "is_fitted_")


@each_library
def test_gaps_and_letter_case_carry_signal(frame, model):
    row = {"size": [0.0], "colour": ["green"], "when": [datetime(2021, 1, 1)], "flag": [True]}
    base = model.predict(frame(row))[0]
    assert model.predict(frame({**row, "size": [None]}))[0] - base == pytest.approx(4, abs=0.3)
    for level, effect in EFFECTS.items():
        assert model.predict(frame({**row, "colour": [level]}))[0] - base == pytest.approx(effect, abs=0.3)


@each_library
@pytest.mark.parametrize(
    "declared", [["colour"], [1], [False, True, False, False], np.array([1]), {"colour"}]
)
def test_declared_columns_are_levels(frame, declared, tmp_path):
    table = frame({**COLUMNS, "colour": CODES})
    fitted = quick(categorical_features=declared).fit(table, y)
    as_text = frame({**COLUMNS, "colour": list(map(str, CODES))})
    expected = quick().fit(as_text, y).predict(as_text)
    assert fitted.categorical_features is declared
    save_model(tmp_path / "model.json", fitted)
    for copy in (fitted, load_model(tmp_path / "model.json"), pickle.loads(pickle.dumps(fitted))):
        assert_array_equal(copy.predict(table), expected)
        assert_array_equal(copy.fit(table, y).predict(as_text), expected)


def test_declared_columns_of_a_plain_array():
    X = np.c_[np.array(COLUMNS["size"], float), CODES]
    fitted = quick(categorical_features=[1]).fit(X, y)
    assert not fitted.predict_gradient(X)[:, 1].any()
    assert_array_equal(fitted.predict([[size, str(int(code))] for size, code in X]), fitted.predict(X))


@pytest.mark.parametrize(
    ("declared", "message"),
    [
        ("colour", "must be None, or a list"),
        (["colour", 0], "must be None, or a list"),
        ([1.0], "must be None, or a list"),
        (iter([1]), "must be None, or a list"),
        (["color"], "names 'color'"),
        ([4], "position 4.*4 columns"),
        ([-1], "position -1"),
        ([True], "mask of 1 values.*4 columns"),
    ],
)
def test_bad_declarations(declared, message):
    with pytest.raises(ValueError, match=f"categorical_features.*{message}"):
        quick(categorical_features=declared).fit(pd.DataFrame(COLUMNS), y)


def test_declared_names_need_named_columns():
    with pytest.raises(ValueError, match="Give positions"):
        quick(categorical_features=["a"]).fit(np.ones((ROWS, 2)), y)


@each_library
@pytest.mark.parametrize("cell", [None, "same"])
def test_a_column_of_gaps_or_of_one_level_is_ignored(frame, cell, model):
    fitted = quick().fit(frame({**COLUMNS, "extra": [cell] * ROWS}), y)
    assert fitted.feature_importances_[4] == 0
    for anything in ("other", 1.5, math.inf, date(2020, 1, 1), [1, 2]):
        table = frame({**NEW, "extra": [anything] * ROWS})
        assert_allclose(fitted.predict(table), model.predict(frame(NEW)), rtol=1e-9)


@each_library
def test_unique_labels_change_nothing(frame, model):
    fitted = quick().fit(frame({**COLUMNS, "id": [f"row {i}" for i in range(ROWS)]}), y)
    table = frame({**NEW, "id": [f"new {i}" for i in range(ROWS)]})
    assert_allclose(fitted.predict(table), model.predict(frame(NEW)), rtol=1e-9)
    assert_allclose(fitted.predict_interval(table), model.predict_interval(frame(NEW)), rtol=1e-9)


def many_levels(frame):
    """Forty common levels and a rare one, which has the same mean as the first."""
    rng = np.random.default_rng(2)
    codes, effects = np.r_[np.arange(2000) % 40, 40], np.r_[1.5, rng.normal(size=39) / 2, 1.5]
    target = effects[codes] + np.r_[rng.normal(size=2000), 0]
    return quick().fit(frame({"g": [f"level {code}" for code in codes]}), target), target


@each_library
def test_a_rare_level_shrinks(frame):
    fitted, target = many_levels(frame)
    common, rare = fitted.predict(frame({"g": ["level 0", "level 40"]})) - target.mean()
    assert 0 < rare < 0.6 * common


@each_library
def test_no_row_flatters_its_own_error(frame):
    rng = np.random.default_rng(3)
    table = frame({"x": rng.normal(size=2000), "pair": [f"pair {i // 2}" for i in range(2000)]})
    low, high = quick().fit(table, rng.normal(size=2000)).predict_interval(table).T
    new = rng.normal(size=2000)
    assert np.mean((low <= new) & (new <= high)) > 0.86


@each_library
@pytest.mark.parametrize("spell", [str, lambda v: str(v).replace(".", ","), "{:,.2f}".format])
def test_a_spoilt_numeric_column(frame, spell):
    cells = [spell(1000.5 + 7 * (i % 50)) for i in range(ROWS)]
    columns = with_cell("price", 9, "unknown", {**COLUMNS, "price": cells})
    refused = quick()
    with pytest.raises(ValueError, match="'price'") as caught:
        refused.fit(frame(columns), y)
    assert all(word in str(caught.value).lower() for word in ("unknown", "convert", "categorical"))
    assert not hasattr(refused, "is_fitted_")
    quick().fit(as_categories(frame, columns, "price"), y)
    quick(categorical_features=["price"]).fit(frame(columns), y)


@each_library
def test_single_rows(frame, model):
    expected = model.predict(frame(NEW))
    for row in range(25):
        assert_allclose(model.predict(frame(cut(NEW, row, row + 1))), expected[row], rtol=1e-12)


@each_library
@pytest.mark.parametrize(
    ("name", "cell", "message"),
    [
        ("size", "1.5", r"text: '1.5' at row 1, column 0 \('size'\), where the fit had numbers"),
        (
            "size",
            date(2020, 1, 1),
            r"date or time: .* at row 1, column 0 \('size'\), where the fit had numbers",
        ),
        ("when", "2020-01-01", r"text: '2020-01-01' at row 1, column 2 \('when'\), where the fit had dates"),
        ("when", 3.5, r"a number: 3.5 at row 1, column 2 \('when'\), where the fit had dates"),
    ],
)
def test_kinds_are_fixed_at_the_fit(frame, model, name, cell, message):
    for rows in (2, ROWS):
        with pytest.raises(ValueError, match=message):
            model.predict(frame({**cut(NEW, 0, rows), name: [None] + [cell] * (rows - 1)}))


@each_library
def test_one_warning_for_unexpected_values(frame, model):
    columns = {**NEW, "colour": ["pink"] * 300 + NEW["colour"][300:]}
    table = frame(with_cell("when", 5, None, columns))
    for call in (model.predict, model.predict_interval, model.predict_gradient, lambda X: model.score(X, y)):
        with pytest.warns(eikg.UnseenValueWarning) as caught:
            assert np.isfinite(call(table)).all()
        (warning,) = (found for found in caught if found.category is eikg.UnseenValueWarning)
        assert "('colour') has 300 rows with a new level" in str(warning.message)
        assert "('when') has 1 row with a gap" in str(warning.message)
        assert "'size'" not in str(warning.message)
        assert warning.filename == __file__


@each_library
@pytest.mark.filterwarnings("ignore::eikg.UnseenValueWarning")
def test_an_unseen_level_gets_the_average_effect(frame):
    fitted, target = many_levels(frame)
    assert_allclose(fitted.predict(frame({"g": ["new", None]})), target.mean(), atol=0.2)


@each_library
def test_no_warning_where_rare_levels_predict_new_ones(frame):
    rng = np.random.default_rng(4)
    old, new = ([f"word {code}" for code in rng.zipf(1.3, ROWS)] for _ in range(2))
    assert set(new) - set(old)
    quick().fit(frame({**COLUMNS, "word": old}), y).predict(frame({**NEW, "word": new}))


@each_library
def test_a_gap_in_the_target_or_the_weights(frame):
    column = frame({"y": [None if row == 11 else 1.0 for row in range(ROWS)]})["y"]
    for data, what in (((column,), "y"), ((y, column), "sample_weight")):
        with pytest.raises(ValueError, match=f"^{what} contains NaN.*row 11"):
            quick().fit(frame(COLUMNS), *data)


@each_library
def test_importances_and_gradients_speak_of_the_callers_columns(frame, model):
    assert list(model.feature_names_in_) == list(COLUMNS)
    assert model.feature_importances_.shape == (4,)
    assert model.feature_importances_.argmax() == 1
    gradient, gaps = model.predict_gradient(frame(NEW)), np.array([cell is None for cell in NEW["size"]])
    assert gradient.shape == (ROWS, 4)
    assert not gradient[:, 1].any()
    assert not gradient[gaps, 0].any()
    assert np.median(gradient[~gaps, 0]) == pytest.approx(1, abs=0.2)
    assert np.median(gradient[:, 2]) * 350 * 86400 == pytest.approx(1, abs=0.2)


def run_formula(model, rows):
    code, values = compile(model.formula(), "formula", "exec"), []
    for row in rows:
        scope = {"asinh": math.asinh, "exp": math.exp, **row}
        exec(code, scope)
        values.append(scope["y"])
    return values


def rows_of(table):
    if isinstance(table, pd.DataFrame):
        return table.to_dict("records")
    return table.to_dicts() if isinstance(table, pl.DataFrame) else table.to_pylist()


@each_library
@pytest.mark.filterwarnings("ignore::eikg.UnseenValueWarning")
def test_the_formula_runs_on_a_raw_row(frame, model):
    table = frame(with_cell("when", 3, None, with_cell("colour", 2, "pink", cut(NEW, 0, 40))))
    assert_allclose(run_formula(model, rows_of(table)), model.predict(table), rtol=1e-9)


@each_library
@pytest.mark.parametrize(
    "levels",
    [
        ["'\"\nimport os", "\\", "None", "nan", "é\U0001f427"],
        [1, 2, 3, 4, None],
        [1e-5, 0.1, 2.0, 1e22, None],
        [Decimal("1.1"), Decimal("2.0"), Decimal("0.3"), Decimal("4.5"), None],
        [True, False, False, None, None],
        [date(2020, 1, day) for day in range(1, 6)],
        [timedelta(seconds=count / 10) for count in range(5)],
    ],
    ids=lambda levels: type(levels[0]).__name__,
)
def test_the_formula_matches_levels_of_every_type(frame, levels):
    table = frame({**COLUMNS, "colour": [levels[code // 10] for code in CODES]})
    fitted = quick(categorical_features=["colour"]).fit(table, y)
    assert_allclose(run_formula(fitted, rows_of(table)), fitted.predict(table), rtol=1e-9)


@pytest.mark.parametrize("name", ["str", "is_gap", "to_level", "to_seconds", "int", "time", "date", "v"])
def test_a_column_cannot_hide_a_name_of_the_formula(name):
    table = pd.DataFrame(COLUMNS).rename(columns={"size": name})
    fitted = quick().fit(table, y)
    rows = [{**row, "x0": row[name]} for row in rows_of(table[:20])]
    if f"x0 = {name!r}" in fitted.formula():
        rows = [{key: cell for key, cell in row.items() if key != name} for row in rows]
    assert_allclose(run_formula(fitted, rows), fitted.predict(table[:20]), rtol=1e-9)


@each_library
def test_files_and_pickles(frame, model, tmp_path):
    save_model(tmp_path / "model.json", model)
    for copy in (load_model(tmp_path / "model.json"), pickle.loads(pickle.dumps(model))):
        assert_array_equal(copy.predict_interval(frame(NEW)), model.predict_interval(frame(NEW)))
        assert copy.formula() == model.formula()


@each_library
def test_plots(frame, model):
    ax = pytest.importorskip("matplotlib.figure").Figure().subplots()
    drawn = eikg.plot.residuals(model, frame(NEW), NEW_Y, ax).lines[0].get_ydata()
    assert_allclose(drawn, NEW_Y - model.predict(frame(NEW)))
    eikg.plot.term_curves(model, ax)
    with pytest.raises(ValueError, match="latent"):
        eikg.plot.latent_curve(model, frame(NEW), NEW_Y, ax)


def sorted_by_colour():
    """The first rows have only gaps in that column, and each level arrives later than the one before."""
    order = np.argsort([cell or "" for cell in COLUMNS["colour"]], kind="stable")
    return {name: [cells[i] for i in order] for name, cells in COLUMNS.items()}, y[order]


def test_late_levels_in_batches_of_every_library():
    columns, target = sorted_by_colour()
    frames, batches = list(LIBRARIES.values()), []
    for index, start in enumerate(range(0, ROWS, 50)):
        coded = ["colour"] if index > 3 else []
        table = as_categories(frames[index % 3], cut(columns, start, start + 50), *coded)
        batches.append((table, target[start : start + 50]))
    expected = quick().fit(pd.DataFrame(columns), target).predict(pd.DataFrame(NEW))
    assert_allclose(quick().fit_batches(lambda: batches).predict(pd.DataFrame(NEW)), expected, atol=1e-6)


@each_library
def test_batches_must_agree_on_a_columns_kind(frame):
    batches = [(frame(COLUMNS), y), (frame({**COLUMNS, "size": COLUMNS["colour"]}), y)]
    with pytest.raises(ValueError, match="'size'"):
        quick().fit_batches(lambda: batches)


@pytest.mark.parametrize("form", ["text", "unknown categories", "declared"])
def test_late_levels_on_dask(form, client):
    dd = pytest.importorskip("dask.dataframe")
    columns, target = sorted_by_colour()
    table, options = pd.DataFrame(columns), {}
    if form == "declared":
        table["colour"] = table["colour"].map({"red": 1, "green": 2, "blue": 3, "Blue": 4})
        options = {"categorical_features": ["colour"]}
    lazy = dd.from_pandas(table, 4)
    if form == "unknown categories":
        lazy = lazy.astype({"colour": "category"})
        assert not lazy["colour"].cat.known
    fitted = quick(max_iter=5, **options).fit(lazy, target)
    assert_allclose(
        fitted.predict(table), quick(max_iter=5, **options).fit(table, target).predict(table), atol=1e-6
    )
    for call in (fitted.predict, fitted.predict_interval, fitted.predict_gradient):
        assert_allclose(call(lazy).compute(), call(table), rtol=1e-12)
    assert fitted.score(lazy, target) == pytest.approx(fitted.score(table, target))


@each_library
def test_the_limit_of_levels(frame):
    rows = 1_000_001
    with pytest.raises(ValueError, match=r"(?=.*'id').*1,?000,?000"):
        quick().fit(frame({"id": [f"n{i}" for i in range(rows)]}), np.arange(rows))


@each_library
def test_cost_is_not_rows_times_levels(frame):
    rng, costs = np.random.default_rng(5), []
    for levels in (20, 10_000):
        codes = rng.integers(0, levels, 40_000)
        table = frame({"x": rng.normal(size=40_000), "g": [f"level {code}" for code in codes]})
        tracemalloc.start()
        start = time.process_time()
        quick(max_iter=5, tol=0).fit(table, np.sin(codes) + rng.normal(size=40_000))
        costs.append(time.process_time() - start)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < 20e6
    assert costs[1] < 20 * costs[0]


def test_scikit_learn_tags(make):
    tags = pytest.importorskip("sklearn.utils").get_tags(make()).input_tags
    assert tags.allow_nan == tags.string == tags.categorical == (make in RAW_ESTIMATORS)
