"""Warnings, pointed at the user's line."""

from __future__ import annotations

import sys
import warnings
from collections.abc import Sequence
from types import FrameType
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from . import _core


class ExtrapolationWarning(UserWarning):
    """Some predictions were held to the band around the training targets."""

    __module__ = "eikg"


class UnseenValueWarning(UserWarning):
    """Some rows have gaps or new levels, where the training rows gave no reason to expect them."""

    __module__ = "eikg"


def warn(message: str, category: type[Warning]) -> None:
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame is not None and frame.f_globals.get("__name__", "").startswith("eikg."):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


def warn_unseen(columns: Sequence[_core.Unexpected], names: Sequence[str] | None) -> None:
    places = []
    for found in columns:
        counts = ((found.gaps, "a gap"), (found.new_levels, "a new level"))
        rows = " and ".join(
            f"{count} {'row' if count == 1 else 'rows'} with {what}" for count, what in counts if count
        )
        name = f" ({names[found.column]!r})" if names else ""
        places.append(f"column {found.column}{name} has {rows}")
    warn(
        f"X has values that the fit gave no reason to expect: {'; '.join(places)}. They get the average "
        "effect of their column. Check how those cells were read and spelled, or fit again with such rows.",
        UnseenValueWarning,
    )


def warn_underflow(columns: Sequence[int], names: Sequence[str] | None) -> None:
    named = f" ({', '.join(repr(names[j]) for j in columns)})" if names else ""
    warn(
        f"Nonzero values underflowed to zero in the scaled powers of columns {list(columns)}{named}. "
        "They are tiny beside the largest in their column: transform it, or use fewer layers.",
        RuntimeWarning,
    )
