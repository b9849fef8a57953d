"""From the core's measure of agreement to the R² that a caller sees."""

from __future__ import annotations

import math

from . import _core
from ._sklearn import UndefinedMetricWarning
from ._warnings import warn


def r2_of(agreement: _core.Agreement | None) -> float:
    if agreement is None:
        raise ValueError("Every sample_weight is zero, or there are no rows to score.")
    r2 = agreement.r2()
    if math.isnan(r2):
        warn(
            "R² is not well-defined with fewer than two samples of positive weight, so the score is NaN. "
            'Score more rows, or use another metric, such as scoring="neg_mean_squared_error".',
            UndefinedMetricWarning,
        )
    return r2
