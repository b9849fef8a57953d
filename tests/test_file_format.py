"""A reader written from docs/file-format.md alone, which is given only a file's inputs and predictor."""

import io
import itertools
import json
import math

import eikg
import numpy as np
import pandas as pd
import pytest
from conftest import ESTIMATORS, RAW_ESTIMATORS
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
    values, trends = zip(
        *(stage(member["regressor"], X[:, member["columns"]]) for member in stored["members"])
    )
    last = stored["second_level"]
    return clamp(regressor(last, np.transpose(values)), last["curve"]["band"], trends[0])


def encode(columns, X):
    """The encoded rows, and which cells are unseen."""
    numbers, indicators, unseen = np.zeros(X.shape), [], np.zeros(X.shape, bool)
    for j, column in enumerate(columns):
        if column == "ignored":
            continue
        if stored := column.get("number"):
            values = X[:, j].astype(float)
            gaps, coded = np.isnan(values), [values == code for code in stored["codes"]]
            numbers[:, j] = np.where(np.any([gaps, *coded], axis=0), stored["fill"], values)
            indicators += [gaps] * stored["has_gaps"] + coded
            unseen[:, j] = gaps & (not stored["has_gaps"])
        else:
            texts = column["levels"]["texts"]
            known = texts + [None] * column["levels"]["has_gaps"]
            numbers[:, j] = [known.index(cell) if cell in known else len(texts) + 1 for cell in X[:, j]]
            unseen[:, j] = numbers[:, j] == len(texts) + 1
    return np.column_stack([numbers, *indicators]), unseen


def warped(warp, e):
    plain = np.clip((e[:, warp["column"]] - warp["centre"]) * warp["slope"], -1e100, 1e100)
    return (np.arcsinh(plain) - warp["bend"][0]) * warp["bend"][1] if warp["bend"] else plain


def pursuit(stored, e):
    u = [warped(warp, e) for warp in stored["warps"]]
    u.append(sum(weight * value for weight, value in zip(stored["index"], u)))
    levels = [(level, e[:, level["column"]].astype(int)) for level in stored["levels"]]
    line = sum(weight * value for weight, value in zip(stored["linear"], u))
    total = line = line + sum(np.take(level["effects"], index) for level, index in levels)
    for t, term in enumerate(stored["terms"]):
        s = term["bias"] + sum(weight * u[i] for i, weight in zip(term["inputs"], term["weights"]))
        for level, index in levels:
            if level["shifts"]:
                s = s + np.take(level["shifts"], np.take(level["slots"], index) * len(stored["terms"]) + t)
        total = total + np.polyval(term["coefficients"][::-1], s / np.sqrt(1 + s**2))
    total, trend = (stored["centre"] + stored["unit"] * value for value in (total, line))
    band = stored["band"]
    y = clamp(total, band, trend) if stored["follows_trend"] else np.clip(total, *(band or (-np.inf, np.inf)))
    return np.exp(y) if stored["has_log_link"] else y


def column_parts(kernel, e, unseen):
    """Each row's smooth functions, its rank or level, and the mean of the rough kernel there."""
    if levels := kernel["basis"].get("levels"):
        index = e[:, levels["column"]].astype(int)
        return np.zeros((len(e), 0)), index, np.take(levels["shares"], index)
    basis = kernel["basis"]["number"]
    (low, high), column, means = basis["range"], basis["warp"]["column"], basis["means"]
    marks = [(e[:, gap], share) for gap, share in basis["gaps"]]
    is_known = ~np.any([unseen[:, column], *(mark for mark, _ in marks)], axis=0)
    u = np.clip(2 * (warped(basis["warp"], e) - low) / (high - low) - 1, -1, 1)
    legendre = np.polynomial.legendre.legvander(u, len(means))[:, 1:] * np.sqrt(2 * np.arange(len(means)) + 3)
    smooth = np.column_stack(
        [
            *(2 * (mark - share) for mark, share in marks),
            basis["gain"] * (legendre - means) * is_known[:, None],
        ]
    )
    rank = np.where(is_known, np.interp(e[:, column], basis["knots"] or [0], basis["ranks"] or [0]), np.nan)
    return (
        smooth,
        rank,
        np.nan_to_num((2 - np.exp(-6 * rank) - np.exp(6 * rank - 6)) / np.sqrt(10 + 2 * np.exp(-6))),
    )


