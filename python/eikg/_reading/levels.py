"""What one cell of a raw table is, and the text by which it is matched as a level."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from datetime import datetime, timedelta
from decimal import Decimal
from functools import lru_cache
from numbers import Real
from typing import Any, Literal

import numpy as np

from .times import is_time_type, seconds_of

Role = Literal["gap", "number", "time", "text", "other"]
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


def level_values(texts: Sequence[str | None], level_type: str) -> list[Any]:
    """The reverse of `level_text`, given NumPy's letter for the type that the values had."""
    readers: dict[str, Callable[[str], Any]] = {
        **dict.fromkeys("iu", int),
        "f": float,
        "b": "True".__eq__,
        "M": lambda text: datetime(1970, 1, 1) + timedelta(seconds=float(text)),
        "m": lambda text: timedelta(seconds=float(text)),
    }
    read = readers.get(level_type, str)
    return [None if text is None else read(text) for text in texts]
