"""The blocks of Dask collections, checked to hold their rows in one order."""

from __future__ import annotations

import itertools
import re
from collections.abc import Mapping
from typing import Any

import dask
import dask.array as da
import numpy as np

from .containers import is_lazy
from .labels import labels_of

# Dask does not say whether a collection comes from a shuffle or merge, but the names of its tasks do. The
# first kind puts rows in the order in which they happen to arrive.
_UNORDERED = re.compile(r"(^|-)(diskshuffle|shuffle-transfer|hash-join-transfer)-")
_ORDERED = re.compile(r"^(group-.*shuffle|inter-broadcastjoin)-")
_PERSIST = "Persist the whole frame first, with frame = frame.persist(), and take every argument from that."


def has_rows(part: Any) -> bool:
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


def paired_blocks(parts: Mapping[str, Any], several_passes: bool = False) -> dict[str, list[Any]]:
    """The blocks of each Dask collection, unless a shuffle could put the arguments in different orders."""
    blocks = {what: _blocks(part) for what, part in parts.items() if is_lazy(part)}
    shuffles = {
        what: _shuffles(blocks[what][0]) if what in blocks else set()
        for what, part in parts.items()
        if has_rows(part)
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


def join_blocks(*pieces: Any) -> Any:
    """One run of rows, which keeps its masks, labels and types for the reader to judge."""
    if len(pieces) == 1:
        return pieces[0]
    if labels_of(pieces[0]) is not None:
        import pandas as pd

        return pd.concat([piece for piece in pieces if len(piece)] or pieces[:1])
    return (np.ma if any(map(np.ma.isMaskedArray, pieces)) else np).concatenate(pieces)


def gather(parts: Mapping[str, Any]) -> dict[str, Any]:
    """The same arguments, with the Dask collections among them computed in one go."""
    (computed,) = dask.compute(paired_blocks(parts), optimize_graph=False)
    return {what: join_blocks(*computed[what]) if what in computed else part for what, part in parts.items()}
