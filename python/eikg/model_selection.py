"""Cross-validation and degree search that keep all their evidence, and refit nothing.

Both functions take a `BezierSpace`, an `EIKGPolynomialRegressor` or a `DeepPolyNetwork`.

>>> import numpy as np
>>> from eikg.bezier import BezierSpace, Samples, to_barycentric
>>> from eikg.model_selection import KFold, select_degree
>>> x = np.linspace(0, 1, 30)
>>> samples = Samples(to_barycentric(x), x**2 + 0.01 * np.cos(99 * x))
>>> select_degree(BezierSpace.simplex(1, degree=1), samples, degrees=[1, 2, 9], cv=KFold(seed=0)).best_degree
2
"""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import asdict
from typing import Any, NamedTuple

import numpy as np

from . import _core
from ._context import core_context
from ._drivers.folds import KFold, Split, describe_splitter, read_splits
from ._estimator.parameters import check_degree, check_layers, layer_degrees
from ._evidence import CVResult, DegreeCandidate, DegreeSearchResult, FoldResult
from ._reading import check
from ._reading.containers import Array
from .bezier import BezierSpace, DenseLeastSquares, FitResult, FixedControls, QuadraticPenalty, Samples
from .bezier._fit import DENSE, NO_PENALTY, options, result_of
from .bezier._models import require_type
from .networks import DeepPolyNetwork
from .regressors import EIKGPolynomialRegressor

__all__ = [
    "CVResult",
    "DegreeCandidate",
    "DegreeSearchResult",
    "FoldResult",
    "KFold",
    "cross_validate",
    "select_degree",
]

Template = BezierSpace | EIKGPolynomialRegressor | DeepPolyNetwork
_FIVE_FOLDS = KFold()


class _Scored(NamedTuple):
    """A fold's fit, and its errors on the rows that it did not see."""

    result: FitResult
    errors: _core.Errors


def _split(cv: Any, samples: Samples) -> list[Split]:
    if not hasattr(cv, "split") or isinstance(cv, (str, bytes)):
        raise ValueError(f"cv must have a split method, as KFold(n_splits=5) has, got {cv!r}.")
    # scikit-learn's splitters take the rows themselves, not their number.
    given = samples.points.parameters if hasattr(cv, "get_n_splits") else len(samples)
    return list(read_splits(cv.split(given), len(samples)))


def _unfitted(estimator: Any, **changes: Any) -> Any:
    return type(estimator)(**(estimator.get_params(deep=False) | changes))


def _errors(estimator: Any, samples: Samples, rows: Array) -> _core.Errors:
    rows = rows[samples.weights[rows] > 0]
    try:
        # Through the core, since a bounded value is no cause for a warning while scoring.
        predicted = (
            estimator._require_fit().model.predict(samples.points.parameters[rows], core_context()).values
        )
    except FloatingPointError:
        predicted = np.full(len(rows), math.inf)
    return _core.errors(samples.values[rows, 0], predicted, samples.weights[rows])


def _score_estimator(template: Any, samples: Samples, train: Array, test: Array) -> _Scored:
    estimator = _unfitted(template)
    try:
        estimator.fit(samples.points.parameters[train], samples.values[train, 0], samples.weights[train])
    except FloatingPointError as error:
        failed = FitResult(
            estimator, "numerical_failure", str(error), {"data_loss": math.inf, "data_mse": math.inf}, None
        )
        errors = _core.Errors(mse=math.inf, mae=math.inf, weight=float(samples.weights[test].sum()))
        return _Scored(failed._announced(), errors)
    loss = _errors(estimator, samples, train).mse
    result = FitResult(
        estimator, "solved", "The estimator was fitted.", {"data_loss": loss, "data_mse": loss}, None
    )
    return _Scored(result, _errors(estimator, samples, test))


