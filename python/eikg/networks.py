"""Networks of polynomial regressors: the cascade, its greedy search, and combinatorial stacking."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from . import _core
from ._drivers.job import Job
from ._estimator.attributes import FittedAttribute
from ._estimator.base import PassEstimator, SearchEstimator
from ._estimator.fitted import Fitted
from ._estimator.parameters import (
    Extrapolation,
    Regularization,
    Scoring,
    Seed,
    check_layers,
    layer_degrees,
    regressor_settings,
    search_plan,
)
from ._reading import check
from ._reading.containers import Array, Names
from .regressors import EIKGPolynomialRegressor, EIKGPolynomialRegressorCV, inner_regressor

__all__ = [
    "CombinatorialPolynomialNetwork",
    "DeepPolyNetwork",
    "DeepPolyNetworkCV",
    "PolynomialNetwork",
    "PolynomialNetworkCV",
]

# The core counts candidates exactly up to here.
_LARGEST_COUNT = 10**308


class DeepPolyNetwork(PassEstimator):
    """A cascade of regressors. Layer l reads the last layer's prediction and (X / base_scale_) ** l.

    Parameters
    ----------
    n_layers : int, default=3
        From 1 to 100.
    degree : int or sequence of int, default=2
        One degree for every layer, or one for each.

    The other parameters are those of `EIKGPolynomialRegressor`, with `regularization="ridge"` as the default.

    Attributes
    ----------
    layers_, layer_input_sizes_, n_layers_ : the fitted regressors, their widths and their number.
    base_scale_ : each column's largest absolute training value.
    layer_prediction_scales_ : the same of each prediction that is passed on, which is divided by it.
    degrees_, degree_ : each layer's degree, and their common value or None.

    Examples
    --------
    >>> import numpy as np
    >>> from eikg import DeepPolyNetwork
    >>> X = np.random.default_rng(0).uniform(-2, 2, (300, 2))
    >>> y = X[:, 0] + X[:, 1] ** 2
    >>> round(DeepPolyNetwork(degree=(1, 1, 2)).fit(X, y).score(X, y), 2)
    1.0
    """

    _saved_name = "DeepPolyNetwork"
    _kind = "cascade"

    layers_ = FittedAttribute[list[EIKGPolynomialRegressor]]()
    base_scale_ = FittedAttribute[Array]()
    layer_prediction_scales_ = FittedAttribute[list[float]]()
    layer_input_sizes_ = FittedAttribute[list[int]]()
    n_layers_ = FittedAttribute[int]()
    degrees_ = FittedAttribute[tuple[int, ...]]()
    degree_ = FittedAttribute[int | None]()

    def __init__(
        self,
        n_layers: int = 3,
        degree: int | Sequence[int] = 2,
        regularization: Regularization = "ridge",
        alpha_ridge: float = 1e-8,
        fit_intercept: bool = True,
        scale: bool = True,
        scale_y: bool = False,
        normalize_latent: bool = True,
        dtype: DTypeLike = np.float64,
        copy: bool = True,
        check_input: bool = True,
        lstsq_rcond: float | None = None,
        *,
        extrapolation: Extrapolation = "bounded",
        n_jobs: int | None = None,
        verbose: bool | int = False,
    ) -> None:
        self._store(locals())

    def _fit_model(self, job: Job) -> _core.FitOutcome:
        degrees = layer_degrees(job.given["degree"], check_layers(job.given["n_layers"]))
        return _core.fit_cascade(job.data, job.context, degrees, regressor_settings(job.given))

    def _describe(self, fitted: Fitted, wanted: str) -> dict[str, Any]:
        attributes = fitted.model.attributes()
        attributes["layers_"] = [inner_regressor(layer, fitted, None) for layer in attributes["layers_"]]
        return attributes


class DeepPolyNetworkCV(SearchEstimator):
    """A `DeepPolyNetwork` whose degrees are chosen one layer at a time by cross-validation.

    Every fold has a cascade of its own, so no validation target reaches a later layer's input. Earlier
    choices are never revisited.

    Parameters
    ----------
    n_layers : int, default=3
        From 1 to 100.

    The other parameters are those of `EIKGPolynomialRegressorCV`, with `regularization="ridge"` as the
    default.

    Attributes
    ----------
    selected_degrees_, layer_best_scores_ : each step's winner, and its mean score.
    layer_cv_scores_, layer_cv_fold_scores_ : indexed by layer, then by degree - 1, then by fold.
    selected_degree_, best_score_, cv_scores_, cv_fold_scores_ : those of the last step.
    estimator_ : the `DeepPolyNetwork` fitted to all rows.

    Examples
    --------
    >>> import numpy as np
    >>> from eikg import DeepPolyNetworkCV
    >>> x = np.linspace(0, 1, 60)
    >>> DeepPolyNetworkCV(n_layers=2).fit(x[:, None], x + x**3).selected_degrees_[0]
    3
    """

    _saved_name = "DeepPolyNetworkCV"
    _kind = "cascade_search"

    selected_degrees_ = FittedAttribute[tuple[int, ...]]()
    layer_cv_scores_ = FittedAttribute[list[list[float]]]()
    layer_cv_fold_scores_ = FittedAttribute[list[list[list[float]]]]()
    layer_best_scores_ = FittedAttribute[list[float]]()
    selected_degree_ = FittedAttribute[int]()
    best_score_ = FittedAttribute[float]()
    cv_scores_ = FittedAttribute[list[float]]()
    cv_fold_scores_ = FittedAttribute[list[list[float]]]()
    estimator_ = FittedAttribute[DeepPolyNetwork]()
    n_layers_ = FittedAttribute[int]()

    def __init__(
        self,
        n_layers: int = 3,
        max_degree: int = 6,
        scoring: Scoring = "neg_mean_squared_error",
        cv: Any = 5,
        shuffle: bool = False,
        random_state: Seed = None,
        regularization: Regularization = "ridge",
        alpha_ridge: float = 1e-8,
        fit_intercept: bool = True,
        scale: bool = True,
        scale_y: bool = False,
        normalize_latent: bool = True,
        dtype: DTypeLike = np.float64,
        copy: bool = True,
        check_input: bool = True,
        lstsq_rcond: float | None = None,
        *,
        extrapolation: Extrapolation = "bounded",
        n_jobs: int | None = None,
        verbose: bool | int = False,
    ) -> None:
        self._store(locals())

    def _fit_model(self, job: Job) -> _core.FitOutcome:
        return _core.fit_cascade_search(
            job.data, job.context, check_layers(job.given["n_layers"]), search_plan(job)
        )

    def _describe(self, fitted: Fitted, wanted: str) -> dict[str, Any]:
        attributes = fitted.model.attributes()
        parameters = {**fitted.parameters, "degree": attributes["selected_degrees_"]}
        attributes["estimator_"] = DeepPolyNetwork._from_fitted(
            Fitted(attributes["estimator_"], parameters, fitted.names)
        )
        return attributes


class CombinatorialPolynomialNetwork(SearchEstimator):
    """A degree search on every small subset of the features, and a second one on the best few.

    Subsets are ranked by their mean squared error over the folds. The second level is fitted to the
    out-of-fold predictions of the first `top_k`.

    Parameters
    ----------
    top_k : int, default=5
        The number of subsets kept. The default needs at least four features.
    min_combination_size, max_combination_size : int, default=2
        The sizes of the subsets, from 2 to the number of features.
    max_candidates : int, default=1000
        More subsets than this are refused before any work.

    The other parameters are those of `EIKGPolynomialRegressorCV` but `scoring`, with
    `regularization="ridge"` as the default.

    Attributes
    ----------
    ranking_, n_candidates_ : a record for each subset, best first, and their number.
    selected_combinations_, selected_models_, selected_degrees_, top_k_ : the subsets kept.
    oof_predictions_ : their out-of-fold predictions, of shape (n, top_k).
    final_estimator_, final_degree_ : the second level, and its degree.

    Examples
    --------
    >>> import numpy as np
    >>> from eikg import CombinatorialPolynomialNetwork
    >>> X = np.random.default_rng(0).normal(size=(200, 5))
    >>> network = CombinatorialPolynomialNetwork(top_k=2).fit(X, np.exp((X[:, 1] - X[:, 3]) / 3))
    >>> network.selected_combinations_[0]
    (1, 3)
    """

    _saved_name = "CombinatorialPolynomialNetwork"
    _kind = "stack"

    n_candidates_ = FittedAttribute[int]()
    top_k_ = FittedAttribute[int]()
    ranking_ = FittedAttribute[list[dict[str, Any]]]()
    selected_combinations_ = FittedAttribute[tuple[tuple[int, ...], ...]]()
    selected_models_ = FittedAttribute[tuple[EIKGPolynomialRegressorCV, ...]]()
    selected_degrees_ = FittedAttribute[tuple[int, ...]]()
    oof_predictions_ = FittedAttribute[Array]()
    final_estimator_ = FittedAttribute[EIKGPolynomialRegressorCV]()
    final_degree_ = FittedAttribute[int]()

    def __init__(
        self,
        top_k: int = 5,
        min_combination_size: int = 2,
        max_combination_size: int = 2,
        max_candidates: int = 1000,
        max_degree: int = 6,
        cv: Any = 5,
        regularization: Regularization = "ridge",
        alpha_ridge: float = 1e-8,
        fit_intercept: bool = True,
        scale: bool = True,
        scale_y: bool = False,
        normalize_latent: bool = True,
        dtype: DTypeLike = np.float64,
        copy: bool = True,
        check_input: bool = True,
        lstsq_rcond: float | None = None,
        *,
        shuffle: bool = False,
        random_state: Seed = None,
        extrapolation: Extrapolation = "bounded",
        n_jobs: int | None = None,
        verbose: bool | int = False,
    ) -> None:
        self._store(locals())

    def _fit_model(self, job: Job) -> _core.FitOutcome:
        given = job.given
        combinations: _core.CombinationPlan = {
            "min_size": check.integer("min_combination_size", given["min_combination_size"], 2),
            "max_size": check.integer("max_combination_size", given["max_combination_size"], 2),
            "max_candidates": min(
                check.integer("max_candidates", given["max_candidates"], 1, _LARGEST_COUNT), sys.maxsize
            ),
            "top_k": check.integer("top_k", given["top_k"]),
        }
        plan = search_plan(job)
        if job.width == 1:
            raise ValueError(
                f"max_combination_size={combinations['max_size']} cannot exceed the number of features "
                "(n_features=1). For one feature use EIKGPolynomialRegressorCV."
            )
        return _core.fit_stack(job.data, job.context, combinations, plan)

    def _describe(self, fitted: Fitted, wanted: str) -> dict[str, Any]:
        if wanted == "ranking_":
            return {wanted: fitted.model.ranking(fitted.names)}
        attributes = fitted.model.attributes()
        if fitted.out_of_fold:
            attributes["oof_predictions_"] = fitted.out_of_fold[0].reshape(-1, attributes["top_k_"])

        def search(
            model: _core.Model, names: Names, out_of_fold: Sequence[Array]
        ) -> EIKGPolynomialRegressorCV:
            return EIKGPolynomialRegressorCV._from_fitted(
                Fitted(model, fitted.parameters, names, out_of_fold)
            )

        attributes["selected_models_"] = tuple(
            search(
                attributes["selected_models_"][j],
                fitted.names and tuple(fitted.names[column] for column in combination),
                [values[j :: attributes["top_k_"]] for values in fitted.out_of_fold[:1]],
            )
            for j, combination in enumerate(attributes["selected_combinations_"])
        )
        attributes["final_estimator_"] = search(attributes["final_estimator_"], None, fitted.out_of_fold[1:])
        return attributes


PolynomialNetwork = DeepPolyNetwork
PolynomialNetworkCV = DeepPolyNetworkCV
