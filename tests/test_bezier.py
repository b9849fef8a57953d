"""Bézier spaces, fits and files against the NumPy oracle."""

import io
import json
import pickle
import random
import zipfile

import bezier_oracle as oracle
import numpy as np
import pytest
from eikg import ExtrapolationWarning
from eikg.bezier import (
    BezierModel,
    BezierRegressor,
    BezierSpace,
    ConvergenceError,
    ConvergenceWarning,
    DenseLeastSquares,
    Ensemble,
    FixedControls,
    QuadraticPenalty,
    Samples,
    fit,
    to_barycentric,
)
from eikg.io import load_model, save_model
from numpy.testing import assert_allclose, assert_array_equal
from test_formula import evaluate

SPACES = [
    BezierSpace.simploid(dimensions, degree=degree)
    for dimensions, degree in [
        ([1], 0),
        ([1], 7),
        ([2], 4),
        ([5], 2),
        ([1, 1], (3, 0)),
        ([2, 1], 2),
        ([1, 2, 1], (1, 2, 3)),
    ]
]
SEGMENT = BezierSpace.simplex(1, degree=2)
T, Y, W = oracle.sample([1], 300)
SAMPLES = Samples(T, Y)


@pytest.mark.parametrize("space", SPACES, ids=str)
def test_spaces(space):
    indices, t = oracle.indices(space.dimensions, space.degrees), oracle.sample(space.dimensions, 300)[0]
    t[0] = np.concatenate([np.eye(a + 1)[0] for a in space.dimensions])
    assert (space.n_controls, space.width) == (len(indices), t.shape[1])
    assert [space.control_index(index) for index in indices] == list(range(len(indices)))
    assert space.adjacency().tolist() == oracle.edges(space)
    assert_allclose(space.basis(t), oracle.basis(space, t), rtol=1e-14)
    assert pickle.loads(pickle.dumps(space)).compatible(space)
    assert not space.compatible(space.with_degree(9))


@pytest.mark.parametrize("space", SPACES, ids=str)
@pytest.mark.parametrize("rows", [9, 257, 9000])
@pytest.mark.parametrize(
    ("ridge", "smoothness", "pinned"), [(0, 0, False), (0.01, 0, True), (1e-4, 0.1, False), (0, 0.1, True)]
)
def test_fits(space, rows, ridge, smoothness, pinned):
    t, y, weights = oracle.sample(space.dimensions, rows, seed=rows)
    fixed = {space.n_controls - 1: [3.0, -1e-3]} if pinned and space.n_controls > 1 else {}
    penalty = QuadraticPenalty(ridge, smoothness)
    result = fit(space, Samples(t, y, weights=weights), penalty=penalty, fixed=FixedControls(fixed))
    controls, terms, rank, values = oracle.fit(space, t, y, weights, ridge, smoothness, fixed)
    assert (result.success, result.status, result.diagnostics.system.rank) == (True, "solved", rank)
    assert_allclose(result.model.coefficients, controls, rtol=0, atol=1e-9 * np.abs(controls).max())
    assert_allclose(result.model(t), oracle.basis(space, t) @ controls, atol=1e-9)
    assert_allclose(result.diagnostics.system.singular_values, values, atol=1e-14)
    expected = {**terms, "objective": sum(terms.values()), "data_mse": terms["data_loss"] / 2}
    assert result.metrics == pytest.approx(expected, rel=1e-9, abs=1e-14)
    assert all(result.model.coefficients[row].tolist() == value for row, value in fixed.items())


def test_rank_deficiency_and_rcond():
    t, space = T[np.arange(300) % 4], SEGMENT.with_degree(6)
    for rcond, points in ((None, t), (0.1, T)):
        result = fit(space, Samples(points, Y), solver=DenseLeastSquares(rcond))
        controls, _, rank, _ = oracle.fit(space, points, Y, np.ones(300), rcond=rcond)
        assert (result.diagnostics.system.rank, result.diagnostics.system.condition_number) == (rank, np.inf)
        assert_allclose(result.model.coefficients, controls, atol=1e-8)


