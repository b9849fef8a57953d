"""Batches and Dask partitions give the fit of all their rows."""

import itertools
import os
import signal
import sys
import time
from pathlib import Path

import eikg
import numpy as np
import pytest
from conftest import ESTIMATORS
from numpy.testing import assert_allclose, assert_array_equal
from oracle import sample

X, y = sample(3000, 5, noise=0.5)
W = np.arange(3000) % 4.0
CUTS = [0, 0, 1, 700, 700, 703, 2999, 3000, 3000]


def batches(*arrays, cuts=CUTS):
    return lambda: (tuple(array[start:end] for array in arrays) for start, end in itertools.pairwise(cuts))


def assert_same_fit(model, expected):
    assert_allclose(model.predict(2 * X), expected.predict(2 * X), rtol=1e-8, atol=1e-9)
    for name in ("cv_fold_scores_", "layer_cv_fold_scores_", "selected_combinations_"):
        assert_allclose(getattr(model, name, 0), getattr(expected, name, 0), rtol=1e-10)
    if hasattr(model, "predict_interval"):
        assert_allclose(model.predict_interval(X[:5]), expected.predict_interval(X[:5]), atol=1e-9)
    assert not hasattr(model, "oof_predictions_")


@pytest.mark.parametrize("data", [(X, y), (X, y, W)], ids=["plain", "weighted"])
def test_batches_equal_one_fit(make, data):
    assert_same_fit(make().fit_batches(batches(*data)), make().fit(*data))


def test_pursuit_beyond_its_sample():
    features, target = sample(60_000, 5, noise=0.5)
    streamed = eikg.PolynomialPursuitRegressor(4, n_members=2).fit_batches(
        batches(features, target, cuts=[0, 25_001, 60_000])
    )
    assert streamed.score(X, y) == pytest.approx(
        eikg.PolynomialPursuitRegressor(4, n_members=2).fit(features, target).score(X, y), abs=1e-4
    )


@pytest.mark.parametrize(
    ("model", "passes"),
    [
        (eikg.EIKGPolynomialRegressor(), 2),
        (eikg.EIKGPolynomialRegressorCV(), 5),
        (eikg.EIKGPolynomialRegressorCV(shuffle=True), 4),
        (eikg.DeepPolyNetwork(3), 6),
        (eikg.DeepPolyNetworkCV(3), 11),
        (eikg.CombinatorialPolynomialNetwork(), 10),
        (eikg.PolynomialPursuitRegressor(2), 2),
    ],
)
def test_the_documented_number_of_passes(model, passes):
    calls = []
    model.fit_batches(lambda: calls.append(1) or batches(X, y)())
    assert len(calls) == passes


def test_shuffled_folds_depend_on_the_seed_and_not_on_the_batches():
    def scores(seed, cuts):
        order = np.argsort(y)
        model = eikg.EIKGPolynomialRegressorCV(shuffle=True, random_state=seed)
        return model.fit_batches(batches(X[order], y[order], cuts=cuts)).cv_fold_scores_[1]

    assert_allclose(scores(1, CUTS), scores(1, [0, 3000]), rtol=1e-11)
    assert scores(1, CUTS) != scores(2, CUTS)
    assert_allclose(scores(1, CUTS), -0.25, atol=0.05)


def test_passes_may_cut_the_same_rows_differently():
    sizes = itertools.cycle([500, 700, 1000])
    model = eikg.EIKGPolynomialRegressorCV().fit_batches(
        lambda: batches(X, y, cuts=[*range(0, 3000, next(sizes)), 3000])()
    )
    assert_same_fit(model, eikg.EIKGPolynomialRegressorCV().fit(X, y))


def changing(later):
    calls = itertools.count()
    return lambda: (batches(X, y) if next(calls) == 0 else later)()


def with_cell(value):
    changed = X.copy()
    changed[2500, 3] = value
    return changed


def named(names):
    return np.rec.fromarrays(X.T, names=names)


