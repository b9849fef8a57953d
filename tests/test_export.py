"""Exported models run in ONNX Runtime and in three databases, and give what `predict` does."""

import os
import shutil
import sqlite3
import subprocess
import tempfile
from contextlib import closing
from datetime import time
from decimal import Decimal
from functools import cache

import eikg
import numpy as np
import pandas as pd
import pytest
from awkward_table import NAMES, awkward_table
from conftest import ESTIMATORS, WITH_FORMULA
from eikg import KolmogorovGaborRegressor as Kernel
from eikg import PolynomialPursuitRegressor as Pursuit
from eikg.bezier import BezierRegressor
from eikg.export import onnx_inputs, to_onnx, to_sql
from numpy.testing import assert_allclose
from oracle import sample
from saved_files import saved_estimators

pytestmark = pytest.mark.filterwarnings("ignore::eikg.UnseenValueWarning")
X, y = sample(300, 4, noise=0.5)
X[:, 0] = np.exp(X[:, 0])
ROWS = np.r_[X[:70], 8 * X[:30]]
NEW = awkward_table(150, seed=1, is_new=True)[0]


@cache
def raw_model(cls, rows=700, **options):
    return cls(**options).fit(*awkward_table(rows))


def assert_close(actual, expected):
    assert np.shape(actual) == expected.shape
    assert_allclose(actual, expected, rtol=1e-9, atol=1e-9 * expected.std())


def session_of(model, **options):
    onnx, runtime = pytest.importorskip("onnx"), pytest.importorskip("onnxruntime")
    graph = to_onnx(model, **options)
    onnx.checker.check_model(graph, full_check=True)
    return runtime.InferenceSession(graph.SerializeToString())


def check_onnx(model, rows):
    has_intervals = hasattr(model, "predict_interval")
    session = session_of(model, coverage=0.8 if has_intervals else None)
    results = session.run(None, inputs := onnx_inputs(model, rows))
    assert_close(results[0], model.predict(rows))
    if has_intervals:
        assert_close(results[1], model.predict_interval(rows, 0.8))
    for count in (0, 1):
        assert_allclose(
            session.run(None, {k: v[:count] for k, v in inputs.items()})[0], results[0][:count], 1e-9
        )


@pytest.mark.parametrize("cls", [*ESTIMATORS, BezierRegressor])
@pytest.mark.parametrize("extrapolation", ["bounded", "polynomial"])
def test_onnx_of_numbers(cls, extrapolation):
    check_onnx(cls(extrapolation=extrapolation).fit(X, y), ROWS)


@pytest.mark.parametrize("cls", [Kernel, BezierRegressor])
def test_onnx_of_several_targets_and_a_constant_one(cls):
    check_onnx(cls().fit(X, np.c_[y, X[:, 1], np.ones(len(y))]), ROWS)


@pytest.mark.parametrize(
    ("cls", "options"),
    [(Pursuit, {}), (Pursuit, {"loss": "gamma"}), (Pursuit, {"n_members": 1}), (Kernel, {})],
)
def test_onnx_of_a_raw_table(cls, options):
    check_onnx(raw_model(cls, **options), NEW)


def test_onnx_where_the_variance_counts_levels():
    rng = np.random.default_rng(0)
    rows = np.c_[rng.uniform(size=1300), rng.integers(600, size=1300)]
    target = np.sin(5 * rows[:, 0]) + np.sin(rows[:, 1]) + 0.1 * rng.normal(size=1300)
    check_onnx(Kernel(categorical_features=[1]).fit(rows, target), np.add(rows[:99], [0, 20]))


def test_onnx_takes_columns_as_users_hold_them():
    model, session = raw_model(Pursuit), session_of(raw_model(Pursuit))
    assert [own.name for own in session.get_inputs()] == NAMES
    columns = NEW.assign(
        day=(NEW["day"] - pd.Timestamp(0)).dt.total_seconds(), aisle=NEW["aisle"].astype(float)
    )
    inputs = {
        own.name: columns[own.name].to_numpy(object if "string" in own.type else float)
        for own in session.get_inputs()
    }
    assert_close(session.run(None, inputs)[0], model.predict(NEW))


def test_onnx_passes_on_a_gap_that_predict_refuses_and_stays_small():
    session = session_of(eikg.EIKGPolynomialRegressor().fit(X, y))
    assert np.isnan(session.run(None, {"X": X[:2] * [1, np.nan, 1, 1]})[0]).all()
    assert len(to_onnx(eikg.EIKGPolynomialRegressor().fit(*sample(50, 500))).graph.node) < 30


