"""The parameters that several estimators share, in the form that the core takes."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Literal, TypeAlias, get_args

import numpy as np

from .. import _core
from .._drivers.job import Job
from .._reading import check

Regularization = Literal["none", "ridge"] | None
Extrapolation = Literal["bounded", "polynomial"]
Scoring = Literal["neg_mean_squared_error", "neg_root_mean_squared_error", "neg_mean_absolute_error", "r2"]
# In quotes, because NumPy imports its random module on first use.
Seed: TypeAlias = "int | np.random.RandomState | np.random.Generator | None"
SCORINGS: tuple[str, ...] = get_args(Scoring)
_EXTRAPOLATIONS: tuple[str, ...] = get_args(Extrapolation)
_REGULARIZATIONS = ("none", "ridge")
_FLAGS = ("copy", "check_input", "fit_intercept", "scale", "scale_y", "normalize_latent")


def check_degree(name: str, value: Any) -> int:
    return check.integer(name, value, 1, _core.MAX_DEGREE)


def check_layers(value: Any) -> int:
    return check.integer("n_layers", value, 1, _core.MAX_LAYERS)


def layer_degrees(value: Any, layers: int) -> list[int]:
    """One degree for every layer, or one for each."""
    if not check.is_sequence(value):
        return [check_degree("degree", value)] * layers
    if len(value) != layers:
        raise ValueError(
            f"A degree sequence must contain exactly n_layers={layers} values, got {len(value)}."
        )
    return [check_degree("degree", item) for item in value]


def is_bounded(extrapolation: Any) -> bool:
    return check.choice("extrapolation", extrapolation, _EXTRAPOLATIONS) == "bounded"


def regressor_settings(given: Mapping[str, Any]) -> _core.Settings:
    """The options that every regressor inside an estimator shares."""
    kind = given["regularization"]
    if kind is not None and not (type(kind) is str and kind in _REGULARIZATIONS):
        kind = check.choice(
            "regularization", kind.lower() if isinstance(kind, str) else kind, _REGULARIZATIONS
        )
    strength = check.non_negative("alpha_ridge", given["alpha_ridge"])
    for name in _FLAGS:
        # A call for each flag would show in the time of a small fit. The core reads NumPy's booleans too.
        if type(given[name]) is not bool:
            check.flag(name, given[name])
    return {
        "ridge": strength if kind == "ridge" else 0.0,
        "fit_intercept": given["fit_intercept"],
        "scale": given["scale"],
        "scale_y": given["scale_y"],
        "normalize_latent": given["normalize_latent"],
        "rcond": None
        if given["lstsq_rcond"] is None
        else check.non_negative("lstsq_rcond", given["lstsq_rcond"]),
        "bounded": is_bounded(given["extrapolation"]),
    }


def search_plan(job: Job) -> _core.SearchPlan:
    """What every degree search needs. The folds come last, as they may cost a pass over the rows."""
    given = job.given
    return {
        "max_degree": check_degree("max_degree", given["max_degree"]),
        "scoring": check.choice("scoring", given.get("scoring", "neg_mean_squared_error"), SCORINGS),
        "settings": regressor_settings(given),
        "folds": job.folds(),
    }