def test_diagnostics():
    penalty = QuadraticPenalty(1, 1)
    basic = fit(SEGMENT, SAMPLES, penalty=penalty).diagnostics
    assert (basic.system.shape, basic.data.shape, basic.data.rank) == ((305, 3), (300, 3), None)
    assert (basic.n_samples, basic.n_free_controls, basic.weight_sum) == (300, 3, 300)
    full = fit(SEGMENT, SAMPLES, penalty=penalty, solver=DenseLeastSquares(diagnostics="full")).diagnostics
    assert full.data.condition_number == pytest.approx(np.linalg.cond(SEGMENT.basis(T)))
    result = fit(SEGMENT, SAMPLES, fixed=FixedControls(dict.fromkeys(range(3), (1, 2))))
    assert (result.status, result.diagnostics.system.rank) == ("all_fixed", 0)
    assert result.metrics["data_mse"] == pytest.approx(np.mean((Y - [1, 2]) ** 2))


def test_a_point_is_a_constant_model():
    model = fit(BezierSpace.simplex(0, degree=3), Samples(np.empty((300, 0)), Y, weights=W)).model
    assert_allclose(model(np.empty((1, 0))), [np.average(Y, axis=0, weights=W)])
    assert model(np.empty((0, 0))).shape == (0, 2)


@pytest.mark.parametrize("unit", [1e-300, 1e300])
def test_the_scale_of_the_weights_has_no_effect(unit):
    scaled, plain = (
        fit(SEGMENT, Samples(T, Y, weights=w), penalty=QuadraticPenalty(0.1)) for w in (unit * W, W)
    )
    assert scaled.metrics == pytest.approx(plain.metrics, rel=1e-12)


def test_a_failed_fit_is_returned_with_a_warning():
    with pytest.warns(ConvergenceWarning, match="numerical_failure"):
        result = fit(SEGMENT, Samples(T, 1e200 * Y))
    assert_allclose(result.model.coefficients, 1e200 * fit(SEGMENT, SAMPLES).model.coefficients)
    with pytest.raises(ConvergenceError) as caught:
        result.require_success()
    assert caught.value.result is result


def test_ensembles_copy_and_average():
    models = [fit(SEGMENT, SAMPLES.take(np.arange(start, start + 50))).model for start in (0, 50, 100)]
    ensemble, expected = Ensemble(models), np.stack([model(T) for model in models])
    models[0].coefficients[:] = 0
    assert_array_equal(ensemble.members(T), expected)
    assert_allclose(ensemble(T), expected.mean(axis=0), atol=1e-15)


