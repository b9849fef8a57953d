"""A formula's inputs: their names, and the lines that convert raw cells.

A column's name is the user's text, and must never become code.
"""

from __future__ import annotations

import keyword
import math
import unicodedata
from collections import Counter

from .. import _core
from .._reading.containers import Names

_RESERVED = {"y", "min", "max", "math", *dir(math), *keyword.kwlist}
_RESERVED_FOR_RAW = {
    *_RESERVED,
    *("is_gap", "to_level", "to_seconds", "float", "getattr", "hasattr", "int", "isinstance", "str"),
}
_TO_SECONDS = """\
def to_seconds(v):  # A time since 1970 UTC, a duration or a time of day. Other values stay as they are.
    from datetime import date, datetime, time, timedelta, timezone
    v, epoch = getattr(v, "start_time", v), datetime(1970, 1, 1, tzinfo=timezone.utc)
    if hasattr(v, "dtype") and v.dtype.kind in "Mm":
        v = v.astype(v.dtype.kind + "8[us]").item()
    if not isinstance(v, (date, time, timedelta)) or v != v:
        return v
    if not isinstance(v, (datetime, timedelta)):
        v = datetime.combine(epoch, v) if isinstance(v, time) else datetime.combine(v, time())
    if isinstance(v, datetime):
        v = (v if v.tzinfo else v.replace(tzinfo=timezone.utc)) - epoch
    return v.days * 86400 + v.seconds + (v.microseconds * 1000 + getattr(v, "nanoseconds", 0)) / 1e9
"""
_TO_LEVEL = """\
def to_level(v):  # The text of a level, or None for a gap.
    v = to_seconds(v)
    if isinstance(v, str) or str(v) in ("None", "nan", "NaN", "<NA>", "NaT"):
        return v if isinstance(v, str) else None
    if hasattr(v, "__float__") and str(v) not in ("True", "False", "inf", "-inf"):
        v = int(v) if v == int(v) else float(str(v))
    return str(v)
"""
_CONVERSIONS = {"time": "to_seconds", "levels": "to_level"}


def _preamble(kinds: list[str], inputs: list[str]) -> str:
    """The lines that turn the cells of a raw row into what the core's text expects."""
    lines = [
        f"{name} = {_CONVERSIONS[kind]}({name})\n"
        for name, kind in zip(inputs, kinds)
        if kind in _CONVERSIONS
    ]
    helpers = [_TO_SECONDS, _TO_LEVEL] if "levels" in kinds else [_TO_SECONDS]
    return "\n".join([*helpers, "".join(lines)]) if lines else ""


def _code(model: _core.Model, inputs: list[str]) -> str:
    return _preamble(model.column_kinds or [], inputs) + model.formula(inputs)


def _is_safe(name: str, reserved: set[str]) -> bool:
    # Python folds identifiers to NFKC, so a name that changes under it would not be found.
    plain = name.isidentifier() and unicodedata.normalize("NFKC", name) == name
    return plain and name not in reserved and not name.startswith("__")


def formula(model: _core.Model, names: Names) -> str:
    inputs = [f"x{j}" for j in range(model.width)]
    if names is None:
        return f"# x0, x1, ... are the columns of X, in order.\n{_code(model, inputs)}"
    uses, reserved = Counter(names), _RESERVED if model.column_kinds is None else _RESERVED_FOR_RAW
    mixed = [
        name if uses[name] == 1 and _is_safe(name, reserved) else other for name, other in zip(names, inputs)
    ]
    if len(set(mixed)) == len(mixed):
        inputs = mixed
    legend = "".join(f"#   {ours} = {name!r}\n" for ours, name in zip(inputs, names) if ours != name)
    # Python reads "coding:" in a file's first two lines as its encoding, so no name may stand there.
    return (f"# Columns that go by other names here:\n#\n{legend}" if legend else "") + _code(model, inputs)
