"""Brings the arguments that describe the same rows into memory, and checks that their rows pair up."""

from __future__ import annotations

from typing import Any

import numpy as np

from .containers import is_lazy, unwrapped
from .labels import LabelTally

ROW_ARGUMENTS = ("X", "y", "sample_weight")


def in_memory(parts: dict[str, Any]) -> dict[str, Any]:
    """Arguments that describe the same rows, with wrappers removed and Dask collections computed."""
    parts = {what: unwrapped(part) for what, part in parts.items()}
    if any(map(is_lazy, parts.values())):
        from .dask_blocks import gather

        return gather(parts)
    return parts


def paired(**parts: Any) -> tuple[Any, ...]:
    """The arguments in memory, unless two of them hold the same pandas labels in different orders."""
    parts = in_memory(parts)
    LabelTally(parts).check()
    return tuple(parts.values())


def check_pairing(X: Any, **others: Any) -> tuple[Any, ...]:
    """`paired` for `X` and what belongs to its rows. Go on with the result, so that Dask computes once."""
    parts = (X, *others.values())
    for part in parts:
        if part is not None and type(part) is not np.ndarray:
            return paired(X=X, **others)
    return parts


def check_lengths(rows: int, targets: int) -> None:
    if rows != targets:
        raise ValueError(f"X and y row mismatch: X has {rows} rows and y has {targets}.")