def kolmogorov_gabor(stored, e, unseen):
    (response,) = stored["responses"]
    centres = np.transpose(
        [np.take(column or [0], response["centres"], mode="clip") for column in stored["rows"]]
    )
    product, mains = np.ones((len(e), len(centres))), 0
    for kernel in response["columns"]:
        smooth, place, mean = column_parts(kernel, e, unseen)
        their_smooth, their_place, their_mean = column_parts(kernel, centres, np.zeros(centres.shape, bool))
        basis, gaps, count = (
            kernel["basis"].get("number"),
            place[:, None] - their_place,
            len(kernel["variances"]),
        )
        rough = (np.nan_to_num(np.exp(-6 * abs(gaps))) if basis else gaps == 0) - np.outer(mean, their_mean)
        product *= (
            1
            + (smooth[:, :count] * kernel["variances"]) @ their_smooth[:, :count].T
            + kernel["rough"] * rough
        )
        mains = mains + smooth[:, : len(kernel["coefficients"])] @ kernel["coefficients"]
        if kernel["heights"]:
            mains = mains + ~np.isnan(place) * np.interp(
                e[:, basis["warp"]["column"]], basis["knots"], kernel["heights"]
            )
        if line := kernel["line"]:
            mains = mains + line["slope"] * (
                np.clip(e[:, basis["warp"]["column"]], *line["limits"]) - line["centre"]
            )
    trend = pursuit(response["trend"], e)
    return clamp(
        trend + response["trend"]["unit"] * (mains + product @ response["duals"]),
        response["trend"]["band"],
        trend,
    )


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


def noise_size(stored, y, e):
    size = np.ones(len(y))
    for factor in stored["factors"]:
        read = y if factor["column"] is None else e[:, factor["column"]]
        knots, values = factor["knots"], factor["values"]
        size *= np.interp(read, knots, values) if knots else np.take(values, read.astype(int))
    return np.clip(size, *stored["limits"])


def pursuit_doubt(stored, columns, y, e, unseen, usual_error):
    distances = np.zeros(unseen.shape)
    for j, column in enumerate(columns):
        low, high = column["number"]["range"] if "number" in column else (0, 0)
        if low < high:
            distances[:, j] = np.clip(np.maximum(e[:, j] - high, low - e[:, j]) / (high - low), 0, 1e6)
    moves = np.linalg.norm(np.where(unseen, 1, 2 * distances) * stored["doubts"], axis=1)
    distance = np.linalg.norm(np.where(unseen, 0.25, distances), axis=1)
    return np.hypot(moves * (y if stored["has_log_link"] else 1), usual_error * distance)


def ends(stored, coverage, y, e, doubt):
    quantiles, p, observations = stored["quantiles"], (1 - coverage) / 2, stored["observations"] or np.inf
    low, high = np.interp([p, 1 - p], (1 - np.cos(np.linspace(0, np.pi, len(quantiles)))) / 2, quantiles)
    z = np.log((1 - p) / p) * np.sqrt(3) / np.pi
    beyond = stored["tail"] * max(-np.log(p * (observations + 1)), 0)
    stretch = noise_size(stored["noise"], y, e) * (1 + z**2 / observations)
    below, above = (
        np.hypot(stretch * noise_size(side, y, e) * max(beyond + quantile, 0), z * doubt)
        for side, quantile in zip(stored["sides"], (-low, high))
    )
    floor = 0 if stored["stops_at_zero"] else -np.inf
    return np.c_[np.maximum(y - below, floor), np.maximum(y, floor) + above]


