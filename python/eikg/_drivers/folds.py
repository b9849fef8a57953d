"""From the `cv`, `shuffle` and `random_state` parameters to the core's folds."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .._reading import check

Split = tuple[NDArray[np.uintp], NDArray[np.uintp]]


@dataclass(frozen=True)
class KFold:
    """Cuts the rows, or `numpy.random.default_rng(seed).permutation` of them, into consecutive folds.

    The first n mod `n_splits` folds have one row more. With `seed=None`, each call shuffles afresh.
    """

    n_splits: int = 5
    shuffle: bool = True
    seed: int | None = None

    def __post_init__(self) -> None:
        vars(self).update(
            n_splits=check.integer("n_splits", self.n_splits, 2),
            shuffle=check.flag("shuffle", self.shuffle),
            seed=check.seed("seed", self.seed),
        )

    def split(self, n_samples: int) -> tuple[tuple[NDArray[np.intp], NDArray[np.intp]], ...]:
        """A (train, test) pair of row numbers for each fold."""
        rows = check.integer("n_samples", n_samples, 0)
        if self.n_splits > rows:
            raise ValueError(
                f"n_splits={self.n_splits} cannot exceed the number of samples ({rows}). Lower it."
            )
        order = _shuffled(rows, self.seed) if self.shuffle else np.arange(rows)
        splits = _core.Folds.k_fold(order.view(np.uintp), self.n_splits)
        return tuple((train.view(np.intp), test.view(np.intp)) for train, test in splits)


KFold.__module__ = "eikg.model_selection"


def _shuffled(rows: int, seed: int | None) -> NDArray[np.intp]:
    return np.random.default_rng(seed).permutation(rows)


def positions(part: Any, rows: int, fold: int) -> NDArray[np.uintp]:
    """One side of a split as row numbers."""
    part = np.asarray(part)
    if part.dtype == bool and part.shape == (rows,):
        part = np.flatnonzero(part)
    if part.ndim != 1 or (part.size and (part.dtype.kind not in "iu" or part.min() < 0)):
        raise ValueError(f"cv split {fold} must hold two lists of row numbers from 0 to {rows - 1}.")
    return np.require(part, np.intp, ["C", "A"]).view(np.uintp)


def read_splits(splits: Iterable[Any], rows: int) -> Iterator[Split]:
    for fold, split in enumerate(splits):
        try:
            train, test = split
        except (TypeError, ValueError) as error:
            raise ValueError(f"cv split {fold} is not a (train, test) pair.") from error
        yield positions(train, rows, fold), positions(test, rows, fold)


def _collected(splits: Iterable[Any], rows: int) -> _core.Folds:
    """The splits go to the core one at a time, since all of leave-one-out's would fill the memory."""
    collector = _core.SplitCollector(rows)
    for train, test in read_splits(splits, rows):
        collector.push(train, test)
    return collector.finish()


def _settings(given: Mapping[str, Any]) -> tuple[Any, bool, int | None]:
    cv, shuffle = given["cv"], check.flag("shuffle", given["shuffle"])
    seed = check.seed("random_state", given["random_state"])
    if isinstance(cv, KFold):
        return cv.n_splits, cv.shuffle, cv.seed
    return KFold.n_splits if cv is None else cv, shuffle, seed


def stream_folds(given: Mapping[str, Any], count_rows: Callable[[], int]) -> _core.Folds:
    """Folds that need nothing per row."""
    cv, shuffle, seed = _settings(given)
    if not check.is_integer(cv):
        raise ValueError("cv must be an integer for batches and Dask: a splitter needs the rows in memory.")
    count = check.integer("cv", cv, 2)
    return (
        _core.Folds.hashed(count, check.core_seed(seed))
        if shuffle
        else _core.Folds.contiguous(count_rows(), count)
    )


def make_folds(given: Mapping[str, Any], rows: int, X: Any, y: Any, groups: Any) -> _core.Folds:
    cv, shuffle, seed = _settings(given)
    if hasattr(cv, "split") and not isinstance(cv, (str, bytes)):
        return _collected(cv.split(X, y, groups), rows)
    if isinstance(cv, Iterable) and not isinstance(cv, (str, bytes)):
        return _collected(cv, rows)
    if not check.is_integer(cv):
        raise ValueError(
            f"cv must be >= 2 and an integer, a splitter or a list of (train, test) pairs, got {cv!r}."
        )
    count = check.integer("cv", cv, 2)
    if groups is not None:
        raise ValueError(
            f"groups would be ignored by cv={count}. Pass a splitter, such as cv=GroupKFold({count})."
        )
    if shuffle:
        return _core.Folds.shuffled(_shuffled(rows, seed).view(np.uintp), count)
    return _core.Folds.contiguous(rows, count)


def describe_splitter(cv: Any) -> str:
    """Its class and simple settings. Arrays are left out, as they may hold a value per row."""
    if isinstance(cv, SavedSplitter):
        return cv.description
    if not hasattr(cv, "split"):
        return "(train, test) pairs"
    simple = (bool, int, float, type(None))
    shown = (
        f"{k}={v!r}" for k, v in getattr(cv, "__dict__", {}).items() if isinstance(v, simple) and k[0] != "_"
    )
    return f"{type(cv).__name__}({', '.join(shown)})"


class SavedSplitter:
    """What remains of a splitter in a file, kept so that saving again loses nothing."""

    def __init__(self, description: str, n_splits: int) -> None:
        self.description, self.n_splits = description, n_splits
