"""The results of cross-validation and degree search, as objects, tables and records.

Pickles of these classes name this module, so it must keep its path.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from typing import Any

from ._reading.containers import Array
from .bezier import BezierSpace, FitResult


def _table(records: list[dict[str, Any]]) -> str:
    def show(value: Any) -> str:
        if isinstance(value, bool):
            return "yes" if value else "no"
        return f"{value:.4g}" if isinstance(value, float) else str(value)

    columns = [[key, *(show(record[key]) for record in records)] for key in records[0]]
    widths = [max(map(len, column)) for column in columns]
    return "\n".join("  ".join(map(str.rjust, row, widths)) for row in zip(*columns))


def _for_json(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _for_json(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [_for_json(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


@dataclass(frozen=True, eq=False)
class FoldResult:
    """One fold's rows, its fit, and its held-out `mse` and `mae` in `metrics`."""

    train_indices: Array = field(repr=False)
    test_indices: Array = field(repr=False)
    result: FitResult
    test_weight: float
    metrics: dict[str, float]


@dataclass(frozen=True, eq=False)
class CVResult:
    """All folds, with `mean_mse`, `std_mse` and `pooled_mse` over them in `metrics`."""

    folds: tuple[FoldResult, ...]
    metrics: dict[str, float]
    # The splitter, penalty, solver and fixed controls, as plain values.
    settings: dict[str, Any]

    @property
    def models(self) -> tuple[Any, ...]:
        return tuple(fold.result.model for fold in self.folds)

    @property
    def success(self) -> bool:
        """Whether every fit succeeded, and every metric is finite."""
        metrics = [self.metrics, *(fold.metrics for fold in self.folds)]
        finite = all(math.isfinite(value) for group in metrics for value in group.values())
        return finite and all(fold.result.success for fold in self.folds)

    def to_records(self) -> list[dict[str, Any]]:
        """One dict per fold, ready for a data frame."""
        return [
            {
                "fold": index,
                "n_train": len(fold.train_indices),
                "n_test": len(fold.test_indices),
                "test_weight": fold.test_weight,
                **fold.metrics,
                "status": fold.result.status,
            }
            for index, fold in enumerate(self.folds)
        ]

    def to_dict(self) -> dict[str, Any]:
        """The evidence as JSON holds it, with nothing per row. A metric that is not finite is None."""
        evidence = {"settings": self.settings, "success": self.success, **self.metrics}
        return dict(_for_json({**evidence, "folds": self.to_records()}))

    def __repr__(self) -> str:
        return f"{_table(self.to_records())}\n\n{_table([{**self.metrics, 'success': self.success}])}"


@dataclass(frozen=True, eq=False)
class DegreeCandidate:
    """One degree, its space or unfitted estimator, and its validation."""

    degree: int | tuple[int, ...]
    _template: Any = field(repr=False)
    validation: CVResult = field(repr=False)

    @property
    def space(self) -> BezierSpace | None:
        return self._template if isinstance(self._template, BezierSpace) else None

    @property
    def estimator(self) -> Any:
        return None if self.space else self._template


@dataclass(frozen=True, eq=False)
class DegreeSearchResult:
    """Every candidate, in the order given. Where none succeeded, all that is `best_` is None."""

    candidates: tuple[DegreeCandidate, ...]
    searched_all: bool = True

    @property
    def best_index(self) -> int | None:
        validations = [candidate.validation for candidate in self.candidates]
        eligible = [index for index, validation in enumerate(validations) if validation.success]
        return min(eligible, key=lambda index: validations[index].metrics["pooled_mse"], default=None)

    def _best(self, name: str) -> Any:
        return None if (index := self.best_index) is None else getattr(self.candidates[index], name)

    @property
    def best_degree(self) -> Any:
        return self._best("degree")

    @property
    def best_space(self) -> Any:
        return self._best("space")

    @property
    def best_estimator(self) -> Any:
        """Unfitted, where the search was given an estimator."""
        return self._best("estimator")

    @property
    def success(self) -> bool:
        return self.best_index is not None

    def to_records(self) -> list[dict[str, Any]]:
        """One dict per candidate, ready for a data frame."""
        best = self.best_index
        return [
            {
                "degree": candidate.degree,
                **({"n_controls": candidate.space.n_controls} if candidate.space else {}),
                **candidate.validation.metrics,
                "success": candidate.validation.success,
                "selected": index == best,
            }
            for index, candidate in enumerate(self.candidates)
        ]

    def to_dict(self) -> dict[str, Any]:
        """The evidence as JSON holds it, with nothing per row. A metric that is not finite is None."""
        folds = (candidate.validation.to_records() for candidate in self.candidates)
        evidence = {
            "settings": self.candidates[0].validation.settings,
            "best_index": self.best_index,
            "best_degree": self.best_degree,
            "candidates": [{**record, "folds": rows} for record, rows in zip(self.to_records(), folds)],
        }
        return dict(_for_json(evidence))

    def __repr__(self) -> str:
        return _table(self.to_records())
