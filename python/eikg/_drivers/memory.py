"""The driver for rows in memory."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from .. import _core
from .._reading.containers import shape
from .._reading.pairing import check_pairing
from .._reading.tables import FeatureReader, read_rows
from .folds import make_folds
from .job import Job
from .progress import ProgressBar


class MemoryJob(Job):
    def __init__(
        self,
        given: Mapping[str, Any],
        progress: ProgressBar | None,
        several_targets: bool,
        read_x: FeatureReader,
        X: Any,
        y: Any,
        sample_weight: Any,
        groups: Any,
    ) -> None:
        Job.__init__(self, given, progress)
        # Plain arrays have no labels to compare, and the call would show in the time of a small fit.
        if not (type(X) is type(y) is np.ndarray and sample_weight is None and groups is None):
            X, y, sample_weight, groups = check_pairing(X, y=y, sample_weight=sample_weight, groups=groups)
        arrays, self.names = read_rows(X, y, sample_weight, several_targets, read_x)
        self.data, self._table, self._for_splitter = arrays, arrays["x"], (X, y, groups)

    @property
    def width(self) -> int:  # type: ignore[override]
        return shape(self._table)[1]

    def folds(self) -> _core.Folds:
        return make_folds(self.given, shape(self._table)[0], *self._for_splitter)
