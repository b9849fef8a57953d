"""Fitting a Bézier model: its options, and its result."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from types import MappingProxyType
from typing import Any, Literal

import numpy as np

from .. import _core
from .._context import core_context
from .._reading import check
from .._reading.cells import numeric
from .._reading.containers import Array
from .._warnings import warn
from ._models import BezierModel, require_type
from ._samples import Samples
from ._space import BezierSpace

_MESSAGES = {
    "solved": "The least-squares optimum was found.",
    "all_fixed": "Every control is fixed, so there was nothing to solve.",
    "diagnostic_failure": "The SVD for the full diagnostics did not converge.",
    "numerical_failure": "The solution or its objective exceeds float64. Rescale the values.",
}


class ConvergenceWarning(UserWarning):
    """A fit failed, and was returned all the same."""


class ConvergenceError(RuntimeError):
    """`require_success` met a failed fit, which is in `result`."""

    def __init__(self, result: FitResult) -> None:
        super().__init__(result)
        self.result = result

    def __str__(self) -> str:
        return f"{self.result.status}: {self.result.message}"


@dataclass(frozen=True)
class QuadraticPenalty:
    """ridge · Σ ‖control‖², plus smoothness · Σ ‖difference of neighbouring controls‖²."""

    ridge: float = 0.0
    smoothness: float = 0.0

    def __post_init__(self) -> None:
        vars(self).update({name: check.non_negative(name, value) for name, value in vars(self).items()})


@dataclass(frozen=True)
class DenseLeastSquares:
    """The SVD solver. Singular values up to `rcond` times the largest count as zero.

    None means eps · max(rows, free controls). `diagnostics="full"` also reports on the data rows alone
    where there are penalty rows.
    """

    rcond: float | None = None
    diagnostics: Literal["basic", "full"] = "basic"

    def __post_init__(self) -> None:
        check.choice("diagnostics", self.diagnostics, ("basic", "full"))
        if self.rcond is not None:
            vars(self)["rcond"] = check.non_negative("rcond", self.rcond)


class FixedControls:
    """Controls that a fit must keep: a mapping from a control's row to its value in each output."""

    def __init__(self, values: Mapping[int, Any]) -> None:
        if not isinstance(values, Mapping):
            raise ValueError(
                f"FixedControls needs a mapping from rows to vectors, got {type(values).__name__}."
            )
        self._values: dict[int, Array] = {}
        for row, value in values.items():
            vector = numeric(value, f"Fixed control {row}").astype(np.float64)
            if vector.ndim != 1 or vector.size == 0 or not np.isfinite(vector).all():
                raise ValueError(f"Fixed control {row} must be a finite 1-D vector, got {value!r}.")
            self._values[check.integer("A fixed control's row", row, 0)] = vector

    @property
    def values(self) -> Mapping[int, Array]:
        return MappingProxyType(self._values)


@dataclass(frozen=True, eq=False)
class MatrixDiagnostics:
    """What is known of a matrix. None is what was not computed."""

    shape: tuple[int, int]
    rank: int | None
    rank_threshold: float | None
    singular_values: Array | None
    condition_number: float | None


@dataclass(frozen=True, eq=False)
class FitDiagnostics:
    """`system` is the matrix that was solved, and `data` its rows without the penalties'."""

    solver: str
    n_samples: int
    n_free_controls: int
    weight_sum: float
    solution_available: bool
    output_success: tuple[bool, ...]
    system: MatrixDiagnostics
    data: MatrixDiagnostics
    iterations: tuple[int, ...] = ()


@dataclass(frozen=True, eq=False)
class FitResult:
    """A model with the terms of its objective. A failed fit is a result too: check `success`."""

    model: Any
    status: str
    message: str
    metrics: dict[str, float]
    diagnostics: FitDiagnostics | None = field(repr=False)

    @property
    def success(self) -> bool:
        return self.status in ("solved", "all_fixed")

    def require_success(self) -> FitResult:
        """This result, or ConvergenceError if the fit failed."""
        if not self.success:
            raise ConvergenceError(self)
        return self

    def _announced(self) -> FitResult:
        if not self.success:
            warn(str(ConvergenceError(self)), ConvergenceWarning)
        return self


DENSE, NO_PENALTY = DenseLeastSquares(), QuadraticPenalty()


def options(
    solver: DenseLeastSquares, penalty: QuadraticPenalty, fixed: FixedControls | None
) -> _core.BezierOptions:
    require_type("solver", solver, DenseLeastSquares)
    require_type("penalty", penalty, QuadraticPenalty)
    if fixed is not None:
        require_type("fixed", fixed, FixedControls)
    return {
        "ridge": penalty.ridge,
        "smoothness": penalty.smoothness,
        "rcond": solver.rcond,
        "full_diagnostics": solver.diagnostics == "full",
        "fixed": {} if fixed is None else fixed._values,
    }


def result_of(space: BezierSpace, report: _core.BezierReport) -> FitResult:
    system, data = MatrixDiagnostics(**report["system"]), MatrixDiagnostics(**report["data"])
    solved, status = tuple(report["output_success"]), report["status"]
    diagnostics = FitDiagnostics(
        "DenseLeastSquares", *data.shape, report["weight_sum"], all(solved), solved, system, data
    )
    model = BezierModel(space, report["controls"].reshape(-1, len(solved)))
    return FitResult(model, status, _MESSAGES[status], report["metrics"], diagnostics)._announced()


def fit(
    space: BezierSpace,
    samples: Samples,
    *,
    solver: DenseLeastSquares = DENSE,
    penalty: QuadraticPenalty = NO_PENALTY,
    fixed: FixedControls | None = None,
) -> FitResult:
    """Minimise the weighted mean of ‖model(point) - value‖², plus the penalty.

    Where the samples do not determine every control, the controls have the least norm, and
    `diagnostics.system.rank` shows it.
    """
    require_type("space", space, BezierSpace)
    require_type("samples", samples, Samples)
    return result_of(
        space, space._native.fit(samples._arrays(), core_context(), options(solver, penalty, fixed))
    )
