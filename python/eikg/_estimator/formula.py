"""What stands around the core's formula: its inputs' names, the lines that convert raw cells, and its notes.

A column's name is the user's text, and must never become code.
"""

from __future__ import annotations

import keyword
import math
import unicodedata
from collections import Counter
from typing import Literal, NamedTuple

from .. import _core
from .fitted import Fitted

Style = Literal["python", "numpy", "latex"]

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
_COLUMN_CONVERSIONS = {
    "number": "np.asarray({}, float)",
    "time": "np.array([to_seconds(v) if v == v else None for v in {}], float)",
    "levels": "np.array([to_level(v) for v in {}], object)",
}


class Formula(str):
    """The text of a formula. A notebook shows it as lines, or typesets it if it is LaTeX."""

    #: The most that rounding moved a prediction: 0 without rounding, and None if it was not tried.
    rounding_error: float | None = 0.0

    def __repr__(self) -> str:
        return str(self)

    def _repr_latex_(self) -> str | None:
        return f"$${self}$$" if self.startswith("\\begin") else None


class Rounding(NamedTuple):
    digits: int
    move: _core.RoundingMove | None
    is_on_given_rows: bool

    def notes(self) -> list[str]:
        start = f"Rounded to {self.digits} digits."
        if self.move is None:
            return [f"{start} Pass X to see how far that moves the predictions."]
        rows = "of X" if self.is_on_given_rows else "that are spread over the training ranges"
        return [
            f"{start} That moves predictions by up to {self.move['largest']:.2g}, "
            f"and by {self.move['median']:.2g} in the median,",
            f"on {self.move['rows']} rows {rows}.",
        ]


def _preamble(kinds: list[str], inputs: list[str], style: Style) -> str:
    """The lines that turn raw cells into what the core's text expects."""
    helpers = [_TO_SECONDS] * ("levels" in kinds or "time" in kinds) + [_TO_LEVEL] * ("levels" in kinds)
    if style == "numpy":
        lines = [
            f"{name} = {_COLUMN_CONVERSIONS[kind].format(name)}\n"
            for name, kind in zip(inputs, kinds)
            if kind != "ignored"
        ]
        return "\n".join(["import numpy as np\n", *helpers, "".join(lines)])
    lines = [
        f"{name} = {_CONVERSIONS[kind]}({name})\n"
        for name, kind in zip(inputs, kinds)
        if kind in _CONVERSIONS
    ]
    return "\n".join([*helpers, "".join(lines)]) if lines else ""


def _is_safe(name: str, reserved: set[str]) -> bool:
    # Python folds identifiers to NFKC, so a name that changes under it would not be found.
    plain = name.isidentifier() and unicodedata.normalize("NFKC", name) == name
    return plain and name not in reserved and not name.startswith("__")


def _inputs(fitted: Fitted, style: Style) -> tuple[list[str], str]:
    """An identifier for each column, and the comment that explains them."""
    names, inputs = fitted.names, [f"x{j}" for j in range(fitted.width)]
    if names is None:
        return inputs, "# x0, x1, ... are the columns of X, in order.\n"
    uses, reserved = Counter(names), _RESERVED if fitted.kinds is None else _RESERVED_FOR_RAW
    if style == "numpy":
        reserved = {*reserved, "np", "float", "object"}
    mixed = [
        name if uses[name] == 1 and _is_safe(name, reserved) else other for name, other in zip(names, inputs)
    ]
    if len(set(mixed)) == len(mixed):
        inputs = mixed
    legend = "".join(f"#   {ours} = {name!r}\n" for ours, name in zip(inputs, names) if ours != name)
    # Python reads "coding:" in a file's first two lines as its encoding, so no name may stand there.
    return inputs, f"# Columns that go by other names here:\n#\n{legend}" if legend else ""


def write_formula(fitted: Fitted, style: Style, rounding: Rounding | None = None) -> Formula:
    digits, notes = (rounding.digits, rounding.notes()) if rounding else (None, [])
    if style == "latex":
        rows = [
            _core.formula(fitted.model, fitted.labels(), style, digits),
            *(f"&\\text{{{note}}}" for note in notes),
        ]
        formula = Formula("\\begin{aligned}\n" + " \\\\\n".join(rows) + "\n\\end{aligned}")
    else:
        inputs, legend = _inputs(fitted, style)
        preamble = _preamble(fitted.kinds or ["number"] * fitted.width, inputs, style)
        comments = "".join(f"# {note}\n" for note in notes)
        formula = Formula(comments + legend + preamble + _core.formula(fitted.model, inputs, style, digits))
    if rounding:
        formula.rounding_error = rounding.move["largest"] if rounding.move else None
    return formula
