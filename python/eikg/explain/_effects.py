"""Each column's mean effect."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from .. import _core
from .._estimator.parameters import Seed
from .._reading.containers import Array
from . import _text
from ._subject import Subject, of_target


@dataclass(frozen=True, eq=False)
class Effect:
    """The mean prediction, less the base value, when every row is given one value in this column.

    Attributes
    ----------
    name : the column's name.
    values : rising numbers or dates, or the texts of up to 100 levels from the commonest.
    effect : one for each of `values`. Several targets add a last axis.
    gap : the effect of a gap, or None if the rows had none.
    """

    name: str
    values: Array
    effect: Array
    gap: Any

    @property
    def is_categorical(self) -> bool:
        return self.values.dtype == object

    def _of(self, target: int) -> Effect:
        """That of one target alone."""
        gap = None if self.gap is None else of_target(np.array([self.gap]), target)[0]
        return Effect(self.name, self.values, of_target(self.effect, target), gap)

    def _bars(self, most: int) -> list[tuple[str, float]]:
        """A label and an effect for the commonest levels and a gap, from the highest effect."""
        bars = [(_text.cell(level), effect) for level, effect in zip(self.values[:most], self.effect)]
        return sorted(bars + [(_text.cell(None), self.gap)] * (self.gap is not None), key=lambda bar: -bar[1])

    def _extremes(self) -> str:
        bars = self._bars(len(self.values))
        ends = (f"{_text.number(effect, '+')} at {label}" for label, effect in bars[-1:] + bars[:1])
        return " to ".join(ends) if bars and bars[0][1] > bars[-1][1] else "none"


@dataclass(frozen=True, repr=False, eq=False)
class Effects(Mapping[str, Effect]):
    """An `Effect` for each column, by its name. `base_value` is the mean prediction."""

    columns: dict[str, Effect]
    base_value: Any

    def __getitem__(self, name: str) -> Effect:
        return self.columns[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.columns)

    def __len__(self) -> int:
        return len(self.columns)

    def __repr__(self) -> str:
        return _text.table(
            [(_text.shortened(name), effect._of(0)._extremes()) for name, effect in self.items()]
        )


def effects(
    model: Any, X: Any, columns: Iterable[str | int] | None = None, *, random_state: Seed = 0
) -> Effects:
    """Each column's mean effect (its partial dependence), as a curve or by level.

    It is averaged over 128 rows of `X`. A curve spans the middle 98% of the column's values.

    Parameters
    ----------
    columns : list of str or int, or None, default=None
        The columns to measure, by name or position. None takes all.
    random_state : int, RandomState, Generator or None, default=0
        The seed of the rows.

    Examples
    --------
    >>> from eikg import EIKGPolynomialRegressor, explain
    >>> X = [[0], [1], [2]]
    >>> effect = explain.effects(EIKGPolynomialRegressor().fit(X, [0, 1, 5]), X)["x0"]
    >>> effect.values, effect.effect.round(6)
    (array([0., 1., 2.]), array([-2., -1.,  3.]))
    """
    subject = Subject(model, X, random_state)
    wanted: Any = [columns] if isinstance(columns, (str, int, np.integer)) else columns
    positions = list(range(len(subject.labels)) if columns is None else map(subject.position, wanted))
    if len({subject.labels[j] for j in positions}) < len(set(positions)):
        raise ValueError(
            "Two of these columns have the same name. Rename one, or ask for each by its position."
        )
    found, by_name = (
        _core.effects(subject.fitted.model, subject.table, subject.context, positions, subject.seed),
        {},
    )
    for j, (values, effect) in zip(positions, found["columns"]):
        name, is_gap, effect = subject.labels[j], np.isnan(values), subject.per_target(effect)
        by_name[name] = Effect(
            name, subject.shown(j, values[~is_gap]), effect[~is_gap], effect[-1] if is_gap.any() else None
        )
    return Effects(by_name, subject.per_target(found["base_values"]))
