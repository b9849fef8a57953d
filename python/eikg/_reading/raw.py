"""Reads a raw table, with its text, categories, gaps and times, in the form that the core encodes."""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np

from .cells import READ_IN_PLACE, as_array, numeric
from .coded import Cells
from .containers import Array, Features, Names, Wanted, unwrapped
from .raw_columns import RawColumn, all_gaps, read_raw_column
from .tables import check_shape, refuse_nested

# From a table's width and names to how each of its columns is to be read. It raises if they are wrong.
Plan: TypeAlias = Callable[[int, Names], Sequence[Wanted]]
# Gives one matrix, or each column with None for those that are ignored.
_Splitter: TypeAlias = Callable[[Any, Sequence[Wanted]], "Array | list[Cells | None]"]


def _arrow_columns(table: Any, wanted: Sequence[Wanted]) -> list[Cells | None]:
    from .raw_arrow import arrow_cells

    return [None if want == "ignored" else arrow_cells(column) for column, want in zip(table.columns, wanted)]


def _fields(table: Any, wanted: Sequence[Wanted]) -> list[Cells | None]:
    columns = [table[name] for name in table.dtype.names]
    for name, column, want in zip(table.dtype.names, columns, wanted):
        if want != "ignored":
            refuse_nested(column, name, "X")
    return columns


def _named(X: Any) -> tuple[Any, tuple[str, ...], _Splitter] | None:
    """A frame or structured array, the names of its columns, and the function that takes it apart."""
    if isinstance(X, np.ndarray):
        return None if X.dtype.names is None or X.ndim != 1 else (X, X.dtype.names, _fields)
    if not hasattr(type(X), "columns"):
        return None
    X = unwrapped(X)
    if (pandas := sys.modules.get("pandas")) and isinstance(X, pandas.DataFrame):
        from .raw_pandas import pandas_columns

        return X, tuple(map(str, X.columns.tolist())), pandas_columns
    if (polars := sys.modules.get("polars")) and isinstance(X, polars.DataFrame):
        from .raw_polars import polars_columns

        return X, tuple(X.columns), polars_columns
    if not ((arrow := sys.modules.get("pyarrow")) and isinstance(X, (arrow.Table, arrow.RecordBatch))):
        from .frames import wrapped

        X = wrapped(X, "X").to_arrow()
    return X, tuple(X.schema.names), _arrow_columns


def _assemble(columns: Sequence[Cells | None], wanted: Sequence[Wanted], rows: int, names: Names) -> Features:
    values: list[Any] = list(columns)
    others: dict[int, RawColumn] = {}
    for position, (cells, want) in enumerate(zip(columns, wanted)):
        if (want is None or want == "number") and type(cells) is np.ndarray and cells.dtype in READ_IN_PLACE:
            continue
        if cells is None or want == "ignored":
            column = all_gaps(rows, want)
        else:
            name = f" ({names[position]!r})" if names else ""
            column = read_raw_column(cells, want, f", column {position}{name}")
        values[position] = column.values
        if column.kind != "number":
            others[position] = column
    if not others:
        return tuple(values)
    found = list(map(others.get, range(len(values))))
    return {
        "values": tuple(values),
        "kinds": tuple(column.kind if column else "number" for column in found),
        "levels": tuple(column.levels if column else None for column in found),
        "level_types": tuple(column.level_type if column else "" for column in found),
    }


def read_raw(X: Any, plan: Plan) -> tuple[Features, Names]:
    """The table and its column names. One of nothing but numbers comes back as a plain table."""
    names: Names = None
    if named := _named(X):
        frame, names, split = named
        rows = len(frame)
        check_shape((rows, len(names)))
        wanted = plan(len(names), names)
        columns = split(frame, wanted)
    else:
        columns = X if type(X) is np.ndarray else as_array(X, "X", keep_gaps=True)
        check_shape(columns.shape)
        rows, wanted = len(columns), plan(columns.shape[1], None)
        if "levels" in wanted and columns.dtype.kind != "O":
            # A common type for all the cells of a list would turn True into 1, and round long identifiers.
            columns = as_array(X, "X", keep_gaps=True, keep_types=True)
    if isinstance(columns, np.ndarray):
        is_numeric = columns.dtype.kind in "fiub" and type(columns) is np.ndarray
        if is_numeric and "levels" not in wanted and "time" not in wanted:
            return numeric(columns, "X"), names
        columns = list(columns.T)
    return _assemble(columns, wanted, rows, names), names
