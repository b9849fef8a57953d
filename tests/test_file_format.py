"""A reader written from docs/file-format.md alone, which is given only a file's predictor."""

import io
import itertools
import json
import math

import eikg
import numpy as np
import pytest
from conftest import ESTIMATORS
from eikg.bezier import BezierRegressor
from eikg.io import save_model
from numpy.testing import assert_allclose
from oracle import sample


def clamp(value, band, trend):
    return value if band is None else np.clip(value, np.minimum(band[0], trend), np.maximum(band[1], trend))


def stage(stored, X):
    (centres, slopes), curve = np.transpose(stored["latent"]["terms"]), stored["curve"]
    u = stored["latent"]["offset"] + (X - centres) @ slopes
    trend = curve["centre"] + curve["slope"] * u
    raw = curve["centre"] + curve["unit"] * np.polyval(curve["coefficients"][::-1], u)
    return clamp(raw, curve["band"], trend), trend


def regressor(stored, X):
    return stage(stored, X)[0]


def cascade(stored, X):
    y, trend = stage(stored["layers"][0], X)
    for number, layer in enumerate(stored["layers"][1:], start=2):
        y = regressor(layer, np.c_[y, (X * stored["multipliers"]) ** number])
    return clamp(y, stored["layers"][-1]["curve"]["band"], trend)


def stack(stored, X):
    values, trends = zip(*(stage(member["regressor"], X[:, member["columns"]]) for member in stored["members"]))
    last = stored["second_level"]
    return clamp(regressor(last, np.transpose(values)), last["curve"]["band"], trends[0])


def pursuit(stored, X):
    inputs, total = [], 0
    for warp in stored["warps"]:
        u = np.clip((X[:, warp["column"]] - warp["centre"]) * warp["slope"], -1e100, 1e100)
        inputs.append((np.arcsinh(u) - warp["bend"][0]) * warp["bend"][1] if warp["bend"] else u)
    for term in stored["terms"]:
        s = term["bias"] + sum(weight * u for weight, u in zip(term["weights"], inputs))
        total += np.polyval(term["coefficients"][::-1], s / np.sqrt(1 + s**2))
    return np.clip(stored["centre"] + stored["unit"] * total, *(stored["band"] or (-np.inf, np.inf)))


def bezier(stored, X):
    low, high = np.transpose(stored["domain"]["bounds"])
    t = (np.clip(X, low, high) - low) / (high - low)
    if stored["domain"]["in_simplex"]:
        t = t / t.shape[1]
        factors = [np.c_[1 - t.sum(axis=1), t]]
    else:
        factors = [np.c_[1 - share, share] for share in t.T]
    basis = [1]
    for factor, points in zip(stored["space"], factors):
        degree = factor["degree"]
        indices = itertools.product(range(degree, -1, -1), repeat=factor["dimension"] + 1)
        functions = [
            math.factorial(degree) / math.prod(map(math.factorial, index)) * (points**index).prod(axis=1)
            for index in indices
            if sum(index) == degree
        ]
        basis = [earlier * function for earlier in basis for function in functions]
    y, band = np.mean(stored["members"], axis=0) @ basis, stored["bands"][0]
    return clamp(y, band["limits"], band["intercept"] + t @ band["slopes"])


def margins(stored, coverage):
    quantiles = stored["quantiles"]
    levels = (1 - np.cos(np.linspace(0, np.pi, len(quantiles)))) / 2
    low, high = np.interp([(1 - coverage) / 2, (1 + coverage) / 2], levels, quantiles)
    return np.array([min(low, 0), max(high, 0)])


@pytest.mark.parametrize(
    "model",
    [*(cls() for cls in ESTIMATORS), BezierRegressor(bounds=(-99, 99)), BezierRegressor(1, domain="box")],
    ids=repr,
)
def test_the_documented_steps_give_the_predictions(model):
    X, y = sample(300, 4, noise=0.5)
    X[:, 0] = np.exp(X[:, 0])
    save_model(file := io.StringIO(), model.fit(X, y))
    predictor = json.loads(file.getvalue())["content"]["predictor"]
    ((kind, stored),) = predictor["model"].items()
    rows = np.r_[X, 9 * X]
    values = globals()[kind](stored, rows)
    with pytest.warns(eikg.ExtrapolationWarning) if kind != "pursuit" else np.errstate():
        assert_allclose(values, model.predict(rows), rtol=1e-9, atol=1e-9)
    if predictor["intervals"]:
        ends = values[:, None] + margins(predictor["intervals"], 0.8)
        assert_allclose(ends, model.predict_interval(rows, 0.8), rtol=1e-9, atol=1e-9)
