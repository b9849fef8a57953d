"""How quickly raw tables are read, encoded and predicted: `make bench-raw-speed`."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
from eikg import PolynomialPursuitRegressor, _core
from eikg._context import core_context
from eikg._reading.declared import DeclaredColumns
from eikg._reading.raw import read_raw
from eikg._reading.tables import read_rows
from lightgbm import LGBMRegressor
from measure import best_time, print_header, print_row, show_time

ROWS = 1_000_000
LEVELS = (2, 3, 5, 10, 20, 50, 100, 200, 500, 1000)
TEXT = [f"c{j}" for j in range(len(LEVELS))]
BUDGET = 2.0


def sample(rows: int) -> tuple[pd.DataFrame, np.ndarray]:
    """Ten numeric and ten categorical columns, and a target."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({f"n{j}": rng.standard_normal(rows) for j in range(10)})
    y = frame["n0"].to_numpy() + np.sin(frame["n1"].to_numpy()) + 0.3 * rng.standard_normal(rows)
    for name, count in zip(TEXT, LEVELS):
        codes = rng.integers(0, count, rows)
        frame[name] = pd.Categorical.from_codes(codes, [f"{name} level {i}" for i in range(count)])
        y += 0.3 * rng.standard_normal(count)[codes]
    return frame, y


def read(table: Any, y: np.ndarray) -> tuple[Any, Any]:
    return read_rows(table, y, None, False, partial(read_raw, plan=DeclaredColumns(None)))


def encode(table: Any, y: np.ndarray) -> None:
    arrays, names = read(table, y)
    _core.encode_rows(arrays, core_context(names=names))


def large_tables() -> None:
    frame, y = sample(ROWS)
    polars = pl.from_pandas(frame)
    strings, objects = (frame.astype(dict.fromkeys(TEXT, kind)) for kind in ("string[pyarrow]", object))
    polars_strings, arrow_strings = polars.cast(dict.fromkeys(TEXT, pl.String)), pa.table(strings)
    cases: list[tuple[str, Any, Callable[[], Any] | None]] = [
        ("pandas category", frame, None),
        ("polars Categorical", polars, None),
        ("Arrow dictionary", pa.table(frame), None),
        ("pandas strings", strings, lambda: [strings[name].factorize() for name in TEXT]),
        ("pandas objects", objects, lambda: [objects[name].factorize() for name in TEXT]),
        ("polars strings", polars_strings, lambda: polars_strings.select(pl.col(TEXT).cast(pl.Categorical))),
        ("Arrow strings", arrow_strings, lambda: [arrow_strings[name].dictionary_encode() for name in TEXT]),
    ]
    print_header(
        "1,000,000 × (10 + 10)", "Read", "Read and encode", "The library's factorising", "Ratio", "Target"
    )
    for label, table, factorise in cases:
        reading, total = (best_time(partial(work, table, y), BUDGET) for work in (read, encode))
        if factorise is None:
            rest = ["", "", "under 100 ms"]
        else:
            theirs = best_time(factorise, BUDGET)
            rest = [show_time(theirs), f"{total / theirs:.2f}", "at most 1.5"]
        print_row([label, show_time(reading), show_time(total), *rest])


def single_rows() -> None:
    frame, y = sample(20_000)
    ours, lightgbm = PolynomialPursuitRegressor().fit(frame, y), LGBMRegressor(verbose=-1).fit(frame, y)
    row = frame.iloc[:1]
    unused = [f"unused {i}" for i in range(100_000)]
    wide = row.assign(**{name: row[name].cat.add_categories(unused) for name in TEXT})
    enums = {name: pl.Enum(wide[name].cat.categories.tolist()) for name in TEXT}
    theirs = best_time(partial(lightgbm.predict, row), BUDGET)
    print_header("One row of that table", "pursuit", "LightGBM, from pandas category", "Ratio", "Target")
    for label, table in [
        ("pandas category", row),
        ("pandas category, 100,000 more categories a column", wide),
        ("pandas strings", row.astype(dict.fromkeys(TEXT, "string"))),
        ("polars Categorical", pl.from_pandas(row)),
        ("polars Enum, 100,000 more categories a column", pl.from_pandas(row).cast(enums)),
        ("Arrow dictionary", pa.table(row)),
        ("Arrow dictionary, 100,000 more categories a column", pa.table(wide)),
    ]:
        time = best_time(partial(ours.predict, table), BUDGET / 4)
        print_row([label, show_time(time), show_time(theirs), f"{time / theirs:.3f}", "under 0.2"])


if __name__ == "__main__":
    large_tables()
    single_rows()
