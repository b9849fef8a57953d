"""A column as codes into its distinct values, which is how the frame libraries hand over text."""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from .containers import Array

# Up to this many rows, taking the cells one by one is quicker than any call that converts a whole column.
FEW_ROWS = 8
# With this many rows to a category, converting them all is quicker than finding those that occur.
_ROWS_PER_CATEGORY = 256


class Coded(NamedTuple):
    # Positions in `values`. A negative one is a gap.
    codes: Array
    # An array, or a list of nothing but str. Values may repeat, and need not occur.
    values: Array | list[str]
    # Whether the column's type says that it is categorical.
    declared: bool


# A column that has left its library. An array may be masked, and may have any dtype.
Cells: TypeAlias = Array | Coded


def from_texts(texts: Sequence[str | None], declared: bool) -> Coded:
    """Cells that are each a str, or None for a gap."""
    known: dict[str, int] = {}
    codes = [-1 if text is None else known.setdefault(text, len(known)) for text in texts]
    return Coded(np.array(codes, np.int32), list(known), declared)


def from_few_cells(cells: list[Any], declared: bool) -> Coded | None:
    """A short column, if it holds only text."""
    return from_texts(cells, declared) if all(type(cell) is str or cell is None for cell in cells) else None


def from_categories(codes: Array, count: int, take: Callable[[Array], Any], declared: bool) -> Coded:
    """Codes into `count` categories, which `take` converts. Unused ones never cost more than the rows do."""
    if count * _ROWS_PER_CATEGORY <= len(codes):
        return Coded(codes, take(np.arange(count)), declared)
    if count > len(codes):
        used = np.unique(codes[codes >= 0])
        return Coded(np.where(codes < 0, -1, np.searchsorted(used, codes)), take(used), declared)
    # The last entry serves the gaps, whose code is -1.
    occurs = np.zeros(count + 1, bool)
    occurs[codes] = True
    used = np.flatnonzero(occurs[:count])
    if len(used) < count:
        renumbered = np.full(count + 1, -1, np.int32)
        renumbered[used] = np.arange(len(used))
        codes = renumbered[codes]
    return Coded(codes, take(used), declared)


def from_strings(cells: Array) -> Coded | None:
    """An array of objects, if pandas is there to factorise it and finds only text."""
    pandas = sys.modules.get("pandas")
    if pandas is None or len(cells) <= FEW_ROWS:
        return None
    try:
        codes, distinct = pandas.factorize(cells)
    except TypeError:
        return None
    # Other cells cannot be told apart by hashing, since True equals 1.
    return Coded(codes, distinct.tolist(), False) if set(map(type, distinct)) == {str} else None


def objects(cells: Sequence[Any]) -> Array:
    """One object per row, even where the cells are sequences themselves."""
    return np.fromiter(cells, object, len(cells))


def decoded(cells: Cells) -> Array:
    """The value in each row."""
    if not isinstance(cells, Coded):
        return cells
    values = objects(cells.values) if isinstance(cells.values, list) else cells.values
    if len(values) == 0:
        return np.full(len(cells.codes), np.nan)
    return np.ma.array(values[cells.codes], mask=cells.codes < 0)
