"""The `categorical_features` parameter: the columns that are levels, whatever their type."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

import numpy as np

from . import check
from .containers import Names, Wanted

Declared: TypeAlias = tuple[str, ...] | tuple[int, ...] | tuple[bool, ...] | None


def check_declared(value: Any) -> Declared:
    """Names, positions or a mask, as plain values that a file can hold."""
    # This text is the default of scikit-learn's boosting, and means there what None does here.
    if value is None or (isinstance(value, str) and value == "from_dtype"):
        return None
    # An iterator has no length, and would be used up by the first fit.
    is_collection = (
        isinstance(value, Iterable) and hasattr(value, "__len__") and getattr(value, "ndim", 1) == 1
    )
    if is_collection and not isinstance(value, (str, bytes, Mapping)):
        items = list(value)
        if all(isinstance(item, str) for item in items):
            return tuple(map(str, items))
        if all(isinstance(item, (bool, np.bool_)) for item in items):
            return tuple(map(bool, items))
        if all(map(check.is_integer, items)):
            return tuple(map(int, items))
    raise ValueError(
        "categorical_features must be None, or a list of column names, of positions, or of one bool for each "
        f"column, got {value!r}."
    )


def _positions(declared: tuple[Any, ...], width: int, names: Names) -> set[int]:
    if isinstance(declared[0], bool):
        if len(declared) != width:
            raise ValueError(
                f"categorical_features is a mask of {len(declared)} values, but X has {width} columns. "
                "Give one bool for each column."
            )
        return {position for position, flag in enumerate(declared) if flag}
    if isinstance(declared[0], str):
        if names is None:
            raise ValueError(
                "categorical_features holds names, but the columns of X have none. Give positions, or pass a "
                "data frame."
            )
        chosen = set(declared)
        if unknown := sorted(chosen.difference(names)):
            raise ValueError(
                f"categorical_features names {unknown[0]!r}, but X has no such column. Correct or remove it."
            )
        return {position for position, name in enumerate(names) if name in chosen}
    for position in declared:
        if not 0 <= position < width:
            raise ValueError(
                f"categorical_features holds the position {position}, but X has {width} columns. "
                f"Give positions from 0 to {width - 1}."
            )
    return set(declared)


class DeclaredColumns:
    """How one fit reads each column. The first batch settles it, since later ones need not have names."""

    def __init__(self, declared: Declared) -> None:
        self.declared = declared
        self.wanted: list[Wanted] = []

    def __call__(self, width: int, names: Names) -> list[Wanted]:
        if not self.wanted:
            chosen = _positions(self.declared, width, names) if self.declared else ()
            self.wanted = ["levels" if position in chosen else None for position in range(width)]
        # The driver refuses a batch of another width, with a better message than could be given here.
        return self.wanted if len(self.wanted) == width else [None] * width
