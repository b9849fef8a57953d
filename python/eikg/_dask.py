"""The driver for Dask arrays and data frames. Rows stay on the workers, and only summaries travel."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

import dask.array as da
import numpy as np
from dask.delayed import Delayed, delayed

from . import _core
from ._data import ROW_ARGUMENTS, Names, read_by_position
from ._jobs import RemoteJob, naming
from ._labels import LabelTally
from ._partitions import Partition, partitions
from ._progress import ProgressBar
from ._shipping import Shipment

# Summaries per merging task. Merges are quick, so a wide tree saves more scheduling than it costs.
_FAN_IN = 16
_SORTED = " Note that dd.from_pandas sorts the rows by their labels, unless it is given sort=False."


def columns_of(X: Any) -> tuple[int, Names]:
    if X.ndim != 2:
        raise ValueError(f"X must be 2D, got shape={X.shape}. Reshape your data.")
    if isinstance(X, da.Array):
        if np.isnan(X.shape[1]):
            raise ValueError("The number of columns of X is unknown. Call X.compute_chunk_sizes() first.")
        return int(X.shape[1]), None
    return len(X.columns), tuple(map(str, X.columns))


def _visit(
    task: Callable[..., Any], shared: Any, compare: bool, number: int, offset: int, rows: int, *data: Any
) -> tuple[Any, LabelTally]:
    with naming("partition", number, offset):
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
    runs: list[Partition], task: Callable[..., Any], merge: Callable[..., Any], shared: Any, compare: bool
) -> Any:
    """One pass: `task` of each partition, merged as a tree. It compares their pandas labels if asked to."""
    shared = delayed(shared, traverse=False)
    tasks: list[Delayed] = [
        delayed(_visit)(task, shared, compare, run.number, run.offset, run.rows, *run.data) for run in runs
    ]
    while len(tasks) > 1:
        groups = (tasks[i : i + _FAN_IN] for i in range(0, len(tasks), _FAN_IN))
        tasks = [delayed(_combine)(merge, shared, *group) for group in groups]
    result, labels = tasks[0].compute(optimize_graph=False)
    labels.check(_SORTED)
    return result


class _Request:
    """What one pass of a fit asks of each partition."""

    def __init__(self, request: bytes, threads: int) -> None:
        self.request, self.threads = request, threads

    def summarise(self, offset: int, *data: Any) -> tuple[bytes, int]:
        arrays, names = read_by_position(*data)
        accumulator = _core.Accumulator(self.request)
        fingerprint = accumulator.add(arrays, offset, (self.threads, names, None))
        return accumulator.summary(), fingerprint

    def merge(self, *parts: tuple[bytes, int]) -> tuple[bytes, int]:
        accumulator = _core.Accumulator(self.request)
        for summary, _ in parts:
            accumulator.absorb(summary)
        return accumulator.summary(), sum(fingerprint for _, fingerprint in parts) % 2**64


class DaskJob(RemoteJob):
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
        if groups is not None:
            raise ValueError(
                "groups needs rows in memory. With Dask, sort the rows by group and use an integer cv."
            )
        self.width, self.names = columns_of(X)
        self.partitions = partitions(X, y, sample_weight, fitting=True)
        self.fingerprint: int | None = None

    def count_rows(self) -> int:
        return sum(partition.rows for partition in self.partitions)

    def run_pass(self, request: bytes, start: float, end: float) -> bytes:
        if self.progress is not None:
            self.progress(start)
        # Dask already runs a task on every core, so each takes one thread unless n_jobs says otherwise.
        shared, is_first = _Request(request, self.threads or 1), self.fingerprint is None
        summary, fingerprint = _run(self.partitions, _Request.summarise, _Request.merge, shared, is_first)
        if self.fingerprint not in (None, fingerprint):
            raise ValueError(
                "The partitions gave different rows on a later pass. Persist them, or seed what is random."
            )
        self.fingerprint = fingerprint
        return bytes(summary)


def _apply(
    block: Any, model: Shipment, method: str, arguments: tuple[Any, ...], tail: tuple[int, ...], dtype: Any
) -> Any:
    return getattr(model.estimator, method)(block, *arguments) if len(block) else np.empty((0, *tail), dtype)


def _apply_to_frame(frame: Any, *how: Any) -> Any:
    import pandas as pd

    values = _apply(frame, *how)
    return (
        pd.Series(values, frame.index, name="prediction")
        if values.ndim == 1
        else pd.DataFrame(values, frame.index)
    )


def lazily(
    model: Shipment, method: str, X: Any, arguments: tuple[Any, ...], columns: int | None, dtype: Any
) -> Any:
    """The model's `method` of every partition, as a collection of X's kind. `columns` is None for 1-D."""
    tail = () if columns is None else (columns,)
    how = (method, arguments, tail, dtype)
    if not isinstance(X, da.Array):
        return X.map_partitions(_apply_to_frame, model, *how, meta=_apply_to_frame(X._meta, None, *how))
    shape = {"drop_axis": 1} if columns is None else {"chunks": (X.chunks[0], tail)}
    return X.rechunk({1: -1}).map_blocks(_apply, model, *how, meta=np.empty((0, *tail), dtype), **shape)


def _measure(model: Shipment, offset: int, *data: Any) -> bytes | None:
    agreement = model.estimator._agreement(*data)
    return None if agreement is None else bytes(agreement.to_bytes())


def _merge_agreements(model: Shipment, *parts: bytes | None) -> bytes | None:
    found = [part for part in parts if part is not None]
    return _core.Agreement.merged(found).to_bytes() if found else None


def agreement(model: Shipment, X: Any, y: Any, sample_weight: Any) -> _core.Agreement | None:
    merged = _run(partitions(X, y, sample_weight, fitting=False), _measure, _merge_agreements, model, True)
    return None if merged is None else _core.Agreement.merged([merged])
