"""Errors of predictions, right for values from 1e-200 to 1e200."""

from __future__ import annotations

from typing import Any

from . import _core
from ._data import read_weights
from .validation import _finite_column

__all__ = ["mean_squared_error", "r2_score"]


def _agreement(y_true: Any, y_pred: Any, sample_weight: Any) -> _core.Agreement:
    truth, predicted = _finite_column(y_true, "y_true"), _finite_column(y_pred, "y_pred")
    if len(truth) != len(predicted):
        raise ValueError(f"row mismatch: y_true has {len(truth)} values and y_pred has {len(predicted)}.")
    agreement = _core.Agreement.measure(
        (predicted, truth, read_weights(sample_weight, len(truth))), (None, None, None)
    )
    if agreement is None:
        raise ValueError("Every sample_weight is zero. Give some row a positive weight.")
    return agreement


def mean_squared_error(y_true: Any, y_pred: Any, *, sample_weight: Any = None) -> float:
    """The weighted mean of (y_true - y_pred)²."""
    return _agreement(y_true, y_pred, sample_weight).mse()


def r2_score(y_true: Any, y_pred: Any, *, sample_weight: Any = None) -> float:
    """The coefficient of determination. A constant target gives 1 if predicted exactly, otherwise 0."""
    return _agreement(y_true, y_pred, sample_weight).r2()
