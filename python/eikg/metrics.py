"""Errors of predictions, right for values from 1e-200 to 1e200."""

from __future__ import annotations

from typing import Any

import numpy as np

from . import _core
from ._data import NO_CONTEXT, Array, paired, read_weights
from ._scores import r2_of
from .validation import _finite_column

__all__ = ["mean_squared_error", "r2_score"]


def _read(y_true: Any, y_pred: Any, sample_weight: Any) -> tuple[Array, Array, Array]:
    y_true, y_pred, sample_weight = paired(y_true=y_true, y_pred=y_pred, sample_weight=sample_weight)
    truth, predicted = _finite_column(y_true, "y_true"), _finite_column(y_pred, "y_pred")
    weights = read_weights(1.0 if sample_weight is None else sample_weight, len(truth))
    assert weights is not None
    if not len(truth) == len(predicted) == len(weights):
        raise ValueError(
            f"row mismatch: there are {len(truth)} targets, {len(predicted)} predictions "
            f"and {len(weights)} weights."
        )
    truth, predicted, weights = (
        np.require(part, np.float64, ["C", "A"]) for part in (truth, predicted, weights)
    )
    _core.check_weights(weights)
    return truth, predicted, weights


def mean_squared_error(y_true: Any, y_pred: Any, *, sample_weight: Any = None) -> float:
    """The weighted mean of (y_true - y_pred)²."""
    return _core.errors(*_read(y_true, y_pred, sample_weight))[0]


def r2_score(y_true: Any, y_pred: Any, *, sample_weight: Any = None) -> float:
    """The coefficient of determination. A constant target gives 1 if predicted exactly, otherwise 0.

    It is NaN, with a warning, where fewer than two rows have a positive weight.
    """
    truth, predicted, weights = _read(y_true, y_pred, sample_weight)
    return r2_of(_core.Agreement.measure((predicted, truth, weights), NO_CONTEXT))
