"""One call of `fit`: its parameters, its rows, and how the core is to run."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from .. import _core
from .._reading import check
from .._reading.containers import Names
from .progress import ProgressBar


class Job:
    """A subclass reads the rows, describes them in these attributes, and makes the folds."""

    data: _core.Data
    width: int
    names: Names

    def __init__(self, given: Mapping[str, Any], progress: ProgressBar | None) -> None:
        self.given, self.progress, self.threads = given, progress, check.threads(given["n_jobs"])

    @property
    def context(self) -> _core.Context:
        return {"threads": self.threads, "names": self.names, "progress": self.progress}

    def folds(self) -> _core.FoldPlan:
        raise NotImplementedError
