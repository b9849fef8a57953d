"""The columns of pandas frames, by pandas' own conversions. Import this only for pandas data."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from .coded import FEW_ROWS, Cells, Coded, decoded, from_categories, from_few_cells
from .containers import Array, Wanted
from .frames import split_frame

_NULLABLE = (pd.arrays.IntegerArray, pd.arrays.FloatingArray, pd.arrays.BooleanArray)


def _categories(index: Any) -> Array | list[str]:
    texts: list[str] = index.tolist()
    return texts if set(map(type, texts)) == {str} else decoded(_cells(index.array))


def _from_categorical(column: Any) -> Coded:
    codes, index = column.codes, column.categories
    if len(codes) <= FEW_ROWS:
        cells = [None if code < 0 else index[code] for code in codes.tolist()]
        if coded := from_few_cells(cells, declared=True):
            return coded
    return from_categories(codes, len(index), lambda used: _categories(index.take(used)), declared=True)


def _cells(column: Any) -> Cells:
    """One of pandas' arrays."""
    if isinstance(column, pd.Categorical):
        return _from_categorical(column)
    if isinstance(column, pd.arrays.ArrowExtensionArray):
        from .raw_arrow import arrow_cells

        return arrow_cells(column.__arrow_array__())
    if isinstance(column, _NULLABLE):
        kind = column.dtype.numpy_dtype
        return np.ma.array(column.to_numpy(kind, na_value=kind.type(0)), mask=column.isna())
    if isinstance(column, pd.arrays.PeriodArray):
        column = column.to_timestamp(how="start")
    elif isinstance(column.dtype, pd.DatetimeTZDtype):
        column = column.tz_convert(None)
    return np.asarray(column)


def pandas_columns(frame: Any, wanted: Sequence[Wanted]) -> Array | list[Cells | None]:
    """Each column, or None where it is ignored. Numbers of one type may come as one matrix."""
    types = frame.dtypes.tolist()
    # A categorical type is never hashed or compared here, since that reads all of its categories.
    if all(isinstance(kind, np.dtype) and kind.kind in "fiub" for kind in types):
        is_small_block = len(frame) <= FEW_ROWS and len(set(types)) == 1
        numbers: Array | list[Cells | None] = (
            frame.to_numpy() if is_small_block else split_frame(frame, "X")[1]
        )
        return numbers
    return [
        None if want == "ignored" else _cells(column.array)
        for (_, column), want in zip(frame.items(), wanted)
    ]
