"""Equal values reach the core as equal numbers and levels, from every container and dtype."""

import enum
from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal
from fractions import Fraction

import narwhals
import numpy as np
import pytest
from eikg._reading.containers import columns_in
from eikg._reading.declared import DeclaredColumns
from eikg._reading.levels import level_text
from eikg._reading.raw import read_raw
from raw_frames import pa, pd, pl

# Short columns are read cell by cell, and long ones by their library.
each_length = pytest.mark.parametrize("repeats", [1, 5, 700])


def table_of(column):
    if isinstance(column, list):
        return [[cell] for cell in column]
    if isinstance(column, np.ndarray):
        return column[:, None]
    return column.to_frame() if hasattr(column, "to_frame") else pa.table({"a": column})


def read(table, want=None):
    """The kind of a table's first column, and its cells with None for a gap."""
    raw = read_raw(table, lambda width, names: [want] * width)[0]
    if not isinstance(raw, dict):
        raw = {"values": raw, "kinds": ["number"], "levels": [None]}
    cells, levels = columns_in(raw["values"])[0].tolist(), raw["levels"][0]
    if levels is None:
        return raw["kinds"][0], [cell if cell == cell else None for cell in cells]
    assert all(type(level) is str for level in levels)
    return raw["kinds"][0], [levels[int(code)] if code >= 0 else None for code in cells]


def masked(cells, dtype, fill):
    return np.ma.array(
        [fill if cell is None else cell for cell in cells], dtype, mask=[c is None for c in cells]
    )


def in_chunks(cells, **options):
    return pa.chunked_array([pa.array(part).dictionary_encode(**options) for part in (cells[:1], cells[1:])])


ANY_CELLS = {
    "list": list,
    "objects": lambda cells: np.array(cells, object),
    "pandas": pd.Series,
    "pandas objects": lambda cells: pd.Series(cells, dtype=object),
    "pandas NA": lambda cells: pd.Series([pd.NA if cell is None else cell for cell in cells], dtype=object),
    "pandas NaT": lambda cells: pd.Series([pd.NaT if cell is None else cell for cell in cells], dtype=object),
    "pandas NaN": lambda cells: pd.Series([np.nan if cell is None else cell for cell in cells], dtype=object),
    "pandas nullable": lambda cells: pd.Series(pd.array(cells)),
    "pandas arrow": lambda cells: pd.Series(pd.arrays.ArrowExtensionArray(pa.array(cells))),
    "polars": pl.Series,
    "polars objects": lambda cells: pl.Series(cells, dtype=pl.Object),
    "arrow": pa.array,
    "arrow chunks": lambda cells: pa.chunked_array([cells[:1], cells[1:]]),
    "arrow from polars": lambda cells: pl.Series(cells).to_arrow(compat_level=pl.CompatLevel.newest()),
    "narwhals": lambda cells: narwhals.from_native(pl.Series(cells), series_only=True),
}
CATEGORIES = {
    "pandas category": lambda cells: pd.Series(cells, dtype="category"),
    "arrow dictionary": lambda cells: pa.array(cells).dictionary_encode(),
    "arrow dictionaries": in_chunks,
    "arrow null levels": lambda cells: in_chunks(cells, null_encoding="encode"),
}
UNUSED = [f"unused {i}" for i in range(300)]
TEXT = {
    **ANY_CELLS,
    "pandas python strings": lambda cells: pd.Series(cells, dtype="string[python]"),
    "masked strings": lambda cells: masked(cells, "U", "?"),
    "masked bytes": lambda cells: masked(cells, "S", "?"),
}
TEXT_CATEGORIES = {
    **CATEGORIES,
    "pandas unused": lambda cells: pd.Series(pd.Categorical(cells, [*UNUSED, "", "B", "b"])),
    "polars categorical": lambda cells: pl.Series([*UNUSED, *cells], dtype=pl.Categorical)[len(UNUSED) :],
    "polars enum": lambda cells: pl.Series(cells, dtype=pl.Enum([*UNUSED, "", "B", "b"])),
    "arrow from polars": lambda cells: pl.Series(cells, dtype=pl.Categorical).to_arrow(
        compat_level=pl.CompatLevel.newest()
    ),
}
NUMBERS = {
    **ANY_CELLS,
    "decimals": lambda cells: [cell and Decimal(cell) for cell in cells],
    "masked": lambda cells: masked(cells, "i1", 9),
    "masked floats": lambda cells: masked(cells, ">f4", 9),
    "pandas Float32": lambda cells: pd.Series(cells, dtype="Float32"),
    "pandas sparse": lambda cells: pd.Series(cells, dtype=float).astype("Sparse[float]"),
    "polars Int128": lambda cells: pl.Series(cells, dtype=pl.Int128),
    "polars Decimal": lambda cells: pl.Series(cells).cast(pl.Decimal(10, 2)),
    "arrow decimals": lambda cells: pa.array(cells, pa.decimal128(10, 2)),
}


