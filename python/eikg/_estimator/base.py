"""What all estimators share: fitting, predicting, scoring and pickling."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar, get_args

import numpy as np

from .. import _core
from .._drivers.batches import BatchJob
from .._drivers.folds import SavedSplitter
from .._drivers.job import Job
from .._drivers.memory import MemoryJob
from .._drivers.progress import ProgressBar
from .._reading import check
from .._reading.cells import READ_IN_PLACE, point_to_raw_models
from .._reading.containers import Array, Features, Names, columns_in, is_lazy, shape, take_rows
from .._reading.declared import DeclaredColumns, check_declared
from .._reading.names import check_names
from .._reading.pairing import check_lengths, check_pairing
from .._reading.raw import read_raw
from .._reading.tables import FeatureReader, read_features, read_targets, read_weights
from .._sklearn import GroupsForSplitter, NotFittedError, RegressorBase, defaults
from .._warnings import ExtrapolationWarning, warn, warn_underflow, warn_unseen
from .attributes import SharedAttribute
from .fitted import Fitted
from .formula import Formula, Rounding, Style, write_formula
from .portable import PortableModel
from .scores import r2_of, summarise_r2

Self = TypeVar("Self", bound="Estimator")
SelfSearch = TypeVar("SelfSearch", bound="SearchEstimator")


def _dask() -> Any:
    """The Dask driver, which is imported only when a Dask collection arrives."""
    from .._drivers import dask

    return dask


def _job_for(X: Any) -> Any:
    return _dask().DaskJob if type(X) is not np.ndarray and is_lazy(X) else MemoryJob


class Estimator(RegressorBase):
    # The class's name in files and pickles, and the core's name for its model.
    _saved_name: ClassVar[str]
    _kind: ClassVar[str]
    _several_targets: ClassVar[bool] = False
    # Whether X may hold text, categories, gaps and times. Such a class takes `categorical_features`.
    _raw_tables: ClassVar[bool] = False
    _bounded_message: ClassVar[str] = (
        "the polynomial ran far outside the range of the training targets. "
        'Fit with extrapolation="polynomial" for the raw values.'
    )
    _fitted: Fitted | None = None
    n_jobs: int | None

    is_fitted_ = SharedAttribute[bool]()
    n_features_in_ = SharedAttribute[int]()
    feature_names_in_ = SharedAttribute[Array]()

    if TYPE_CHECKING:
        # The constructor's arguments are attributes too.
        def __getattr__(self, name: str) -> Any: ...

    def _store(self, arguments: Mapping[str, Any]) -> None:
        """Keep a constructor's arguments as they are, each under its own name."""
        vars(self).update(arguments)
        del vars(self)["self"]

    def _fit_model(self, job: Job) -> _core.FitOutcome:
        """One call of the core."""
        raise NotImplementedError

    def _describe(self, fitted: Fitted, wanted: str) -> dict[str, Any]:
        """The fitted attribute `wanted`, with any others that come at no further cost."""
        return fitted.model.attributes()

    def _given(self) -> dict[str, Any]:
        """The parameters as a fit keeps them."""
        given = vars(self).copy()
        # Defaults skip their checks, whose calls would show in the time of a small fit.
        if (dtype := given.get("dtype", np.float64)) is not np.float64:
            check.result_type(dtype)
        if "random_state" in given and check.is_generator(given["random_state"]):
            # The fit keeps the seed that it drew, which repeats it and which a file can hold.
            given["random_state"] = check.seed("random_state", given["random_state"])
        if self._raw_tables:
            given["categorical_features"] = check_declared(given["categorical_features"])
        return given

    def _fit(self: Self, make_job: Any, *arguments: Any) -> Self:
        self._fitted = None
        given = self._given()
        verbose = given.get("verbose", False) is not False and check.verbosity(given["verbose"])
        read_x: FeatureReader = read_features
        if self._raw_tables:
            read_x = partial(read_raw, plan=DeclaredColumns(given["categorical_features"]))
        progress = ProgressBar(type(self).__name__) if verbose else None
        try:
            job = make_job(given, progress, self._several_targets, read_x, *arguments)
            outcome = self._fit_model(job)
            if outcome.underflowed:
                warn_underflow(outcome.underflowed, job.names)
            self._fitted = Fitted(outcome.model, given, job.names, outcome.out_of_fold)
        except ValueError as error:
            if not self._raw_tables:
                point_to_raw_models(error)
            raise
        finally:
            if progress is not None:
                progress.close(finished=self._fitted is not None)
        return self

    def predict(self, X: Any) -> Any:
        """One prediction per row of `X`, or shape (n, m) for several targets. For Dask it is lazy."""
        fitted = self._fitted or self._require_fit()
        if type(X) is not np.ndarray and is_lazy(X):
            return self._lazily("predict", X, fitted.target_axis)
        values = self._predict(fitted, X)
        if fitted.target_axis:
            values = values.reshape(-1, *fitted.target_axis)
        return values if fitted.dtype is np.float64 else in_result_type(values, fitted)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The coefficient of determination, R², of the predictions for `X`, averaged over the targets.

        It is NaN, with a warning, where fewer than two rows have a positive weight.
        """
        if is_lazy(X):
            return r2_of(
                _dask().r2_summaries(self._for_workers(X), self._several_targets, X, y, sample_weight)
            )
        return r2_of(self._r2_summaries(*check_pairing(X, y=y, sample_weight=sample_weight)))

    def predict_gradient(self, X: Any) -> Any:
        """The exact derivative of each row's prediction in each feature, of shape (n, n_features).

        Where a band holds a prediction, it is that of the limit. It is 0 for a categorical column or a gap,
        and per second for a column of times.
        """
        return self._per_row("predict_gradient", X, _core.Model.gradient, self._require_fit().width)

    def formula(self, digits: int | None = None, style: Style = "python", *, X: Any = None) -> Formula:
        """The model as assignments in the data's own units. The last gives `y`, as `predict` does.

        Inputs go by their column names where those are safe identifiers, and otherwise by `x0`, `x1`, …, with
        a legend. For a raw table it also looks up levels, tests for gaps and turns times into seconds.

        Parameters
        ----------
        digits : int or None, default=None
            Round the numbers to this many significant digits. The formula then says how far that moves the
            predictions, and has the largest move as its `rounding_error`.
        style : {"python", "numpy", "latex"}, default="python"
            "python" runs on one row, and may need `asinh` and `exp` from `math`. "numpy" runs on columns.
        X : table or None, default=None
            The rows on which the rounding is tried. By default they are spread over the training ranges.
        """
        fitted = self._require_fit()
        check.choice("style", style, get_args(Style))
        if digits is None:
            return write_formula(fitted, style)
        digits, move = check.integer("digits", digits), None
        if X is not None or fitted.knows_ranges:
            table, names = (None, fitted.names) if X is None else self._read(fitted, X)
            move = _core.rounding_move(fitted.model, table, fitted.context(self.n_jobs, names), digits)
        return write_formula(fitted, style, Rounding(digits, move, X is not None))

    def _r2_summaries(self, X: Any, y: Any, sample_weight: Any) -> list[_core.R2Summary]:
        """One summary for each target, or none if no row has any weight."""
        fitted, targets = self._require_fit(), columns_in(read_targets(y, self._several_targets))
        outputs = fitted.model.outputs
        if len(targets) != outputs:
            raise ValueError(f"y has {len(targets)} column(s), but the model has {outputs} output(s).")
        weights = read_weights(sample_weight, len(targets[0]))
        table, names = self._read(fitted, X)
        try:
            values = self._run(fitted, table, names).reshape(-1, outputs)
        except FloatingPointError:
            # A row of weight 0 is left out, even where its prediction overflows.
            if weights is None or len(weights) != shape(table)[0] or weights.all():
                raise
            values, counted = np.zeros((len(weights), outputs)), weights != 0
            if counted.any():
                values[counted] = self._run(fitted, take_rows(table, counted), names).reshape(-1, outputs)
        check_lengths(len(values), len(targets[0]))
        return summarise_r2(columns_in(values), targets, weights, check.threads(self.n_jobs))

    def _check_columns(self, fitted: Fitted, width: int, names: Names) -> None:
        check_names(fitted.names, names)
        if width != fitted.width:
            raise ValueError(
                f"X has {width} features, but {type(self).__name__} is expecting {fitted.width} features "
                "as input."
            )

    def _checked_kinds(self, fitted: Fitted, width: int, names: Names) -> list[str]:
        self._check_columns(fitted, width, names)
        return fitted.kinds or []

    def _read(self, fitted: Fitted, X: Any) -> tuple[Features, Names]:
        """The one way from a caller's X to what a fitted model takes."""
        kinds = fitted.kinds
        if kinds is not None and not (
            fitted.takes_numbers and type(X) is np.ndarray and X.dtype in READ_IN_PLACE
        ):
            raw, names = read_raw(X, partial(self._checked_kinds, fitted))
            return raw, names or fitted.names
        table, names = read_features(X)
        width = len(table) if isinstance(table, tuple) else table.shape[1]
        if names is not None or width != fitted.width:
            self._check_columns(fitted, width, names)
        return table, names or fitted.names

    def _for_workers(self, X: Any) -> PortableModel:
        self._check_columns(self._require_fit(), *_dask().columns_of(X))
        return PortableModel.of(self)

    def _lazily(self, method: str, X: Any, tail: tuple[int, ...], *arguments: Any) -> Any:
        return _dask().lazily(self._for_workers(X), method, X, arguments, tail, self._require_fit().dtype)

    def _per_row(self, method: str, X: Any, call: Any, count: int, *arguments: Any) -> Any:
        """The `count` values that `call` gives for each row and target. Dask's workers run `method`."""
        fitted = self._require_fit()
        if is_lazy(X):
            return self._lazily(method, X, (count, *fitted.target_axis), *arguments)
        return in_result_type(self._predict(fitted, X, call).reshape(-1, count, *fitted.target_axis), fitted)

    def _intervals(self, X: Any, coverage: float = 0.9) -> Any:
        fitted = self._require_fit()
        coverage = check.non_negative("coverage", coverage)
        fitted.model.check_coverage(coverage)
        call = partial(_core.Model.intervals, coverage=coverage)
        return self._per_row("predict_interval", X, call, 2, coverage)

    def _predict(self, fitted: Fitted, X: Any, call: Any = _core.Model.predict) -> Array:
        table, names = self._read(fitted, X)
        return self._run(fitted, table, names, call)

    def _run(self, fitted: Fitted, table: Features, names: Names, call: Any = _core.Model.predict) -> Array:
        try:
            prediction = call(fitted.model, table, fitted.context(self.n_jobs, names))
        except ValueError as error:
            if fitted.kinds is None:
                point_to_raw_models(error)
            raise
        if fitted.kinds is not None and prediction.unexpected:
            warn_unseen(prediction.unexpected, names)
        if prediction.bounded:
            count = f"{prediction.bounded} of {shape(table)[0]}"
            warn(f"{count} predictions were bounded: {self._bounded_message}", ExtrapolationWarning)
        if prediction.underflowed:
            warn_underflow(prediction.underflowed, names)
        values: Array = prediction.values
        return values

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()  # type: ignore[misc]
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.categorical = self._raw_tables
        tags.target_tags.multi_output = self._several_targets
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return self._fitted is not None

    def _require_fit(self) -> Fitted:
        if self._fitted is None:
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")
        return self._fitted

    def _fitted_attribute(self, name: str) -> Any:
        fitted = self._require_fit()
        known = fitted.attributes
        if name == "feature_names_in_" and name not in known:
            if fitted.names is not None:
                known.setdefault(name, np.array(fitted.names, dtype=object))
        elif name not in known:
            for key, value in self._describe(fitted, name).items():
                with np.errstate(over="ignore"):
                    known.setdefault(
                        key,
                        value.astype(fitted.dtype, copy=False) if isinstance(value, np.ndarray) else value,
                    )
        if name not in known:
            source = (
                "columns with names"
                if name == "feature_names_in_"
                else "rows in memory, and files do not hold it"
            )
            raise AttributeError(f"This {type(self).__name__} has no {name}: that needs a fit to {source}.")
        return known[name]

    @classmethod
    def _from_fitted(cls: type[Self], fitted: Fitted) -> Self:
        """A fitted estimator, with those of the fit's parameters that this class takes."""
        parameters = {name: fitted.parameters.get(name, default) for name, default in defaults(cls).items()}
        fitted.parameters = parameters.copy()
        estimator = cls(**usable_parameters(parameters))
        estimator._fitted = fitted
        return estimator

    def __getstate__(self) -> dict[str, Any]:
        state = vars(self).copy()
        if (fitted := state.pop("_fitted", None)) is not None:
            state["_saved"] = {"model": fitted.to_json(type(self)), "held_out": fitted.out_of_fold}
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = dict(state)
        if (saved := state.pop("_saved", None)) is not None:
            state["_fitted"] = fitted = Fitted.from_json(saved["model"])[1]
            fitted.out_of_fold = saved["held_out"]
        elif "beta_" in state:
            raise ValueError("This pickle holds a model fitted by eikgpolynomial. Fit it again with eikg.")
        # A parameter that is newer than the pickle takes its default.
        vars(self).update(
            {k: v for k, v in defaults(type(self)).items() if k not in state and not hasattr(type(self), k)}
        )
        vars(self).update(state)


