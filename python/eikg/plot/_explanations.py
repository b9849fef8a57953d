"""Plots of what drives a model's predictions."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import explain
from .._estimator.base import fitted_of
from .._reading import check
from ..explain._subject import of_target
from ..explain._text import number, shortened
from ._axes import PLAIN_TEXT, Axes, MaxNLocator, new_or_given

# In inches.
_BAR_HEIGHT, _FRAME_HEIGHT, _WIDTH = 0.26, 1.2, 7.0
_PANEL_SIZE = (4.2, 3.0)
_PANELS_ACROSS, _DEFAULT_PANELS = 3, 6
# The most levels in a figure of one column, and in one panel among several.
_MOST_LEVELS, _PANEL_LEVELS = 50, 12
_LEVEL_LETTERS = 24
_RAISES, _LOWERS = "C3", "C0"


def _for_bars(ax: Axes | None, count: int) -> Axes:
    return new_or_given(ax, figsize=(_WIDTH, _FRAME_HEIGHT + _BAR_HEIGHT * max(count, 4)))


def _label_bars(ax: Axes, labels: Sequence[str]) -> None:
    ax.set_yticks(range(len(labels)), labels, **PLAIN_TEXT)
    ax.set_ylim(len(labels) - 0.4, -0.6)


def importances(model: Any, X: Any = None, ax: Axes | None = None, *, top: int = 20, target: int = 0) -> Axes:
    """The `top` strongest columns.

    Without `X`, a flexible model shows its `feature_importances_`. Otherwise they are the `sobol_indices`.

    >>> import numpy as np
    >>> from eikg import EIKGPolynomialRegressor, plot
    >>> X = np.random.default_rng(0).uniform(-1, 1, (200, 4))
    >>> model = EIKGPolynomialRegressor(degree=4).fit(X, np.exp(X[:, 0] - 2 * X[:, 1]))
    >>> plot.importances(model, X).get_yticklabels()[0].get_text()
    'x1'
    """
    names, axis = fitted_of(model).labels(), "share of the variance of the predictions"
    if X is None and hasattr(model, "feature_importances_"):
        layers, axis = {"importance": model.feature_importances_}, "share of the importance"
    else:
        indices = explain.sobol_indices(model, X)
        names, layers = indices.names, {"with other columns": indices.total, "alone": indices.first}
    sizes = [of_target(values, target) for values in layers.values()]
    order = np.argsort(-sizes[0], kind="stable")[: check.integer("top", top)]
    ax = _for_bars(ax, len(order))
    for label, values, colour in zip(layers, sizes, ["#a6cbe3", "C0"][-len(layers) :]):
        ax.barh(range(len(order)), values[order], color=colour, label=label)
    _label_bars(ax, [shortened(names[j]) for j in order])
    ax.set_xlabel(axis)
    if len(layers) > 1:
        ax.legend(loc="lower right")
    return ax


def contributions(
    result: explain.Contributions, row: int = 0, ax: Axes | None = None, *, top: int = 12, target: int = 0
) -> Axes:
    """One row's way from the base value to its prediction, for a result of `explain.contributions`.

    >>> import numpy as np
    >>> from eikg import EIKGPolynomialRegressor, explain, plot
    >>> X = np.random.default_rng(0).uniform(-1, 1, (200, 4))
    >>> model = EIKGPolynomialRegressor(degree=4).fit(X, np.exp(X[:, 0] - X[:, 1]))
    >>> len(plot.contributions(explain.contributions(model, X), row=3).patches)
    4
    """
    if not isinstance(result, explain.Contributions):
        raise TypeError(
            f"This plot needs the result of explain.contributions(model, X), got {type(result).__name__}."
        )
    base, parts = result._of(row, target, top)
    labels, values = zip(*parts)
    ends, ax = base + np.cumsum(values), _for_bars(ax, len(parts))
    ax.barh(
        range(len(parts)),
        values,
        left=ends - values,
        color=[_RAISES if value > 0 else _LOWERS for value in values],
    )
    for place, (value, end) in enumerate(zip(values, ends)):
        ax.annotate(
            number(value, "+"),
            (max(end, end - value), place),
            (3, 0),
            textcoords="offset points",
            va="center",
            fontsize="small",
        )
    ax.axvline(base, color="0.6", ls="--", lw=1, zorder=0)
    ax.axvline(ends[-1], color="0.3", lw=1, zorder=0)
    ax.use_sticky_edges = False
    ax.margins(x=0.25)
    _label_bars(ax, labels)
    ax.xaxis.set_major_locator(MaxNLocator(5))
    ax.set_xlabel(f"from the base value {number(base)} to the prediction {number(ends[-1])}")
    return ax


def _draw_effect(ax: Axes, effect: explain.Effect, most_levels: int) -> None:
    title = shortened(effect.name)
    if effect.is_categorical or len(effect.values) < 2:
        bars = effect._bars(most_levels)
        values = [value for _, value in bars]
        ax.barh(range(len(bars)), values, color=[_RAISES if value > 0 else _LOWERS for value in values])
        _label_bars(ax, [shortened(label, _LEVEL_LETTERS) for label, _ in bars])
        ax.axvline(0, color="0.6", lw=1)
        ax.set_xlabel(
            "mean effect" + f" ({most_levels} commonest levels)" * (len(effect.values) > most_levels)
        )
    else:
        ax.axhline(0, color="0.8", lw=1)
        ax.plot(effect.values, effect.effect, ".-")
        ax.set_ylabel("mean effect")
        if effect.values.dtype.kind == "M":
            ax.tick_params("x", labelrotation=30)
        if effect.gap is not None:
            ax.axhline(effect.gap, color="C1", ls=":", label="a gap")
            ax.legend()
    ax.set_title(title, fontsize="medium", **PLAIN_TEXT)


def effects(model: Any, X: Any, columns: Any = None, ax: Any = None, *, target: int = 0) -> Any:
    """The mean effects of some `columns`, by name or position. By default they are the six strongest.

    One column gives one `Axes`. A list gives an array of them, and `ax` must then have one for each.

    >>> import numpy as np
    >>> from eikg import EIKGPolynomialRegressor, plot
    >>> X = np.random.default_rng(0).uniform(-1, 1, (200, 4))
    >>> model = EIKGPolynomialRegressor(degree=4).fit(X, np.exp(X[:, 0] - 2 * X[:, 1]))
    >>> plot.effects(model, X)[0].get_title()
    'x1'
    """
    is_one = isinstance(columns, str) or check.is_integer(columns)
    if columns is None:
        indices = explain.sobol_indices(model, X, n_samples=1024)
        order = np.argsort(-of_target(indices.total, target), kind="stable")
        columns = [indices.names[j] for j in order[: _DEFAULT_PANELS if ax is None else np.size(ax)]]
    found = [
        effect._of(target) for effect in explain.effects(model, X, [columns] if is_one else columns).values()
    ]
    if is_one:
        ax = (
            _for_bars(ax, min(len(found[0].values), _MOST_LEVELS))
            if found[0].is_categorical
            else new_or_given(ax)
        )
        _draw_effect(ax, found[0], _MOST_LEVELS)
        return ax
    if ax is None and found:
        from matplotlib import pyplot

        across, down = min(len(found), _PANELS_ACROSS), -(-len(found) // _PANELS_ACROSS)
        figure = pyplot.figure(figsize=np.multiply(_PANEL_SIZE, (across, down)), layout="constrained")
        ax = [figure.add_subplot(down, across, place + 1) for place in range(len(found))]
    axes = np.ravel(ax)
    if not 0 < len(found) <= len(axes):
        raise ValueError(
            f"Give at least one column, and one Axes for each: got {len(found)} and {len(axes)}."
        )
    for panel, effect in zip(axes, found):
        _draw_effect(panel, effect, _PANEL_LEVELS)
    # One scale for all curves shows which of them matter.
    curves = [panel for panel in axes[: len(found)] if panel.get_ylabel()]
    limits = np.ravel([panel.get_ylim() for panel in curves])
    for panel in curves:
        panel.set_ylim(limits.min(), limits.max())
    return axes[: len(found)]
