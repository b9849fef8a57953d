"""The shares of the predictions' variance that the columns cause."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from .. import _core
from .._estimator.parameters import Seed
from .._reading import check
from .._reading.cells import numeric
from .._reading.containers import Array
from . import _text
from ._subject import Subject

_SHOWN_COLUMNS = 20
#: A smaller share is within the estimates' error.
LEAST_SHOWN_PAIR = 0.005


@dataclass(frozen=True, repr=False, eq=False)
class SobolIndices:
    """Shares of the variance, from 0 to 1. Several targets add a last axis.

    Attributes
    ----------
    first : what each column causes alone.
    total : what it has any part in.
    pairs : by the names of two columns, what they cause together and neither does alone. The strongest pair
        comes first. They are measured among the six columns that interact the most.
    names : the columns' names.
    """

    first: Array
    total: Array
    pairs: dict[tuple[str, str], Any]
    names: tuple[str, ...]

    def __repr__(self) -> str:
        def shares(values: Any) -> str:
            return " ".join(f"{value:.3f}" for value in np.atleast_1d(values))

        order = np.argsort(-self.total.reshape(len(self.names), -1).sum(axis=1), kind="stable")[
            :_SHOWN_COLUMNS
        ]
        columns = [
            (_text.shortened(self.names[j]), shares(self.first[j]), shares(self.total[j])) for j in order
        ]
        pairs = [
            (" × ".join(map(_text.shortened, pair)), shares(share), "")
            for pair, share in self.pairs.items()
            if np.max(share) >= LEAST_SHOWN_PAIR
        ]
        return _text.table([("", "first", "total"), *columns, *pairs])


def _by_label(given: Any, names: tuple[str, ...]) -> Any:
    """Bounds as a dict, if they are a frame or two series whose labels are the names of columns."""
    if hasattr(type(given), "columns"):
        sides: list[Any] = [
            (given.columns, np.asarray(given).T),
            (getattr(given, "index", ()), np.asarray(given)),
        ]
    elif check.is_sequence(given) and len(given) == 2 and all(hasattr(end, "to_dict") for end in given):
        sides = [(given[0].index, [(low, given[1].get(label)) for label, low in given[0].items()])]
    else:
        return given
    named = (dict(zip(map(str, labels), pairs)) for labels, pairs in sides)
    return next((pairs for pairs in named if pairs and set(pairs) <= set(names)), given)


def _bounds(subject: Subject, given: Any) -> list[Any]:
    """A pair or None for each column."""
    width, given = len(subject.labels), _by_label(given, subject.labels)
    if given is None or isinstance(given, Mapping):
        named = {subject.position(column): pair for column, pair in (given or {}).items()}
    else:
        pairs = numeric(given, "bounds")
        if pairs.shape not in ((2,), (width, 2)):
            raise ValueError(
                f"bounds must be (low, high), a pair per column, or a dict of pairs, got shape={pairs.shape}."
            )
        named = dict(enumerate(np.broadcast_to(pairs, (width, 2))))
    for j, pair in named.items():
        if np.shape(pair) != (2,):
            raise ValueError(f"The bounds of {subject.labels[j]!r} must be (low, high), got {pair!r}.")
    return [numeric(named[j], "bounds").astype(float).tolist() if j in named else None for j in range(width)]


def sobol_indices(
    model: Any, X: Any = None, *, bounds: Any = None, n_samples: int = 4096, random_state: Seed = 0
) -> SobolIndices:
    """The Sobol indices of the model's predictions, for columns that vary independently of each other.

    A column is uniform within its `bounds`. Without those it varies as it does in `X`, and without `X` it is
    uniform over its training range or levels.

    Parameters
    ----------
    bounds : (low, high), one such pair per column, a dict of pairs by column, or None, default=None
        A frame or a pair of series, such as `(X.min(), X.max())`, is read by its labels.
    n_samples : int, default=4096
        The model is run on this many rows for each column and pair. The limit is 65,536.
    random_state : int, RandomState, Generator or None, default=0
        The seed of those rows.

    Examples
    --------
    >>> from eikg import EIKGPolynomialRegressor, explain
    >>> model = EIKGPolynomialRegressor(degree=1).fit([[0, 0], [1, 0], [0, 1], [1, 1]], [0, 1, 2, 3])
    >>> explain.sobol_indices(model, bounds=(0, 1)).first.round(2)
    array([0.2, 0.8])
    """
    subject = Subject(model, X, random_state)
    limits, table = _bounds(subject, bounds), None if X is None else subject.table
    if X is None and None in limits and not subject.fitted.knows_ranges:
        raise ValueError(
            "This model does not know how far its columns varied. Pass X, or bounds for every column."
        )
    samples = check.integer("n_samples", n_samples, 2)
    found = _core.sobol_indices(subject.fitted.model, table, subject.context, limits, samples, subject.seed)
    pairs = {
        (subject.labels[a], subject.labels[b]): subject.per_target(shares)
        for (a, b), shares in found["pairs"]
    }
    return SobolIndices(
        subject.per_target(found["first"]), subject.per_target(found["total"]), pairs, subject.labels
    )
