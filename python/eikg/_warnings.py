"""Warnings, pointed at the user's line."""

from __future__ import annotations

import sys
import warnings
from collections.abc import Sequence
from types import FrameType


class ExtrapolationWarning(UserWarning):
    """Some predictions were held to the band around the training targets."""

    __module__ = "eikg"


def warn(message: str, category: type[Warning]) -> None:
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame is not None and frame.f_globals.get("__name__", "").startswith("eikg."):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


def warn_underflow(columns: Sequence[int], names: Sequence[str] | None) -> None:
    named = f" ({', '.join(repr(names[j]) for j in columns)})" if names else ""
    warn(
        f"Nonzero values underflowed to zero in the scaled powers of columns {list(columns)}{named}. "
        "They are tiny beside the largest in their column: transform it, or use fewer layers.",
        RuntimeWarning,
    )
