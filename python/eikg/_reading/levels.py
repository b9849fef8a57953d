"""What one cell of a raw table is, and the text by which it is matched as a level."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from datetime import date, datetime, timedelta
from decimal import Decimal
from functools import lru_cache
from numbers import Integral, Real
from typing import Any, Literal

import numpy as np

from .containers import Array
from .times import is_time_type, seconds_of

Role = Literal["gap", "number", "time", "text", "other"]
_LETTERS: list[tuple[str, Any]] = [
    ("b", (bool, np.bool_)),
    ("M", datetime),
    ("D", date),
    ("m", timedelta),
    ("i", Integral),
    ("f", Real),
]
_GAP_TYPES = ("NoneType", "NAType", "NaTType", "MaskedConstant")


@lru_cache
def role_of_type(kind: type) -> Role:
    """The role of the cells of this type, apart from NaN and NumPy's NaT."""
    if kind.__name__ in _GAP_TYPES:
        return "gap"
    if issubclass(kind, (str, bytes)):
        return "text"
    # Times come first, because NumPy counts a duration as an integer.
    if is_time_type(kind):
        return "time"
    return "number" if issubclass(kind, (Real, Decimal, np.bool_)) else "other"


def role_of(cell: Any) -> Role:
    kind: type = type(cell)
    role = role_of_type(kind)
    return "gap" if role in ("number", "time") and cell != cell else role


def _number_text(cell: Any) -> str:
    if isinstance(cell, (bool, np.bool_)):
        return str(bool(cell))
    if cell not in (math.inf, -math.inf) and cell == int(cell):
        return str(int(cell))
    # These are the fewest digits that identify the number in its own precision.
    return repr(float(np.format_float_scientific(cell) if isinstance(cell, np.floating) else cell))


def level_text(cell: Any) -> str | None:
    """The same text for equal values of any type, and None for a gap."""
    if isinstance(cell, str):
        # A subclass, such as an enumeration, may print as something other than its value.
        return str.__str__(cell)
    role = role_of(cell)
    if role == "gap":
        return None
    if role == "text":
        return str(cell, "utf-8", "backslashreplace")
    if role == "other":
        return str(cell)
    return _number_text(seconds_of(cell) if role == "time" else cell)


def level_type(values: Array) -> str:
    """NumPy's letter for the type of the values, also where they are objects. It is "D" for dates."""
    if values.dtype != object:
        return "D" if values.dtype == "datetime64[D]" else values.dtype.kind
    cells = (cell for cell in values if role_of(cell) != "gap")
    if isinstance(first := next(cells, ""), str):
        return "O"
    types = {type(first), *map(type, cells)}
    if len({issubclass(own, (bool, np.bool_)) for own in types}) > 1:
        return "O"
    return next((letter for letter, kind in _LETTERS if all(issubclass(own, kind) for own in types)), "O")


def level_values(texts: Sequence[str | None], letter: str) -> list[Any]:
    """The reverse of `level_text`, given the `level_type` of the values."""
    readers: dict[str, Callable[[str], Any]] = {
        **dict.fromkeys("iu", int),
        "f": float,
        "b": "True".__eq__,
        "M": lambda text: datetime(1970, 1, 1) + timedelta(seconds=float(text)),
        "D": lambda text: date(1970, 1, 1) + timedelta(seconds=float(text)),
        "m": lambda text: timedelta(seconds=float(text)),
    }
    read = readers.get(letter, str)
    return [None if text is None else read(text) for text in texts]
