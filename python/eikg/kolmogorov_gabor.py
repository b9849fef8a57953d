"""The whole Kolmogorov-Gabor polynomial, with a prior that the data choose."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any

from . import _core
from ._drivers.job import Job
from ._estimator.attributes import FittedAttribute
from ._estimator.base import IntervalEstimator
from ._estimator.fitted import Fitted
from ._estimator.parameters import Extrapolation, Seed, is_bounded
from ._reading import check
from ._reading.containers import Array

__all__ = ["KolmogorovGaborRegressor"]


class KolmogorovGaborRegressor(IntervalEstimator):
    """y = a linear trend + Σ c · φ(x₁) φ(x₂) ⋯ φ(xₚ), over every product of one function of each column.

    Each coefficient c has a normal prior, whose variance is a product of one variance for each column. The
    sum over all terms is then a kernel, and the evidence decides which columns, degrees and interactions
    matter. There is nothing to tune. Up to 7,000 rows are solved exactly, and more take a few passes.

    X may be a raw table, with text, categories, dates and gaps. y may have several columns, each of which
    gets its own prior. Every result then gains a last axis. A saved or pickled model holds training rows.

    Parameters
    ----------
    categorical_features : list of str, int or bool, or None, default=None
        More columns to read as levels, such as numeric codes: by name, by position or as a mask.
    random_state : int, RandomState, Generator or None, default=0
        The seed of the rows that the prior is chosen on. None draws a new one for each fit.
    extrapolation : {"bounded", "polynomial"}, default="bounded"
        Whether predictions are held to a band around the training targets.
    n_jobs : int or None, default=None
        The most threads to use. Results do not depend on it.
    verbose : bool or int, default=False
        Show a progress bar on long fits. Needs tqdm.

    Attributes
    ----------
    feature_importances_ : each feature's share of the spread that the features add to the predictions.
    n_centres_ : the training rows that a prediction is summed over. It is 0 where a line fits as well.

    Examples
    --------
    >>> import numpy as np
    >>> from eikg import KolmogorovGaborRegressor
    >>> X = np.random.default_rng(0).uniform(-1, 1, (80, 3))
    >>> model = KolmogorovGaborRegressor().fit(X, X[:, 0] * X[:, 1] + np.sin(3 * X[:, 2]))
    >>> mean, std = model.predict([[0.2, 0.5, 0.0], [0.2, 0.5, 3.0]], return_std=True)
    >>> mean[0].round(3).item(), (std > 0.1).tolist()
    (0.1, [False, True])
    """

    _saved_name = "KolmogorovGaborRegressor"
    _kind = "kolmogorov_gabor"
    _raw_tables = True
    _several_targets = True

    feature_importances_ = FittedAttribute[Array]()
    n_centres_ = FittedAttribute[int]()

    def __init__(
        self,
        *,
        categorical_features: Collection[str] | Collection[int] | Array | None = None,
        random_state: Seed = 0,
        extrapolation: Extrapolation = "bounded",
        n_jobs: int | None = None,
        verbose: bool | int = False,
    ) -> None:
        self._store(locals())

    def _fit_model(self, job: Job) -> _core.FitOutcome:
        seed = check.core_seed(check.seed("random_state", job.given["random_state"]))
        return _core.fit_kolmogorov_gabor(job.data, job.context, seed, is_bounded(job.given["extrapolation"]))

    def _describe(self, fitted: Fitted, wanted: str) -> dict[str, Any]:
        attributes = fitted.model.attributes()
        importances = attributes["feature_importances_"].reshape(fitted.width, *fitted.target_axis)
        return {**attributes, "feature_importances_": importances}

    def predict(self, X: Any, return_std: bool = False) -> Any:
        """Shape (n,) for one target, and (n, m) for several.

        With `return_std`, also the standard deviation of that mean, which grows away from the training rows.
        It leaves out the noise of a new reading, which `predict_interval` includes.
        """
        if not return_std:
            return super().predict(X)
        both = self._predict_with_std(X)
        return (both[0], both[1]) if hasattr(both, "columns") else (both[:, 0], both[:, 1])

    def _predict_with_std(self, X: Any) -> Any:
        return self._per_row("_predict_with_std", X, _core.Model.deviations, 2)
