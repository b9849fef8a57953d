"""Bézier models on ordinary columns."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Literal

import numpy as np

from .. import _core
from .. import _parameters as check
from .._base import Estimator
from .._data import Array, Table, check_lengths, numeric, read_features, read_matrix, read_weights, shape
from .._fitted import Fitted, FittedAttribute
from .._jobs import Job
from .._progress import ProgressBar
from ..metrics import r2_score
from ._fit import DENSE, QuadraticPenalty, options, result_of
from ._models import BezierModel, members_of
from ._space import BezierSpace, Degree


def _bounds(table: Table, weights: Array | None, given: Any, context: _core.Context) -> list[list[float]]:
    if given is not None:
        pairs = numeric(given, "bounds").astype(np.float64)
        if pairs.shape not in ((2,), (shape(table)[1], 2)):
            raise ValueError(
                f"bounds must be (low, high), or one such pair per column, got shape={pairs.shape}."
            )
        given = np.broadcast_to(pairs, (shape(table)[1], 2)).tolist()
    return _core.column_bounds(table, weights, given, context)


def to_barycentric(X: Any, bounds: Any = None) -> Array:
    """Columns on an interval or a box as points of a product of segments: [1 - s, s] for each column.

    `bounds` is (low, high) for all columns, or one pair for each. By default it is each column's own
    range, so give it whenever two tables must share their coordinates. A value outside it is an error.

    >>> to_barycentric([[10, 0.5], [15, 1]], bounds=[(10, 20), (0, 1)])
    array([[1. , 0. , 0.5, 0.5],
           [0.5, 0.5, 0. , 1. ]])
    """
    table, names = read_features(read_matrix(X, "X", column_if_1d=True) if np.ndim(X) == 1 else X)
    context = (None, names, None)
    points = _core.barycentric(table, (_bounds(table, None, bounds, context), False), context)
    return points.reshape(shape(table)[0], -1)


class _SeveralTargets(Job):
    def __init__(
        self, given: Mapping[str, Any], progress: ProgressBar | None, X: Any, y: Any, sample_weight: Any
    ) -> None:
        super().__init__(given, progress)
        table, self.names = read_features(X)
        targets = read_matrix(y, "y", column_if_1d=True)
        check_lengths(shape(table)[0], shape(targets)[0])
        self.arrays = (table, targets, read_weights(sample_weight, shape(table)[0]))


class BezierRegressor(Estimator):
    """A Bézier model of ordinary columns, with one target or several, as a scikit-learn estimator.

    Parameters
    ----------
    degree : int or sequence of int, default=2
        On a box, there may be one for each column.
    domain : {"simplex", "box"}, default="simplex"
        "simplex" puts the columns' box in the corner of one simplex, which gives every polynomial of
        total degree `degree`. "box" is a product of segments, with (degree + 1) ** n_features controls.
    bounds : (low, high), one such pair per column, or None, default=None
        By default, each column's training range. `predict` moves a value beyond them onto them, with an
        ExtrapolationWarning.
    ridge, smoothness : float, default=0
        As in `QuadraticPenalty`.
    n_jobs : int or None, default=None
        The most threads to use.

    Attributes
    ----------
    model_ : the `BezierModel`.
    bounds_ : the bounds used, of shape (n_features, 2).

    Examples
    --------
    >>> from eikg.bezier import BezierRegressor
    >>> BezierRegressor().fit([[0], [1], [2], [3]], [1, 2, 5, 10]).predict([[1.5]]).round(6)
    array([3.25])
    """

    _saved_name = "BezierRegressor"
    _kind = "bezier"
    _bounded_message = (
        "their rows lie outside bounds_, and were moved onto them. Give wider bounds to extrapolate."
    )

    model_ = FittedAttribute[BezierModel]()
    bounds_ = FittedAttribute[Array]()

    def __init__(
        self,
        degree: Degree = 2,
        *,
        domain: Literal["simplex", "box"] = "simplex",
        bounds: Any = None,
        ridge: float = 0.0,
        smoothness: float = 0.0,
        n_jobs: int | None = None,
    ) -> None:
        self._store(locals())

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> BezierRegressor:
        """Fit to `y` of shape (n,) or (n, m). If this raises, the estimator is unfitted."""
        return self._fit(_SeveralTargets, X, y, sample_weight)

    def _fit_model(self, job: Job) -> _core.Outcome:
        assert isinstance(job, _SeveralTargets)
        given, (table, targets, weights) = job.given, job.arrays
        in_simplex = check.choice("domain", given["domain"], ("simplex", "box")) == "simplex"
        rows, width = shape(table)
        space = BezierSpace.simploid([width] if in_simplex else [1] * width, degree=given["degree"])
        penalty = QuadraticPenalty(given["ridge"], given["smoothness"])
        placing = (_bounds(table, weights, given["bounds"], job.context), in_simplex)
        points = _core.barycentric(table, placing, job.context).reshape(rows, -1)
        outcome = space._native.fit((points, targets, weights), job.context, options(DENSE, penalty, None))
        # The controls can be right where only the squared error overflows, as it does for y near 1e200.
        if not all(outcome["output_success"]):
            result_of(space, outcome).require_success()
        return space._native.model(len(outcome["output_success"]), [outcome["controls"]], placing), [], []

    def _describe(self, fitted: Fitted, wanted: str) -> dict[str, Any]:
        return {
            "model_": members_of(fitted.model)[0],
            "bounds_": np.array(fitted.model.attributes()["bounds"]),
        }

    def predict(self, X: Any) -> Any:
        """Shape (n,) for one target, and (n, m) for several."""
        values, outputs = super().predict(X), self._require_fit().model.outputs
        return values if outputs == 1 or values.ndim == 2 else values.reshape(-1, outputs)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R², averaged over the targets."""
        table, predicted = read_matrix(y, "y", column_if_1d=True), self.predict(X)
        targets, columns = table if isinstance(table, tuple) else table.T, np.atleast_2d(predicted.T)
        if len(targets) != len(columns):
            raise ValueError(f"y has {len(targets)} column(s), but the model has {len(columns)} output(s).")
        return float(
            np.mean([r2_score(*pair, sample_weight=sample_weight) for pair in zip(targets, columns)])
        )

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()  # type: ignore[misc]
        tags.target_tags.multi_output = True
        return tags
