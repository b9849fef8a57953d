"""The driver for rows that come in batches, as from files."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from .. import _core
from .._context import core_context
from .._reading.containers import columns_in, shape
from .._reading.labels import LabelTally
from .._reading.names import check_names
from .._reading.pairing import ROW_ARGUMENTS, in_memory
from .._reading.tables import FeatureReader, read_rows
from .progress import ProgressBar
from .remote import HASH_MODULUS, RemoteJob, locating_errors

_SAME_ROWS = "source() must return a fresh iterator over the same rows, in the same order, on every call."


class _Batch(NamedTuple):
    number: int
    # The position of its first row in the data.
    offset: int
    arrays: _core.Arrays


class BatchJob(RemoteJob):
    def __init__(
        self,
        given: Mapping[str, Any],
        progress: ProgressBar | None,
        several_targets: bool,
        read_x: FeatureReader,
        source: Any,
    ) -> None:
        super().__init__(given, progress)
        if not callable(source):
            raise ValueError(
                f"source is a {type(source).__name__}, not a function. A fit takes several passes, so no "
                "one-shot iterator will do. Pass a function that starts again at the first batch, such as "
                "lambda: iter(batches)."
            )
        self.source, self.several_targets, self.read_x = source, several_targets, read_x
        self.width, self.names = 0, None
        self.rows: int | None = None
        # After each batch of the first pass: the rows so far, and their hash.
        self.fingerprints: dict[int, int] = {}
        self.labels = LabelTally()
        # The first batch tells the numbers of features and targets. The first pass goes on from it.
        batches = self._read()
        first = next(batches, None)
        if first is None:
            raise ValueError(f"source() gave no batch with any rows. {_SAME_ROWS}")
        self.targets = len(columns_in(first.arrays["y"]))
        self._started: Iterator[_Batch] | None = itertools.chain(iter([first]), batches)

    def _check(self, batch: Any) -> _core.Arrays | None:
        """The batch's arrays, unless it is empty."""
        if not isinstance(batch, (tuple, list)) or len(batch) not in (2, 3):
            raise ValueError(
                f"A batch must be (X, y) or (X, y, sample_weight), got a {type(batch).__name__}."
            )
        parts = in_memory(dict(zip(ROW_ARGUMENTS, (*batch, None))))
        X, y, weights = parts.values()
        if all(getattr(part, "ndim", 1) > 0 and _is_empty(part) for part in (X, y)):
            return None
        arrays, names = read_rows(X, y, weights, self.several_targets, self.read_x)
        if self.rows is None:
            self.labels.absorb(LabelTally(parts).check())
        check_names(self.names, names)
        self.width, self.names = self.width or shape(arrays["x"])[1], self.names or names
        if shape(arrays["x"])[1] != self.width:
            raise ValueError(
                f"X has {shape(arrays['x'])[1]} features, but earlier batches have {self.width}."
            )
        return arrays

    def _read(self) -> Iterator[_Batch]:
        """One pass over the batches that have rows."""
        batches = self.source()
        if not isinstance(batches, Iterable):
            raise ValueError(f"source() returned a {type(batches).__name__}. {_SAME_ROWS}")
        count, offset = 0, 0
        for count, batch in enumerate(batches, start=1):
            with locating_errors("batch", count - 1, offset):
                arrays = self._check(batch)
                rows = 0 if arrays is None else shape(arrays["x"])[0]
                if self.rows is not None and offset + rows > self.rows:
                    raise ValueError(
                        f"This pass has more rows than the first, which had {self.rows}. {_SAME_ROWS}"
                    )
            if arrays is not None:
                yield _Batch(count - 1, offset, arrays)
            offset += rows
        if self.rows is not None and offset < self.rows:
            cause = "It looks like a one-shot iterator that is used up. " if count == 0 else ""
            raise ValueError(
                f"On a later pass the source ended before batch {count}, "
                f"after {offset} of its {self.rows} rows. {cause}{_SAME_ROWS}"
            )
        self.labels.check()
        self.rows = offset

    def _next_pass(self) -> Iterator[_Batch]:
        batches, self._started = self._started or self._read(), None
        return batches

    def count_rows(self) -> int:
        return sum(shape(arrays["x"])[0] for _, _, arrays in self._next_pass())

    def run_pass(self, request: bytes, start: float, end: float) -> bytes:
        accumulator, is_first, fingerprint = _core.Accumulator(request), not self.fingerprints, 0
        for index, offset, arrays in self._next_pass():
            done = offset + shape(arrays["x"])[0]
            with locating_errors("batch", index, offset):
                fingerprint = (
                    fingerprint + accumulator.add(arrays, offset, core_context(self.threads, self.names))
                ) % HASH_MODULUS
                if is_first:
                    self.fingerprints[done] = fingerprint
                elif self.fingerprints.get(done, fingerprint) != fingerprint:
                    raise ValueError(f"Its rows are different from those of the first pass. {_SAME_ROWS}")
            if self.progress is not None:
                self.progress(start + (end - start) * (done / self.rows if self.rows else 0))
        return accumulator.summary()


def _is_empty(values: Any) -> bool:
    size = getattr(values, "shape", None)
    return size[0] == 0 if size else hasattr(values, "__len__") and len(values) == 0
