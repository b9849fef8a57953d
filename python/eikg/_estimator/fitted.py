"""Everything that a fit leaves behind, as one value that is attached in one step."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np

from .. import _core
from .._context import core_context
from .._drivers.folds import SavedSplitter, describe_splitter
from .._reading import check
from .._reading.containers import Array, Names
from .._sklearn import defaults

# Many readers of JSON, ours among them, would round a larger integer, such as a long seed.
_MAX_JSON_INTEGER = 2**53


class Fitted:
    __slots__ = (
        "_usual_context",
        "attributes",
        "dtype",
        "kinds",
        "model",
        "names",
        "out_of_fold",
        "parameters",
        "takes_numbers",
        "target_axis",
        "width",
    )

    def __init__(
        self,
        model: _core.Model,
        parameters: Mapping[str, Any],
        names: Names,
        out_of_fold: Sequence[Array] = (),
    ) -> None:
        self.model = model
        self.width = model.width
        # The last axis of every result, which only a model of several targets has.
        self.target_axis = (outputs,) if (outputs := model.outputs) > 1 else ()
        # How to read each column of a raw table, or None for a model that takes only numbers.
        self.kinds = kinds = model.column_kinds
        # Whether an array of numbers can go to the core as it is.
        self.takes_numbers = kinds is None or ("levels" not in kinds and "time" not in kinds)
        # As they were during the fit, whatever `set_params` does later.
        self.parameters = parameters
        self.dtype = check.result_type(parameters.get("dtype", np.float64))
        self.names = names
        # Out-of-fold values, the only thing here that grows with the rows.
        self.out_of_fold = out_of_fold
        # The others are added on first use, which keeps small fits quick.
        self.attributes: dict[str, Any] = {"is_fitted_": True, "n_features_in_": self.width}
        self._usual_context: _core.Context | None = None

    @property
    def knows_ranges(self) -> bool:
        """Whether the model tells how far its columns varied, as a regressor's standardised weights do."""
        return all(self.parameters.get(name, True) for name in ("scale", "normalize_latent", "fit_intercept"))

    def labels(self, names: Names = None) -> tuple[str, ...]:
        """What to call each column, given the names in a later table."""
        return names or self.names or tuple(f"x{j}" for j in range(self.width))

    def context(self, n_jobs: Any, names: Names) -> _core.Context:
        """How to run a prediction. The usual case is made once, which keeps a single row quick."""
        if n_jobs is not None or names is not self.names:
            return core_context(check.threads(n_jobs), names)
        if self._usual_context is None:
            self._usual_context = core_context(names=names)
        return self._usual_context

    def to_json(self, cls: type[Any]) -> str:
        return self.model.to_json(
            cls._saved_name, json.dumps(self._all_plain(cls, self.parameters)), self.names
        )

    def _all_plain(self, cls: type[Any], parameters: Mapping[str, Any]) -> dict[str, Any]:
        return {name: self._plain(name, parameters[name]) for name in defaults(cls) if name in parameters}

    def _plain(self, name: str, value: Any) -> Any:
        """A parameter as JSON holds it."""
        if name == "dtype":
            return self.dtype.__name__
        if name == "estimator":
            return {"class": value._saved_name, "parameters": self._all_plain(type(value), vars(value))}
        if name == "by" and check.is_sequence(value):
            return [self._plain("key", key) for key in value]
        if name == "cv" and value is not None and not check.is_integer(value):
            return {"splitter": describe_splitter(value), "n_splits": self.model.fold_count}
        if check.is_integer(value):
            return int(value) if abs(int(value)) <= _MAX_JSON_INTEGER else {"integer": str(value)}
        if isinstance(value, (bool, np.bool_)):
            return bool(value)
        if isinstance(value, Real):
            return float(value)
        if check.is_sequence(value):
            return np.asarray(value).tolist()
        return value if isinstance(value, str) else None

    @classmethod
    def from_json(cls, text: str) -> tuple[str, Fitted]:
        """The name of the estimator's class, and its fit."""
        saved = _core.Model.from_json(text)
        parameters = restore_all(json.loads(saved.parameters))
        names = None if saved.feature_names is None else tuple(saved.feature_names)
        return saved.estimator, cls(saved.model, parameters, names)


def restore_all(parameters: Mapping[str, Any]) -> dict[str, Any]:
    """The parameters that a file holds."""
    return {name: _restore(name, value) for name, value in parameters.items()}


def _restore(name: str, value: Any) -> Any:
    if name == "dtype":
        return check.result_type(value)
    if isinstance(value, dict) and value.keys() == {"integer"}:
        return int(str(value["integer"]))
    if isinstance(value, dict) and value.keys() == {"splitter", "n_splits"}:
        return SavedSplitter(str(value["splitter"]), check.integer("n_splits", value["n_splits"]))
    return tuple(value) if isinstance(value, list) else value
