"""Bézier models on ordinary columns."""

from __future__ import annotations

from typing import Any, Literal

import numpy as np

from .. import _core
from .._context import core_context
from .._drivers.job import Job
from .._estimator.attributes import FittedAttribute
from .._estimator.base import PassEstimator
from .._estimator.fitted import Fitted
from .._estimator.parameters import Extrapolation, is_bounded
from .._reading import check
from .._reading.cells import numeric
from .._reading.containers import Array, shape
from .._reading.tables import read_features, read_matrix
from ._models import BezierModel, members_of
from ._space import BezierSpace, Degree


def _bounds(given: Any, width: int) -> list[list[float]] | None:
    """One (low, high) pair for each column."""
    if given is None:
        return None
    pairs = numeric(given, "bounds").astype(np.float64)
    if pairs.shape not in ((2,), (width, 2)):
        raise ValueError(f"bounds must be (low, high), or one such pair per column, got shape={pairs.shape}.")
    return list(np.broadcast_to(pairs, (width, 2)).tolist())


def to_barycentric(X: Any, bounds: Any = None) -> Array:
    """Columns on an interval or a box as points of a product of segments: [1 - s, s] for each column.

    `bounds` is (low, high) for all columns, or one pair for each. By default it is each column's own
    range, so give it whenever two tables must share their coordinates. A value outside it is an error.

    >>> to_barycentric([[10, 0.5], [15, 1]], bounds=[(10, 20), (0, 1)])
    array([[1. , 0. , 0.5, 0.5],
           [0.5, 0.5, 0. , 1. ]])
    """
    table, names = read_features(read_matrix(X, "X", column_if_1d=True) if np.ndim(X) == 1 else X)
    rows, width = shape(table)
    return _core.barycentric(table, _bounds(bounds, width), core_context(names=names)).reshape(rows, -1)


class BezierRegressor(PassEstimator):
    """A Bézier model of ordinary columns, with one target or several, as a scikit-learn estimator.

    `y` has shape (n,) or (n, m), whether the rows are in memory, in batches or in Dask collections.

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
    extrapolation : {"bounded", "polynomial"}, default="bounded"
        "bounded" holds each target's predictions to a band around its training values, which widens to
        follow a linear fit. "polynomial" gives the raw value.
    n_jobs : int or None, default=None
        The most threads to use.

    Attributes
    ----------
    model_ : the `BezierModel`, which gives the raw polynomial.
    bounds_ : the bounds used, of shape (n_features, 2).

    Examples
    --------
    >>> from eikg.bezier import BezierRegressor
    >>> BezierRegressor().fit([[0], [1], [2], [3]], [1, 2, 5, 10]).predict([[1.5]]).round(6)
    array([3.25])
    """

    _saved_name = "BezierRegressor"
    _kind = "bezier"
    _several_targets = True
    _bounded_message = (
        "their rows lie outside bounds_ and were moved onto them, or the polynomial ran far outside the "
        "range of the training targets. For the raw values, fit with wider bounds and "
        'extrapolation="polynomial".'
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
        extrapolation: Extrapolation = "bounded",
        n_jobs: int | None = None,
    ) -> None:
        self._store(locals())

    def _fit_model(self, job: Job) -> _core.FitOutcome:
        given, width = job.given, job.width
        in_simplex = check.choice("domain", given["domain"], ("simplex", "box")) == "simplex"
        space = BezierSpace.simploid([width] if in_simplex else [1] * width, degree=given["degree"])
        plan: _core.BezierPlan = {
            "bounds": _bounds(given["bounds"], width),
            "in_simplex": in_simplex,
            "ridge": check.non_negative("ridge", given["ridge"]),
            "smoothness": check.non_negative("smoothness", given["smoothness"]),
            "bounded": is_bounded(given["extrapolation"]),
        }
        return _core.fit_bezier(job.data, job.context, space._native, plan)

    def _describe(self, fitted: Fitted, wanted: str) -> dict[str, Any]:
        return {
            "model_": members_of(fitted.model)[0],
            "bounds_": np.array(fitted.model.attributes()["bounds"]),
        }
