"""Data as users hold it gives the same model as a clean array, or an error that names the column."""

import datetime
import decimal
import tracemalloc

import numpy as np
import pytest
from conftest import RAW_ESTIMATORS
from eikg import EIKGPolynomialRegressor as Regressor
from numpy.testing import assert_array_equal
from oracle import sample

pd, pl, pa = (pytest.importorskip(name) for name in ("pandas", "polars", "pyarrow"))

# Small whole numbers, which every type holds exactly.
X = np.random.default_rng(0).integers(0, 100, (300, 5)).astype(float)
y = np.round((X[:, 0] - X[:, 1]) ** 2 / 50 + X[:, 2] + X[:, 0])
NAMES = ["load", "température", "flow rate", "age", "$x$"]
COLUMNS = dict(zip(NAMES, X.T.copy()))


def unaligned(values):
    return np.frombuffer(b"\0" + values.tobytes(), values.dtype, offset=1).reshape(values.shape)


FORMS = {
    **{
        code: X.astype(code)
        for code in ["f2", "f4", "g", ">f8", ">i4", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "O"]
    },
    "fortran": np.asfortranarray(X),
    "fortran float32": np.asfortranarray(X, "f4"),
    "reversed": X[::-1, ::-1].copy()[::-1, ::-1],
    "rows reversed": X[::-1].copy()[::-1],
    "strided": X.repeat(2, axis=0).repeat(3, axis=1)[::2, ::3],
    "unaligned": unaligned(X),
    "unaligned float32": unaligned(X.astype("f4")),
    "unmasked": np.ma.masked_less(X, 0),
    "lists": X.tolist(),
    "structured": np.rec.fromarrays(X.T, names=NAMES, formats="f8,i1,>f4,i8,f4"),
    "pandas": pd.DataFrame(X, columns=NAMES),
    "pandas mixed": pd.DataFrame(COLUMNS).astype(
        dict(zip(NAMES, ["Int64", "Float32", "category", "int8", object]))
    ),
    "pandas arrow": pd.DataFrame(COLUMNS).astype("float64[pyarrow]"),
    "pandas repeated names": pd.DataFrame(X, columns=list("aabbc")),
    "polars": pl.DataFrame(COLUMNS).cast({"age": pl.UInt8, "$x$": pl.Int128, "load": pl.Decimal(10, 2)}),
    "polars chunks": pl.concat([pl.DataFrame(COLUMNS)[:100], pl.DataFrame(COLUMNS)[100:]], rechunk=False),
    "arrow": pa.concat_tables([pa.table(COLUMNS)[:7], pa.table(COLUMNS)[7:]]),
    "arrow decimals": pa.table({**COLUMNS, "age": [decimal.Decimal(value) for value in X[:, 3]]}),
    "arrow batch": pa.record_batch(COLUMNS),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_bits(make, form):
    # A model of raw tables reads a categorical column as levels, as it does one that is declared.
    plain = make(categorical_features=[2]) if make in RAW_ESTIMATORS and form == "pandas mixed" else make()
    assert_array_equal(make().fit(FORMS[form], y).predict(FORMS[form]), plain.fit(X, y).predict(X))


@pytest.mark.parametrize(
    "target",
    [
        list(y),
        y.astype(">i4"),
        pd.Series(y, dtype="Int32"),
        pd.DataFrame(y),
        pl.Series(y),
        pl.DataFrame(y),
        pa.chunked_array([y]),
    ],
    ids=lambda target: type(target).__name__,
)
def test_every_form_of_target_and_weights(target):
    assert_array_equal(Regressor().fit(X, target, target).predict(X), Regressor().fit(X, y, y).predict(X))


def test_booleans_and_memory_maps(tmp_path):
    flags = X > 50
    expected = Regressor().fit(flags.astype(float), y).predict(flags)
    np.save(tmp_path / "X.npy", flags)
    for form in (
        np.load(tmp_path / "X.npy", mmap_mode="r"),
        pd.DataFrame(flags, dtype="boolean"),
        pl.DataFrame(flags),
    ):
        assert_array_equal(Regressor().fit(form, y).predict(form), expected)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table])
def test_names_are_kept_and_checked(make, frame):
    model = make().fit(frame(COLUMNS), y)
    assert list(model.feature_names_in_) == NAMES
    assert_array_equal(model.predict(X), model.predict(frame(COLUMNS)))
    with pytest.raises(ValueError, match="feature names"):
        model.predict(frame(dict(reversed(COLUMNS.items()))))


@pytest.mark.parametrize(
    "frame", [pd.DataFrame, pl.DataFrame, pa.table, lambda columns: pd.DataFrame(columns).convert_dtypes()]
)
@pytest.mark.parametrize(
    ("column", "cause"),
    [
        ([1.5] * 137 + [None] * 163, "NaN.*row 137"),
        ([1] * 137 + [None] * 163, "NaN.*row 137"),
        ([True] * 137 + [None] * 163, "NaN.*row 137"),
        (["1.5"] * 300, "text"),
        ([datetime.date(2020, 1, 1)] * 300, "dates"),
        ([datetime.datetime(2020, 1, 1, tzinfo=datetime.timezone.utc)] * 300, "dates"),
        ([datetime.timedelta(1)] * 300, "dates"),
    ],
)
def test_a_bad_column_is_named(frame, column, cause):
    with pytest.raises(ValueError, match=f"{cause}.*'flow rate'"):
        Regressor().fit(frame({**COLUMNS, "flow rate": column}), y)


def test_sparse_and_lazy_input_get_a_remedy():
    with pytest.raises(TypeError, match="toarray"):
        Regressor().fit(pytest.importorskip("scipy.sparse").csr_array(X), y)
    with pytest.raises(TypeError, match="collect"):
        Regressor().fit(pl.LazyFrame(COLUMNS), y)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table])
def test_frames_are_not_copied(frame):
    features, target = sample(100_000, 3)
    table = frame({"a": features[:, 0].copy(), "b": features[:, 1].astype("f4"), "c": np.arange(100_000)})
    Regressor().fit(table, target)
    tracemalloc.start()
    Regressor().fit(table, target)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100_000


def test_a_null_in_a_dictionary_column_is_not_filled_in():
    column = pa.chunked_array([pa.array([10.0, None, *X[2:, 0]]).dictionary_encode()])
    for data in [(pa.table({"a": column}), y), (X, column), (X, y, column)]:
        with pytest.raises(ValueError, match=r"contains NaN.*row 1"):
            Regressor().fit(*data)


def test_binned_columns_are_named():
    with pytest.raises(TypeError, match=r"Interval.*'age'"):
        Regressor().fit(pd.DataFrame({**COLUMNS, "age": pd.cut(X[:, 3], 3)}), y)


@pytest.mark.parametrize("width", [1, 2, 3, 4, 5, 6, 7, 9, 33, 67, 260])
@pytest.mark.parametrize("rows", [7, 8, 33, 255, 257, 1031])
def test_every_way_of_reading_gives_the_same_bits(rows, width):
    """Rows are transposed, columns are read in place, and integers go through a block."""
    rng = np.random.default_rng(rows * width)
    whole, target = rng.integers(-50, 50, (rows, width)), rng.normal(size=rows)
    expected = Regressor(3).fit(whole, target).predict(whole)
    sliced = np.c_[whole, whole[:, :1]].astype(float)[:, :-1]
    for form in (whole.astype("f8"), whole.astype("f4"), np.asfortranarray(whole, "f8"), sliced):
        assert_array_equal(Regressor(3).fit(form, target).predict(form), expected)
