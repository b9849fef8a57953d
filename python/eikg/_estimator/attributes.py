"""The descriptors of fitted attributes, which are worked out on first use."""

from __future__ import annotations

from typing import Any, Generic, Protocol, TypeVar, overload

T = TypeVar("T")


class _Owner(Protocol):
    def _fitted_attribute(self, name: str) -> Any: ...


class SharedAttribute(Generic[T]):
    """An attribute that exists once the estimator is fitted, and that scikit-learn's helpers may also set."""

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    @overload
    def __get__(self, estimator: None, owner: type) -> SharedAttribute[T]: ...
    @overload
    def __get__(self, estimator: _Owner, owner: type) -> T: ...
    def __get__(self, estimator: _Owner | None, owner: type) -> Any:
        return self if estimator is None else estimator._fitted_attribute(self.name)


class FittedAttribute(SharedAttribute[T]):
    """One that describes the core's model, which no assignment could reach."""

    def __set__(self, estimator: _Owner, value: Any) -> None:
        raise AttributeError(
            f"{self.name} is read-only: assigning to it would not change the predictions. Fit again, or "
            "edit the text of formula()."
        )
