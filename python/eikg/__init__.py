"""Accurate, explainable and very fast polynomial regression for tabular data."""

import importlib
import os
from typing import Any

# First, because CPython imports scikit-learn more slowly from deep in our modules.
from . import _core, _sklearn  # noqa: F401
from ._core import __version__
from ._warnings import ExtrapolationWarning, UnseenValueWarning
from .grouped import GroupedRegressor
from .kolmogorov_gabor import KolmogorovGaborRegressor
from .networks import (
    CombinatorialPolynomialNetwork,
    DeepPolyNetwork,
    DeepPolyNetworkCV,
    PolynomialNetwork,
    PolynomialNetworkCV,
)
from .pursuit import PolynomialPursuitRegressor
from .regressors import EIKGPolynomialRegressor, EIKGPolynomialRegressorCV

_core.set_lapack_folder(os.path.join(os.path.dirname(os.path.abspath(__file__)), "_lib"))
if hasattr(os, "register_at_fork"):
    # A child could not finish a load that another thread of its parent had begun.
    os.register_at_fork(before=_core.load_lapack)


def __getattr__(name: str) -> Any:
    """Submodules load on first use, so that `import eikg` stays quick and needs no extras."""
    if name in ("bezier", "explain", "export", "io", "metrics", "model_selection", "plot", "validation"):
        return importlib.import_module(f".{name}", __name__)
    raise AttributeError(f"module 'eikg' has no attribute {name!r}")


__all__ = [
    "CombinatorialPolynomialNetwork",
    "DeepPolyNetwork",
    "DeepPolyNetworkCV",
    "EIKGPolynomialRegressor",
    "EIKGPolynomialRegressorCV",
    "ExtrapolationWarning",
    "GroupedRegressor",
    "KolmogorovGaborRegressor",
    "PolynomialNetwork",
    "PolynomialNetworkCV",
    "PolynomialPursuitRegressor",
    "UnseenValueWarning",
    "__version__",
]
