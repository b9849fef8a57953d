"""From what users hold to what the core reads in place. The core itself finds NaN and infinity."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from datetime import date, time, timedelta
from decimal import Decimal
from numbers import Complex, Real
from typing import Any, NoReturn, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ._labels import LabelTally
from ._sklearn import DataConversionWarning
from ._warnings import warn

Array: TypeAlias = NDArray[Any]
# A matrix, or the columns of a frame.
Table: TypeAlias = Array | tuple[Array, ...]
Names: TypeAlias = tuple[str, ...] | None
# X, y and the weights.
Arrays: TypeAlias = tuple[Table, Table, Array | None]

ROW_ARGUMENTS = ("X", "y", "sample_weight")
# For a call of the core with the usual threads, no column names and no progress bar.
NO_CONTEXT = (None, None, None)

_READ_IN_PLACE = frozenset(np.dtype(code) for code in "dfbBhHiIlLqQ?")
_NUMBERS = (Real, Decimal, np.bool_)
_PLAIN = frozenset((list, tuple, np.ndarray, float, int))
_MISSING = ("NoneType", "NAType", "MaskedConstant")


def shape(table: Table) -> tuple[int, ...]:
    return (len(table[0]) if table else 0, len(table)) if isinstance(table, tuple) else table.shape


def is_lazy(values: Any) -> bool:
    """Whether it is a Dask array, frame or series."""
    return hasattr(type(values), "to_delayed")


def unwrapped(values: Any) -> Any:
    """The frame or series inside an eager one of narwhals. Anything else comes back as it is."""
    kind = type(values)
    return values.to_native() if hasattr(kind, "to_native") and not hasattr(kind, "collect") else values


def in_memory(parts: dict[str, Any]) -> dict[str, Any]:
    """Arguments that describe the same rows, with wrappers removed and Dask collections computed."""
    parts = {what: unwrapped(part) for what, part in parts.items()}
    if any(map(is_lazy, parts.values())):
        from ._partitions import gather

        return gather(parts)
    return parts


def paired(**parts: Any) -> tuple[Any, ...]:
    """The arguments in memory, unless two of them hold the same pandas labels in different orders."""
    parts = in_memory(parts)
    LabelTally(parts).check()
    return tuple(parts.values())


def check_pairing(X: Any, **others: Any) -> tuple[Any, ...]:
    """`paired` for `X` and what belongs to its rows. Go on with the result, so that Dask computes once."""
    parts = (X, *others.values())
    for part in parts:
        if part is not None and type(part) is not np.ndarray:
            return paired(X=X, **others)
    return parts


def as_matrix(table: Table) -> Array:
    return np.column_stack(table) if isinstance(table, tuple) else table


def _place(index: tuple[Any, ...], column: str) -> str:
    column = column or (f", column {index[1]}" if len(index) > 1 else "")
    return f"row {index[0] if index else 0}{column}"


def _refuse_cell(what: str, cell: Any, place: str) -> NoReturn:
    if isinstance(cell, Complex) and not isinstance(cell, np.timedelta64):
        raise ValueError(f"Complex data not supported: {what} has {cell!r} at {place}. Pass real numbers.")
    if isinstance(cell, (str, bytes)):
        raise ValueError(
            f"{what} contains text: {cell!r} at {place}. Convert it to a number, or encode the column."
        )
    if (
        isinstance(cell, (np.datetime64, np.timedelta64, date, time, timedelta))
        or type(cell).__name__ == "Period"
    ):
        raise ValueError(
            f"{what} contains dates or times: {cell!r} at {place}. Convert the column to a number, such as "
            "days since a start, or drop it."
        )
    # scikit-learn's checks look for "argument must be", "string" and "number", in that order.
    raise TypeError(
        f"{what} has a cell of type {type(cell).__name__} at {place}. This argument must be free of strings "
        "and other objects: encode that column as numbers, or drop it."
    )


def _from_objects(values: Array, what: str, column: str) -> Array:
    kinds = set(map(type, values.flat))
    missing = {kind for kind in kinds if kind.__name__ in _MISSING}
    refused = {kind for kind in kinds - missing if kind is np.timedelta64 or not issubclass(kind, _NUMBERS)}
    if refused:
        cells = ((index, cell) for index, cell in np.ndenumerate(values) if type(cell) in refused)
        index, cell = next(cells)
        _refuse_cell(what, cell, _place(index, column))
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
            f"{what} has a masked cell at {_place(index, column)}. Drop that row, or fill it in."
        )


def _with_gaps_shown(values: Any) -> Any:
    """Arrow's own conversion gives a null in a dictionary array some other row's value."""
    has_nulls = hasattr(values, "to_pylist") and bool(getattr(values, "null_count", None))
    return values.to_pylist() if has_nulls else values


def _for_numpy(values: Any, what: str) -> Any:
    """Another library's container, in a form that NumPy converts with no gap hidden and no type refused."""
    values = unwrapped(values)
    if is_lazy(values):
        values = in_memory({what: values})[what]
    if hasattr(values, "toarray") or hasattr(values, "nnz"):
        raise TypeError(f"{what} is sparse, and dense data is required. Pass {what}.toarray().")
    if (polars := sys.modules.get("polars")) and isinstance(values, polars.Series):
        from ._frames import from_polars

        return from_polars(values)
    return _with_gaps_shown(values)


