"""Each column's part in each row's prediction."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from .. import _core
from .._estimator.parameters import Seed
from .._reading import check
from .._reading.containers import Array, shape
from . import _text
from ._subject import Subject, of_target, place

#: A value below this share of the largest is shown as 0.
_ROUNDING = 1e-12


@dataclass(frozen=True, repr=False, eq=False)
class Contributions:
    """`base_value + values[i].sum(axis=0)` is row i's prediction. Several targets add a last axis.

    Attributes
    ----------
    values : the Shapley values, of shape (n, n_features).
    base_value : the mean prediction of the background. For a `KolmogorovGaborRegressor` it is the mean over
        all mixtures of the background's cells, which differs where related columns interact.
    standard_error : of each value. It is 0 where the values are exact.
    data : the rows' cells, with levels as text.
    names : the columns' names.
    """

    values: Array
    base_value: Any
    standard_error: Array
    data: Array
    names: tuple[str, ...]

    def for_shap(self) -> dict[str, Any]:
        """The arguments of `shap.Explanation`, for shap's plots."""
        bases = np.broadcast_to(self.base_value, (len(self.values), *np.shape(self.base_value))).copy()
        return {
            "values": self.values,
            "base_values": bases,
            "data": self.data,
            "feature_names": list(self.names),
        }

    def _of(self, row: int, target: int, top: int) -> tuple[float, list[tuple[str, float]]]:
        """The base value, and a label and a value for each of the largest contributions and for the rest."""
        values = of_target(self.values[place("row", row, len(self.values))], target)
        values = np.where(np.abs(values) > _ROUNDING * np.abs(values).max(), values, 0)
        order = np.argsort(-np.abs(values), kind="stable")
        shown, rest = np.split(order, [check.integer("top", top)] if len(order) > top + 1 else [len(order)])
        parts = [
            (f"{_text.shortened(self.names[j])} = {_text.cell(self.data[row, j])}", values[j]) for j in shown
        ]
        others = [(f"{len(rest)} other columns", values[rest].sum())] if len(rest) else []
        return np.atleast_1d(self.base_value)[target], parts + others

    def reasons(self, row: int = 0, *, top: int = 10, target: int = 0) -> str:
        """One row's way from the base value to its prediction, as a table."""
        base, parts = self._of(row, target, top)
        lines = [(label, _text.number(value, "+")) for label, value in parts]
        prediction = base + sum(value for _, value in parts)
        return _text.table(
            [("base value", _text.number(base)), *lines, ("prediction", _text.number(prediction))]
        )

    def __repr__(self) -> str:
        return f"Contributions to {len(self.values)} row(s). The first:\n{self.reasons()}"


def contributions(
    model: Any, X: Any, background: Any = None, *, n_repeats: int | None = None, random_state: Seed = 0
) -> Contributions:
    """The interventional Shapley value of each column in each row of `X`.

    For a `KolmogorovGaborRegressor` they are exact, for columns that are drawn from the background
    independently. For the other estimators they are exact up to 8 columns, and estimates beyond that.

    Parameters
    ----------
    background : table or None, default=None
        The rows to compare with. All of them are used, and the time grows with their number. By default they
        are 256 rows of `X` for the Kolmogorov-Gabor model, 50 for exact values and 30 for estimates.
    n_repeats : int or None, default=None
        Repeat the estimate this many times, which lowers its error. A number also asks for estimates where
        the columns are few, which is quicker. The Kolmogorov-Gabor model needs none.
    random_state : int, RandomState, Generator or None, default=0
        The seed of the default background and of the orders.

    Examples
    --------
    >>> from eikg import EIKGPolynomialRegressor, explain
    >>> X = [[0, 0], [1, 0], [0, 1], [1, 1], [2, 1]]
    >>> model = EIKGPolynomialRegressor(degree=1).fit(X, [0, 2, 3, 5, 7])
    >>> explain.contributions(model, [[2, 1]], background=[[0, 0]]).values.round(6)
    array([[4., 3.]])
    """
    subject, found = Subject(model, X, random_state), []
    repeats, others = None if n_repeats is None else check.integer("n_repeats", n_repeats), None
    if background is not None:
        try:
            others, names = subject.read(background)
            model._run(subject.fitted, others, names)
        except (ValueError, TypeError) as error:
            raise type(error)(f"In background, which is read like X: {error}") from None

    def explain(native: _core.Model, table: Any, context: _core.Context) -> _core.Prediction:
        found.append(_core.contributions(native, table, others, context, repeats, subject.seed))
        return found[0]["values"]

    values = model._run(subject.fitted, subject.table, subject.names, explain).reshape(
        *shape(subject.table), -1
    )
    data = found[0]["cells"]
    if set(subject.kinds) != {"number"}:
        data = np.column_stack([subject.shown(j, cells).astype(object) for j, cells in enumerate(data.T)])
    values, base, errors = map(subject.per_target, (values, found[0]["base_values"], found[0]["errors"]))
    return Contributions(values, base, errors, data, subject.labels)
