"""Turns one column of a raw table into numbers, seconds or codes, or names the cell that cannot be."""

from __future__ import annotations

from collections.abc import Hashable
from numbers import Complex
from typing import Any, NamedTuple, NoReturn

import numpy as np

from .. import _core
from .cells import numeric, refuse_cell
from .coded import Cells, Coded, decoded, from_strings, from_texts
from .containers import Array, Wanted
from .levels import Role, level_text, level_type, role_of, role_of_type
from .times import seconds_in, seconds_of

_ROLES: dict[str, Role] = {**dict.fromkeys("fiub", "number"), **dict.fromkeys("Mm", "time")}
_FOUND = {"text": "text", "time": "a date or time", "number": "a number"}
_PLURAL = {"text": "text", "time": "dates or times", "number": "numbers"}


class RawColumn(NamedTuple):
    values: Array
    kind: str
    levels: list[str] | None = None
    #: The `level_type` of the levels.
    level_type: str = "O"


def all_gaps(rows: int, want: Wanted) -> RawColumn:
    values = np.broadcast_to(np.nan, rows)
    if want == "levels":
        return RawColumn(values, "category", [])
    return RawColumn(values, "time" if want == "time" else "number")


def _refuse_object(cell: Any, place: str) -> NoReturn:
    if isinstance(cell, Complex):
        refuse_cell("X", cell, place)
    declare = ", name it in categorical_features" if isinstance(cell, Hashable) else ""
    raise TypeError(
        f"X has a cell of type {type(cell).__name__} at {place}. A cell must be a number, text, a time or a "
        f"gap. Convert that column{declare} or drop it."
    )


def _refuse_change(cell: Any, place: str, want: str) -> NoReturn:
    raise ValueError(
        f"X contains {_FOUND[role_of(cell)]}: {cell!r} at {place}, where the fit had {_PLURAL[want]}. "
        f"Convert the column to {_PLURAL[want]}, with gaps for the cells that have no value."
    )


def _without_mask(values: Array) -> Array:
    """The same cells, with NaN, NaT or None for those that are masked."""
    if not isinstance(values, np.ma.MaskedArray):
        return values
    data, mask, kind = np.asarray(values.data), np.ma.getmaskarray(values), values.dtype.kind
    if not mask.any():
        return data
    filled = data.astype(data.dtype if kind in "fMm" else np.float64 if kind in "iub" else object)
    filled[mask] = None
    return filled


def _texts(values: Array, column: str) -> list[str | None]:
    """The level of each cell."""
    if values.dtype.kind in "OcV":
        kinds = set(map(type, values))
        refused = {kind for kind in kinds if role_of_type(kind) == "other"}
        refused = {
            kind for kind in refused if issubclass(kind, (Complex, np.void)) or not issubclass(kind, Hashable)
        }
        if refused:
            row = next(row for row, cell in enumerate(values) if type(cell) in refused)
            _refuse_object(values[row], f"row {row}{column}")
    return list(map(level_text, values))


def _factorised(values: Array, column: str) -> Coded:
    if values.dtype.kind not in "fiubMmUS":
        values = _without_mask(values)
        coded = from_strings(values) if values.dtype.kind == "O" else None
        return coded or from_texts(_texts(values, column), declared=False)
    cells = np.asarray(values)
    if cells.dtype.kind in "US" or cells.itemsize > 8:
        distinct, codes = np.unique(cells, return_inverse=True)
    else:
        # Equal bits are equal values. Integers never become floats, which would merge long identifiers.
        codes, firsts = _core.factorise(np.require(cells.view(f"i{cells.itemsize}"), np.int64, ["C", "A"]))
        distinct = cells[firsts]
    if np.ma.is_masked(values):
        codes[np.ma.getmaskarray(values)] = -1
    return Coded(codes, distinct, False)


def _as_levels(cells: Cells, kind: str, column: str) -> RawColumn:
    codes, values, _ = cells if isinstance(cells, Coded) else _factorised(cells, column)
    if isinstance(values, list):
        return RawColumn(codes, kind, values, "O" if isinstance(cells, Coded) else level_type(cells))
    if values.dtype.kind in "iu" and not np.ma.is_masked(values):
        return RawColumn(codes, kind, list(map(str, values.tolist())), values.dtype.kind)
    texts = list(map(level_text, values))
    if None in texts:
        codes = np.where(np.array([text is None for text in texts])[codes], -1, codes.astype(np.int64))
    return RawColumn(codes, kind, [text or "" for text in texts], level_type(values))


def _from_objects(cells: Array, want: Wanted, column: str) -> RawColumn:
    if want is None and role_of(cells[0]) in ("text", "gap") and (coded := from_strings(cells)):
        return _as_levels(coded, "text", column)
    if want != "time" and all(role_of_type(kind) == "number" for kind in set(map(type, cells))):
        return RawColumn(numeric(cells, "X", column), "number")
    roles = list(map(role_of, cells))
    # The first row of each role, in the order of the rows.
    first = {role: roles.index(role) for role in dict.fromkeys(roles) if role != "gap"}
    if "other" in first:
        _refuse_object(cells[first["other"]], f"row {first['other']}{column}")
    for role, row in first.items():
        if want is not None and role != want:
            _refuse_change(cells[row], f"row {row}{column}", want)
    if "time" in first and len(first) > 1:
        row = next(row for role, row in first.items() if role != "time")
        raise ValueError(
            f"X mixes dates or times with {_PLURAL[roles[row]]}: {cells[row]!r} at row {row}{column}. "
            "Convert the column to times, or name it in categorical_features."
        )
    if not first:
        return all_gaps(len(cells), want)
    if "text" in first:
        return _as_levels(cells, "text", column)
    if "time" in first:
        seconds = [np.nan if role == "gap" else seconds_of(cell) for cell, role in zip(cells, roles)]
        return RawColumn(np.array(seconds), "time")
    return RawColumn(
        numeric(np.where([role == "gap" for role in roles], np.nan, cells), "X", column), "number"
    )


def read_raw_column(cells: Cells, want: Wanted, column: str) -> RawColumn:
    """`column` says in errors which one this is."""
    if want == "levels":
        return _as_levels(cells, "category", column)
    if want is None and isinstance(cells, Coded):
        return _as_levels(cells, "category" if cells.declared else "text", column)
    values = decoded(cells)
    if want is None and values.dtype.kind in "US":
        return _as_levels(values, "text", column)
    values = _without_mask(values)
    role = _ROLES.get(values.dtype.kind)
    if role is None:
        return _from_objects(values.astype(object, copy=False), want, column)
    numbers = seconds_in(values) if role == "time" else numeric(values, "X", column)
    if want is None or want == role:
        return RawColumn(numbers, role)
    present = np.flatnonzero(~np.isnan(numbers))
    if len(present):
        cell = values[present[0]]
        _refuse_change(cell.item() if role == "number" else cell, f"row {present[0]}{column}", want)
    return all_gaps(len(values), want)
