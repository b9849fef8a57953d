"""The domain and degrees of a Bézier model."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from .. import _core
from .._reading import check
from .._reading.containers import Array
from .._reading.tables import read_matrix

Degree = int | Sequence[int]


def integers(name: str, values: Any, least: int) -> tuple[int, ...]:
    if not check.is_sequence(values):
        raise ValueError(f"{name} must be a sequence of integers, got {values!r}.")
    return tuple(check.integer(name, value, least) for value in values)


@dataclass(frozen=True)
class BezierSpace:
    """A product of simplices, with a degree for each. Make one with `simplex` or `simploid`.

    A point has dimension + 1 barycentric coordinates for each factor, side by side. A factor's controls
    come in descending order of their multi-indices, and the first factor changes slowest.
    """

    dimensions: tuple[int, ...]
    degrees: tuple[int, ...]

    @cached_property
    def _native(self) -> _core.Space:
        return _core.Space(self.dimensions, self.degrees)

    def __post_init__(self) -> None:
        # Making the core's space checks the two against each other.
        _ = self._native

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.dimensions, self.degrees)

    @classmethod
    def simploid(cls, dimensions: Sequence[int], *, degree: Degree) -> BezierSpace:
        """The product of simplices of these dimensions, with one degree for all or one for each."""
        dimensions = integers("dimensions", dimensions, 1)
        if check.is_sequence(degree):
            return cls(dimensions, integers("degree", degree, 0))
        return cls(dimensions, (check.integer("degree", degree, 0),) * len(dimensions))

    @classmethod
    def simplex(cls, dimension: int, *, degree: Degree) -> BezierSpace:
        """A segment for dimension 1, a triangle for 2, and so on. Dimension 0 gives a constant."""
        return cls.simploid([dimension] if check.integer("dimension", dimension, 0) else [], degree=degree)

    @property
    def n_controls(self) -> int:
        """The number of control points."""
        return self._native.controls

    @property
    def width(self) -> int:
        """The number of columns in a point."""
        return self._native.width

    def with_degree(self, degree: Degree) -> BezierSpace:
        """The same factors at another degree."""
        return self.simploid(self.dimensions, degree=degree)

    def compatible(self, other: object) -> bool:
        """Whether the dimensions and degrees match, factor by factor."""
        return self == other

    def control_index(self, index: Sequence[Any]) -> int:
        """The row of the control with one multi-index per factor. With one factor it may stand bare."""
        if not check.is_sequence(index):
            raise ValueError(f"index must hold one multi-index per factor, got {index!r}.")
        parts = [index] if len(index) and not check.is_sequence(index[0]) else index
        return self._native.control_index([integers("index", part, 0) for part in parts])

    def adjacency(self) -> Array:
        """Each pair of neighbouring controls once, as (p, q) with p < q, sorted. Shape (E, 2)."""
        return self._native.edges().view(np.intp).reshape(-1, 2)

    def basis(self, t: Any) -> Array:
        """The Bernstein basis at the points `t`, of shape (n, n_controls)."""
        return self._native.basis(read_matrix(t, "parameters")).reshape(-1, self.n_controls)
