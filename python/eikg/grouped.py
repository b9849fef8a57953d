"""One model for each sensor, store or part, all fitted in one call."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, Literal, NoReturn, TypeVar

import numpy as np

from . import _core
from ._drivers.groups import GroupJob
from ._drivers.job import Job
from ._drivers.progress import ProgressBar
from ._estimator.attributes import FittedAttribute
from ._estimator.base import Estimator, usable_parameters
from ._estimator.fitted import Fitted, restore_all
from ._reading import check
from ._reading.containers import Array
from ._reading.levels import level_text, level_values
from ._sklearn import defaults

__all__ = ["GroupedRegressor"]

Self = TypeVar("Self", bound="GroupedRegressor")


def _single_estimators() -> dict[str, type[Estimator]]:
    """They include the Bézier models, which `import eikg` leaves unloaded."""
    from ._classes import SINGLE_ESTIMATORS

    return SINGLE_ESTIMATORS


def _unfitted(cls: type[Estimator], parameters: dict[str, Any]) -> Estimator:
    return cls(**{name: parameters[name] for name in defaults(cls) if name in parameters})


class GroupedRegressor(Estimator):
    """A copy of `estimator` for each value of the key columns `by`, fitted to that group's rows alone.

    Each equals the separate fit to those rows, in their order and without the key columns. Keys are matched
    by value, as levels are, and a gap is a key of its own.

    Parameters
    ----------
    estimator : an estimator from eikg
        Its `n_jobs` and `verbose` are not used. A splitter in its `cv` is told only the number of rows.
    by : str, int, or a list of them
        The key columns of X, by name or position.
    fallback : {None, "pooled"}, default=None
        With None, a group that cannot be fitted and a key that the fit did not see are errors. With "pooled"
        they get a model of all rows.
    n_jobs : int or None, default=None
        The most threads to use. Results do not depend on it.
    verbose : bool or int, default=False
        Show a progress bar on long fits. Needs tqdm.

    Attributes
    ----------
    groups_ : a dict of columns, for `pandas.DataFrame` or `polars.DataFrame`. After the keys come each
        group's `size`, its `score` (R² on its training rows), its `status` ("fitted" or "pooled"), and the
        `reason` why it could not be fitted.

    Examples
    --------
    >>> from eikg import EIKGPolynomialRegressor, GroupedRegressor
    >>> X = [["a", 0], ["b", 0], ["a", 1], ["b", 1], ["a", 2], ["b", 2]]
    >>> model = GroupedRegressor(EIKGPolynomialRegressor(degree=1), by=0).fit(X, [0, 9, 1, 7, 2, 5])
    >>> model.predict([["b", 0.5], ["a", 0.5]]).round(6)
    array([8. , 0.5])
    >>> model.model_for("b").predict_gradient([[1]]).round(6)
    array([[-2.]])
    """

    _saved_name = "GroupedRegressor"
    _kind = "grouped"

    groups_ = FittedAttribute[dict[str, Any]]()

    def __init__(
        self,
        estimator: Estimator,
        by: str | int | Sequence[str | int],
        *,
        fallback: Literal["pooled"] | None = None,
        n_jobs: int | None = None,
        verbose: bool | int = False,
    ) -> None:
        self._store(locals())

    def fit(self: Self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit every group of `X`, which holds the key columns too. After an error, nothing is fitted."""

        def make_job(given: dict[str, Any], progress: ProgressBar | None, *_: Any) -> Job:
            own = {**vars(given["estimator"]), "n_jobs": given["n_jobs"]}
            return GroupJob(own, progress, given["by"], given["fallback"] is not None, X, y, sample_weight)

        return self._fit(make_job)

    def _given(self) -> dict[str, Any]:
        given, cls = super()._given(), type(self.estimator)
        if cls not in _single_estimators().values():
            raise TypeError(
                "estimator must be an instance of one of eikg's classes, such as EIKGPolynomialRegressor(), "
                f"got {self.estimator!r}."
            )
        if self.fallback is not None:
            check.choice("fallback", self.fallback, ("pooled",))
        own = self.estimator._given()
        return {**given, "estimator": _unfitted(cls, own), "dtype": own.get("dtype", np.float64)}

    def _fit_model(self, job: Job) -> _core.FitOutcome:
        outcome: _core.FitOutcome = self.estimator._fit_model(job)
        return outcome

    @classmethod
    def _restore(cls, fitted: Fitted) -> None:
        """Turns what a file holds of the groups' estimator into an estimator."""
        stored = fitted.parameters.get("estimator")
        own = _single_estimators().get(str(stored.get("class"))) if isinstance(stored, dict) else None
        if not isinstance(stored, dict) or own is None or own._kind != fitted.model.grouping()[1]:
            raise ValueError("The file is damaged: it does not name the estimator of its groups.")
        parameters = restore_all(stored.get("parameters", {}))
        fitted.parameters = {**fitted.parameters, "estimator": _unfitted(own, parameters)}
        fitted.dtype = check.result_type(parameters.get("dtype", np.float64))

    @classmethod
    def _from_fitted(cls: type[Self], fitted: Fitted) -> Self:
        cls._restore(fitted)
        own = fitted.parameters["estimator"]
        return super()._from_fitted(fitted).set_params(estimator=type(own)(**usable_parameters(vars(own))))

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if self._fitted is not None:
            self._restore(self._fitted)

    @property
    def predict_interval(self) -> Callable[..., Any]:
        """`predict_interval(X, coverage=0.9)`, by each row's own model, if the estimator has intervals."""
        estimator = self._fitted.parameters["estimator"] if self._fitted else self.estimator
        if not hasattr(estimator, "predict_interval"):
            raise AttributeError(
                f"{type(estimator).__name__} has no predict_interval. Group a search instead."
            )
        return self._intervals

    def model_for(self, key: Any) -> Any:
        """The fitted estimator that predicts this key's rows. For several key columns, give a tuple."""
        fitted = self._require_fit()
        positions = [position for position, _ in fitted.model.grouping()[0]]
        values = key if isinstance(key, (tuple, list)) else [key]
        if len(values) != len(positions):
            raise ValueError(f"A key has {len(positions)} value(s), one for each column of by, got {key!r}.")
        names = fitted.names and tuple(name for j, name in enumerate(fitted.names) if j not in positions)
        estimator = fitted.parameters["estimator"]
        return estimator._from_fitted(
            Fitted(fitted.model.model_for(list(map(level_text, values))), vars(estimator), names)
        )

    def formula(self, *arguments: Any, **options: Any) -> NoReturn:
        """Each group has its own: call `model_for(key).formula()`."""
        raise ValueError("Each group has its own formula. Call model_for(key).formula().")

    def _describe(self, fitted: Fitted, wanted: str) -> dict[str, Any]:
        found, keys = fitted.model.attributes(), fitted.model.grouping()[0]
        columns = [level_values(texts, kind) for texts, (_, kind) in zip(zip(*found["keys"]), keys)]
        order = sorted(range(len(found["keys"])), key=lambda i: [(own[i] is None, own[i]) for own in columns])
        reasons = [found["failures"][i] for i in order]
        results: dict[str, Array | list[Any]] = {
            "size": found["sizes"][order],
            "score": found["scores"][order],
            "status": ["fitted" if reason is None else "pooled" for reason in reasons],
            "reason": [reason or "" for reason in reasons],
        }
        names = (name + "_key" * (name in results) for name in (fitted.labels()[j] for j, _ in keys))
        return {
            "groups_": {**{name: [own[i] for i in order] for name, own in zip(names, columns)}, **results}
        }