def _validate(
    templates: list[Any],
    samples: Samples,
    cv: Any,
    solver: DenseLeastSquares,
    penalty: QuadraticPenalty,
    fixed: FixedControls | None,
) -> list[CVResult]:
    require_type("samples", samples, Samples)
    cv = _FIVE_FOLDS if cv is None else cv
    chosen, splits = options(solver, penalty, fixed), _split(cv, samples)
    scored: list[list[_Scored]]
    if isinstance(templates[0], BezierSpace):
        outcomes = _core.cross_validate_bezier(
            [space._native for space in templates], samples._arrays(), splits, chosen
        )
        scored = [
            [_Scored(result_of(space, fold.fit), fold.errors) for fold in folds]
            for space, folds in zip(templates, outcomes)
        ]
    else:
        if (solver, penalty, fixed) != (DENSE, NO_PENALTY, None):
            raise ValueError(
                "solver, penalty and fixed are for Bézier spaces. Set the estimator's own parameters."
            )
        if samples.values.shape[1] != 1:
            raise ValueError(
                f"For an estimator, values must have exactly one column, got {samples.values.shape[1]}."
            )
        _core.Folds.training_weights(splits, samples.weights)
        scored = [[_score_estimator(template, samples, *split) for split in splits] for template in templates]

    settings = {
        "cv": describe_splitter(cv),
        "n_splits": len(splits),
        "n_samples": len(samples),
        "penalty": asdict(penalty),
        "solver": asdict(solver),
        "fixed": {str(row): vector.tolist() for row, vector in chosen["fixed"].items()},
    }

    def validation(folds: list[_Scored]) -> CVResult:
        pooled = _core.pooled_errors([fold.errors for fold in folds])
        results = (
            FoldResult(
                train.view(np.intp),
                test.view(np.intp),
                result,
                errors.weight,
                {"mse": errors.mse, "mae": errors.mae},
            )
            for (train, test), (result, errors) in zip(splits, folds)
        )
        metrics = {"mean_mse": pooled.mean_mse, "std_mse": pooled.std_mse, "pooled_mse": pooled.pooled_mse}
        return CVResult(tuple(results), metrics, settings)

    return [validation(folds) for folds in scored]


def _require_template(space: Any) -> None:
    if not isinstance(space, Template):
        raise TypeError(
            f"space must be a BezierSpace, an EIKGPolynomialRegressor or a DeepPolyNetwork, "
            f"got {type(space).__name__}."
        )


def cross_validate(
    space: Template,
    samples: Samples,
    *,
    cv: Any = _FIVE_FOLDS,
    solver: DenseLeastSquares = DENSE,
    penalty: QuadraticPenalty = NO_PENALTY,
    fixed: FixedControls | None = None,
) -> CVResult:
    """Fit every fold of `cv`, even after a failure, and score each on the rows that it did not see."""
    _require_template(space)
    return _validate([space], samples, cv, solver, penalty, fixed)[0]


def select_degree(
    space: Template,
    samples: Samples,
    *,
    degrees: Iterable[Any],
    cv: Any = _FIVE_FOLDS,
    solver: DenseLeastSquares = DENSE,
    penalty: QuadraticPenalty = NO_PENALTY,
) -> DegreeSearchResult:
    """Validate each of `degrees` on the same folds. The least `pooled_mse` wins, and the first on a tie.

    A degree is an integer, or a tuple with one per factor or layer.
    """
    _require_template(space)
    listed = list(degrees) if isinstance(degrees, Iterable) else []
    if not listed:
        raise ValueError(f"degrees must list at least one degree, got {degrees!r}.")
    templates: list[Any]
    if isinstance(space, BezierSpace):
        templates = [space.with_degree(degree) for degree in listed]
    else:
        for degree in listed:
            if isinstance(space, DeepPolyNetwork):
                layer_degrees(degree, check_layers(space.get_params()["n_layers"]))
            else:
                check_degree("degree", degree)
        templates = [_unfitted(space, degree=degree) for degree in listed]
    validations = _validate(templates, samples, cv, solver, penalty, None)
    plain = [tuple(map(int, degree)) if check.is_sequence(degree) else int(degree) for degree in listed]
    return DegreeSearchResult(tuple(map(DegreeCandidate, plain, templates, validations)))
