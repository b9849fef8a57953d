"""Errors of predictions, right for values from 1e-200 to 1e200."""

from __future__ import annotations

from typing import Any

import numpy as np

from . import _core
from ._estimator.scores import r2_of, summarise_r2
from ._reading.containers import Array
from ._reading.pairing import paired
from ._reading.tables import read_weights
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
    """The weighted mean of (y_true - y_pred)².

    >>> from eikg.metrics import mean_squared_error
    >>> mean_squared_error([1, 2], [1, 4])
    2.0
    >>> mean_squared_error([1, 2], [1, 4], sample_weight=[3, 1])
    1.0
    """
    return _core.errors(*_read(y_true, y_pred, sample_weight)).mse


def r2_score(y_true: Any, y_pred: Any, *, sample_weight: Any = None) -> float:
    """The coefficient of determination. A constant target gives 1 if predicted exactly, otherwise 0.

    It is NaN, with a warning, where fewer than two rows have a positive weight.

    >>> from eikg.metrics import r2_score
    >>> round(r2_score([1, 2, 3], [1, 2, 4]), 6)
    0.5
    """
    truth, predicted, weights = _read(y_true, y_pred, sample_weight)
    return r2_of(summarise_r2([predicted], [truth], weights))
