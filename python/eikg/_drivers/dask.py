"""The driver for Dask arrays and data frames. Rows stay on the workers, and only summaries travel."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, Protocol

import dask.array as da
import numpy as np
from dask.delayed import Delayed, delayed

from .. import _core
from .._context import core_context
from .._reading.containers import Names, columns_in, is_lazy
from .._reading.labels import LabelTally
from .._reading.pairing import ROW_ARGUMENTS
from .._reading.tables import FeatureReader, read_rows, read_targets
from .partitions import Partition, partitions
from .progress import ProgressBar
from .remote import HASH_MODULUS, RemoteJob, locating_errors

# Summaries per merging task. Merges are quick, so a wide tree saves more scheduling than it costs.
_FAN_IN = 16
_SORTED = " Note that dd.from_pandas sorts the rows by their labels, unless it is given sort=False."


class WorkerModel(Protocol):
    """A fitted model that can travel to a worker, and be an estimator again there."""

    @property
    def estimator(self) -> Any: ...


def columns_of(table: Any, what: str = "X") -> tuple[int, Names]:
    """The number of columns of a Dask array or frame, and their names."""
    if table.ndim != 2:
        raise ValueError(f"{what} must be 2D, got shape={table.shape}. Reshape your data.")
    if isinstance(table, da.Array):
        if np.isnan(table.shape[1]):
            raise ValueError(
                f"The number of columns of {what} is unknown. Call {what}.compute_chunk_sizes() first."
            )
        return int(table.shape[1]), None
    return len(table.columns), tuple(map(str, table.columns))


def _count_targets(y: Any) -> int:
    if not is_lazy(y):
        return len(columns_in(read_targets(y, several_targets=True)))
    return 1 if y.ndim == 1 else columns_of(y, "y")[0]


def _visit(
    task: Callable[..., Any], shared: Any, compare: bool, number: int, offset: int, rows: int, *data: Any
) -> tuple[Any, LabelTally]:
    with locating_errors("partition", number, offset):
        if len(data[0]) != rows:
            raise ValueError(
                f"It has {len(data[0])} rows where {rows} were expected. Persist the data first."
            )
        labels = LabelTally(dict(zip(ROW_ARGUMENTS, data)) if compare else None).check(_SORTED)
        return task(shared, offset, *data), labels


def _combine(
    merge: Callable[..., Any], shared: Any, *parts: tuple[Any, LabelTally]
) -> tuple[Any, LabelTally]:
    labels = LabelTally()
    for _, tally in parts:
        labels.absorb(tally)
    return merge(shared, *(result for result, _ in parts)), labels


def _run(
    parts: list[Partition], task: Callable[..., Any], merge: Callable[..., Any], shared: Any, compare: bool
) -> Any:
    """One pass: `task` of each partition, merged as a tree. It compares their pandas labels if asked to."""
    shared = delayed(shared, traverse=False)
    tasks: list[Delayed] = [
        delayed(_visit)(task, shared, compare, part.number, part.offset, part.rows, *part.data)
        for part in parts
    ]
    while len(tasks) > 1:
        groups = (tasks[i : i + _FAN_IN] for i in range(0, len(tasks), _FAN_IN))
        tasks = [delayed(_combine)(merge, shared, *group) for group in groups]
    result, labels = tasks[0].compute(optimize_graph=False)
    labels.check(_SORTED)
    return result


class _Request:
    """What one pass of a fit asks of each partition."""

    def __init__(self, request: bytes, threads: int, several_targets: bool, read_x: FeatureReader) -> None:
        self.request, self.threads, self.several_targets = request, threads, several_targets
        self.read_x = read_x

    def summarise(self, offset: int, X: Any, y: Any, sample_weight: Any) -> tuple[bytes, int]:
        arrays, names = read_rows(X, y, sample_weight, self.several_targets, self.read_x)
        accumulator = _core.Accumulator(self.request)
        fingerprint = accumulator.add(arrays, offset, core_context(self.threads, names))
        return accumulator.summary(), fingerprint

    def merge(self, *parts: tuple[bytes, int]) -> tuple[bytes, int]:
        accumulator = _core.Accumulator(self.request)
        for summary, _ in parts:
            accumulator.absorb(summary)
        return accumulator.summary(), sum(fingerprint for _, fingerprint in parts) % HASH_MODULUS


class DaskJob(RemoteJob):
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
        super().__init__(given, progress)
        if groups is not None:
            raise ValueError(
                "groups needs rows in memory. With Dask, sort the rows by group and use an integer cv."
            )
        self.width, self.names = columns_of(X)
        self.partitions = partitions(X, y, sample_weight, fitting=True, several_targets=several_targets)
        self.several_targets, self.targets = several_targets, _count_targets(y) if several_targets else 1
        self.read_x = read_x
        self.fingerprint: int | None = None

    def count_rows(self) -> int:
        return sum(partition.rows for partition in self.partitions)

    def run_pass(self, request: bytes, start: float, end: float) -> bytes:
        if self.progress is not None:
            self.progress(start)
        # Dask already runs a task on every core, so each takes one thread unless n_jobs says otherwise.
        shared, is_first = (
            _Request(request, self.threads or 1, self.several_targets, self.read_x),
            self.fingerprint is None,
        )
        summary, fingerprint = _run(self.partitions, _Request.summarise, _Request.merge, shared, is_first)
        if self.fingerprint not in (None, fingerprint):
            raise ValueError(
                "The partitions gave different rows on a later pass. Persist them, or seed what is random."
            )
        self.fingerprint = fingerprint
        return bytes(summary)


def _apply(
    block: Any, model: WorkerModel, method: str, arguments: tuple[Any, ...], tail: tuple[int, ...], dtype: Any
) -> Any:
    return getattr(model.estimator, method)(block, *arguments) if len(block) else np.empty((0, *tail), dtype)


def _apply_to_frame(frame: Any, *how: Any) -> Any:
    import pandas as pd

    values = _apply(frame, *how)
    if values.ndim == 1:
        return pd.Series(values, frame.index, name="prediction")
    if values.ndim == 2:
        return pd.DataFrame(values, frame.index)
    columns = pd.MultiIndex.from_product([range(size) for size in values.shape[1:]])
    return pd.DataFrame(values.reshape(-1, len(columns)), frame.index, columns)


def lazily(
    model: WorkerModel, method: str, X: Any, arguments: tuple[Any, ...], tail: tuple[int, ...], dtype: Any
) -> Any:
    """The model's `method` of every partition, as a collection of X's kind. `tail` is one row's shape."""
    how = (method, arguments, tail, dtype)
    if not isinstance(X, da.Array):
        return X.map_partitions(_apply_to_frame, model, *how, meta=_apply_to_frame(X._meta, None, *how))
    shape = (
        {"chunks": (X.chunks[0], *tail), "new_axis": list(range(2, len(tail) + 1))}
        if tail
        else {"drop_axis": 1}
    )
    return X.rechunk({1: -1}).map_blocks(_apply, model, *how, meta=np.empty((0, *tail), dtype), **shape)


# One summary for each target, as bytes. There are none where no row has any weight.
_Packed = list[bytes]


def _measure(model: WorkerModel, offset: int, *data: Any) -> _Packed:
    return [summary.to_bytes() for summary in model.estimator._r2_summaries(*data)]


def _merge_summaries(model: WorkerModel, *parts: _Packed) -> _Packed:
    return [_core.R2Summary.merged(target).to_bytes() for target in zip(*filter(None, parts))]


def r2_summaries(
    model: WorkerModel, several_targets: bool, X: Any, y: Any, sample_weight: Any
) -> list[_core.R2Summary]:
    """The summary of each target over all partitions."""
    parts = partitions(X, y, sample_weight, fitting=False, several_targets=several_targets)
    return [
        _core.R2Summary.merged([target]) for target in _run(parts, _measure, _merge_summaries, model, True)
    ]
