"""The forms in which the core reads data, and tests for the forms that users hold."""

from __future__ import annotations

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
# A matrix, or the columns of a frame.
Table: TypeAlias = Array | tuple[Array, ...]
Names: TypeAlias = tuple[str, ...] | None


def shape(table: Table) -> tuple[int, ...]:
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


def as_matrix(table: Table) -> Array:
    return np.column_stack(table) if isinstance(table, tuple) else table