FAULTS = {
    "iterator": (lambda: batches(X, y)(), "one-shot iterator"),
    "used up": (lambda: (lambda once: lambda: once)(batches(X, y)()), "batch 0.*one-shot"),
    "fewer": (lambda: changing(batches(X, y, cuts=CUTS[:4])), "before batch 3, after 700 of its 3000 rows"),
    "more": (lambda: changing(lambda: [(X, y), (X, y)]), "batch 1.*more rows"),
    "width": (lambda: lambda: [(X, y), (X[:, :4], y)], "batch 1.*4 features"),
    "names": (lambda: lambda: [(named("a,b,c,d,e"), y), (named("b,a,c,d,e"), y)], "batch 1.*feature names"),
    "infinity": (
        lambda: batches(with_cell(np.inf), y),
        "batch 5 .*row 703.*X contains .*inf.*row 1797, column 3",
    ),
    "no pair": (lambda: lambda: [X], r"batch 0.*\(X, y\)"),
    "nothing": (lambda: batches(X, y, cuts=[0, 0]), "no batch with any rows"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_faults_name_the_batch(make, fault):
    source, message = FAULTS[fault]
    model = make().fit(X[:60], y[:60])
    with pytest.raises(ValueError, match=message):
        model.fit_batches(source())
    assert not hasattr(model, "is_fitted_")


@pytest.mark.parametrize(
    "later", [with_cell(np.nextafter(X[2500, 3], 9)), X[[*range(2400), *range(2998, 2399, -1), 2999]]]
)
def test_other_rows_on_a_later_pass(make, later):
    """The change comes after one call or two, since a search first counts the rows."""
    calls, first = itertools.count(), 2 if "cv" in make().get_params() else 1
    with pytest.raises(ValueError, match=r"batch 5.*different"):
        make().fit_batches(lambda: batches(X if next(calls) < first else later, y)())


@pytest.mark.parametrize("weights", [None, W], ids=["plain", "weighted"])
@pytest.mark.parametrize("order", "CF")
def test_one_changed_cell_is_noticed_and_a_changed_layout_is_not(make_search, order, weights):
    def source(later):
        passes = itertools.chain([np.asarray(X, order=order)] * 2, itertools.repeat(later))
        return lambda: [(next(passes), y, weights)]

    make_search().fit_batches(source(np.asarray(X, order="F" if order == "C" else "C")))
    for cell in [(0, 0), (1501, 3), (2999, 4)]:
        changed = np.array(X, order=order)
        changed[cell] = np.nextafter(changed[cell], 9)
        with pytest.raises(ValueError, match="different from those of the first pass"):
            make_search().fit_batches(source(changed))


def test_a_category_that_moves_to_any_other_column_is_noticed():
    one_hot = np.eye(130)[np.arange(260) % 130]
    for distance in range(1, 130):
        moved = one_hot.copy()
        moved[0] = one_hot[distance]
        passes = iter([one_hot, moved])
        with pytest.raises(ValueError, match="different from those of the first pass"):
            eikg.EIKGPolynomialRegressor().fit_batches(lambda passes=passes: [(next(passes), y[:260])])


def test_the_source_s_own_errors_and_ctrl_c_come_through(make):
    for error in (KeyboardInterrupt, OSError):
        model = make()

        def source(error=error):
            yield X, y
            raise error

        with pytest.raises(error):
            model.fit_batches(source)
        assert not hasattr(model, "is_fitted_")


def test_progress_over_batches(capsys):
    pytest.importorskip("tqdm")
    eikg.DeepPolyNetwork(verbose=True).fit_batches(batches(X, y))
    assert "100%" in capsys.readouterr().err


def collections(form):
    import dask.array as da
    import dask.dataframe as dd
    import pandas as pd

    if form == "arrays":
        return da.from_array(X, ((0, 1, 1200, 1799), 2)), da.from_array(y, 450), W
    if form == "unknown chunks":
        table = da.from_array(np.c_[X, y, W].repeat(2, axis=0), (1100, -1))[
            da.arange(6000, chunks=1100) % 2 == 0
        ]
        return table[:, :5], table[:, 5], table[:, 6]
    table = pd.DataFrame(np.c_[X, y, W], columns=list("abcdeyw"))
    frame = dd.from_pandas(pd.concat([table, table.assign(w=-1)], ignore_index=True), npartitions=5)
    frame = frame[frame.w >= 0]
    return frame[list("abcde")], frame.y, frame.w


# A form is read in one way for the models of numbers, and in another for those of raw tables.
@pytest.mark.parametrize(
    ("make", "form"),
    [
        *((cls, "arrays") for cls in ESTIMATORS),
        *(
            (cls, form)
            for cls in (eikg.EIKGPolynomialRegressorCV, eikg.PolynomialPursuitRegressor)
            for form in ("unknown chunks", "frames")
        ),
    ],
)
def test_dask_equals_memory(client, make, form):
    data = collections(form)
    model = make().fit(*data)
    assert_same_fit(model, make().fit(X, y, W))
    assert hasattr(model, "feature_names_in_") == (form == "frames")
    assert_array_equal(model.predict(data[0]).compute(), model.predict(X))
    assert model.score(*data) == pytest.approx(model.score(X, y, W), rel=1e-12)
    for method in ("predict_interval", "predict_gradient"):
        if hasattr(model, method):
            assert_array_equal(getattr(model, method)(data[0]).compute(), getattr(model, method)(X))


# The driver recovers in the same way for every model, and each new worker takes seconds to start.
@pytest.mark.parametrize("cls", [eikg.DeepPolyNetworkCV, eikg.KolmogorovGaborRegressor])
def test_a_killed_worker_costs_only_time(client, cls, tmp_path):
    import dask.array as da

    def die_on_the_second_pass(block, folder):
        if block.size and block[0, 0] == first:
            Path(folder, f"visit-{time.time_ns()}").touch()
            if len(os.listdir(folder)) == 2:
                os.kill(os.getpid(), getattr(signal, "SIGKILL", signal.SIGTERM))
        return block

    first = X[1500, 0]
    client.wait_for_workers(2, timeout=60)
    # Dask gives up on a worker that dies before its nanny has seen it start.
    for nanny in client.cluster.workers.values():
        client.sync(nanny.process.running.wait, callback_timeout=60)
    features = da.from_array(X, (500, -1)).map_blocks(die_on_the_second_pass, str(tmp_path), meta=X[:0])
    assert_same_fit(cls().fit(features, da.from_array(y, 500)), cls().fit(X, y))
    assert len(os.listdir(tmp_path)) > 2


def test_dask_faults(client):
    import dask.array as da

    model, features = eikg.EIKGPolynomialRegressorCV(), da.from_array(X, (500, -1))
    unstable = features.map_blocks(lambda block: np.random.default_rng().permutation(block), meta=X[:0])
    for data, message in [
        ((da.from_array(with_cell(np.inf), (500, -1)), y), "partition 5.*X contains NaN.*row 0, column 3"),
        ((features, y[1:]), "row mismatch"),
        ((unstable, y), "different rows"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.fit(*data)
        assert not hasattr(model, "is_fitted_")
    with pytest.raises(ValueError, match="4 features"):
        model.fit(X, y).predict(features[:, :4])
    with pytest.raises(ValueError, match="cv must be an integer"):
        model.set_params(cv=[([0], [1])]).fit(features, y)


@pytest.mark.skipif(sys.platform == "win32", reason="os.kill with SIGINT ends the whole process there")
def test_ctrl_c_on_a_cluster(client):
    import threading

    import dask.array as da

    slow = da.from_array(X, (100, -1)).map_blocks(lambda block: time.sleep(0.2) or block, meta=X[:0])
    model, previous = eikg.DeepPolyNetwork(100), signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Timer(0.5, os.kill, (os.getpid(), signal.SIGINT)).start()
    with pytest.raises(KeyboardInterrupt):
        model.fit(slow, y)
    signal.signal(signal.SIGINT, previous)
    assert not hasattr(model, "is_fitted_")


def test_rows_stay_paired_through_a_shuffle():
    dd, pd = pytest.importorskip("dask.dataframe"), pytest.importorskip("pandas")
    import dask

    model, table = eikg.EIKGPolynomialRegressor().fit(X, y), pd.DataFrame(np.c_[X, y], columns=list("abcdey"))
    with dask.config.set({"scheduler": "threads", "dataframe.shuffle.method": "disk"}):
        frame = dd.from_pandas(table, npartitions=4).shuffle("a")
        scores = [model.score(frame[list("abcde")], frame.y) for _ in range(8)]
    assert_allclose(scores, model.score(X, y), rtol=1e-12)


def test_a_weightless_partition_may_overflow(client):
    import dask.array as da

    model, far = eikg.EIKGPolynomialRegressor(3).fit(X, y), np.r_[X, np.full((10, 5), 1e200)]
    weights = np.r_[np.ones(3000), np.zeros(10)]
    score = model.score(da.from_array(far, chunks=(3000, 5)), np.r_[y, np.zeros(10)], weights)
    assert score == pytest.approx(model.score(X, y))