@pytest.fixture(scope="module")
def postgresql():
    psycopg = pytest.importorskip("psycopg")
    if os.name != "posix" or not shutil.which("pg_ctl"):
        pytest.skip("needs Unix, and PostgreSQL's server on the PATH")
    # The server refuses to run as root. It listens only on a socket in its own folder.
    user = "nobody" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)

        def control(*arguments):
            command = [shutil.which("pg_ctl"), "-s", "-D", f"{folder}/data", *arguments]
            subprocess.run(command, check=True, cwd=folder, user=user)

        control("init", "-o", "-U eikg -A trust -E UTF8 --no-locale --no-sync")
        control("start", "-l", f"{folder}/log", "-o", f"-k {folder} -h '' -c jit=off -c fsync=off")
        try:
            with psycopg.connect(host=folder, user="eikg", dbname="postgres", autocommit=True) as connection:
                yield connection
        finally:
            control("stop", "-m", "immediate")


TABLE, QUOTED_TABLE = 'step1 "it\'s"', '"step1 ""it\'s"""'
POSTGRESQL_TYPES = {"f": "float8", "i": "bigint", "b": "boolean", "M": "timestamp", "O": "text"}
OBJECT_TYPES = {Decimal: "numeric(6, 2)", time: "time"}


@pytest.fixture(params=["duckdb", "sqlite", "postgresql"])
def score(request):
    """Loads a frame into the database, and runs the model's query on it."""

    def run(model, frame, **options):
        if not isinstance(frame, pd.DataFrame):
            frame = pd.DataFrame(frame).add_prefix("x")
            options["columns"] = list(frame)
        frame = frame.apply(lambda column: column.astype(int) if column.dtype == "category" else column)
        query = to_sql(model, TABLE, request.param, **options)
        if request.param == "duckdb":
            with pytest.importorskip("duckdb").connect() as database:
                database.from_df(frame).create_view("given")
                return (
                    database.execute(f"CREATE TABLE {QUOTED_TABLE} AS FROM given").execute(query).fetchall()
                )
        if request.param == "sqlite":
            with closing(sqlite3.connect(":memory:")) as database:
                frame = frame.map(lambda cell: float(cell) if isinstance(cell, Decimal) else cell)
                frame.to_sql(TABLE, database, index=False)
                return database.execute(query).fetchall()
        database = request.getfixturevalue("postgresql")
        columns = (
            '"{}" {}'.format(
                name.replace('"', '""'),
                OBJECT_TYPES.get(type(frame[name].iloc[0]), POSTGRESQL_TYPES[kind.kind]),
            )
            for name, kind in frame.dtypes.items()
        )
        database.execute(
            f"DROP TABLE IF EXISTS {QUOTED_TABLE}; CREATE TABLE {QUOTED_TABLE} ({', '.join(columns)})"
        )
        with database.cursor().copy(f"COPY {QUOTED_TABLE} FROM STDIN") as copy:
            for row in frame.astype(object).where(frame.notna(), None).itertuples(index=False):
                copy.write_row(row)
        return database.execute(query).fetchall()

    return run


def check_sql(score, model, rows):
    expected = model.predict(rows)
    assert_close(np.array(score(model, rows), float).reshape(expected.shape), expected)


def test_sql_of_numbers(score):
    for cls in WITH_FORMULA:
        check_sql(score, cls().fit(X, y), ROWS)
    check_sql(score, BezierRegressor(3, domain="box").fit(X, np.c_[y, -y]), ROWS)
    check_sql(score, eikg.EIKGPolynomialRegressor().fit(X, np.ones(len(y))), ROWS)
    line = np.linspace(-1, 1, 200)[:, None]
    check_sql(score, eikg.EIKGPolynomialRegressor(30, "ridge", 1.0).fit(line, np.exp(line[:, 0])), line)


@pytest.mark.parametrize("options", [{}, {"loss": "gamma"}])
def test_sql_of_a_raw_table(score, options):
    check_sql(score, raw_model(Pursuit, **options), NEW)


