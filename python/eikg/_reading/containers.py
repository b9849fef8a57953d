"""The forms in which the core reads data, and tests for the forms that users hold."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from .. import _core

Array: TypeAlias = NDArray[Any]
# A matrix, or the columns of a frame.
Table: TypeAlias = Array | tuple[Array, ...]
Names: TypeAlias = tuple[str, ...] | None
# X as the core takes it: numbers alone, or columns of several kinds.
Features: TypeAlias = "Table | _core.RawTable"
# How to read a raw column: as one of a fitted model's `column_kinds`, or by its own type for None.
Wanted: TypeAlias = str | None


def shape(table: Features) -> tuple[int, ...]:
    if isinstance(table, dict):
        table = table["values"]
    return (len(table[0]) if table else 0, len(table)) if isinstance(table, tuple) else table.shape


def is_lazy(values: Any) -> bool:
    """Whether it is a Dask array, frame or series."""
    return hasattr(type(values), "to_delayed")


def unwrapped(values: Any) -> Any:
    """The frame or series inside an eager one of narwhals. Anything else comes back as it is."""
    kind = type(values)
    return values.to_native() if hasattr(kind, "to_native") and not hasattr(kind, "collect") else values


def columns_in(table: Table) -> tuple[Array, ...]:
    """Views of a table's columns. A 1-D array is one column."""
    if isinstance(table, tuple):
        return table
    return (table,) if table.ndim == 1 else tuple(table.T)


def take_rows(table: Features, rows: Array) -> Features:
    if isinstance(table, dict):
        return {**table, "values": tuple(column[rows] for column in columns_in(table["values"]))}
    return as_matrix(table)[rows]


def as_matrix(table: Table) -> Array:
    return np.column_stack(table) if isinstance(table, tuple) else table
