"""The estimators' input checks, to call alone. Each raises what `fit` would."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from . import _core
from ._context import core_context
from ._estimator.parameters import check_degree
from ._reading import check
from ._reading.containers import Array, as_matrix
from ._reading.pairing import check_lengths
from ._reading.tables import read_column, read_features

__all__ = ["validate_degree", "validate_x", "validate_xy_lengths", "validate_y"]


def _finite_column(values: Any, what: str) -> Array:
    column = read_column(values, what)
    if column.size == 0:
        raise ValueError(f"{what} must be non-empty: found 0 samples.")
    _core.check_finite(column, what, core_context())
    return column


def _convert(values: Array, what: str, dtype: DTypeLike, copy: bool) -> Array:
    with np.errstate(over="ignore"):
        converted = values.astype(check.result_type(dtype), copy=copy)
    if converted.itemsize < values.itemsize:
        _core.check_finite(converted, what, core_context())
    return converted


def validate_degree(degree: Any) -> None:
    """Raise ValueError unless `degree` is an integer from 1 to 100."""
    check_degree("degree", degree)


def validate_x(
    X: Any, *, dtype: DTypeLike = np.float64, copy: bool = True, check_input: bool = True
) -> tuple[Array, Array | None]:
    """`X` as a finite 2-D array, and its column names or None. It is checked whatever `check_input` says."""
    table, names = read_features(X)
    _core.check_finite(table, "X", core_context(names=names))
    matrix = as_matrix(table)
    labels = None if names is None else np.array(names, dtype=object)
    return _convert(matrix, "X", dtype, copy and matrix is table), labels


def validate_y(
    y: Any, *, dtype: DTypeLike = np.float64, copy: bool = True, check_input: bool = True
) -> Array:
    """`y` as a finite 1-D array. It is checked whatever `check_input` says."""
    return _convert(_finite_column(y, "y"), "y", dtype, copy)


def validate_xy_lengths(X: Any, y: Any) -> None:
    """Raise ValueError unless `X` and `y` have the same number of rows."""
    check_lengths(len(X), len(y))