@each_length
@pytest.mark.parametrize(("forms", "kind"), [(TEXT, "text"), (TEXT_CATEGORIES, "category")])
def test_text(forms, kind, repeats):
    cells = ["b", None, "B", ""] * repeats
    for name, form in forms.items():
        assert read(table_of(form(cells))) == (kind, cells), name
        assert read(table_of(form(cells)), "levels") == ("category", cells), name


@each_length
def test_numbers(repeats):
    cells = [3, None, -1, 0] * repeats
    for name, form in {**NUMBERS, **CATEGORIES}.items():
        table = table_of(form(cells))
        assert read(table, "number" if name in CATEGORIES else None) == ("number", cells), name
        assert read(table, "levels") == ("category", ["3", None, "-1", "0"] * repeats), name


@each_length
def test_booleans(repeats):
    cells = [True, None, False] * repeats
    for name, form in ANY_CELLS.items():
        assert read(table_of(form(cells))) == ("number", cells), name
        assert read(table_of(form(cells)), "levels")[1] == ["True", None, "False"] * repeats, name


def test_long_identifiers_stay_apart():
    cells = [2**60, None, 2**60 + 1]
    for name in ANY_CELLS.keys() - {"pandas"}:
        assert read(table_of(ANY_CELLS[name](cells)), "levels")[1] == [str(2**60), None, str(2**60 + 1)], name
    assert read([[2**60 + 1, 0.5], [True, 0.5]], "levels")[1] == [str(2**60 + 1), "True"]


@each_length
def test_floats_are_levels_in_their_own_precision(repeats):
    cells = np.array([0.1, 1e-5] * repeats, np.float32)
    for column in (
        cells,
        pd.Series(cells),
        pd.Series(cells, dtype="category"),
        pl.Series(cells),
        pa.array(cells),
    ):
        assert read(table_of(column), "levels")[1] == ["0.1", "1e-05"] * repeats


def test_level_texts():
    class Colour(str, enum.Enum):
        RED = "red"

    assert {level_text(cell) for cell in (1, 1.0, np.int8(1), Decimal("1.00"), Fraction(1), "1")} == {"1"}
    assert [level_text(cell) for cell in (-0.0, Decimal("1.50"), np.True_, Colour.RED)] == [
        "0",
        "1.5",
        "True",
        "red",
    ]
    assert {level_text(cell) for cell in (None, np.nan, pd.NA, pd.NaT, np.ma.masked, Decimal("NaN"))} == {
        None
    }


@each_length
def test_mixed_cells_are_text(repeats):
    cells = ["a", 1, 1.0, True, None, 2.5] * repeats
    assert read(table_of(pd.Series(cells))) == ("text", ["a", "1", "1", "True", None, "2.5"] * repeats)


@each_length
@pytest.mark.parametrize(
    ("cell", "seconds"),
    [
        (datetime(2021, 3, 4, 5, 6, 7, 123000), 1614834367.123),
        (datetime(2021, 3, 4, 7, 6, 7, 123000, timezone(timedelta(hours=2))), 1614834367.123),
        (datetime(1969, 12, 31, 23, 59, 59, 750000), -0.25),
        (date(2021, 3, 4), 1614816000),
        (timedelta(days=-1, seconds=0.5), -86399.5),
        (time(1, 2, 3, 500000), 3723.5),
    ],
)
def test_times(cell, seconds, repeats):
    cells, expected = [cell, None] * repeats, [seconds, None] * repeats
    for name, form in ANY_CELLS.items():
        assert read(table_of(form(cells))) == ("time", expected), name
        assert read(table_of(form(cells)), "levels")[1] == [str(seconds), None] * repeats, name
    assert read(table_of(pd.Series(cells, dtype="category")), "time") == ("time", expected)


