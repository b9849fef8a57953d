"""Data frames as NumPy arrays that share their memory."""

from __future__ import annotations

from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from narwhals.dependencies import get_pyarrow, is_pandas_dataframe, is_polars_dataframe


def from_polars(column: Any) -> Any:
    too_wide_for_numpy = type(column.dtype).__name__ in ("Int128", "UInt128", "Decimal")
    return (column.cast(float) if too_wide_for_numpy else column).to_numpy()


def _unreadable(frame: Any, what: str) -> TypeError:
    return TypeError(
        f"{what} is a {type(frame).__name__}, which cannot be read. If it is lazy, collect it first."
    )


def _refuse_lazy(frame: Any, what: str) -> None:
    if hasattr(type(frame), "collect"):
        raise _unreadable(frame, what)


def wrapped(frame: Any, what: str) -> Any:
    """A frame of any library that narwhals supports, unless it is lazy."""
    _refuse_lazy(frame, what)
    try:
        return nw.from_native(frame, eager_only=True)
    except TypeError as error:
        raise _unreadable(frame, what) from error


def split_frame(frame: Any, what: str) -> tuple[tuple[str, ...], Any]:
    """The names of a frame's columns, and a list of their values or one matrix of them all.

    Missing cells become NaN or None. Wrapping every column of pandas and polars would cost a sixth of a
    large fit, so those two are asked directly.
    """
    _refuse_lazy(frame, what)
    if is_pandas_dataframe(frame):
        names, first_row = tuple(map(str, frame.columns.tolist())), frame.iloc[:1]
        sample = first_row.to_numpy()
        if sample.dtype.kind in "fiub" and np.may_share_memory(sample, first_row.to_numpy()):
            return names, frame.to_numpy()
        return names, [column.to_numpy() for _, column in frame.items()]
    if is_polars_dataframe(frame):
        return tuple(frame.columns), [from_polars(column) for column in frame.get_columns()]
    if (arrow := get_pyarrow()) is not None and isinstance(frame, arrow.RecordBatch):
        frame = arrow.Table.from_batches([frame])
    table = wrapped(frame, what)
    return tuple(table.columns), [
        column.to_list() if column.null_count() else column.to_numpy() for column in table.iter_columns()
    ]
