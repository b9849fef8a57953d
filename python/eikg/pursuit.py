"""A sum of polynomial terms, each of its own latent direction, all fitted together."""

from __future__ import annotations

from collections.abc import Collection
from typing import Literal, get_args

from . import _core
from ._drivers.job import Job
from ._estimator.attributes import FittedAttribute
from ._estimator.base import IntervalEstimator
from ._estimator.parameters import Extrapolation, Seed, is_bounded
from ._reading import check
from ._reading.containers import Array

__all__ = ["PolynomialPursuitRegressor"]

Loss = Literal["squared_error", "poisson", "gamma"]


class PolynomialPursuitRegressor(IntervalEstimator):
    """y = a linear trend + Σₖ Pₖ(sₖ / √(1 + sₖ²)), where each sₖ is linear in the warped features.

    The fit starts from a linear model, and held-out errors decide how much of the terms to add. Its
    penalties are set from the data, so there is nothing to tune, and several starts are averaged.

    X may be a raw table. Text and categorical columns are read as levels, whose effects are learned with the
    model. Dates and durations are read as seconds, and any cell may be a gap.

    Parameters
    ----------
    n_terms : int or None, default=None
        Terms per member. None chooses by the numbers of rows and columns.
    degree : int, default=7
        The degree of each Pₖ, from 1 to 20.
    n_members : int, default=8
        The number of starts that are averaged. Use 1, with a few terms, for a formula to read.
    loss : {"squared_error", "poisson", "gamma"}, default="squared_error"
        Use "poisson" for counts (y >= 0), and "gamma" for amounts with proportional noise (y > 0).
        Both fit the logarithm of the mean, so their predictions are positive.
    categorical_features : list of str, int or bool, or None, default=None
        More columns to read as levels, such as numeric codes: by name, by position or as a mask.
    max_iter : int, default=100
        The most steps of each member.
    tol : float, default=1e-2
        The fit stops after two steps in a row that lower its held-out error by less than this share.
        A fit that leaves under 1% of the variance waits for six.
    random_state : int, RandomState, Generator or None, default=0
        The seed of the starts. None draws a new one for each fit.
    extrapolation : {"bounded", "polynomial"}, default="bounded"
        Whether predictions are held to a band around the training targets.
    n_jobs : int or None, default=None
        The most threads to use. Results do not depend on it.
    verbose : bool or int, default=False
        Show a progress bar on long fits. Needs tqdm.

    Attributes
    ----------
    feature_importances_ : each feature's share of how far predictions move when its cells are shuffled.
    n_terms_, n_members_ : the terms in each member, and the number of members.
    n_iter_ : the number of steps that the members took, on the sample and on all rows.

    Examples
    --------
    >>> import numpy as np
    >>> from eikg import PolynomialPursuitRegressor
    >>> X = np.random.default_rng(0).uniform(-1, 1, (500, 3))
    >>> model = PolynomialPursuitRegressor().fit(X, X[:, 0] * X[:, 1] + np.sin(3 * X[:, 2]))
    >>> model.predict_gradient([[0.2, 0.5, 0.0]]).round(1)
    array([[0.5, 0.2, 3. ]])
    """

    _saved_name = "PolynomialPursuitRegressor"
    _kind = "pursuit"
    _raw_tables = True

    feature_importances_ = FittedAttribute[Array]()
    n_terms_ = FittedAttribute[int]()
    n_members_ = FittedAttribute[int]()
    n_iter_ = FittedAttribute[int]()

    def __init__(
        self,
        n_terms: int | None = None,
        degree: int = 7,
        n_members: int = 8,
        *,
        loss: Loss = "squared_error",
        categorical_features: Collection[str] | Collection[int] | Array | None = None,
        max_iter: int = 100,
        tol: float = 1e-2,
        random_state: Seed = 0,
        extrapolation: Extrapolation = "bounded",
        n_jobs: int | None = None,
        verbose: bool | int = False,
    ) -> None:
        self._store(locals())

    def _fit_model(self, job: Job) -> _core.FitOutcome:
        given = job.given
        seed = check.seed("random_state", given["random_state"])
        plan: _core.PursuitPlan = {
            "terms": None if given["n_terms"] is None else check.integer("n_terms", given["n_terms"]),
            "degree": check.integer("degree", given["degree"]),
            "members": check.integer("n_members", given["n_members"]),
            "max_steps": check.integer("max_iter", given["max_iter"]),
            "tolerance": check.non_negative("tol", given["tol"]),
            "loss": check.choice("loss", given["loss"], get_args(Loss)),
            "seed": check.core_seed(seed),
            "bounded": is_bounded(given["extrapolation"]),
        }
        return _core.fit_pursuit(job.data, job.context, plan)
