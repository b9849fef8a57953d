"""Observations: points, their values and their weights."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from .. import _core
from .._context import core_context
from .._reading.containers import Array, as_matrix
from .._reading.pairing import paired
from .._reading.tables import read_column, read_matrix


# Pickles of `Samples` name this class by this module's path, so neither may move.
class Points(NamedTuple):
    parameters: Array


def finite_copy(values: Any, what: str, column_if_1d: bool = False) -> Array:
    table = read_matrix(values, what, column_if_1d)
    _core.check_finite(table, what, core_context())
    return np.array(as_matrix(table), dtype=np.float64, order="C")


class Samples:
    """A copy of `parameters` (n, width), `values` (n, m) or (n,), and `weights` (n,), by default ones.

    Fits and metrics divide by the sum of the weights that they use, so a common scale has no effect.
    """

    def __init__(self, parameters: Any, values: Any, *, weights: Any = None) -> None:
        parameters, values, weights = paired(parameters=parameters, values=values, weights=weights)
        self.points = Points(finite_copy(parameters, "parameters"))
        self.values = finite_copy(values, "values", column_if_1d=True)
        rows = len(self.points.parameters)
        self.weights = (
            np.ones(rows) if weights is None else read_column(weights, "weights").astype(np.float64)
        )
        if self.values.size == 0:
            raise ValueError(
                f"values must have at least one row and one column, got shape={self.values.shape}."
            )
        if not rows == len(self.values) == len(self.weights):
            raise ValueError(
                f"row mismatch: there are {rows} points, {len(self.values)} values "
                f"and {len(self.weights)} weights."
            )
        _core.check_weights(self.weights)

    def __len__(self) -> int:
        return len(self.values)

    def __repr__(self) -> str:
        return f"Samples(parameters of shape {self.points.parameters.shape}, values of {self.values.shape})"

    def take(self, indices: Any) -> Samples:
        """The samples in these rows."""
        rows = np.asarray(indices)
        try:
            picked = [array[rows] for array in (self.points.parameters, self.values, self.weights)]
        except IndexError as error:
            raise ValueError(f"indices must be row numbers below {len(self)}: {error}") from None
        return Samples(picked[0], picked[1], weights=picked[2])

    def _arrays(self) -> _core.Arrays:
        return {"x": self.points.parameters, "y": self.values, "weights": self.weights}
