"""Cuts Dask collections, and whatever lies beside them, into runs of rows that belong together."""

from __future__ import annotations

import bisect
import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

import dask
import dask.array as da
import numpy as np
from dask.delayed import Delayed, delayed

from .._reading.containers import Table, as_matrix, is_lazy, unwrapped
from .._reading.dask_blocks import has_rows, join_blocks, paired_blocks
from .._reading.labels import labels_of
from .._reading.tables import read_column, read_targets


class Partition(NamedTuple):
    number: int
    offset: int
    rows: int
    # X, y and the weights, each delayed or in memory.
    data: tuple[Any, ...]


def _cut(block: Any, start: int, end: int) -> Any:
    return getattr(block, "iloc", block)[start:end]


def _recut(what: str, blocks: list[Any], sizes: Sequence[int], wanted: Sequence[int]) -> list[Any]:
    """The same rows, in runs of the wanted lengths."""
    if sum(sizes) != sum(wanted):
        raise ValueError(f"X and {what} row mismatch: X has {sum(wanted)} rows and {what} has {sum(sizes)}.")
    if list(sizes) == list(wanted):
        return blocks
    cut, join = (
        (delayed(_cut), delayed(join_blocks)) if isinstance(blocks[0], Delayed) else (_cut, join_blocks)
    )
    edges, runs = [0, *itertools.accumulate(sizes)], []
    for start, end in itertools.pairwise([0, *itertools.accumulate(wanted)]):
        touched = range(bisect.bisect_right(edges, start) - 1, bisect.bisect_left(edges, end))
        pieces = [cut(blocks[i], max(start - edges[i], 0), end - edges[i]) for i in touched]
        runs.append(join(*pieces) if pieces else None)
    return runs


def _lengths(part: Any, blocks: list[Any]) -> list[Any]:
    """The number of rows in each block, which is delayed where it is unknown."""
    if not is_lazy(part):
        return [len(block) for block in blocks]
    if isinstance(part, da.Array) and not np.isnan(part.chunks[0]).any():
        return list(part.chunks[0])
    return [delayed(len)(block) for block in blocks]


def _with_labels(table: Table, source: Any) -> Any:
    """Numbers that were read from `source`, with its pandas labels if it has any."""
    values, labels = as_matrix(table), labels_of(unwrapped(source))
    if labels is None:
        return values
    import pandas as pd

    return (pd.Series if values.ndim == 1 else pd.DataFrame)(values, labels, copy=False)


def partitions(X: Any, y: Any, sample_weight: Any, fitting: bool, several_targets: bool) -> list[Partition]:
    """Each partition of `X` that has rows, with the same rows of y and the weights."""
    parts = {"X": X, "y": y, **({"sample_weight": sample_weight} if has_rows(sample_weight) else {})}
    lazy = paired_blocks(parts, several_passes=fitting)
    blocks = dict(lazy)
    for what, part in parts.items():
        if what not in lazy:
            table = read_targets(part, several_targets, fitting) if what == "y" else read_column(part, what)
            blocks[what] = [_with_labels(table, part)]
    # One computation for all unknown lengths, so that shared inputs are read once.
    (sizes,) = dask.compute({what: _lengths(part, blocks[what]) for what, part in parts.items()})
    if not any(sizes["X"]):
        raise ValueError("X must be non-empty, but no partition has any rows.")
    runs = [_recut(what, blocks[what], sizes[what], sizes["X"]) for what in parts]
    runs += [[sample_weight] * len(runs[0])] * (3 - len(runs))
    found = zip(itertools.count(), itertools.accumulate(sizes["X"], initial=0), sizes["X"], zip(*runs))
    return [partition for partition in map(Partition._make, found) if partition.rows]