@pytest.mark.parametrize("unit", ["ms", "us", "ns"])
def test_units_and_zones_leave_no_trace(unit):
    instants = np.random.default_rng(0).integers(-(10**12), 4 * 10**12, 500).astype("M8[ms]")
    expected, values = read(table_of(instants.tolist())), instants.astype(f"M8[{unit}]")
    zoned = pd.Series(values).dt.tz_localize("UTC").dt.tz_convert("America/New_York")
    for column in (
        values,
        list(values),
        pd.Series(values),
        zoned,
        list(zoned),
        pl.from_pandas(zoned),
        pa.array(zoned),
    ):
        assert read(table_of(column)) == expected


def test_a_period_is_its_start():
    periods = pd.Series(pd.PeriodIndex(["2021-03", None], freq="M"))
    for column in (periods, periods.astype(object), pa.array(periods), np.array(["2021-03", "NaT"], "M8[M]")):
        assert read(table_of(column)) == ("time", [1614556800, None])


@each_length
@pytest.mark.parametrize("want", [None, "number", "time", "levels"])
def test_a_column_of_gaps_suits_every_kind(want, repeats):
    gaps = [None] * repeats
    for column in (
        gaps,
        *(pd.Series(gaps, dtype=kind) for kind in (object, float, "string", "category", "M8[s]", "Int8")),
        *(pl.Series(gaps, dtype=kind) for kind in (pl.Null, pl.String, pl.Categorical, pl.Date, pl.Boolean)),
        *(pa.array(gaps, kind) for kind in (pa.null(), pa.string(), pa.int8(), pa.date32())),
    ):
        assert read(table_of(column), want)[1] == gaps


def test_structured_arrays_batches_and_masked_rows():
    records = np.array([("a", 1.5), ("b", 2.5)], [("g", "U1"), ("x", float)])
    assert read(records) == read(pa.record_batch({"g": ["a", "b"]})) == ("text", ["a", "b"])
    assert read(np.ma.array(records, mask=[(True, False), (False, False)])) == ("text", [None, "b"])
    assert read(list(np.ma.masked_equal([[1, 2], [3, 4]], 3))) == ("number", [1, None])


def test_intervals_are_levels():
    assert read(pd.cut(pd.Series([0.5, 1.5]), [0, 1, 2]).to_frame()) == ("category", ["(0, 1]", "(1, 2]"])


def test_only_the_categories_that_occur_are_converted():
    names = [f"level {i}" for i in range(50_000)]
    frame = pd.DataFrame({"g": pd.Categorical(names)})
    shared = pl.DataFrame({"g": pl.Series(names, dtype=pl.Categorical)})
    for table in (frame, shared, shared.cast(pl.Enum(names)), pa.table(frame)):
        for rows in (1, 30):
            assert read_raw(table[-rows:], DeclaredColumns(None))[0]["levels"] == (names[-rows:],)


def test_codes_are_not_copied():
    frame = pd.DataFrame({"g": pd.Categorical(["a", "b"] * 5000)})
    (codes,) = read_raw(frame, DeclaredColumns(None))[0]["values"]
    assert np.shares_memory(codes, frame["g"].array.codes)


@pytest.mark.parametrize(
    ("cells", "want", "error", "message"),
    [
        ([date(2020, 1, 1), "soon"], None, ValueError, "mixes dates or times with text: 'soon' at row 1"),
        ([3, date(2020, 1, 1)], None, ValueError, "mixes dates or times with numbers: 3 at row 0"),
        (["a", {"b": 1}], None, TypeError, "type dict at row 1"),
        (["a", [1]], "levels", TypeError, "type list at row 1"),
        ([1, 2j], None, ValueError, "Complex data not supported.*row 1"),
    ],
)
def test_cells_that_cannot_be_read(cells, want, error, message):
    with pytest.raises(error, match=rf"{message}, column 0 \('a'\)"):
        read(pd.DataFrame({"a": pd.Series(cells, dtype=object)}), want)


def test_lazy_and_empty_frames_are_refused():
    with pytest.raises(TypeError, match="collect"):
        read(pl.LazyFrame({"a": ["b"]}))
    for table in (pd.DataFrame({"a": []}), pl.DataFrame({"a": []}), pa.table({"a": []})):
        with pytest.raises(ValueError, match="non-empty"):
            read(table)
