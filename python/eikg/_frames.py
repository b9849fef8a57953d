"""Data frames as NumPy columns that share their memory."""

from __future__ import annotations

from typing import Any

import narwhals.stable.v2 as nw
from narwhals.dependencies import get_pyarrow, is_pandas_dataframe


def split_frame(frame: Any, what: str) -> tuple[tuple[str, ...], list[Any]]:
    """The names of a frame's columns, and their values. Missing cells become NaN or None."""
    if is_pandas_dataframe(frame):
        # Read directly: pandas allows repeated names, and this takes a fifth of the time.
        return tuple(map(str, frame.columns.tolist())), [column.values for _, column in frame.items()]
    if (arrow := get_pyarrow()) is not None and isinstance(frame, arrow.RecordBatch):
        frame = arrow.Table.from_batches([frame])
    try:
        table = nw.from_native(frame, eager_only=True)
    except TypeError as error:
        raise TypeError(
            f"{what} is a {type(frame).__name__}, which cannot be read. If it is lazy, collect it first."
        ) from error
    return tuple(table.columns), [column.to_numpy() for column in table.iter_columns()]
