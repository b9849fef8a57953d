"""Finds columns by their names, and compares those of a table with those of the fit."""

from __future__ import annotations

from typing import Any

from . import check
from .containers import Names

# The most column names that an error lists.
_NAMES_SHOWN = 5


def check_names(fitted: Names, given: Names) -> None:
    """Columns are matched by position, so where both sides have names, they must be the same."""
    if fitted is None or given is None or fitted == given:
        return
    message = "The feature names should match those that were passed during fit.\n"
    unseen, missing = sorted(set(given) - set(fitted)), sorted(set(fitted) - set(given))
    for title, names in (("unseen at fit time", unseen), ("seen at fit time, yet now missing", missing)):
        if names:
            listed = [*names[:_NAMES_SHOWN], "..."] if len(names) > _NAMES_SHOWN else names
            message += f"Feature names {title}:\n" + "".join(f"- {name}\n" for name in listed)
    if not unseen and not missing:
        message += "Feature names must be in the same order as they were in fit.\n"
    raise ValueError(f"{message}Select the {len(fitted)} features of feature_names_in_, in that order.")


def column_position(column: Any, width: int, names: Names) -> int | None:
    """Of the one column that has this name or position, if there is one."""
    named = [j for j, name in enumerate(names or ()) if name == str(column)]
    if not check.is_integer(column):
        return named[0] if len(named) == 1 else None
    if named and named != [column]:
        raise ValueError(
            f"{column} could be a column's position or its label. Give its label as text, "
            f'such as "{column}".'
        )
    return int(column) if 0 <= column < width else None
