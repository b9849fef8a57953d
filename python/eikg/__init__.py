"""Small, readable and very fast polynomial regression for tabular data."""

import os

from . import _core
from ._core import __version__
from ._warnings import ExtrapolationWarning
from .networks import (
    CombinatorialPolynomialNetwork,
    DeepPolyNetwork,
    DeepPolyNetworkCV,
    PolynomialNetwork,
    PolynomialNetworkCV,
)
from .regressors import EIKGPolynomialRegressor, EIKGPolynomialRegressorCV

_core.set_lapack_folder(os.path.join(os.path.dirname(os.path.abspath(__file__)), "_lib"))

__all__ = [
    "CombinatorialPolynomialNetwork",
    "DeepPolyNetwork",
    "DeepPolyNetworkCV",
    "EIKGPolynomialRegressor",
    "EIKGPolynomialRegressorCV",
    "ExtrapolationWarning",
    "PolynomialNetwork",
    "PolynomialNetworkCV",
    "__version__",
]
