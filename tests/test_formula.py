"""Running a formula gives what `predict` does."""

import ast
import math
import re

import eikg
import numpy as np
import pytest
from awkward_table import awkward_table
from conftest import RAW_ESTIMATORS, WITH_FORMULA
from numpy.testing import assert_allclose
from oracle import sample

X, y = sample(200, 5, noise=0.5)
ALLOWED = (
    ast.Module,
    ast.Assign,
    ast.Name,
    ast.Constant,
    ast.Tuple,
    ast.BinOp,
    ast.UnaryOp,
    ast.Call,
    ast.operator,
    ast.USub,
    ast.expr_context,
)
# A model of raw tables also tests its inputs for gaps.
GAP_TESTS = (ast.Lambda, ast.arguments, ast.arg, ast.IfExp, ast.BoolOp, ast.And, ast.Not, ast.Compare, ast.In)
GAP_BUILTINS = {"exp": math.exp, "isinstance": isinstance, "str": str}


@pytest.fixture(params=WITH_FORMULA, ids=lambda cls: cls.__name__)
def make(request):
    return request.param


def evaluate(text, inputs, rows, raw=False):
    tree = ast.parse(text.encode())
    assert all(isinstance(node, ALLOWED + GAP_TESTS if raw else ALLOWED) for node in ast.walk(tree))
    assert text.splitlines()[-1].startswith("y = ")
    code, values = compile(tree, "formula", "exec"), []
    for row in rows.tolist():
        scope = {
            "__builtins__": {"min": min, "max": max, "asinh": math.asinh, **(GAP_BUILTINS if raw else {})},
            **dict(zip(inputs, row, strict=True)),
        }
        exec(code, scope)
        values.append(scope["y"])
    return values


@pytest.mark.parametrize(
    "options", [{}, {"extrapolation": "polynomial", "fit_intercept": False, "scale_y": True}]
)
def test_formula_equals_predict(make, options):
    model = make(**{name: value for name, value in options.items() if name in make().get_params()}).fit(X, y)
    rows = np.r_[X[:30], 6 * X[:30]]
    assert_allclose(
        evaluate(model.formula(), [f"x{j}" for j in range(5)], rows, make in RAW_ESTIMATORS),
        model.predict(rows),
        rtol=1e-9,
        atol=1e-10,
    )


@pytest.mark.parametrize(
    ("names", "inputs"),
    [
        (["t", "z", "p", "t1", "y1"], ["t", "z", "p", "t1", "y1"]),
        (["x1", "x2", "x3", "température", "t_"], ["x1", "x2", "x3", "température", "t_"]),
        (["coding: rot13", "a\nimport os", "min", "y", "lambda"], ["x0", "x1", "x2", "x3", "x4"]),
        (["ﬁ", "load", "pi", "__debug__", "a b"], ["x0", "load", "x2", "x3", "x4"]),
        (["x1", "a b", "c", "d", "f"], ["x0", "x1", "x2", "x3", "x4"]),
    ],
)
def test_column_names_stay_text(make, names, inputs):
    model = make().fit(np.rec.fromarrays(X.T, names=names), y)
    text = model.formula()
    assert_allclose(evaluate(text, inputs, X[:5], make in RAW_ESTIMATORS), model.predict(X[:5]), rtol=1e-9)
    legend = {ours: ast.literal_eval(name) for ours, name in re.findall(r"^#   (\w+) = (.*)$", text, re.M)}
    assert legend == {ours: name for ours, name in zip(inputs, names) if ours != name}


def test_thousands_of_columns_with_offsets():
    wide, target = sample(30, 5000)
    model = eikg.EIKGPolynomialRegressor().fit(wide + 1e9, target)
    values = evaluate(model.formula(), [f"x{j}" for j in range(5000)], wide[:3] + 1e9)
    assert_allclose(values, model.predict(wide[:3] + 1e9), rtol=1e-11)


def test_the_numpy_form_runs_on_columns(make):
    model, rows = make().fit(X, y), np.r_[X, 6 * X].astype(np.float32)
    exec(model.formula(style="numpy"), scope := {f"x{j}": column for j, column in enumerate(rows.T)})
    assert_allclose(scope["y"], model.predict(rows), rtol=1e-9, atol=1e-10)


@pytest.mark.filterwarnings("ignore::eikg.UnseenValueWarning")
def test_the_numpy_form_runs_on_the_columns_of_a_raw_table():
    model, rows = eikg.PolynomialPursuitRegressor().fit(*awkward_table(300)), awkward_table(40, 1, True)[0]
    scope = {name if name.isidentifier() else f"x{j}": rows[name] for j, name in enumerate(rows)}
    exec(model.formula(style="numpy"), scope)
    assert_allclose(scope["y"], model.predict(rows), rtol=1e-9)


@pytest.mark.parametrize("digits", [2, 4])
def test_a_rounded_formula_says_how_far_it_moves_predictions(make, digits):
    rows = X * [1, 100, 1, 1e-3, 1] + [0, 0, 2020, 0, 1e9]
    model = make().fit(rows, y)
    text, guess = model.formula(digits, X=rows), model.formula(digits).rounding_error
    moves = abs(
        evaluate(text, [f"x{j}" for j in range(5)], rows, make in RAW_ESTIMATORS) - model.predict(rows)
    )
    assert text.rounding_error == pytest.approx(moves.max(), rel=1e-3)
    assert f"up to {moves.max():.2g}," in text and len(text) < len(model.formula())
    assert moves.max() / 10 < guess < 30 * moves.max() < 10.0 ** (5 - digits)


def test_latex_keeps_names_as_text_and_formulas_show_as_lines(make):
    names = ["a_b", "50% $", r"\input{x}", "x^2 & #", "<b>"]
    model = make().fit(np.rec.fromarrays(X.T, names=names), y)
    latex = model.formula(3, "latex")
    bare = re.sub(r"\\[{}%$#&_]", "", latex)
    assert r"\mathrm{a\_b}" in latex and r"\input" not in latex and "<b" not in latex
    assert bare.count("{") == bare.count("}") and not set("%$#") & set(bare)
    assert {line.count("&") for line in bare.splitlines()[1:-1]} == {1}
    assert latex._repr_latex_() == f"$${latex}$$" and model.formula()._repr_latex_() is None
    assert repr(model.formula()) == model.formula()
