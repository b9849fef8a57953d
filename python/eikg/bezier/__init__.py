"""Bézier models on simplices and their products, fitted by least squares.

>>> import numpy as np
>>> from eikg.bezier import BezierSpace, Samples, fit, to_barycentric
>>> x = np.linspace(0, 1, 9)
>>> result = fit(BezierSpace.simplex(1, degree=2), Samples(to_barycentric(x), 1 + x**2))
>>> result.require_success().model.coefficients.ravel().round(6)
array([1., 1., 2.])
"""

from ._fit import (
    ConvergenceError,
    ConvergenceWarning,
    DenseLeastSquares,
    FitDiagnostics,
    FitResult,
    FixedControls,
    MatrixDiagnostics,
    QuadraticPenalty,
    fit,
)
from ._models import BezierModel, Ensemble
from ._regressor import BezierRegressor, to_barycentric
from ._samples import Samples
from ._space import BezierSpace

__all__ = [
    "BezierModel",
    "BezierRegressor",
    "BezierSpace",
    "ConvergenceError",
    "ConvergenceWarning",
    "DenseLeastSquares",
    "Ensemble",
    "FitDiagnostics",
    "FitResult",
    "FixedControls",
    "MatrixDiagnostics",
    "QuadraticPenalty",
    "Samples",
    "fit",
    "to_barycentric",
]

# Pickles then name these by their public home, which stays when private modules move.
for _name in __all__:
    globals()[_name].__module__ = __name__
