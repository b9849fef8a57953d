"""From the core's summaries of predictions and targets to the R² that a caller sees."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from .. import _core
from .._context import core_context
from .._reading.containers import Array
from .._sklearn import UndefinedMetricWarning
from .._warnings import warn


def summarise_r2(
    predictions: Sequence[Array], targets: Sequence[Array], weights: Array | None, threads: int | None = None
) -> list[_core.R2Summary]:
    """One summary for each column of targets, or none if no row has any weight."""
    summaries = (
        _core.R2Summary.measure({"x": predicted, "y": target, "weights": weights}, core_context(threads))
        for predicted, target in zip(predictions, targets)
    )
    return [summary for summary in summaries if summary is not None]


def r2_of(summaries: Sequence[_core.R2Summary]) -> float:
    """The mean of the targets' scores."""
    if not summaries:
        raise ValueError("Every sample_weight is zero, or there are no rows to score.")
    r2 = summaries[0].r2() if len(summaries) == 1 else float(np.mean([summary.r2() for summary in summaries]))
    if math.isnan(r2):
        warn(
            "R² is not well-defined with fewer than two samples of positive weight, so the score is NaN. "
            'Score more rows, or use another metric, such as scoring="neg_mean_squared_error".',
            UndefinedMetricWarning,
        )
    return r2
