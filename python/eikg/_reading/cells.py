"""Turns cells into numbers, or names the cell that is not one. The core finds NaN and infinity."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from numbers import Complex
from typing import Any, NoReturn

import numpy as np

from .containers import Array, is_lazy, unwrapped
from .levels import role_of_type
from .pairing import in_memory
from .times import is_time_type

READ_IN_PLACE = frozenset(np.dtype(code) for code in "dfbBhHiIlLqQ?")
_PLAIN = frozenset((list, tuple, np.ndarray, float, int))
_RAW_HINT = " KolmogorovGaborRegressor and PolynomialPursuitRegressor take text, dates and gaps as they are."


def _hint(what: str) -> str:
    return _RAW_HINT if what == "X" else ""


def point_to_raw_models(error: ValueError) -> None:
    """Adds to the core's refusal of a gap in X, since the core knows no Python class."""
    if "X contains NaN or infinite values: NaN" in str(error):
        error.args = (f"{error}{_RAW_HINT}",)


def _place(index: tuple[Any, ...], column: str) -> str:
    column = column or (f", column {index[1]}" if len(index) > 1 else "")
    return f"row {index[0] if index else 0}{column}"


def refuse_cell(what: str, cell: Any, place: str) -> NoReturn:
    if isinstance(cell, Complex) and not isinstance(cell, np.timedelta64):
        raise ValueError(f"Complex data not supported: {what} has {cell!r} at {place}. Pass real numbers.")
    if isinstance(cell, (str, bytes)):
        raise ValueError(
            f"{what} contains text: {cell!r} at {place}. Convert it to a number, or encode the column."
            f"{_hint(what)}"
        )
    if is_time_type(type(cell)):
        raise ValueError(
            f"{what} contains dates or times: {cell!r} at {place}. Convert the column to a number, such as "
            f"days since a start, or drop it.{_hint(what)}"
        )
    # scikit-learn's checks look for "argument must be", "string" and "number", in that order.
    raise TypeError(
        f"{what} has a cell of type {type(cell).__name__} at {place}. This argument must be free of strings "
        "and other objects: encode that column as numbers, or drop it."
    )


def _from_objects(values: Array, what: str, column: str) -> Array:
    kinds = set(map(type, values.flat))
    missing = {kind for kind in kinds if role_of_type(kind) == "gap"}
    refused = {kind for kind in kinds - missing if role_of_type(kind) != "number"}
    if refused:
        cells = ((index, cell) for index, cell in np.ndenumerate(values) if type(cell) in refused)
        index, cell = next(cells)
        refuse_cell(what, cell, _place(index, column))
    if missing:
        values = np.array([np.nan if type(cell) in missing else cell for cell in values.flat]).reshape(
            values.shape
        )
    try:
        return values.astype(np.float64)
    except OverflowError as error:
        raise ValueError(f"{what}{column} holds a number too large for float64. Rescale it.") from error


def _refuse_masked(values: Any, what: str, column: str, row: tuple[int, ...] = ()) -> None:
    if isinstance(values, np.ma.MaskedArray) and values.dtype.names is None and np.ma.is_masked(values):
        index = (*row, *np.unravel_index(np.argmax(np.ma.getmaskarray(values)), values.shape))
        raise ValueError(
            f"{what} has a masked cell at {_place(index, column)}. Drop that row, or fill it in.{_hint(what)}"
        )


def _with_gaps_shown(values: Any) -> Any:
    """Arrow's own conversion gives a null in a dictionary array some other row's value."""
    has_nulls = hasattr(values, "to_pylist") and bool(getattr(values, "null_count", None))
    return values.to_pylist() if has_nulls else values


def _with_none_for_masked(cells: Any) -> Any:
    if not isinstance(cells, np.ma.MaskedArray) or cells.ndim != 1:
        return cells
    return [None if cell is np.ma.masked else cell for cell in cells]


def _for_numpy(values: Any, what: str) -> Any:
    """Another library's container, in a form that NumPy converts with no gap hidden and no type refused."""
    values = unwrapped(values)
    if is_lazy(values):
        values = in_memory({what: values})[what]
    if hasattr(values, "toarray") or hasattr(values, "nnz"):
        raise TypeError(f"{what} is sparse, and dense data is required. Pass {what}.toarray().")
    if (polars := sys.modules.get("polars")) and isinstance(values, polars.Series):
        from .frames import from_polars

        return from_polars(values)
    return _with_gaps_shown(values)


def as_array(
    values: Any, what: str, column: str = "", keep_gaps: bool = False, keep_types: bool = False
) -> Array:
    """`values` as an array of any dtype.

    Masked cells are refused unless `keep_gaps`. With `keep_types`, each cell of a list keeps its own type.
    """
    given = values if type(values) is list else _for_numpy(values, what)
    if isinstance(given, (list, Sequence)) and not isinstance(given, memoryview):
        # NumPy would drop the masks and nulls of single rows.
        kinds = set(map(type, given)) - _PLAIN
        if kinds and any(hasattr(kind, "mask") or hasattr(kind, "to_pylist") for kind in kinds):
            if keep_gaps:
                given = [_with_none_for_masked(cells) for cells in given]
            for row, cells in enumerate(given):
                _refuse_masked(cells, what, column, (row,))
            given = list(map(_with_gaps_shown, given))
    try:
        array = np.asanyarray(given)
    except ValueError as error:
        raise ValueError(f"{what} is not a table whose rows have one length: {error}") from error
    if (keep_types or array.dtype.kind in "USm") and isinstance(given, (list, tuple)):
        # One string turns every number of a list into text, which would hide the cell at fault.
        return np.asarray(given, dtype=object)
    if type(array) is np.ndarray:
        return array
    if keep_gaps and np.ma.is_masked(array):
        return np.ma.array(np.asarray(array), mask=np.ma.getmaskarray(array))
    _refuse_masked(array, what, column)
    return np.asarray(array)


def numeric(values: Any, what: str, column: str = "") -> Array:
    """`values` as an array that the core can read, copied only if it must be."""
    array: Array = values if type(values) is np.ndarray else as_array(values, what, column)
    if array.dtype in READ_IN_PLACE:
        return array
    if array.dtype.kind in "fiu" or array.size == 0:
        with np.errstate(over="ignore"):
            return array.astype(np.float64)
    if array.dtype.kind != "O":
        refuse_cell(what, array.flat[0], _place((0,) * array.ndim, column))
    return _from_objects(array, what, column)
