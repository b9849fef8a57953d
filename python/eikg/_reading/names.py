"""Compares the column names of a table with those of the fit."""

from __future__ import annotations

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
