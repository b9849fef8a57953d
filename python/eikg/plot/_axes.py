"""What all plots share."""

from __future__ import annotations

from typing import Any

try:
    from matplotlib.axes import Axes
    from matplotlib.ticker import MaxNLocator
except ImportError as error:
    raise ImportError("eikg.plot needs matplotlib. Run `pip install matplotlib`.") from error

__all__ = ["PLAIN_TEXT", "Axes", "MaxNLocator", "new_or_given"]

#: Keeps matplotlib from reading a name as mathematics or as TeX.
PLAIN_TEXT: dict[str, Any] = {"parse_math": False, "usetex": False}


def new_or_given(ax: Axes | None, **figure: Any) -> Axes:
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.subplots(layout="constrained", **figure)[1]  # type: ignore[no-any-return]
