"""The columns of Arrow tables, by Arrow's own conversions. Import this only for Arrow data."""

from __future__ import annotations

from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import types

from .coded import FEW_ROWS, Cells, Coded, decoded, from_categories, from_texts, objects
from .containers import Array

_TEXT_TYPES = ("string", "large_string", "string_view")


def _to_numpy(column: Any) -> Array:
    values: Array = column.to_numpy(zero_copy_only=False)
    return values


def _categories(dictionary: Any) -> Array | list[str]:
    if str(dictionary.type) in _TEXT_TYPES and not dictionary.null_count:
        return list(_to_numpy(dictionary))
    return decoded(arrow_cells(dictionary))


def _from_dictionary(column: Any, declared: bool) -> Coded:
    if isinstance(column, pa.ChunkedArray):
        try:
            column = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
        except pa.ArrowException:
            # Arrow cannot join dictionaries that hold a null, or that together outgrow their type of code.
            column = column.cast(column.type.value_type).combine_chunks().dictionary_encode()
    codes, dictionary = column.indices, column.dictionary
    if codes.null_count or types.is_uint64(codes.type):
        codes = (codes if types.is_signed_integer(codes.type) else codes.cast(pa.int64())).fill_null(-1)
    if str(dictionary.type) == "string_view":
        # Arrow cannot take from views, which polars gives it.
        dictionary = dictionary.cast(pa.large_string())
    return from_categories(
        _to_numpy(codes), len(dictionary), lambda used: _categories(dictionary.take(used)), declared
    )


def arrow_cells(column: Any) -> Cells:
    """An array or a chunked array."""
    kind = column.type
    if types.is_floating(kind) or types.is_timestamp(kind) or types.is_date(kind) or types.is_duration(kind):
        return _to_numpy(column)
    if types.is_integer(kind) or types.is_boolean(kind):
        if not column.null_count:
            return _to_numpy(column)
        filled = column.fill_null(False if types.is_boolean(kind) else 0)
        return np.ma.array(_to_numpy(filled), mask=_to_numpy(column.is_null()))
    if types.is_dictionary(kind):
        return _from_dictionary(column, declared=True)
    if str(kind) in _TEXT_TYPES:
        if len(column) <= FEW_ROWS:
            return from_texts(column.to_pylist(), declared=False)
        return _from_dictionary(column.dictionary_encode(), declared=False)
    if types.is_time(kind):
        ticks = column.cast(pa.int32() if types.is_time32(kind) else pa.int64()).cast(pa.int64())
        return _to_numpy(ticks.cast(pa.duration(kind.unit)))
    if getattr(kind, "extension_name", "").startswith("pandas."):
        # Arrow itself would give a period as the number that stores it.
        return objects(list(column.to_pandas()))
    return objects(column.to_pylist())
