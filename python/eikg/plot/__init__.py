"""Plots of fitted models. Each takes an optional matplotlib `Axes`, draws on it and returns it."""

from ._explanations import contributions, effects, importances
from ._fits import degree_curves, degree_errors, degree_scores, latent_curve, ranking, residuals, term_curves

__all__ = [
    "contributions",
    "degree_curves",
    "degree_errors",
    "degree_scores",
    "effects",
    "importances",
    "latent_curve",
    "ranking",
    "residuals",
    "term_curves",
]
