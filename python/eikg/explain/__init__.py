"""Why a model predicts what it does, for every estimator and under your column names."""

from ._contributions import Contributions, contributions
from ._effects import Effect, Effects, effects
from ._sobol import SobolIndices, sobol_indices
from ._summary import Summary, summary

__all__ = [
    "Contributions",
    "Effect",
    "Effects",
    "SobolIndices",
    "Summary",
    "contributions",
    "effects",
    "sobol_indices",
    "summary",
]