def test_sql_keeps_columns_and_gives_null_for_a_gap_that_predict_refuses(score):
    model = eikg.EIKGPolynomialRegressor().fit(pd.DataFrame(X, columns=list("abcd")), y)
    rows = pd.DataFrame({"v0": ["p", "q"], "a": [1, 2], "b": [0.5, np.nan], "c": [True, False], "d": 0.0})
    assert score(model, rows, keep=["v0", "a"]) == [
        ("p", 1, pytest.approx(model.predict(rows.iloc[:1, 1:])[0])),
        ("q", 2, None),
    ]


def test_files_of_every_version_become_queries(score):
    models = [(model, rows) for model, rows in saved_estimators() if not isinstance(model, Kernel)]
    assert len(models) >= 6
    for model, rows in models:
        check_sql(score, model, rows)


def test_files_of_every_version_become_onnx():
    for model, rows in saved_estimators():
        check_onnx(model, rows)


def test_what_cannot_be_exported_is_refused_with_the_remedy():
    line, wide = (
        eikg.EIKGPolynomialRegressor().fit(X, y),
        eikg.EIKGPolynomialRegressor().fit(*sample(9, 1700)),
    )
    for call, message in [
        (lambda: to_sql(raw_model(Kernel), "t"), "to_onnx"),
        (lambda: to_sql(line, "t", "oracle"), "dialect must be one of"),
        (lambda: to_sql(line, ""), "table must be a name"),
        (lambda: to_sql(line, "a\0"), "NUL"),
        (lambda: to_sql(line, "t", columns=["a", "A", "b", "c"]), "Two columns are called 'a'"),
        (lambda: to_sql(line, "t", columns=["a"]), "4 features, but 1 names"),
        (lambda: to_sql(wide, "t", "postgresql"), "1700 columns.*allows 1664"),
        (lambda: to_onnx(line, coverage=0.9), "no intervals"),
        (lambda: to_onnx(eikg.EIKGPolynomialRegressor()), "not fitted"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
    with (
        closing(sqlite3.connect(":memory:")) as database,
        pytest.raises(sqlite3.Error, match="no such column"),
    ):
        database.execute("CREATE TABLE t (other)").execute(to_sql(line, "t", "sqlite"))


def fleet(estimator, by, **options):
    """A grouped model, and rows for it. Only the last has a new key."""
    shops = np.array(["O'Brien", None, *(f"shop {i}" for i in range(13))], object)
    table = pd.DataFrame(X, columns=list("abcd")).assign(
        shop=shops[np.arange(300) % 15], line=np.arange(300) % 2
    )
    model = eikg.GroupedRegressor(estimator, by, **options).fit(
        table, np.where(table["shop"].isna(), X[:, 1], y)
    )
    return model, pd.concat([table, table.assign(a=-9 * table["a"]), table[:1].assign(shop="new")])


def test_a_fleet_of_regressors_is_one_query_and_one_graph(score):
    model, rows = fleet(eikg.EIKGPolynomialRegressorCV(3), ["shop", "line"], fallback="pooled")
    check_sql(score, model, rows)
    assert_close(session_of(model).run(None, onnx_inputs(model, rows))[0], model.predict(rows))
    model, rows = fleet(eikg.EIKGPolynomialRegressor(), "shop")
    check_sql(score, model, rows[:-1])
    assert score(model, rows[-1:]) == [(None,)]
    with pytest.raises(ValueError, match="export model_for"):
        to_sql(fleet(BezierRegressor(1), "shop")[0], "t")


def test_dates_as_keys_and_as_levels_and_a_key_of_nothing_but_gaps(score):
    days = pd.to_datetime(np.where(X[:, 1] > 0, "2024-01-02", "2024-03-04"))
    table = pd.DataFrame({"a": X[:, 0], "day": days + pd.Timedelta(seconds=7.5), "note": None})
    check_sql(
        score, eikg.GroupedRegressor(eikg.EIKGPolynomialRegressor(), ["day", "note"]).fit(table, y), table
    )
    table = table.assign(day=days).drop(columns="note")
    check_sql(score, Pursuit(categorical_features=["day"]).fit(table, y), table)


def test_sql_reads_decimals_as_levels_and_times_of_day(score):
    hours = [time(int(hour), 30) for hour in 11 + 3 * X[:, 1].clip(-3, 3)]
    table = pd.DataFrame({"rate": [Decimal(step).scaleb(-2) for step in [0, 50, 1000] * 100], "at": hours})
    model = Pursuit(categorical_features=["rate"]).fit(table, y + np.tile([0, 5, 2], 100))
    check_sql(score, model, table)