def check_reader(model, rows, given=None):
    """Compares the reader on `rows` with the model on `given`, the same rows as it takes them."""
    given = rows if given is None else given
    save_model(file := io.StringIO(), model)
    content = json.loads(file.getvalue())["content"]
    columns, intervals = content["inputs"]["columns"], content["predictor"]["intervals"]
    ((kind, stored),) = content["predictor"]["model"].items()
    e, unseen = encode(columns, rows) if columns else (rows, None)
    y = kolmogorov_gabor(stored, e, unseen) if kind == "kolmogorov_gabor" else globals()[kind](stored, e)
    assert_allclose(y, model.predict(given), rtol=1e-9, atol=1e-9)
    for coverage in (0.8, 0.9999) if intervals else ():
        size = noise_size(intervals["noise"], y, e)
        doubt = pursuit_doubt(stored, columns, y, e, unseen, intervals["tail"] * size) if columns else 0
        expected = ends(intervals, coverage, y, e, doubt)
        assert_allclose(expected, model.predict_interval(given, coverage), rtol=1e-9, atol=1e-9)
    return content


@pytest.mark.parametrize(
    "model",
    [*(cls() for cls in ESTIMATORS), BezierRegressor(bounds=(-99, 99)), BezierRegressor(1, domain="box")],
    ids=repr,
)
def test_the_documented_steps_give_the_predictions(model):
    X, y = sample(300, 4, noise=0.5)
    X[:, 0] = np.exp(X[:, 0])
    with np.errstate() if type(model) in RAW_ESTIMATORS else pytest.warns(eikg.ExtrapolationWarning):
        check_reader(model.fit(X, y), np.r_[X, 9 * X])


@pytest.mark.filterwarnings("ignore::eikg.ExtrapolationWarning")
def test_a_search_whose_noise_follows_the_prediction_and_a_column():
    rng = np.random.default_rng(0)
    X = rng.uniform(size=(3000, 3))
    y = np.exp(2 * X[:, 0] + (0.05 + 0.3 * X[:, 1]) * rng.normal(size=3000))
    intervals = check_reader(eikg.EIKGPolynomialRegressorCV().fit(X, y), np.r_[X, -X])["predictor"][
        "intervals"
    ]
    assert {None, 1} <= {factor["column"] for factor in intervals["noise"]["factors"]}
    assert intervals["stops_at_zero"]


@pytest.mark.filterwarnings("ignore::eikg.ExtrapolationWarning", "ignore::eikg.UnseenValueWarning")
@pytest.mark.parametrize("loss", ["squared_error", "gamma"])
def test_a_raw_table(loss):
    rng = np.random.default_rng(0)
    shop, (price, age, day) = rng.integers(4, size=3000), rng.uniform(size=(3, 3000))
    y = np.exp(np.sin(4 * price + shop) + age + (0.05 + 0.1 * shop) * rng.normal(size=3000))
    age[:200], age[200:400] = np.nan, -999
    shops = np.array(["north", "south", "east", None])[shop]
    rows = np.column_stack([shops, price, age, np.round(day * 1e6), ["same"] * 3000])

    def table(rows):
        frame = pd.DataFrame(rows, columns=["shop", "price", "age", "day", "note"])
        frame = frame.astype({"price": float, "age": float, "day": int})
        return frame.assign(day=pd.to_datetime(frame["day"], unit="s"))

    model = eikg.PolynomialPursuitRegressor(loss=loss).fit(table(rows), y)
    kernel_model = eikg.KolmogorovGaborRegressor().fit(table(rows[:600]), y[:600])
    rows[::5, 0], rows[::7, 1], rows[::11, 1], rows[::13, 3] = "west", np.nan, 2.5, -1e6
    assert check_reader(kernel_model, rows, table(rows))["predictor"]["model"]["kolmogorov_gabor"]["rows"][0]
    content = check_reader(model, rows, table(rows))
    assert content["inputs"]["columns"][2]["number"]["codes"] == [-999]
    assert any(level["shifts"] for level in content["predictor"]["model"]["pursuit"]["levels"])
    assert any(not factor["knots"] for factor in content["predictor"]["intervals"]["noise"]["factors"])


@pytest.mark.filterwarnings("ignore::eikg.ExtrapolationWarning")
def test_a_wide_table_with_an_index():
    X = np.random.default_rng(0).normal(size=(1500, 200))
    model = eikg.PolynomialPursuitRegressor().fit(X, np.tanh(X.sum(axis=1) / 8))
    assert check_reader(model, 2 * X[:50])["predictor"]["model"]["pursuit"]["index"]
