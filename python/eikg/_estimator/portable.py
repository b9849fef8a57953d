"""A fitted model on its way to Dask's workers."""

from __future__ import annotations

import hashlib
from functools import cached_property
from typing import Any

from .fitted import Fitted


class PortableModel:
    """The fitted value alone, which Dask names by its content.

    An estimator would not do, since dask-ml names every scikit-learn estimator by its parameters and public
    attributes, which two different fits can share.
    """

    def __init__(self, cls: type[Any], text: str, n_jobs: int) -> None:
        self.cls, self.text, self.n_jobs = cls, text, n_jobs

    @classmethod
    def of(cls, estimator: Any) -> PortableModel:
        # Workers run our own class. A subclass's method is the caller here, and must not run a second time.
        ours: Any = next(base for base in type(estimator).__mro__ if "_saved_name" in vars(base))
        # Dask already runs a task on every core, so each takes one thread unless n_jobs says otherwise.
        return cls(ours, estimator._require_fit().to_json(ours), estimator.n_jobs or 1)

    @cached_property
    def estimator(self) -> Any:
        estimator = self.cls._from_fitted(Fitted.from_json(self.text)[1])
        estimator.n_jobs = self.n_jobs
        return estimator

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.cls, self.text, self.n_jobs)

    def __dask_tokenize__(self) -> tuple[str, str, int]:
        return "eikg", hashlib.sha256(self.text.encode()).hexdigest(), self.n_jobs