def _as_array(values: Any, what: str, column: str) -> Array:
    given = values if type(values) is list else _for_numpy(values, what)
    if isinstance(given, (list, Sequence)) and not isinstance(given, memoryview):
        # NumPy would drop the masks and nulls of single rows.
        kinds = set(map(type, given)) - _PLAIN
        if kinds and any(hasattr(kind, "mask") or hasattr(kind, "to_pylist") for kind in kinds):
            for row, cells in enumerate(given):
                _refuse_masked(cells, what, column, (row,))
            given = list(map(_with_gaps_shown, given))
    try:
        array = np.asanyarray(given)
    except ValueError as error:
        raise ValueError(f"{what} is not a table whose rows have one length: {error}") from error
    if array.dtype.kind in "US" and isinstance(given, (list, tuple)):
        # One string turns every number of a list into text, which would hide the cell at fault.
        return np.asarray(given, dtype=object)
    if type(array) is np.ndarray:
        return array
    _refuse_masked(array, what, column)
    return np.asarray(array)


def numeric(values: Any, what: str, column: str = "") -> Array:
    """`values` as an array that the core can read, copied only if it must be."""
    array: Array = values if type(values) is np.ndarray else _as_array(values, what, column)
    if array.dtype in _READ_IN_PLACE:
        return array
    if array.dtype.kind in "fiu" or array.size == 0:
        with np.errstate(over="ignore"):
            return array.astype(np.float64)
    if array.dtype.kind != "O":
        _refuse_cell(what, array.flat[0], _place((0,) * array.ndim, column))
    return _from_objects(array, what, column)


def _named_columns(values: Any, what: str) -> tuple[Table, tuple[str, ...]] | None:
    """The columns of a frame or structured array, and their names."""
    if isinstance(values, np.ndarray):
        if values.dtype.names is None or values.ndim != 1:
            return None
        names, columns = values.dtype.names, [values[name] for name in values.dtype.names]
    elif hasattr(type(values), "columns"):
        from ._frames import split_frame

        names, columns = split_frame(unwrapped(values), what)
        if isinstance(columns, np.ndarray):
            return numeric(columns, what), names
    else:
        return None
    checked = []
    for position, (name, column) in enumerate(zip(names, columns)):
        if type(column) is not np.ndarray or column.dtype not in _READ_IN_PLACE:
            column = numeric(column, what, f", column {position} ({name!r})")
        if column.ndim != 1:
            raise ValueError(f"Column {name!r} of {what} has several values per row. Split it into columns.")
        checked.append(column)
    return tuple(checked), names


def read_features(X: Any) -> tuple[Table, Names]:
    if type(X) is np.ndarray and X.ndim == 2 and X.dtype in _READ_IN_PLACE and X.size:
        return X, None
    table, names = _named_columns(X, "X") or (numeric(X, "X"), None)
    size = shape(table)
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
    return table, names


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
    if type(values) is np.ndarray and values.ndim == 1 and values.dtype in _READ_IN_PLACE:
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


def read_rows(X: Any, y: Any, sample_weight: Any, several_targets: bool = False) -> tuple[Arrays, Names]:
    """X, y and the weights, with y as a table of targets if there may be several."""
    X, y, sample_weight = check_pairing(X, y=y, sample_weight=sample_weight)
    return read_by_position(X, y, sample_weight, several_targets)


def read_by_position(
    X: Any, y: Any, sample_weight: Any, several_targets: bool = False
) -> tuple[Arrays, Names]:
    """`read_rows` for a caller that has compared the labels."""
    table, names = read_features(X)
    targets = (
        read_matrix(y, "y", column_if_1d=True) if several_targets else read_column(y, "y", warn_if_2d=True)
    )
    rows = shape(table)[0]
    check_lengths(rows, shape(targets)[0])
    return (table, targets, read_weights(sample_weight, rows)), names


def check_lengths(rows: int, targets: int) -> None:
    if rows != targets:
        raise ValueError(f"X and y row mismatch: X has {rows} rows and y has {targets}.")


def check_names(fitted: Names, given: Names) -> None:
    """Columns are matched by position, so where both sides have names, they must be the same."""
    if fitted is None or given is None or fitted == given:
        return
    message = "The feature names should match those that were passed during fit.\n"
    unseen, missing = sorted(set(given) - set(fitted)), sorted(set(fitted) - set(given))
    for title, names in (("unseen at fit time", unseen), ("seen at fit time, yet now missing", missing)):
        if names:
            listed = [*names[:5], "..."] if len(names) > 5 else names
            message += f"Feature names {title}:\n" + "".join(f"- {name}\n" for name in listed)
    if not unseen and not missing:
        message += "Feature names must be in the same order as they were in fit.\n"
    raise ValueError(f"{message}Select the {len(fitted)} features of feature_names_in_, in that order.")
