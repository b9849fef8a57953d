"""scikit-learn's base classes where it is installed, and small stand-ins where it is not."""

from __future__ import annotations

import copy
import inspect
from typing import TYPE_CHECKING, Any, TypeVar

__all__ = [
    "DataConversionWarning",
    "GroupsForSplitter",
    "NotFittedError",
    "RegressorBase",
    "UndefinedMetricWarning",
    "defaults",
]

Self = TypeVar("Self", bound="RegressorBase")


def defaults(cls: type) -> dict[str, Any]:
    """The parameters of an estimator class, with their defaults."""
    return {name: parameter.default for name, parameter in inspect.signature(cls).parameters.items()}


class NotFittedError(ValueError, AttributeError):
    """The estimator was used before it was fitted."""


class DataConversionWarning(UserWarning):
    """Input was read in another shape than it was given."""


class UndefinedMetricWarning(UserWarning):
    """A score has no meaning for these rows."""


class GroupsForSplitter:
    """Under scikit-learn's metadata routing, `fit` asks for `groups` when the splitter in `cv` does."""


class RegressorBase:
    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The constructor's arguments, by name."""
        return {name: getattr(self, name) for name in sorted(defaults(type(self)))}

    def set_params(self: Self, **params: Any) -> Self:
        """Change some of the constructor's arguments. A fitted model keeps its predictions."""
        valid = sorted(defaults(type(self)))
        for name in params:
            if name not in valid:
                raise ValueError(f"Invalid parameter {name!r} for {self!r}. Valid parameters are: {valid}.")
        vars(self).update(params)
        return self

    def __repr__(self) -> str:
        usual = defaults(type(self))
        changed = (f"{k}={v!r}" for k, v in self.get_params().items() if repr(v) != repr(usual[k]))
        return f"{type(self).__name__}({', '.join(changed)})"


if not TYPE_CHECKING:
    try:
        from sklearn.base import BaseEstimator, RegressorMixin
        from sklearn.exceptions import DataConversionWarning, NotFittedError, UndefinedMetricWarning
        from sklearn.utils.metadata_routing import get_routing_for_object
    except ImportError:
        pass
    else:

        class RegressorBase(RegressorMixin, BaseEstimator):
            pass

        class GroupsForSplitter:
            def get_metadata_routing(self):
                """What `fit` asks for. Unless `set_fit_request` says, the splitter decides on `groups`."""
                routing = copy.deepcopy(super().get_metadata_routing())
                if routing.fit.requests.get("groups", False) is None:
                    wanted = get_routing_for_object(self.cv).split.requests.get("groups", False)
                    routing.fit.add_request(param="groups", alias=wanted)
                return routing
