"""The estimators that fit one model, by their names in files."""

from __future__ import annotations

from . import networks, regressors
from ._estimator.base import Estimator
from .bezier import BezierRegressor
from .kolmogorov_gabor import KolmogorovGaborRegressor
from .pursuit import PolynomialPursuitRegressor

SINGLE_ESTIMATORS: dict[str, type[Estimator]] = {
    cls._saved_name: cls
    for cls in (
        regressors.EIKGPolynomialRegressor,
        regressors.EIKGPolynomialRegressorCV,
        networks.DeepPolyNetwork,
        networks.DeepPolyNetworkCV,
        networks.CombinatorialPolynomialNetwork,
        BezierRegressor,
        PolynomialPursuitRegressor,
        KolmogorovGaborRegressor,
    )
}
