"""Cuts Dask collections, and whatever lies beside them, into runs of rows that belong together."""

from __future__ import annotations

import bisect
import itertools
import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import dask
import dask.array as da
import numpy as np
from dask.delayed import Delayed, delayed

from ._data import is_lazy, read_column, unwrapped
from ._labels import labels_of

# Dask does not say whether a collection comes from a shuffle or merge, but the names of its tasks do. The
# first kind puts rows in the order in which they happen to arrive.
_UNORDERED = re.compile(r"(^|-)(diskshuffle|shuffle-transfer|hash-join-transfer)-")
_ORDERED = re.compile(r"^(group-.*shuffle|inter-broadcastjoin)-")
_PERSIST = "Persist the whole frame first, with frame = frame.persist(), and take every argument from that."


class Partition(NamedTuple):
    number: int
    offset: int
    rows: int
    # X, y and the weights, each delayed or in memory.
    data: tuple[Any, ...]


def _has_rows(part: Any) -> bool:
    return part is not None and not np.isscalar(part)


def _blocks(collection: Any) -> list[Any]:
    """A collection's runs of whole rows.

    Optimising X and y apart would give each its own copy of a shuffle or merge that they share, and so
    its own order of rows.
    """
    if isinstance(collection, da.Array):
        whole_rows = collection.rechunk(dict.fromkeys(range(1, collection.ndim), -1))
        return list(np.ravel(whole_rows.to_delayed(optimize_graph=False)))
    return list(collection.to_delayed(optimize_graph=False))


def _shuffles(block: Any) -> set[str]:
    """The names of the shuffles and merges that must run to give this block and its like."""
    names = {str(key[0] if isinstance(key, tuple) else key) for key in block.dask}
    if not any(name.startswith("shuffle-partition-") for name in names):
        # Nothing is sent to disk, so these are the names that a persisted result has kept.
        names = {name for name in names if "diskshuffle" not in name}
    return {name for name in names if _UNORDERED.search(name) or _ORDERED.search(name)}


def _paired_blocks(parts: Mapping[str, Any], several_passes: bool = False) -> dict[str, list[Any]]:
    """The blocks of each Dask collection, unless a shuffle could put the arguments in different orders."""
    blocks = {what: _blocks(part) for what, part in parts.items() if is_lazy(part)}
    shuffles = {
        what: _shuffles(blocks[what][0]) if what in blocks else set()
        for what, part in parts.items()
        if _has_rows(part)
    }
    for first, second in itertools.pairwise(shuffles):
        if shuffles[first] != shuffles[second]:
            raise ValueError(
                f"{first} and {second} do not come from the same run of a Dask shuffle or merge, so their "
                f"rows may be in different orders. Each array taken from a frame has its own run. {_PERSIST}"
            )
    for what in blocks if several_passes else ():
        if isinstance(parts[what], da.Array) and any(map(_UNORDERED.search, shuffles[what])):
            raise ValueError(
                f"{what} comes from a Dask shuffle or merge, which can order its rows differently on each "
                f"pass of a fit. {_PERSIST}"
            )
    return blocks


def _join(*pieces: Any) -> Any:
    """One run of rows, which keeps its masks, labels and types for the reader to judge."""
    if len(pieces) == 1:
        return pieces[0]
    if labels_of(pieces[0]) is not None:
        import pandas as pd

        return pd.concat([piece for piece in pieces if len(piece)] or pieces[:1])
    return (np.ma if any(map(np.ma.isMaskedArray, pieces)) else np).concatenate(pieces)


def gather(parts: Mapping[str, Any]) -> dict[str, Any]:
    """The same arguments, with the Dask collections among them computed in one go."""
    (computed,) = dask.compute(_paired_blocks(parts), optimize_graph=False)
    return {what: _join(*computed[what]) if what in computed else part for what, part in parts.items()}


def _cut(block: Any, start: int, end: int) -> Any:
    return getattr(block, "iloc", block)[start:end]


def _recut(what: str, blocks: list[Any], sizes: Sequence[int], wanted: Sequence[int]) -> list[Any]:
    """The same rows, in runs of the wanted lengths."""
    if sum(sizes) != sum(wanted):
        raise ValueError(f"X and {what} row mismatch: X has {sum(wanted)} rows and {what} has {sum(sizes)}.")
    if list(sizes) == list(wanted):
        return blocks
    cut, join = (delayed(_cut), delayed(_join)) if isinstance(blocks[0], Delayed) else (_cut, _join)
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


def _local_column(values: Any, what: str, warn_if_2d: bool) -> Any:
    """A column in memory as numbers, with its pandas labels if it has any."""
    column, labels = read_column(values, what, warn_if_2d), labels_of(unwrapped(values))
    if labels is None:
        return column
    import pandas as pd

    return pd.Series(column, labels, copy=False)


def partitions(X: Any, y: Any, sample_weight: Any, fitting: bool) -> list[Partition]:
    """Each partition of `X` that has rows, with the same rows of y and the weights."""
    parts = {"X": X, "y": y, **({"sample_weight": sample_weight} if _has_rows(sample_weight) else {})}
    lazy = _paired_blocks(parts, several_passes=fitting)
    blocks = {
        what: lazy.get(what) or [_local_column(part, what, fitting and what == "y")]
        for what, part in parts.items()
    }
    # One computation for all unknown lengths, so that shared inputs are read once.
    (sizes,) = dask.compute({what: _lengths(part, blocks[what]) for what, part in parts.items()})
    if not any(sizes["X"]):
        raise ValueError("X must be non-empty, but no partition has any rows.")
    runs = [_recut(what, blocks[what], sizes[what], sizes["X"]) for what in parts]
    runs += [[sample_weight] * len(runs[0])] * (3 - len(runs))
    found = zip(itertools.count(), itertools.accumulate(sizes["X"], initial=0), sizes["X"], zip(*runs))
    return [partition for partition in map(Partition._make, found) if partition.rows]
