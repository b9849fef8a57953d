"""Everything that a fit leaves behind, as one value that is attached in one step."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import TYPE_CHECKING, Any, Generic, TypeVar, overload

import numpy as np

from . import _core
from . import _parameters as check
from ._data import Array, Names
from ._folds import SavedSplitter, describe_splitter
from ._sklearn import defaults

if TYPE_CHECKING:
    from ._base import Estimator

T = TypeVar("T")


class Fitted:
    __slots__ = ("attributes", "dtype", "held_out", "model", "names", "parameters", "width")

    def __init__(
        self, model: _core.Model, parameters: Mapping[str, Any], names: Names, held_out: Sequence[Array] = ()
    ) -> None:
        self.model = model
        self.width = model.width
        # As they were during the fit, whatever `set_params` does later.
        self.parameters = parameters
        self.dtype = check.result_type(parameters.get("dtype", np.float64))
        self.names = names
        # Out-of-fold values, the only thing here that grows with the rows.
        self.held_out = held_out
        # The others are added on first use, which keeps small fits quick.
        self.attributes: dict[str, Any] = {"is_fitted_": True, "n_features_in_": self.width}

    def to_json(self, cls: type[Estimator]) -> str:
        parameters = {name: self._plain(name) for name in defaults(cls) if name in self.parameters}
        return self.model.to_json(cls._saved_name, json.dumps(parameters), self.names)

    def _plain(self, name: str) -> Any:
        """A parameter as JSON holds it."""
        value = self.parameters[name]
        if name == "dtype":
            return self.dtype.__name__
        if name == "cv" and value is not None and not check.is_integer(value):
            return {"splitter": describe_splitter(value), "n_splits": self.model.fold_count}
        if check.is_integer(value):
            # Many readers of JSON, ours among them, would round a long seed.
            return int(value) if abs(int(value)) <= 2**53 else {"integer": str(value)}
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
        model, estimator, stored, names = _core.Model.from_json(text)
        parameters = {name: _restore(name, value) for name, value in json.loads(stored).items()}
        return estimator, cls(model, parameters, None if names is None else tuple(names))


def _restore(name: str, value: Any) -> Any:
    if name == "dtype":
        return check.result_type(value)
    if isinstance(value, dict) and value.keys() == {"integer"}:
        return int(str(value["integer"]))
    if isinstance(value, dict) and value.keys() == {"splitter", "n_splits"}:
        return SavedSplitter(str(value["splitter"]), check.integer("n_splits", value["n_splits"]))
    return tuple(value) if isinstance(value, list) else value


class SharedAttribute(Generic[T]):
    """An attribute that exists once the estimator is fitted, and that scikit-learn's helpers may also set."""

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    @overload
    def __get__(self, estimator: None, owner: type) -> SharedAttribute[T]: ...
    @overload
    def __get__(self, estimator: Estimator, owner: type) -> T: ...
    def __get__(self, estimator: Estimator | None, owner: type) -> Any:
        return self if estimator is None else estimator._fitted_attribute(self.name)


class FittedAttribute(SharedAttribute[T]):
    """One that describes the core's model, which no assignment could reach."""

    def __set__(self, estimator: Estimator, value: Any) -> None:
        raise AttributeError(
            f"{self.name} is read-only: assigning to it would not change the predictions. Fit again, or "
            "edit the text of formula()."
        )
