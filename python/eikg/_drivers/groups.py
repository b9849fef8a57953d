"""The driver for rows in memory that are fitted group by group."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from .. import _core
from .._reading import check
from .._reading.containers import Names, Wanted, is_lazy, shape
from .._reading.declared import Declared, DeclaredColumns
from .._reading.names import column_position
from .._reading.pairing import check_pairing
from .._reading.raw import read_raw
from .._reading.tables import read_rows
from .folds import make_folds
from .job import Job
from .progress import ProgressBar


def key_positions(by: Any, width: int, names: Names) -> list[int]:
    """The columns that `by` names."""
    positions = []
    for key in by if check.is_sequence(by) else [by]:
        if (position := column_position(key, width, names)) is None:
            raise ValueError(
                f"by holds {key!r}, which is not exactly one column of X. Give the name or the position of "
                "each key column, and keep those columns in X."
            )
        positions.append(position)
    if not 0 < len(set(positions)) == len(positions) < width:
        raise ValueError(f"by must name each key column once, and leave X another column to fit, got {by!r}.")
    return positions


class GroupJob(Job):
    """`given` holds the parameters of each group's estimator."""

    def __init__(
        self,
        given: Mapping[str, Any],
        progress: ProgressBar | None,
        by: Any,
        pooled: bool,
        X: Any,
        y: Any,
        sample_weight: Any,
    ) -> None:
        super().__init__(given, progress)
        if is_lazy(X):
            raise TypeError(
                "GroupedRegressor needs rows in memory. With Dask, shuffle the frame on the key columns, and "
                "fit one for each partition."
            )
        keys: list[int] = []

        def plan(width: int, names: Names) -> list[Wanted]:
            keys.extend(key_positions(by, width, names))
            features = None if names is None else tuple(name for j, name in enumerate(names) if j not in keys)
            declared: Declared = given.get("categorical_features")
            wanted = iter(DeclaredColumns(declared)(width - len(keys), features))
            return ["levels" if j in keys else next(wanted) for j in range(width)]

        X, y, sample_weight = check_pairing(X, y=y, sample_weight=sample_weight)
        arrays, self.names = read_rows(X, y, sample_weight, False, lambda X: read_raw(X, plan))
        table: Any = arrays["x"]
        for j, kind in enumerate(table["kinds"]):
            if kind != "number" and j not in keys and "categorical_features" not in given:
                name = f" ({self.names[j]!r})" if self.names else ""
                raise ValueError(
                    f"Column {j}{name} of X holds text, categories or times, but this estimator takes only "
                    "numbers. Convert it, drop it, add it to by, or group a PolynomialPursuitRegressor."
                )
        partition, typed_keys = _core.Partition(table, keys), [(j, table["level_types"][j]) for j in keys]
        self.data = {"arrays": arrays, "keys": typed_keys, "partition": partition, "pooled": pooled}
        (rows, width), self._partition = shape(table), partition
        self.width, self._pooled_sizes = width - len(keys), [rows] * pooled

    def folds(self) -> _core.FoldPlan:
        """Groups of one size share their folds, so a splitter is shown only the number of rows."""
        if isinstance(cv := self.given["cv"], Iterable) and not isinstance(cv, str):
            raise ValueError("cv cannot list the rows of every group. Pass an integer or a splitter.")
        plans: dict[int, _core.Folds | str] = {}
        for size in {*self._partition.sizes(), *self._pooled_sizes}:
            try:
                plans[size] = make_folds(self.given, size, np.empty((size, 0)), None, None)
            except ValueError as error:
                plans[size] = str(error)
        return plans
