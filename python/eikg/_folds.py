"""From the `cv`, `shuffle` and `random_state` parameters to the core's folds."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _core
from . import _parameters as check


def positions(part: Any, rows: int, fold: int) -> NDArray[np.uintp]:
    """One side of a split as row numbers."""
    part = np.asarray(part)
    if part.dtype == bool and part.shape == (rows,):
        part = np.flatnonzero(part)
    if part.ndim != 1 or (part.size and (part.dtype.kind not in "iu" or part.min() < 0)):
        raise ValueError(f"cv split {fold} must hold two lists of row numbers from 0 to {rows - 1}.")
    return np.require(part, np.intp, ["C", "A"]).view(np.uintp)


def read_splits(splits: Iterable[Any], rows: int) -> list[tuple[NDArray[np.uintp], NDArray[np.uintp]]]:
    pairs = []
    for fold, split in enumerate(splits):
        try:
            train, test = split
        except (TypeError, ValueError) as error:
            raise ValueError(f"cv split {fold} is not a (train, test) pair.") from error
        pairs.append((positions(train, rows, fold), positions(test, rows, fold)))
    return pairs


def make_folds(given: Mapping[str, Any], rows: int, X: Any, y: Any, groups: Any) -> _core.Folds:
    cv, shuffle = given["cv"], check.flag("shuffle", given["shuffle"])
    seed = check.seed("random_state", given["random_state"])
    if hasattr(cv, "split") and not isinstance(cv, (str, bytes)):
        return _core.Folds.from_splits(rows, read_splits(cv.split(X, y, groups), rows))
    if isinstance(cv, Iterable) and not isinstance(cv, (str, bytes)):
        return _core.Folds.from_splits(rows, read_splits(cv, rows))
    count = check.integer("cv", cv, 2)
    if groups is not None:
        raise ValueError(
            f"groups would be ignored by cv={count}. Pass a splitter, such as cv=GroupKFold({count})."
        )
    if shuffle:
        return _core.Folds.shuffled(np.random.default_rng(seed).permutation(rows).view(np.uintp), count)
    return _core.Folds.contiguous(rows, count)
