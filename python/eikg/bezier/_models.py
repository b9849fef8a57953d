"""Bézier models and their ensembles."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np

from .. import _core
from .._context import core_context
from .._reading.containers import Array
from .._reading.tables import read_matrix
from ._samples import finite_copy
from ._space import BezierSpace


def require_type(name: str, value: Any, cls: type) -> None:
    if not isinstance(value, cls):
        raise TypeError(f"{name} must be a {cls.__name__}, got {type(value).__name__}.")


class Evaluable:
    space: BezierSpace
    # The record of the search that chose it, where it was loaded from a file that has one.
    evidence: dict[str, Any] | None = None

    def _controls(self) -> list[Array]:
        raise NotImplementedError

    def _native(self) -> _core.Model:
        members = self._controls()
        return self.space._native.model(members[0].shape[1], [member.ravel() for member in members])

    def __call__(self, t: Any) -> Array:
        """The values at the barycentric points `t`, of shape (n, m)."""
        native = self._native()
        return native.predict(read_matrix(t, "parameters"), core_context()).values.reshape(-1, native.outputs)


class BezierModel(Evaluable):
    """The Bernstein basis of `space` times a copy of `coefficients`, of shape (n_controls, m)."""

    def __init__(self, space: BezierSpace, coefficients: Any) -> None:
        require_type("space", space, BezierSpace)
        self.space, self.coefficients = space, finite_copy(coefficients, "coefficients")
        if len(self.coefficients) != space.n_controls or self.n_outputs == 0:
            raise ValueError(
                f"coefficients must have shape ({space.n_controls}, m), got {self.coefficients.shape}."
            )

    @property
    def n_outputs(self) -> int:
        return int(self.coefficients.shape[1])

    def copy(self) -> BezierModel:
        return BezierModel(self.space, self.coefficients)

    def _controls(self) -> list[Array]:
        return [self.coefficients]

    def __repr__(self) -> str:
        return f"BezierModel({self.space}, n_outputs={self.n_outputs})"


class Ensemble(Evaluable):
    """Copies of models with one space and one number of outputs. Calling it gives their mean."""

    def __init__(self, models: Iterable[BezierModel]) -> None:
        models = tuple(models)
        if not models:
            raise ValueError("An Ensemble needs at least one model.")
        for index, model in enumerate(models):
            require_type(f"Model {index}", model, BezierModel)
            if (model.space, model.n_outputs) != (models[0].space, models[0].n_outputs):
                raise ValueError(f"Model {index}, {model}, is not compatible with the first, {models[0]}.")
        self.space, self.models = models[0].space, tuple(model.copy() for model in models)

    def members(self, t: Any) -> Array:
        """Each model's values, of shape (models, n, m)."""
        return np.stack([model(t) for model in self.models])

    def _controls(self) -> list[Array]:
        return [model.coefficients for model in self.models]

    def __repr__(self) -> str:
        return f"Ensemble({len(self.models)} models in {self.space})"


def members_of(native: _core.Model) -> list[BezierModel]:
    parts = native.attributes()
    space = BezierSpace(tuple(parts["dimensions"]), tuple(parts["degrees"]))
    return [BezierModel(space, controls.reshape(-1, native.outputs)) for controls in parts["members"]]
