"""One page on a model: how well it fits, what drives it, and how sure it is."""

from __future__ import annotations

from dataclasses import dataclass
from html import escape
from typing import Any

import numpy as np

from .._estimator.parameters import Seed
from .._reading import check
from .._reading.containers import Array, columns_in
from .._reading.pairing import check_lengths, check_pairing
from .._reading.tables import read_targets
from ..metrics import r2_score
from . import _page, _text
from ._effects import Effects, effects
from ._sobol import LEAST_SHOWN_PAIR, SobolIndices, sobol_indices
from ._subject import Subject, place

_SOBOL_SAMPLES = 2048
_SHOWN_PAIRS = 3


@dataclass(frozen=True, repr=False, eq=False)
class Summary:
    """Prints as a short table, and shows in a notebook as a page. `to_html()` gives that page.

    Attributes
    ----------
    r2, rmse, mae : the fit on the rows that were given.
    coverage : the share of their targets inside the intervals, or None for a model that has none.
    interval_width : the median width of those intervals.
    indices : the `SobolIndices` of all columns.
    effects : the `Effects` of the strongest.
    """

    title: str
    predictions: Array
    targets: Array
    r2: float
    rmse: float
    mae: float
    promised_coverage: float
    coverage: float | None
    interval_width: float | None
    indices: SobolIndices
    effects: Effects

    def _tables(self) -> list[list[tuple[str, ...]]]:
        fit: list[tuple[str, ...]] = [
            (f"Fit on {len(self.targets):,} rows", ""),
            ("R²", f"{self.r2:.3f}"),
            ("root mean squared error", _text.number(self.rmse)),
            ("mean absolute error", _text.number(self.mae)),
        ]
        if self.coverage is not None and self.interval_width is not None:
            fit.append((f"inside the {100 * self.promised_coverage:g}% interval", f"{self.coverage:.1%}"))
            fit.append(("its median width", _text.number(self.interval_width)))
        shares = dict(zip(self.indices.names, self.indices.total))
        columns = [
            (_text.shortened(name), f"{shares[name]:.1%}", effect._extremes())
            for name, effect in self.effects.items()
        ]
        strong = [pair for pair in self.indices.pairs.items() if pair[1] >= LEAST_SHOWN_PAIR][:_SHOWN_PAIRS]
        pairs = [(" × ".join(map(_text.shortened, pair)), f"{share:.1%}") for pair, share in strong]
        return [
            fit,
            [("Strongest columns", "Share", "Mean effect"), *columns],
            [("Interactions", "Share"), *(pairs or [("none of note", "")])],
        ]

    _NOTE = (
        "The fit is a held-out one only if the model was not fitted to these rows. A share is the part of "
        "the predictions' variance that a column is involved in, if columns vary independently."
    )

    def __repr__(self) -> str:
        return "\n\n".join([self.title, *map(_text.table, self._tables()), self._NOTE.replace(". A", ".\nA")])

    def _repr_html_(self) -> str:
        fit, columns, pairs = map(_page.table, self._tables())
        sizes = [
            0.0,
            *(value for effect in self.effects.values() for _, value in effect._bars(len(effect.values))),
        ]
        figures = [_page.effect_figure(effect, (min(sizes), max(sizes))) for effect in self.effects.values()]
        return (
            '<div style="font-family:sans-serif;font-size:13px;max-width:920px">'
            f"<h3>{escape(self.title)}</h3>"
            f"{_page.side_by_side([fit, _page.fit_figure(self.predictions, self.targets)])}{columns}{pairs}"
            f"<h4>Effects on a mean prediction of {_text.number(self.effects.base_value)}</h4>"
            f"{_page.side_by_side(figures)}<p>{escape(self._NOTE)}</p></div>"
        )

    def to_html(self) -> str:
        """A whole page, with no script and no link to any other file. It is plain ASCII."""
        page = f"<!doctype html>\n<title>{escape(self.title)}</title>\n{self._repr_html_()}\n"
        return page.encode("ascii", "xmlcharrefreplace").decode()


def summary(
    model: Any,
    X: Any,
    y: Any,
    *,
    coverage: float = 0.9,
    top: int = 6,
    target: int = 0,
    random_state: Seed = 0,
) -> Summary:
    """The model's fit and interval coverage on `X` and `y`, with its strongest columns and interactions.

    Pass rows that the model was not fitted to. On its training rows it looks better than it is.

    Parameters
    ----------
    coverage : float, default=0.9
        That of the intervals to check.
    top : int, default=6
        The number of columns whose effects are shown.
    target : int, default=0
        For a model of several targets, the one to describe.
    random_state : int, RandomState, Generator or None, default=0
        The seed of the rows on which effects and shares are measured.

    Examples
    --------
    >>> import numpy as np
    >>> from eikg import EIKGPolynomialRegressorCV, explain
    >>> X = np.random.default_rng(0).uniform(-1, 1, (300, 3))
    >>> y = np.exp(2 * X[:, 1] - X[:, 0])
    >>> model = EIKGPolynomialRegressorCV().fit(X[:200], y[:200])
    >>> list(explain.summary(model, X[200:], y[200:], top=2).effects)
    ['x1', 'x0']
    """
    X, y = check_pairing(X, y=y)
    subject = Subject(model, X, random_state)
    if len(set(subject.labels)) < len(subject.labels):
        raise ValueError("A summary goes by the columns' names, but two are the same. Rename one.")
    outputs, seed = subject.fitted.model.outputs, subject.seed
    target, all_targets = (
        place("target", target, outputs),
        columns_in(read_targets(y, outputs > 1)),
    )
    if len(all_targets) != outputs:
        raise ValueError(f"y has {len(all_targets)} column(s), but the model has {outputs} output(s).")

    def own(values: Any) -> Any:
        return values[..., target][()] if outputs > 1 else values

    predictions, targets = own(model.predict(X)).astype(float), all_targets[target].astype(float)
    check_lengths(len(predictions), len(targets))
    r2, errors, covered, width = r2_score(targets, predictions), np.abs(targets - predictions), None, None
    if hasattr(model, "predict_interval"):
        low, high = own(model.predict_interval(X, coverage)).T
        covered, width = float(np.mean((low <= targets) & (targets <= high))), float(np.median(high - low))

    found = sobol_indices(model, X, n_samples=_SOBOL_SAMPLES, random_state=seed)
    pairs = sorted(((pair, own(share)) for pair, share in found.pairs.items()), key=lambda pair: -pair[1])
    indices = SobolIndices(own(found.first), own(found.total), dict(pairs), found.names)
    strongest = np.argsort(-indices.total, kind="stable")[: check.integer("top", top)]
    measured = effects(model, X, [found.names[j] for j in strongest], random_state=seed)
    return Summary(
        title=type(model).__name__ + (f", target {target}" if outputs > 1 else ""),
        predictions=predictions,
        targets=targets,
        r2=r2,
        rmse=float(np.hypot.reduce(errors) / np.sqrt(len(errors))),
        mae=float(errors.mean()),
        promised_coverage=coverage,
        coverage=covered,
        interval_width=width,
        indices=indices,
        effects=Effects(
            {name: effect._of(target) for name, effect in measured.items()}, own(measured.base_value)
        ),
    )
