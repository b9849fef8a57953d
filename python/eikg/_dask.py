"""The driver for Dask arrays and data frames. Rows stay on the workers, and only summaries travel."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import dask
import dask.array as da
import numpy as np
from dask.delayed import Delayed, delayed

from . import _core
from ._data import Names, is_lazy, read_rows
from ._jobs import RemoteJob, naming
from ._progress import ProgressBar

# Summaries per merging task. Merges are quick, so a wide tree saves more scheduling than it costs.
_FAN_IN = 16


def _blocks(collection: Any) -> tuple[list[Any], list[Any]]:
    """A collection's runs of whole rows, and their lengths, which are delayed where unknown.

    Optimising X and y apart would give each its own copy of a shuffle or merge that they share, and so
    its own order of rows.
    """
    if isinstance(collection, da.Array):
        array = (
            collection.rechunk({1: -1}) if collection.ndim > 1 and collection.numblocks[1] > 1 else collection
        )
        blocks, sizes = list(array.to_delayed(optimize_graph=False).ravel()), array.chunks[0]
        if not np.isnan(sizes).any():
            return blocks, list(sizes)
    else:
        blocks = list(collection.to_delayed(optimize_graph=False))
    return blocks, [delayed(len)(block) for block in blocks]


def _join(*pieces: tuple[Any, int, int]) -> Any:
    return np.concatenate([np.asanyarray(block)[start:end] for block, start, end in pieces] or [[]])


def _recut(what: str, blocks: list[Any], sizes: Sequence[int], wanted: Sequence[int]) -> list[Any]:
    """The same rows, in runs of the wanted lengths."""
    if sum(sizes) != sum(wanted):
        raise ValueError(f"X and {what} row mismatch: X has {sum(wanted)} rows and {what} has {sum(sizes)}.")
    if list(sizes) == list(wanted):
        return blocks
    edges, runs = [0, *itertools.accumulate(sizes)], []
    for start, end in itertools.pairwise([0, *itertools.accumulate(wanted)]):
        touched = range(int(np.searchsorted(edges, start, "right")) - 1, int(np.searchsorted(edges, end)))
        runs.append(delayed(_join)(*((blocks[i], max(start - edges[i], 0), end - edges[i]) for i in touched)))
    return runs


def columns_of(X: Any) -> tuple[int, Names]:
    if X.ndim != 2:
        raise ValueError(f"X must be 2D, got shape={X.shape}. Reshape your data.")
    if isinstance(X, da.Array):
        if np.isnan(X.shape[1]):
            raise ValueError("The number of columns of X is unknown. Call X.compute_chunk_sizes() first.")
        return int(X.shape[1]), None
    return len(X.columns), tuple(map(str, X.columns))


def _partitions(X: Any, y: Any, sample_weight: Any) -> list[tuple[Any, ...]]:
    """For each partition with rows: its number, its first row, its length, and its X, y and weights."""
    if y is None:
        raise ValueError("This requires y to be passed, but the target y is None.")
    given = {
        "X": X,
        "y": y,
        **({} if sample_weight is None or np.isscalar(sample_weight) else {"sample_weight": sample_weight}),
    }
    parts = {
        what: _blocks(part if is_lazy(part) else da.from_array(np.asanyarray(part)))
        for what, part in given.items()
    }
    # One computation for all unknown lengths, so that shared inputs are read once.
    (sizes,) = dask.compute({what: lengths for what, (_, lengths) in parts.items()})
    runs = [_recut(what, blocks, sizes[what], sizes["X"]) for what, (blocks, _) in parts.items()]
    runs += [[sample_weight] * len(runs[0])] * (3 - len(runs))
    partitions = zip(itertools.count(), [0, *itertools.accumulate(sizes["X"])], sizes["X"], *runs)
    found = [partition for partition in partitions if partition[2]]
    if not found:
        raise ValueError("X must be non-empty, but no partition has any rows.")
    return found


def _reduce(tasks: list[Delayed], merge: Callable[..., Any], *shared: Any) -> Any:
    while len(tasks) > 1:
        tasks = [delayed(merge)(*shared, *tasks[i : i + _FAN_IN]) for i in range(0, len(tasks), _FAN_IN)]
    return tasks[0].compute(optimize_graph=False)


def _summarise(
    request: bytes, threads: int, index: int, offset: int, rows: int, *data: Any
) -> tuple[bytes, int]:
    with naming("partition", index, offset):
        arrays, names = read_rows(*data)
        if len(arrays[1]) != rows:
            raise ValueError(
                f"It has {len(arrays[1])} rows where {rows} were expected. Persist the data first."
            )
        accumulator = _core.Accumulator(request)
        fingerprint = accumulator.add(arrays, offset, (threads, names, None))
    return accumulator.summary(), fingerprint


def _merge(request: bytes, *parts: tuple[bytes, int]) -> tuple[bytes, int]:
    accumulator = _core.Accumulator(request)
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
        self.partitions = _partitions(X, y, sample_weight)
        self.fingerprint: int | None = None

    def count_rows(self) -> int:
        return sum(partition[2] for partition in self.partitions)

    def run_pass(self, request: bytes, start: float, end: float) -> bytes:
        if self.progress is not None:
            self.progress(start)
        # Dask already runs a task on every core, so each takes one thread unless n_jobs says otherwise.
        shared, threads = delayed(request), self.threads or 1
        tasks = [delayed(_summarise)(shared, threads, *partition) for partition in self.partitions]
        summary, fingerprint = _reduce(tasks, _merge, shared)
        if self.fingerprint not in (None, fingerprint):
            raise ValueError(
                "The partitions gave different rows on a later pass. Persist them, or seed what is random."
            )
        self.fingerprint = fingerprint
        return bytes(summary)


def _apply(
    block: Any, estimator: Any, method: str, arguments: tuple[Any, ...], tail: tuple[int, ...], dtype: Any
) -> Any:
    return getattr(estimator, method)(block, *arguments) if len(block) else np.empty((0, *tail), dtype)


def _apply_to_frame(frame: Any, *how: Any) -> Any:
    import pandas as pd

    values = _apply(frame, *how)
    return (
        pd.Series(values, frame.index, name="prediction")
        if values.ndim == 1
        else pd.DataFrame(values, frame.index)
    )


def lazily(
    estimator: Any, method: str, X: Any, arguments: tuple[Any, ...], columns: int | None, dtype: Any
) -> Any:
    """`estimator.method` of every partition, as a collection of X's kind. `columns` is None for 1-D."""
    tail = () if columns is None else (columns,)
    how = (method, arguments, tail, dtype)
    if not isinstance(X, da.Array):
        return X.map_partitions(_apply_to_frame, estimator, *how, meta=_apply_to_frame(X._meta, None, *how))
    shape = {"drop_axis": 1} if columns is None else {"chunks": (X.chunks[0], tail)}
    return X.rechunk({1: -1}).map_blocks(_apply, estimator, *how, meta=np.empty((0, *tail), dtype), **shape)


def _measure(estimator: Any, index: int, offset: int, rows: int, *data: Any) -> bytes | None:
    with naming("partition", index, offset):
        agreement = estimator._agreement(*data)
    return None if agreement is None else bytes(agreement.to_bytes())


def _merge_agreements(*parts: bytes | None) -> bytes | None:
    found = [part for part in parts if part is not None]
    return _core.Agreement.merged(found).to_bytes() if found else None


def agreement(estimator: Any, X: Any, y: Any, sample_weight: Any) -> _core.Agreement | None:
    shared = delayed(estimator, traverse=False)
    tasks = [delayed(_measure)(shared, *partition) for partition in _partitions(X, y, sample_weight)]
    merged = _reduce(tasks, _merge_agreements)
    return None if merged is None else _core.Agreement.merged([merged])
