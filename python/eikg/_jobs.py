"""One call of `fit`: its parameters, its rows, and how the core is to run."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from . import _core
from . import _parameters as check
from ._data import Names, check_pairing, read_by_position, shape
from ._folds import make_folds, stream_folds
from ._progress import ProgressBar


class Job:
    """A subclass sets `names` and `data`, and makes the folds."""

    data: _core.Data
    names: Names

    def __init__(self, given: Mapping[str, Any], progress: ProgressBar | None) -> None:
        self.given, self.progress, self.threads = given, progress, check.threads(given["n_jobs"])

    @property
    def context(self) -> _core.Context:
        return self.threads, self.names, self.progress

    def folds(self) -> _core.Folds:
        raise NotImplementedError

    def search_plan(self) -> _core.SearchPlan:
        given = self.given
        max_degree = check.degree("max_degree", given["max_degree"])
        scoring = check.choice("scoring", given.get("scoring", "neg_mean_squared_error"), check.SCORINGS)
        settings = check.settings(given)
        return max_degree, scoring, self.folds(), settings


class MemoryJob(Job):
    def __init__(
        self,
        given: Mapping[str, Any],
        progress: ProgressBar | None,
        X: Any,
        y: Any,
        sample_weight: Any,
        groups: Any,
    ) -> None:
        super().__init__(given, progress)
        X, y, sample_weight, groups = check_pairing(X, y=y, sample_weight=sample_weight, groups=groups)
        arrays, self.names = read_by_position(X, y, sample_weight)
        self.data, self._for_splitter = arrays, (shape(arrays[0])[0], X, y, groups)

    def folds(self) -> _core.Folds:
        return make_folds(self.given, *self._for_splitter)


class RemoteJob(Job):
    """Rows that the core reaches only by asking for one pass at a time."""

    width: int

    @property
    def data(self) -> _core.Data:  # type: ignore[override]
        return (self.width, 1), self.run_pass

    def count_rows(self) -> int:
        raise NotImplementedError

    def run_pass(self, request: bytes, start: float, end: float) -> bytes:
        """The merged summary of all rows. The pass takes the progress from `start` to `end`."""
        raise NotImplementedError

    def folds(self) -> _core.Folds:
        return stream_folds(self.given, self.count_rows)


@contextmanager
def naming(part: str, index: int, offset: int) -> Iterator[None]:
    """Says in an error which batch or partition it is about."""
    try:
        yield
    except (ValueError, TypeError, FloatingPointError) as error:
        kind = next(kind for kind in (ValueError, TypeError, FloatingPointError) if isinstance(error, kind))
        raise kind(f"In {part} {index} (which starts at row {offset} of the data): {error}") from None
