"""The model that is being explained, and the way from its columns back to the caller's terms."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np

from .. import _core
from .._estimator.base import fitted_of
from .._estimator.parameters import Seed
from .._reading import check
from .._reading.containers import Array, Features, is_lazy
from .._reading.names import column_position

NEW_LEVEL, IGNORED = "(new level)", "(ignored)"
_MICROSECONDS = 1e6


def place(name: str, given: Any, count: int) -> int:
    """A `row` or a `target`, which may count from the end."""
    if not check.is_integer(given) or not -count <= given < count:
        raise ValueError(f"{name} must be a position from 0 to {count - 1}, got {given!r}.")
    return int(given % count)


def of_target(values: Array, target: Any) -> Array:
    """One target's part of a list, whether or not that has an axis of targets."""
    columns = values if values.ndim > 1 else values[:, None]
    return columns[:, place("target", target, columns.shape[1])]


class Subject:
    def __init__(self, model: Any, X: Any, random_state: Seed) -> None:
        self.estimator, self.fitted, self._given = model, fitted_of(model), X
        if self.fitted.model.kind == "grouped":
            raise TypeError("Each group has its own model. Explain model_for(key), on that group's rows.")
        self.seed = check.core_seed(check.seed("random_state", random_state))
        self.kinds = self.fitted.kinds or ["number"] * self.fitted.width
        self._read = None if X is None else self.read(X)
        self.names = self.fitted.names if self._read is None else self._read[1]
        self.labels = self.fitted.labels(self.names)

    def read(self, X: Any) -> Any:
        if is_lazy(X):
            raise TypeError("Explanations need rows in memory. Pass a sample, and call compute() on it.")
        return self.estimator._read(self.fitted, X)

    @property
    def table(self) -> Features:
        if self._read is None:
            raise ValueError("X is None. Pass the rows to explain.")
        return self._read[0]  # type: ignore[no-any-return]

    @property
    def context(self) -> _core.Context:
        return self.fitted.context(self.estimator.n_jobs, self.names)

    def position(self, column: Any) -> int:
        """Of a column that is given by name or by position."""
        if (position := column_position(column, len(self.labels), self.labels)) is None:
            raise ValueError(
                f"{column!r} is not one of the model's columns. Give a name or a position from 0."
            )
        return position

    def per_target(self, values: Array) -> Any:
        """Drops the last axis, unless the model has several targets."""
        return values if self.fitted.target_axis else values[..., 0][()]

    @cached_property
    def _date_columns(self) -> set[int]:
        """The model knows only seconds, but a frame tells its dates from its durations."""
        if not hasattr(type(self._given), "columns"):
            return set()
        import narwhals.stable.v2 as nw

        from .._reading.frames import wrapped

        types = wrapped(self._given, "X").schema.dtypes()
        return {j for j, kind in enumerate(types) if kind in (nw.Date, nw.Datetime)}

    def shown(self, column: int, cells: Array) -> Array:
        """The core's cells as numbers, dates in UTC, or the texts of levels with None for a gap."""
        kind = self.kinds[column]
        if kind == "levels":
            texts = np.array([*(self.fitted.model.levels(column) or ()), None, NEW_LEVEL], object)
            return texts[np.nan_to_num(cells, nan=len(texts) - 2).astype(np.intp)]
        if kind == "time" and column in self._date_columns:
            return np.round(cells * _MICROSECONDS).astype("datetime64[us]")
        return np.full(len(cells), IGNORED, object) if kind == "ignored" else cells
