"""The columns of polars frames, by polars' own conversions. Import this only for polars data."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from .coded import FEW_ROWS, Cells, Coded, from_categories, from_few_cells, objects
from .containers import Array, Wanted
from .frames import from_polars

_AS_THEY_ARE = frozenset((pl.Float64, pl.Float32, pl.Datetime, pl.Date, pl.Duration))
_TOO_WIDE = ("Int128", "UInt128", "Decimal")


def _from_categorical(column: Any, declared: bool) -> Coded:
    physical = column.to_physical()
    # Categories may be shared by every column in the process, so only the codes tell which of them matter.
    count = (physical.max() or 0) + (physical.null_count() < len(physical))
    if physical.null_count():
        physical = physical.cast(pl.Int16 if count <= np.iinfo(np.int16).max else pl.Int64).fill_null(-1)
    categories = getattr(column.dtype, "categories", None)
    if categories is None:
        # Before polars 1.32, they belong to the column.
        categories = column.cat.get_categories()

    def take(used: Array) -> list[str]:
        if isinstance(categories, pl.Series):
            return list(categories.gather(used).to_list())
        return [categories[code] or "" for code in used.tolist()]

    return from_categories(physical.to_numpy(), count, take, declared)


def _cells(column: Any, want: Wanted) -> Cells:
    # Asking an Enum for its dtype copies all of its categories, so a few rows are tried without it.
    is_short = want == "levels" and len(column) <= FEW_ROWS
    if is_short and (coded := from_few_cells(column.to_list(), declared=True)):
        return coded
    kind = type(column.dtype)
    values: Array
    if kind in _AS_THEY_ARE:
        values = column.to_numpy()
    elif kind is pl.Categorical or kind is pl.Enum:
        return _from_categorical(column, declared=True)
    elif kind is pl.Time:
        values = column.to_physical().cast(pl.Duration("ns")).to_numpy()
    elif not (kind.is_numeric() or kind is pl.Boolean) or (want == "levels" and kind.__name__ in _TOO_WIDE):
        values = objects(column.to_list())
    elif column.null_count():
        values = np.ma.array(from_polars(column.fill_null(strategy="zero")), mask=column.is_null().to_numpy())
    else:
        values = from_polars(column)
    return values


def _private_categorical() -> Any:
    """A type whose categories stay out of those that the whole process shares."""
    return pl.Categorical(pl.Categories.random()) if hasattr(pl, "Categories") else pl.Categorical


def _factorised(columns: Sequence[Any], wanted: Sequence[Wanted]) -> dict[int, Coded]:
    """The columns of strings, by position. One query converts them all, so that polars uses its threads."""
    strings = {
        str(position): column
        for position, (column, want) in enumerate(zip(columns, wanted))
        if want != "ignored" and type(column.dtype) is pl.String
    }
    if not strings:
        return {}
    coded = pl.DataFrame(strings).select(pl.col(name).cast(_private_categorical()) for name in strings)
    return {int(column.name): _from_categorical(column, declared=False) for column in coded.get_columns()}


def polars_columns(frame: Any, wanted: Sequence[Wanted]) -> list[Cells | None]:
    """Each column, or None where it is ignored."""
    columns = frame.get_columns()
    strings = _factorised(columns, wanted) if frame.height > FEW_ROWS else {}
    return [
        None if want == "ignored" else strings.get(position) or _cells(column, want)
        for position, (column, want) in enumerate(zip(columns, wanted))
    ]
