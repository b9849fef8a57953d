"""Dates, times and durations as seconds, with the same bits in every unit, time zone and library.

Whole seconds and their fraction are found exactly, and only then added, so the unit leaves no trace.
"""

from __future__ import annotations

from datetime import date, datetime, time, timedelta, timezone
from typing import Any

import numpy as np

from .containers import Array

_TICKS_PER_SECOND = {"ms": 10**3, "us": 10**6, "ns": 10**9, "ps": 10**12, "fs": 10**15, "as": 10**18}
_SECONDS_PER_DAY = 86_400
_EPOCH = datetime(1970, 1, 1, tzinfo=timezone.utc)


def is_time_type(kind: type) -> bool:
    return (
        issubclass(kind, (np.datetime64, np.timedelta64, date, time, timedelta)) or kind.__name__ == "Period"
    )


def seconds_in(values: Array) -> Array:
    """An array of datetime64 as seconds since 1970, or one of timedelta64 as seconds. NaT becomes NaN."""
    unit = np.datetime_data(values.dtype)[0]
    unit = unit if unit in _TICKS_PER_SECOND else "s"
    ticks = values.astype(f"{values.dtype.kind}8[{unit}]", copy=False).view(np.int64)
    per_second = _TICKS_PER_SECOND.get(unit, 1)
    whole = ticks // per_second
    seconds: Array = whole + (ticks - whole * per_second) / per_second
    seconds[np.isnat(values)] = np.nan
    return seconds


def seconds_of(cell: Any) -> float:
    """One time. A naive one is in UTC, a date is its midnight, and a period is its start."""
    cell = getattr(cell, "start_time", cell)
    # pandas keeps nanoseconds, which the standard library would drop.
    cell = getattr(cell, "asm8", cell)
    if isinstance(cell, np.generic):
        return float(seconds_in(np.array([cell]))[0])
    if isinstance(cell, time):
        cell = datetime.combine(_EPOCH, cell)
    elif isinstance(cell, date) and not isinstance(cell, datetime):
        cell = datetime.combine(cell, time())
    if isinstance(cell, datetime):
        cell = cell.replace(tzinfo=cell.tzinfo or timezone.utc) - _EPOCH
    return float(cell.days * _SECONDS_PER_DAY + cell.seconds + cell.microseconds / _TICKS_PER_SECOND["us"])
