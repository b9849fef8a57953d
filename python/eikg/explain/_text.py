"""Numbers, cells and tables as short text."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import datetime
from typing import Any

import numpy as np

_MOST_LETTERS = 32
_WHOLE_NUMBERS = (1e3, 1e9)


def shortened(text: str, letters: int = _MOST_LETTERS) -> str:
    """One line, without the middle of a long text, since long names often differ at their ends."""
    text = " ".join(text.split())
    return text if len(text) <= letters else f"{text[: letters - letters // 3 - 1]}…{text[-(letters // 3) :]}"


def number(value: float, sign: str = "") -> str:
    return (
        f"{value:{sign}.0f}"
        if _WHOLE_NUMBERS[0] <= round(abs(value), 1) < _WHOLE_NUMBERS[1]
        else f"{value:{sign}.4g}"
    )


def cell(value: Any) -> str:
    if value is None or value != value:
        return "(gap)"
    if isinstance(value, (np.datetime64, datetime)):
        return str(np.array(value, "datetime64[m]")).replace("T", " ").removesuffix(" 00:00")
    return shortened(value) or repr(value) if isinstance(value, str) else number(value)


def table(rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows)]
    return "\n".join(
        "  ".join(text.ljust(width) for text, width in zip(row, widths)).rstrip() for row in rows
    )