def with_row(row):
    return np.vstack([T[:270], row, T[271:]])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (
            lambda: fit(SEGMENT, Samples(with_row([0.5, 0.6]), Y, weights=np.arange(300) < 9)),
            r"row 270.*sum to 1\.1",
        ),
        (lambda: fit(SEGMENT, SAMPLES).model(with_row([-0.1, 1.1])), r"row 270.*column 0 is -0\.1"),
        (lambda: fit(SEGMENT, SAMPLES).model(with_row([np.nan, 1])), "NaN.*row 270"),
        (lambda: fit(SEGMENT, SAMPLES).model(T[:, :1]), "needs 2"),
        (lambda: Samples(T, Y + 0j), "Complex"),
        (lambda: Samples(T, with_row([1, np.inf])), "values contains NaN.*row 270"),
        (lambda: Samples(T, Y[1:]), "row mismatch"),
        (lambda: Samples(T, Y, weights=W - 1), "Weights must be finite and >= 0, but row"),
        (lambda: Samples(T, Y, weights=np.full(300, 1e308)), "finite sum"),
        (lambda: BezierSpace.simploid([1, 2], degree=[1]), r"degree \[1\] has 1 entries"),
        (lambda: BezierSpace.simplex(1, degree=-1), "degree must be >= 0"),
        (lambda: SEGMENT.control_index((1, 2)), "no control"),
        (lambda: QuadraticPenalty(ridge=-1), "ridge"),
        (lambda: FixedControls({-1: [0]}), "row"),
        (lambda: FixedControls({1: [np.nan]}), "Fixed control 1"),
        (lambda: fit(SEGMENT, SAMPLES, fixed=FixedControls({3: [0, 0]})), "Fixed control 3 is out of range"),
        (lambda: fit(SEGMENT, SAMPLES, fixed=FixedControls({1: [0]})), "Fixed control 1 has 1 values"),
        (lambda: BezierModel(SEGMENT, Y), r"shape \(3, m\)"),
        (lambda: Ensemble([BezierModel(SEGMENT, Y[:3]), BezierModel(SEGMENT, Y[:3, :1])]), "Model 1"),
        (
            lambda: fit(BezierSpace.simplex(40, degree=40), Samples(np.eye(41), np.ones(41))),
            "n_controls=107507208733336176461620",
        ),
        (lambda: fit(SEGMENT.with_degree(1000), SAMPLES), "limit"),
        (lambda: to_barycentric([0.5, 1.5], (0, 1)), "row 1, column 0, outside its bounds"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_wrong_types():
    for arguments, keywords in [
        ((SAMPLES, SAMPLES), {}),
        ((SEGMENT, T), {}),
        ((SEGMENT, SAMPLES), {"solver": "svd"}),
    ]:
        with pytest.raises(TypeError, match="must be a"):
            fit(*arguments, **keywords)


@pytest.mark.parametrize(("domain", "cross_term"), [("simplex", 0), ("box", 1)])
def test_regressor_recovers_polynomials(domain, cross_term, tmp_path):
    X = np.random.default_rng(0).uniform(5, 9, (200, 3))
    y = np.c_[X[:, 0] * X[:, 1] - X[:, 2] ** 2, X[:, 0] + cross_term * X[:, 0] ** 2 * X[:, 1] ** 2]
    model = BezierRegressor(domain=domain, bounds=(5, 9)).fit(X[:100], y[:100])
    assert_allclose(model.predict(X), y, atol=1e-9)
    assert model.score(X, y) == pytest.approx(1)
    with pytest.warns(ExtrapolationWarning, match="1 of 1"):
        assert_array_equal(model.predict([[6, 7, 99]]), model.predict([[6, 7, 9]]))
    save_model(tmp_path / "model", model)
    assert_array_equal(load_model(tmp_path / "model").predict(X), model.predict(X))
    scope = {"x0": 6, "x1": 7, "x2": 99}
    exec(model.formula(), scope)
    assert_allclose(scope["y"], model.predict([[6, 7, 9]])[0])
    single = BezierRegressor(domain=domain).fit(X, y[:, 0])
    assert_allclose(evaluate(single.formula(), ["x0", "x1", "x2"], X[:3]), y[:3, 0])


def test_a_box_regressor_is_a_fit_to_barycentric_columns():
    X = np.random.default_rng(0).normal(size=(300, 2))
    result = fit(
        BezierSpace.simploid([1, 1], degree=(2, 3)),
        Samples(to_barycentric(X), Y),
        penalty=QuadraticPenalty(0, 0.1),
    )
    model = BezierRegressor((2, 3), domain="box", smoothness=0.1).fit(X, Y)
    assert_array_equal(model.model_.coefficients, result.model.coefficients)


@pytest.mark.parametrize("seed", range(5))
def test_regressor_is_bounded_by_default(seed, tmp_path):
    rng = np.random.default_rng(seed)
    X = rng.lognormal(sigma=1.5, size=(560, 6))
    y = np.log(X[:, :2]) * [1, 1000] + rng.normal(size=(560, 2))
    model, raw = (BezierRegressor(extrapolation=e).fit(X[:50], y[:50]) for e in ("bounded", "polynomial"))
    inside = np.clip(X[50:], *model.bounds_.T)
    linear = np.c_[np.ones(510), inside] @ np.linalg.lstsq(np.c_[np.ones(50), X[:50]], y[:50], rcond=None)[0]
    margin = 0.1 * np.ptp(y[:50], axis=0)
    low, high = np.minimum(y[:50].min(0) - margin, linear), np.maximum(y[:50].max(0) + margin, linear)
    assert (np.abs(raw.predict(inside)).max(axis=0) > np.ptp(y, axis=0)).all()
    with pytest.warns(ExtrapolationWarning, match="bounded"):
        assert_allclose(model.predict(inside), np.clip(raw.predict(inside), low, high), rtol=1e-9)
    save_model(tmp_path / "model", model)
    assert_array_equal(load_model(tmp_path / "model").predict(X), model.predict(X))
    assert_allclose(evaluate(model.formula(), [f"x{j}" for j in range(6)], X), model.predict(X), rtol=1e-6)


def test_the_band_leaves_exact_fits_and_lines_alone():
    x = np.linspace(0, 1, 30)[:, None]
    assert BezierRegressor(bounds=(0, 9)).fit(x, x[:, 0] ** 2).predict([[9]]) == pytest.approx(81)
    noisy = x[:, 0] + 0.3 * np.cos(50 * x[:, 0])
    line = np.polyval(np.polyfit(x[:, 0], noisy, 1), 9)
    assert BezierRegressor(1, bounds=(0, 9)).fit(x, noisy).predict([[9]]) == pytest.approx(line)


def write_archive(path, controls, change=lambda description: None, members=None):
    space = BezierSpace.simploid([2, 1], degree=[2, 1])
    cell = {"dimensions": [2, 1], "degree": [2, 1], "controls": list(range(12))}
    stored = {
        "cells": [cell],
        "n_controls": 12,
        "main_cells": [0],
        "edges": oracle.edges(space),
        "topology": [],
    }
    description = {"schema_version": 1, "dtype": f"torch.{controls.dtype}", "space": stored}
    change(description)
    np.save(array := io.BytesIO(), controls)
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in {
            "model.json": json.dumps(description),
            "coefficients.npy": array.getvalue(),
            **(members or {}),
        }.items():
            archive.writestr(name, data)
    return path


@pytest.mark.parametrize("dtype", ["f8", "f4", "f2"])
def test_reads_pytorch_bsf_files(tmp_path, dtype):
    model = load_model(write_archive(tmp_path / "model.pt", Y[:12].astype(dtype)))
    assert (model.space.dimensions, model.space.degrees) == ((2, 1), (2, 1))
    assert_array_equal(model.coefficients, Y[:12].astype(dtype).astype(float), strict=True)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((Y[:11],), "shape"),
        ((Y[:12] * np.nan,), "NaN"),
        ((Y[:12].astype(object),), "dtype"),
        ((Y[:12], lambda d: d.update(schema_version=2)), "schema_version"),
        ((Y[:12], lambda d: d.update(dtype="torch.float32")), "dtype"),
        ((Y[:12], lambda d: d.pop("space")), "lacks a field"),
        ((Y[:12], lambda d: d["space"].update(topology=[1])), "several cells"),
        ((Y[:12], lambda d: d["space"]["edges"].pop()), "edges"),
        ((Y[:12], lambda d: None, {"extra": ""}), "exactly the members"),
        ((Y[:12], lambda d: None, {"model.json": " " * 2**26}), "over the limit"),
    ],
)
def test_refuses_bad_pytorch_bsf_files(tmp_path, arguments, message):
    with pytest.raises(ValueError, match=message):
        load_model(write_archive(tmp_path / "model.pt", *arguments))


def test_corrupted_archives_raise_or_load_the_same(tmp_path):
    path, rng = write_archive(tmp_path / "model.pt", Y[:12]), random.Random(0)
    original, refused = path.read_bytes(), 0
    for _ in range(600):
        at = rng.randrange(len(original))
        path.write_bytes(original[:at] + rng.randbytes(1) + original[at + 1 :])
        try:
            assert_array_equal(load_model(path).coefficients, Y[:12])
        except ValueError:
            refused += 1
    assert refused > 300