def usable_parameters(saved: Mapping[str, Any]) -> dict[str, Any]:
    """A file's parameters, with the number of folds in place of a splitter."""
    return {
        name: value.n_splits if isinstance(value, SavedSplitter) else value for name, value in saved.items()
    }


def fitted_of(model: Any) -> Fitted:
    """The fit of one of our estimators, for a function that is given any object."""
    if not isinstance(model, Estimator):
        raise TypeError(
            f"This needs a fitted estimator from eikg, got {type(model).__name__}. Of a pipeline pass the "
            "last step, with the rows that reach it."
        )
    return model._require_fit()


def in_result_type(values: Array, fitted: Fitted) -> Array:
    with np.errstate(over="ignore"):
        result = values.astype(fitted.dtype, copy=False)
    if result is not values and not np.isfinite(result).all():
        raise FloatingPointError("Overflow: a prediction exceeds float32. Use dtype=np.float64.")
    return result


class PassEstimator(Estimator):
    """An estimator whose fit is a few passes, so that its rows may lie in memory, on disk or on a cluster."""

    def fit(self: Self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to `X` and the targets `y`, which may be Dask collections. This replaces any earlier fit.

        A weight of 2 counts a row twice, and 0 leaves it out. If this raises, the estimator is unfitted.
        """
        return self._fit(_job_for(X), X, y, sample_weight, None)

    def fit_batches(self: Self, source: Callable[[], Iterable[Sequence[Any]]]) -> Self:
        """Fit to data larger than memory, as `fit` would to all its rows.

        `source()` is called once per pass, and must return a fresh iterator of `(X, y)` or
        `(X, y, sample_weight)` batches that hold the same rows every time. Nothing per row is kept. With
        `shuffle=True`, a row's fold comes from a seeded hash of its position.
        """
        return self._fit(BatchJob, source)


class IntervalEstimator(PassEstimator):
    def predict_interval(self, X: Any, coverage: float = 0.9) -> Any:
        """Lower and upper ends, of shape (n, 2), meant to hold `coverage` of new targets.

        They come from held-out errors, and their width follows each row's noise. They assume that new rows
        are like the training rows.
        """
        return self._intervals(X, coverage)


class SearchEstimator(GroupsForSplitter, IntervalEstimator):
    def fit(self: SelfSearch, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> SelfSearch:
        """Search by cross-validation, then fit the winner to all rows, replacing any earlier fit.

        A weight of 2 counts a row twice, and 0 leaves it out. `groups` goes to the splitter in `cv`. If
        this raises, the estimator is unfitted.
        """
        return self._fit(_job_for(X), X, y, sample_weight, groups)
