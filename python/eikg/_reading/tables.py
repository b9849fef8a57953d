"""Reads features, targets and weights as tables and columns that the core can use in place."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from .. import _core
from .._sklearn import DataConversionWarning
from .._warnings import warn
from .cells import READ_IN_PLACE, numeric
from .containers import Array, Features, Names, Table, shape, unwrapped
from .pairing import check_lengths

_FLOAT64 = np.dtype(np.float64)
# `read_features`, or a reader of raw tables.
FeatureReader: TypeAlias = Callable[[Any], tuple[Features, Names]]


def refuse_nested(column: Array, name: str, what: str) -> None:
    if column.ndim != 1:
        raise ValueError(f"Column {name!r} of {what} has several values per row. Split it into columns.")


def _named_columns(values: Any, what: str) -> tuple[Table, tuple[str, ...]] | None:
    """The columns of a frame or structured array, and their names."""
    if isinstance(values, np.ndarray):
        if values.dtype.names is None or values.ndim != 1:
            return None
        names, columns = values.dtype.names, [values[name] for name in values.dtype.names]
    elif hasattr(type(values), "columns"):
        from .frames import split_frame

        names, columns = split_frame(unwrapped(values), what)
        if isinstance(columns, np.ndarray):
            return numeric(columns, what), names
    else:
        return None
    checked = []
    for position, (name, column) in enumerate(zip(names, columns)):
        if type(column) is not np.ndarray or column.dtype not in READ_IN_PLACE:
            column = numeric(column, what, f", column {position} ({name!r})")
        refuse_nested(column, name, what)
        checked.append(column)
    return tuple(checked), names


def read_features(X: Any) -> tuple[Table, Names]:
    if type(X) is np.ndarray and X.ndim == 2 and X.dtype in READ_IN_PLACE and X.size:
        return X, None
    table, names = _named_columns(X, "X") or (numeric(X, "X"), None)
    check_shape(shape(table))
    return table, names


def check_shape(size: tuple[int, ...]) -> None:
    if len(size) != 2:
        raise ValueError(
            f"X must be 2D, got shape={size}. Reshape your data: X.reshape(-1, 1) for a single feature, "
            "X.reshape(1, -1) for a single sample."
        )
    if 0 in size:
        raise ValueError(
            f"X must be non-empty: found 0 {'feature' if size[0] else 'sample'}(s) (shape={size}) while a "
            "minimum of 1 is required."
        )


def read_matrix(values: Any, what: str, column_if_1d: bool = False) -> Table:
    """A table that may have no rows or no columns."""
    _require_given(values, what)
    table, _ = _named_columns(values, what) or (numeric(values, what), None)
    if isinstance(table, tuple) or table.ndim == 2:
        return table
    if table.ndim == 1 and column_if_1d:
        return table[:, None]
    raise ValueError(f"{what} must be 2D, with one row per sample, got shape={table.shape}.")


def _require_given(values: Any, what: str) -> None:
    if values is None:
        raise ValueError(f"This requires {what} to be passed, but the target {what} is None.")


def read_column(values: Any, what: str, warn_if_2d: bool = False) -> Array:
    if type(values) is np.ndarray and values.ndim == 1 and values.dtype in READ_IN_PLACE:
        return values
    _require_given(values, what)
    table, names = _named_columns(values, what) or (numeric(values, what), None)
    size = shape(table)
    if len(size) == 1 and not isinstance(table, tuple):
        return table
    if size[1:] != (1,):
        advice = " For several targets, use scikit-learn's MultiOutputRegressor." if what == "y" else ""
        raise ValueError(f"{what} must be 1D, or have exactly one column, got shape={size}.{advice}")
    if isinstance(table, tuple):
        return table[0]
    if warn_if_2d and names is None:
        warn(
            f"A column-vector {what} was passed when a 1d array was expected. Pass {what}.ravel().",
            DataConversionWarning,
        )
    return table[:, 0]


def read_weights(sample_weight: Any, rows: int) -> Array | None:
    if sample_weight is None:
        return None
    if np.isscalar(sample_weight):
        return np.broadcast_to(numeric(sample_weight, "sample_weight"), rows)
    return read_column(sample_weight, "sample_weight")


def read_rows(
    X: Any, y: Any, sample_weight: Any, several_targets: bool, read_x: FeatureReader
) -> tuple[_core.Arrays, Names]:
    """X, y and the weights, paired by position. The caller must have compared their pandas labels."""
    # Plain float64 arrays of matching shapes need no reading, whose calls would slow a small fit.
    if (
        type(X) is type(y) is np.ndarray
        and sample_weight is None
        and read_x is read_features
        and X.dtype is y.dtype is _FLOAT64
        and X.ndim == 2
        and y.ndim == 1
        and len(X) == len(y)
        and X.size
    ):
        return {"x": X, "y": y, "weights": None}, None
    table, names = read_x(X)
    targets = read_targets(y, several_targets, warn_if_2d=True)
    rows = shape(table)[0]
    check_lengths(rows, shape(targets)[0])
    return {"x": table, "y": targets, "weights": read_weights(sample_weight, rows)}, names


def read_targets(y: Any, several_targets: bool, warn_if_2d: bool = False) -> Table:
    """A table of targets if there may be several, and otherwise one column."""
    return read_matrix(y, "y", column_if_1d=True) if several_targets else read_column(y, "y", warn_if_2d)
