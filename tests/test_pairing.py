"""Rows are paired by position, and a call refuses where labels or a shuffle put that in doubt."""

import eikg
import narwhals as nw
import numpy as np
import pytest
from eikg import EIKGPolynomialRegressor as Regressor
from eikg.bezier import BezierRegressor, Samples
from eikg.metrics import mean_squared_error, r2_score
from numpy.testing import assert_array_equal

pd, dask, da, dd = map(pytest.importorskip, ("pandas", "dask", "dask.array", "dask.dataframe"))

ROWS, NAMES = 120, list("abcd")
X = np.random.default_rng(3).normal(size=(ROWS, 4))
y = X @ [2.0, -1.0, 0.5, 1.0]
ORDER = np.random.default_rng(4).permutation(ROWS)
FRAME, TARGET, WEIGHTS = pd.DataFrame(X, columns=NAMES), pd.Series(y), pd.Series(np.arange(ROWS) % 3 + 1.0)
MODEL = Regressor(1).fit(X, y)
LABELS = {
    "range": pd.RangeIndex(ROWS),
    "negative": pd.Index(np.arange(ROWS, dtype="i4") - 60),
    "repeated": pd.Index(np.arange(ROWS) // 7),
    "missing": pd.Index([np.nan, *range(1, ROWS)]),
    "text": pd.Index([f"row {i}" for i in range(ROWS)]),
    "mixed": pd.Index([i if i % 2 else f"row {i}" for i in range(ROWS)]),
    "tuples": pd.Index([(i, "a") for i in range(ROWS)], tupleize_cols=False),
    "categories": pd.CategoricalIndex(list("uvw") * 40),
    "dates": pd.date_range("2020", periods=ROWS, tz="UTC"),
    "periods": pd.period_range("2020", periods=ROWS, freq="D"),
    "intervals": pd.interval_range(0, ROWS),
    "levels": pd.MultiIndex.from_product([list("uvw"), np.arange(40) // 2]),
}


def refused(what="y"):
    return pytest.raises(ValueError, match=rf"index of {what} .*another order.*\.loc\[.*{what}\.to_numpy\(\)")


@pytest.mark.parametrize("kind", LABELS)
def test_labels_of_every_kind(kind):
    frame, target = FRAME.set_axis(LABELS[kind]), TARGET.set_axis(LABELS[kind])
    with refused():
        MODEL.score(frame, target.iloc[ORDER])
    assert MODEL.score(frame.iloc[ORDER], target.iloc[ORDER]) == pytest.approx(1)
    for other in LABELS.values():
        assert MODEL.score(frame, TARGET.set_axis(other)) == pytest.approx(1)


def test_labels_are_compared_by_value_and_by_count():
    for labels, same in [
        (LABELS["negative"], LABELS["negative"].astype("Int64")),
        (LABELS["range"], LABELS["range"].astype(float)),
        (LABELS["text"], LABELS["text"].astype(object)),
        (LABELS["text"], pd.CategoricalIndex(LABELS["text"])),
        (LABELS["dates"], LABELS["dates"].tz_convert("Asia/Tokyo")),
    ]:
        assert MODEL.score(FRAME.set_axis(labels), TARGET.set_axis(same)) == pytest.approx(1)
        with refused():
            MODEL.score(FRAME.set_axis(labels), TARGET.set_axis(same[ORDER]))
    few, many = [0] * 20 + [1] * 100, [1] * 20 + [0] * 100
    assert MODEL.score(FRAME.set_axis(few), TARGET.set_axis(many)) == pytest.approx(1)


def check_fit_and_score(make):
    fitted = make().fit(FRAME, TARGET)
    for call in (make().fit, fitted.score):
        with refused():
            call(FRAME, TARGET.iloc[ORDER])
        with refused():
            call(nw.from_native(FRAME), nw.from_native(TARGET.iloc[ORDER], series_only=True))
        with refused():
            call(FRAME.iloc[ORDER], dd.from_pandas(TARGET, 3))
        with refused():
            call(dd.from_pandas(FRAME.iloc[ORDER], 3), TARGET.iloc[ORDER])
        for features in (FRAME, X, dd.from_pandas(FRAME, 3), da.from_array(X, 50)):
            with refused("sample_weight"):
                call(features, TARGET, WEIGHTS.iloc[ORDER])


def test_fit_and_score(make):
    check_fit_and_score(make)


def test_bezier_regressor():
    check_fit_and_score(BezierRegressor)


def test_both_remedies_work():
    frame = FRAME.iloc[ORDER]
    assert MODEL.score(frame, TARGET.loc[frame.index]) == pytest.approx(1)
    assert MODEL.score(frame, TARGET.iloc[ORDER].reset_index(drop=True).to_numpy()) == pytest.approx(1)
    assert MODEL.score(dd.from_pandas(frame, 3, sort=False), TARGET.iloc[ORDER]) == pytest.approx(1)


def test_groups(make_search):
    splitter = pytest.importorskip("sklearn.model_selection").GroupKFold(3)
    with refused("groups"):
        make_search(cv=splitter).fit(FRAME, TARGET, groups=WEIGHTS.iloc[ORDER])


@pytest.mark.parametrize("size", [ROWS, 50])
def test_batches(make, size):
    def source(frame, target):
        return lambda: ((frame.iloc[i : i + size], target.iloc[i : i + size]) for i in range(0, ROWS, size))

    with refused():
        make().fit_batches(source(FRAME, TARGET.iloc[ORDER]))
    make().fit_batches(source(FRAME, TARGET.set_axis(ORDER + 1)))


def test_metrics_and_samples():
    for metric in (r2_score, mean_squared_error):
        with refused("y_pred"):
            metric(TARGET, TARGET.iloc[ORDER])
        with refused("y_pred"):
            metric(TARGET.iloc[ORDER], MODEL.predict(dd.from_pandas(FRAME.iloc[ORDER], 3)))
        with refused("sample_weight"):
            metric(TARGET, y, sample_weight=WEIGHTS.iloc[ORDER])
    with refused("values"):
        Samples(FRAME, TARGET.iloc[ORDER])
    with refused("weights"):
        Samples(FRAME, y, weights=WEIGHTS.iloc[ORDER])


def test_plots():
    pytest.importorskip("matplotlib")
    for plot in (eikg.plot.residuals, eikg.plot.latent_curve):
        with refused():
            plot(MODEL, FRAME, TARGET.iloc[ORDER])


@pytest.mark.parametrize("kind", ["range", "repeated", "text", "dates"])
def test_dask_frames_and_series(kind):
    table = FRAME.assign(y=y).set_axis(LABELS[kind]).sort_index()
    frame = dd.from_pandas(table, 3)
    for call in (Regressor().fit, MODEL.score):
        for target in (
            frame.y.map_partitions(lambda part: part.iloc[::-1]),
            dd.from_pandas(table.y.iloc[ORDER], 5, sort=False),
            table.y.iloc[ORDER],
        ):
            with refused():
                call(frame[NAMES], target)
    for target in (dd.from_pandas(table.y, 5), table.y, table.y.reset_index(drop=True), table[["y"]]):
        assert Regressor(1).fit(frame[NAMES], target).score(frame[NAMES], target) == pytest.approx(1)
        assert MODEL.score(table[NAMES], target) == pytest.approx(1)


def shuffled(how):
    """A frame that is shuffled on the column `how`, or merged in that way."""
    frame = dd.from_pandas(FRAME.assign(y=y, key=np.arange(ROWS) % 11), 4)
    if how in frame.columns:
        return frame.shuffle(how)
    lookup = dd.from_pandas(pd.DataFrame({"key": range(11), "z": range(11)}), 2)
    return frame.merge(lookup, on="key", broadcast=how == "broadcast")


@pytest.fixture(params=["disk", "tasks", "p2p"])
def method(request):
    scheduler = request.getfixturevalue("client") if request.param == "p2p" else "threads"
    with dask.config.set({"scheduler": scheduler, "dataframe.shuffle.method": request.param}):
        yield request.param


@pytest.mark.parametrize("how", ["merge", "broadcast", "key", "a"])
def test_arrays_from_a_shuffle_need_a_persisted_frame(method, how):
    frame = shuffled(how)
    features, target = frame[NAMES].values, frame.y.values
    for call in (Regressor().fit, MODEL.score, BezierRegressor().fit):
        for data in ((features, target), (features, y), (X, target), (frame[NAMES], target)):
            with pytest.raises(ValueError, match=r"shuffle or merge.*frame\.persist\(\)"):
                call(*data)
    with pytest.raises(ValueError, match="shuffle or merge"):
        r2_score(target, MODEL.predict(features))

    table = frame[[*NAMES, "y"]].values
    assert MODEL.score(table[:, :4], table[:, 4]) == pytest.approx(1)
    assert MODEL.score(frame[NAMES], frame.y) == pytest.approx(1)
    assert r2_score(frame.y, MODEL.predict(frame[NAMES])) == pytest.approx(1)
    if method != "tasks" and how != "broadcast":
        with pytest.raises(ValueError, match="each pass"):
            Regressor().fit(table[:, :4], table[:, 4])

    frame = frame.persist()
    features, target = frame[NAMES].values, frame.y.values
    assert Regressor(1).fit(features, target).score(features, target.compute()) == pytest.approx(1)


def test_reordering_an_array_is_no_shuffle():
    features = da.from_array(X, (50, 4))[ORDER].rechunk(35)
    assert Regressor(1).fit(features, y[ORDER]).score(features, y[ORDER]) == pytest.approx(1)
    assert_array_equal(MODEL.predict(features).compute(), MODEL.predict(X[ORDER]))
