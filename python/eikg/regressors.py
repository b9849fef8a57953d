"""The two-stage polynomial regressor, and the search for its degree."""

from __future__ import annotations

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
    check_degree,
    regressor_settings,
    search_plan,
)
from ._reading.containers import Array
from ._sklearn import NotFittedError

__all__ = ["EIKGPolynomialRegressor", "EIKGPolynomialRegressorCV", "NotFittedError"]


class EIKGPolynomialRegressor(PassEstimator):
    """y = a₀ + a₁t + … + a_d tᵈ, where t is the standardised linear fit b₀ + b·x.

    Parameters
    ----------
    degree : int, default=2
        The degree d, from 1 to 100.
    regularization : {"none", "ridge"} or None, default="none"
        Whether both stages have a ridge penalty. Intercepts are never penalised.
    alpha_ridge : float, default=1e-8
        The strength of that penalty.
    fit_intercept : bool, default=True
        If False, nothing is centred and the model goes through the origin.
    scale, scale_y, normalize_latent : bool, default=True, False, True
        Whether the coefficients, the penalty and `lstsq_rcond` refer to standardised X, y and latent.
        They do not affect accuracy.
    dtype : {np.float64, np.float32}, default=np.float64
        The type of the results. Arithmetic is always float64.
    copy, check_input : bool, default=True
        No effect: input is never modified, and always checked.
    lstsq_rcond : float or None, default=None
        Drop singular values below this share of the largest. None drops only rounding noise.
    extrapolation : {"bounded", "polynomial"}, default="bounded"
        "bounded" holds predictions to a band around the training targets, which widens to follow the
        linear stage. "polynomial" gives the raw value.
    n_jobs : int or None, default=None
        The most threads to use. None takes all cores, up to OMP_NUM_THREADS. Results do not depend on it.
    verbose : bool or int, default=False
        Show a progress bar on long fits. Needs tqdm.

    Attributes
    ----------
    beta_, intercept_1_ : the linear stage, z = intercept_1_ + beta_ · x.
    latent_mean_, latent_scale_ : t = (z - latent_mean_) / latent_scale_.
    alpha_, intercept_2_ : the coefficients of t, …, tᵈ, and the constant term.
    rank_, singular_values_, condition_number_ : of the first stage's columns.
    rank_latent_, singular_values_latent_ : of the powers of t.

    Examples
    --------
    >>> from eikg import EIKGPolynomialRegressor
    >>> model = EIKGPolynomialRegressor(degree=2).fit([[0], [1], [2], [3]], [1, 2, 5, 10])
    >>> model.predict([[1.5]]).round(6)
    array([3.25])
    """

    _saved_name = "EIKGPolynomialRegressor"
    _kind = "regressor"

    degree_ = FittedAttribute[int]()
    beta_ = FittedAttribute[Array]()
    intercept_1_ = FittedAttribute[float]()
    latent_mean_ = FittedAttribute[float]()
    latent_scale_ = FittedAttribute[float]()
    alpha_ = FittedAttribute[Array]()
    intercept_2_ = FittedAttribute[float]()
    rank_ = FittedAttribute[int]()
    rank_latent_ = FittedAttribute[int]()
    singular_values_ = FittedAttribute[Array]()
    singular_values_latent_ = FittedAttribute[Array]()
    condition_number_ = FittedAttribute[float]()

    def __init__(
        self,
        degree: int = 2,
        regularization: Regularization = "none",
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
        degree = check_degree("degree", job.given["degree"])
        return _core.fit_regressor(job.data, job.context, degree, regressor_settings(job.given))

    def _describe(self, fitted: Fitted, wanted: str) -> dict[str, Any]:
        needs_svd = wanted.startswith(("singular_values", "condition_number"))
        return fitted.model.spectra() if needs_svd else fitted.model.attributes()


def inner_regressor(
    model: _core.Model, outer: Fitted, names: tuple[str, ...] | None
) -> EIKGPolynomialRegressor:
    """A regressor inside another estimator, as a working estimator of its own."""
    parameters = {**outer.parameters, "degree": model.attributes()["degree_"]}
    return EIKGPolynomialRegressor._from_fitted(Fitted(model, parameters, names))


class EIKGPolynomialRegressorCV(SearchEstimator):
    """An `EIKGPolynomialRegressor` whose degree has the best mean score over the folds.

    Scores equal within rounding go to the lower degree. A degree that fails in a fold scores -inf.

    Parameters
    ----------
    max_degree : int, default=6
        Degrees 1 to this are tried.
    scoring : str, default="neg_mean_squared_error"
        Or "neg_root_mean_squared_error", "neg_mean_absolute_error" or "r2".
    cv : int, splitter, list of (train, test) pairs or None, default=5
        An integer gives that many folds of consecutive rows, and None gives 5.
    shuffle : bool, default=False
        Whether an integer `cv` cuts the rows in a random order. Use it on sorted tables.
    random_state : int, RandomState, Generator or None, default=None
        The seed of that order.

    The other parameters are those of `EIKGPolynomialRegressor`.

    Attributes
    ----------
    selected_degree_, best_score_ : the winner, and its mean score.
    cv_scores_, cv_fold_scores_ : the mean score and the fold scores of each degree, from 1.
    oof_predictions_ : each row's prediction, at the selected degree, by the fold that tested it.
    estimator_ : the `EIKGPolynomialRegressor` fitted to all rows.

    Examples
    --------
    >>> import numpy as np
    >>> from eikg import EIKGPolynomialRegressorCV
    >>> x = np.linspace(0, 1, 40)
    >>> EIKGPolynomialRegressorCV().fit(x[:, None], x + x**3).selected_degree_
    3
    """

    _saved_name = "EIKGPolynomialRegressorCV"
    _kind = "regressor_search"

    selected_degree_ = FittedAttribute[int]()
    best_score_ = FittedAttribute[float]()
    cv_scores_ = FittedAttribute[list[float]]()
    cv_fold_scores_ = FittedAttribute[list[list[float]]]()
    oof_predictions_ = FittedAttribute[Array]()
    estimator_ = FittedAttribute[EIKGPolynomialRegressor]()

    def __init__(
        self,
        max_degree: int = 6,
        scoring: Scoring = "neg_mean_squared_error",
        cv: Any = 5,
        regularization: Regularization = "none",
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
        return _core.fit_regressor_search(job.data, job.context, search_plan(job))

    def _describe(self, fitted: Fitted, wanted: str) -> dict[str, Any]:
        attributes = fitted.model.attributes()
        attributes["estimator_"] = inner_regressor(attributes["estimator_"], fitted, fitted.names)
        if fitted.out_of_fold:
            attributes["oof_predictions_"] = fitted.out_of_fold[0]
        return attributes
