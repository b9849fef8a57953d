"""Rows are paired by position. This finds the pandas labels that suggest another pairing."""

from __future__ import annotations

import itertools
import sys
from collections.abc import Mapping
from typing import Any

import numpy as np

_NUMBERS = ("integer", "integer-na", "floating", "mixed-integer-float")


def labels_of(values: Any) -> Any:
    """The index of a pandas frame or series, and None for anything else."""
    pandas = sys.modules.get("pandas")
    return values.index if pandas and isinstance(values, (pandas.Series, pandas.DataFrame)) else None


def _family(index: Any) -> tuple[int, str]:
    """Labels of two families are never equal, which spares us converting them all to objects."""
    kind = getattr(index, "categories", index).inferred_type
    return index.nlevels, "number" if kind in _NUMBERS else "date" if kind.startswith("date") else kind


def _compare(first: Any, second: Any) -> tuple[bool, int]:
    """Whether the labels differ at any position, and the difference between the sums of their hashes."""
    if first.equals(second):
        return False, 0
    if len(first) != len(second) or _family(first) != _family(second):
        return True, 1
    from pandas.util import hash_pandas_object

    # Joined, the two have one type, so that equal labels have equal hashes.
    ours, theirs = np.split(hash_pandas_object(first.append(second), index=False).to_numpy(), 2)
    return not np.array_equal(ours, theirs), int(ours.sum()) - int(theirs.sum())


class LabelTally:
    """How the labels of each two arguments compare, over one run of rows or many.

    A sum of hashes ignores order and counts repeats. So two arguments hold the same labels in another order
    when their sums agree while some position does not, wherever batches or partitions cut them.
    """

    def __init__(self, parts: Mapping[str, Any] | None = None) -> None:
        labelled = {
            what: index for what, part in (parts or {}).items() if (index := labels_of(part)) is not None
        }
        self.pairs = {
            (first, second): _compare(labelled[first], labelled[second])
            for first, second in itertools.combinations(labelled, 2)
        }

    def absorb(self, other: LabelTally) -> None:
        for pair, (differ, balance) in other.pairs.items():
            differed, so_far = self.pairs.get(pair, (False, 0))
            self.pairs[pair] = differed or differ, so_far + balance

    def check(self, advice: str = "") -> LabelTally:
        for (first, second), (differ, balance) in self.pairs.items():
            if differ and balance % 2**64 == 0:
                raise ValueError(
                    f"The index of {second} holds the labels of {first} in another order, so its rows could "
                    f"be paired by label or by position. To align them by label, pass "
                    f"{second}.loc[{first}.index] or, where labels repeat, take both from one frame. To pair "
                    f"them by position, pass {second}.to_numpy().{advice}"
                )
        return self
