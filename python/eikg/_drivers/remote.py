"""What the drivers for batches and Dask share."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from .. import _core
from .folds import stream_folds
from .job import Job

# The hashes of the rows are 64-bit numbers, which are summed with wrapping.
HASH_MODULUS = 2**64


class RemoteJob(Job):
    """Rows that the core reaches only by asking for one pass at a time."""

    targets: int

    @property
    def data(self) -> _core.Data:  # type: ignore[override]
        return {"width": self.width, "targets": self.targets, "run_pass": self.run_pass}

    def count_rows(self) -> int:
        raise NotImplementedError

    def run_pass(self, request: bytes, start: float, end: float) -> bytes:
        """The merged summary of all rows. The pass takes the progress from `start` to `end`."""
        raise NotImplementedError

    def folds(self) -> _core.Folds:
        return stream_folds(self.given, self.count_rows)


@contextmanager
def locating_errors(part: str, index: int, offset: int) -> Iterator[None]:
    """Says in an error which batch or partition it is about."""
    try:
        yield
    except (ValueError, TypeError, FloatingPointError) as error:
        kind = next(kind for kind in (ValueError, TypeError, FloatingPointError) if isinstance(error, kind))
        raise kind(f"In {part} {index} (which starts at row {offset} of the data): {error}") from None
