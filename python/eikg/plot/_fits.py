"""Plots of how a model was fitted."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._context import core_context
from .._estimator.base import Estimator
from .._evidence import DegreeSearchResult
from .._reading.containers import Array
from .._reading.pairing import check_lengths, check_pairing
from ..bezier import DenseLeastSquares, QuadraticPenalty, Samples, fit, to_barycentric
from ..explain._text import shortened
from ..validation import validate_y
from ._axes import PLAIN_TEXT, Axes, MaxNLocator, new_or_given

# The points at which a model's curve, and each term's curve, are drawn.
_CURVE_POINTS = 400
_TERM_POINTS = 200
# The legend names this many of the largest terms, each by the columns that have this share of its top weight.
_NAMED_TERMS = 8
_NAMED_COLUMNS, _NAMED_SHARE, _NAME_LETTERS = 3, 0.3, 16
# More points than this are drawn as an image, which keeps SVG and PDF files small.
_MAX_VECTOR_POINTS = 5000
# Points fade with the square root of their number, so that their density shows.
_OPACITY_SCALE = 20
_OPACITY_RANGE = (0.05, 0.7)
_SCORE_LABELS = {
    "neg_mean_squared_error": "negative mean squared error",
    "neg_root_mean_squared_error": "negative root mean squared error",
    "neg_mean_absolute_error": "negative mean absolute error",
    "r2": "R²",
}


def _require(model: Any, attribute: str, what: str) -> Any:
    if not isinstance(model, Estimator) or not hasattr(type(model), attribute):
        raise TypeError(f"This plot needs {what}, got {type(model).__name__}.")
    return getattr(model, attribute)


def _points(ax: Axes, x: Array, y: Array, label: str | None = None) -> None:
    opacity = float(np.clip(_OPACITY_SCALE / np.sqrt(len(x)), *_OPACITY_RANGE))
    ax.plot(
        x,
        y,
        ".",
        color="C0",
        alpha=opacity,
        markeredgewidth=0,
        label=label,
        rasterized=len(x) > _MAX_VECTOR_POINTS,
    )


def _target(y: Any, rows: int) -> Array:
    target = validate_y(y, copy=False)
    check_lengths(rows, len(target))
    return target


def degree_scores(model: Any, ax: Axes | None = None) -> Axes:
    """A search's mean score by degree, with each fold's score and their range.

    A cascade search gives a line per layer, and a combinatorial network shows its second level.

    >>> import numpy as np
    >>> from eikg import EIKGPolynomialRegressorCV, plot
    >>> X = np.random.default_rng(0).uniform(-1, 1, (200, 4))
    >>> y = np.exp(X[:, 0] - X[:, 1])
    >>> model = EIKGPolynomialRegressorCV().fit(X, y)
    >>> ax = plot.degree_scores(model)
    >>> ax.get_xlabel()
    'degree'
    """
    model = getattr(model, "final_estimator_", model)
    steps = [_require(model, "cv_fold_scores_", "a fitted search, such as EIKGPolynomialRegressorCV")]
    steps = getattr(model, "layer_cv_fold_scores_", steps)
    winners = getattr(model, "selected_degrees_", [model.selected_degree_])
    ax = new_or_given(ax)
    for index, (step, winner) in enumerate(zip(steps, winners)):
        scores = np.where(np.isfinite(step), step, np.nan)
        degrees, mean, colour = np.arange(1, len(scores) + 1), scores.mean(axis=1), f"C{index}"
        ax.fill_between(degrees, scores.min(axis=1), scores.max(axis=1), color=colour, alpha=0.12, lw=0)
        ax.plot(degrees, scores, ".", color=colour, alpha=0.35, markeredgewidth=0)
        ax.plot(
            degrees,
            mean,
            "o-",
            color=colour,
            label=f"layer {index + 1}" if len(steps) > 1 else "mean of folds",
        )
        ax.plot(winner, mean[winner - 1], "k*", ms=13, label="selected" if index == len(steps) - 1 else None)
        for degree in degrees[np.isnan(mean)]:
            ax.text(degree, 0.02, "failed", ha="center", color=colour, transform=ax.get_xaxis_transform())
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    scoring = _SCORE_LABELS.get(str(model._require_fit().parameters["scoring"]), "score")
    ax.set(xlabel="degree", ylabel=scoring, xlim=(0.6, len(steps[0]) + 0.4))
    ax.legend()
    return ax


def latent_curve(model: Any, X: Any, y: Any, ax: Axes | None = None) -> Axes:
    """The targets along the model's latent, and its polynomial. A network shows its last regressor.

    >>> import numpy as np
    >>> from eikg import EIKGPolynomialRegressor, plot
    >>> X = np.random.default_rng(0).uniform(-1, 1, (200, 4))
    >>> y = np.exp(X[:, 0] - X[:, 1])
    >>> model = EIKGPolynomialRegressor(degree=4).fit(X, y)
    >>> ax = plot.latent_curve(model, X, y)
    >>> ax.get_xlabel()
    'latent t'
    """
    _require(model, "is_fitted_", "a fitted estimator from eikg")
    fitted = model._require_fit()
    X, y = check_pairing(X, y=y)
    table, names = model._read(fitted, X)
    # No model of raw tables has a single latent, and the core says so when it is given their cells.
    latent = fitted.model.latent(
        table["values"] if isinstance(table, dict) else table, core_context(names=names)
    )
    target, grid = _target(y, len(latent)), np.linspace(latent.min(), latent.max(), _CURVE_POINTS)
    ax = new_or_given(ax)
    _points(ax, latent, target, "data")
    ax.plot(grid, fitted.model.curve(grid), color="C1", lw=2, label="fitted curve")
    ax.set(xlabel="latent t", ylabel="target")
    ax.legend()
    return ax


def residuals(model: Any, X: Any, y: Any, ax: Axes | None = None) -> Axes:
    """The targets less their predictions, against the predictions.

    >>> import numpy as np
    >>> from eikg import EIKGPolynomialRegressor, plot
    >>> X = np.random.default_rng(0).uniform(-1, 1, (200, 4))
    >>> y = np.exp(X[:, 0] - X[:, 1])
    >>> model = EIKGPolynomialRegressor(degree=4).fit(X, y)
    >>> ax = plot.residuals(model, X, y)
    >>> ax.get_xlabel()
    'prediction'
    """
    X, y = check_pairing(X, y=y)
    predicted = model.predict(X)
    target = _target(y, len(predicted))
    ax = new_or_given(ax)
    _points(ax, predicted, target - predicted)
    ax.axhline(0, color="C1")
    ax.set(xlabel="prediction", ylabel="target − prediction")
    return ax


def ranking(model: Any, ax: Axes | None = None, *, top: int = 15) -> Axes:
    """A combinatorial network's first `top` candidates, with their error's spread over the folds.

    >>> import numpy as np
    >>> from eikg import CombinatorialPolynomialNetwork, plot
    >>> X = np.random.default_rng(0).uniform(-1, 1, (200, 4))
    >>> y = np.exp(X[:, 0] - X[:, 1])
    >>> model = CombinatorialPolynomialNetwork(top_k=2).fit(X, y)
    >>> ax = plot.ranking(model)
    >>> ax.get_xlabel()
    'mean squared error ± s.d. over folds'
    """
    records = _require(model, "ranking_", "a fitted CombinatorialPolynomialNetwork")[:top]
    ax = new_or_given(ax)
    for kept, colour, label in ((True, "C1", "kept"), (False, "C0", "not kept")):
        shown = [r for r in records if r["selected"] == kept and np.isfinite(r["cv_mse_mean"])]
        if shown:
            ranks, means, spreads = ([r[key] for r in shown] for key in ("rank", "cv_mse_mean", "cv_mse_std"))
            ax.errorbar(means, ranks, xerr=spreads, fmt="o", color=colour, capsize=3, label=label)
    labels = [
        ", ".join(r["feature_names"] or (f"x{j}" for j in r["combination"]))
        + (f" (degree {r['selected_degree']})" if r["selected_degree"] else " (failed)")
        for r in records
    ]
    ax.set_yticks([r["rank"] for r in records], labels, **PLAIN_TEXT)
    ax.set(xlabel="mean squared error ± s.d. over folds", ylim=(len(records) + 0.6, 0.4))
    ax.legend(loc="upper right")
    return ax


def degree_errors(search: DegreeSearchResult, ax: Axes | None = None) -> Axes:
    """Each candidate of `select_degree`, with its pooled and its fold errors on a log scale.

    >>> import numpy as np
    >>> from eikg import plot
    >>> from eikg.bezier import BezierSpace, Samples, to_barycentric
    >>> from eikg.model_selection import KFold, select_degree
    >>> x = np.linspace(0, 1, 30)
    >>> samples = Samples(to_barycentric(x), x**2 + 0.01 * np.cos(99 * x))
    >>> space = BezierSpace.simplex(1, degree=1)
    >>> search = select_degree(space, samples, degrees=[1, 2, 9], cv=KFold(seed=0))
    >>> ax = plot.degree_errors(search)
    >>> ax.get_xlabel()
    'degree'
    """
    ax = new_or_given(ax)
    pooled = []
    for index, candidate in enumerate(search.candidates):
        validation = candidate.validation
        errors = [fold.metrics["mse"] for fold in validation.folds]
        ax.plot([index] * len(errors), errors, ".", color="C0", alpha=0.4, label=None if index else "folds")
        pooled.append(validation.metrics["pooled_mse"] if validation.success else np.nan)
        if not validation.success:
            ax.text(index, 0.02, "failed", ha="center", transform=ax.get_xaxis_transform())
    ax.plot(pooled, "o-", color="C0", label="pooled")
    if search.best_index is not None:
        ax.plot(search.best_index, pooled[search.best_index], "k*", ms=13, label="selected")
    ax.set_xticks(range(len(pooled)), [str(candidate.degree) for candidate in search.candidates])
    ax.set(xlabel="degree", ylabel="held-out mean squared error", yscale="log")
    ax.legend()
    return ax


def degree_curves(
    search: DegreeSearchResult, samples: Samples, ax: Axes | None = None, *, output: int = 0
) -> Axes:
    """The lowest, the selected and the highest degree on a segment, against the observations.

    Each curve is fitted to all of `samples`, with the search's penalty and solver.

    >>> import numpy as np
    >>> from eikg import plot
    >>> from eikg.bezier import BezierSpace, Samples, to_barycentric
    >>> from eikg.model_selection import KFold, select_degree
    >>> x = np.linspace(0, 1, 30)
    >>> samples = Samples(to_barycentric(x), x**2 + 0.01 * np.cos(99 * x))
    >>> space = BezierSpace.simplex(1, degree=1)
    >>> search = select_degree(space, samples, degrees=[1, 2, 9], cv=KFold(seed=0))
    >>> ax = plot.degree_curves(search, samples)
    >>> ax.get_xlabel()
    'position on the segment'
    """
    spaces = [candidate.space for candidate in search.candidates if candidate.space]
    if not spaces or spaces[0].dimensions != (1,):
        raise ValueError("Curves can be drawn only for a search on a segment, BezierSpace.simplex(1, ...).")
    settings, grid = search.candidates[0].validation.settings, np.linspace(0, 1, _CURVE_POINTS)
    solver, penalty = DenseLeastSquares(**settings["solver"]), QuadraticPenalty(**settings["penalty"])
    spaces.sort(key=lambda space: space.n_controls)
    styles = {
        spaces[0]: ("lowest", "C0--"),
        spaces[-1]: ("highest", "C3:"),
        search.best_space: ("selected", "C1-"),
    }
    ax = new_or_given(ax)
    counted = samples.weights > 0
    ax.plot(
        samples.points.parameters[counted, 1], samples.values[counted, output], "k.", label="observations"
    )
    for space in dict.fromkeys(space for space in spaces if space in styles):
        role, style = styles[space]
        values = fit(space, samples, solver=solver, penalty=penalty).model(to_barycentric(grid))[:, output]
        ax.plot(grid, values, style, lw=2, label=f"degree {space.degrees[0]} ({role})")
    ax.set(xlabel="position on the segment", ylabel="value")
    ax.legend()
    return ax


def term_curves(model: Any, ax: Axes | None = None, *, member: int = 0) -> Axes:
    """Each term of one member of a pursuit model: its part of that member's prediction, along its latent.

    The legend names the main columns of the eight largest terms. The linear trend is not drawn.

    >>> import numpy as np
    >>> from eikg import PolynomialPursuitRegressor, plot
    >>> X = np.random.default_rng(0).uniform(-1, 1, (200, 4))
    >>> y = np.exp(X[:, 0] - X[:, 1])
    >>> model = PolynomialPursuitRegressor(n_terms=2, n_members=1).fit(X, y)
    >>> ax = plot.term_curves(model)
    >>> ax.get_xlabel()
    'latent s'
    """
    terms = _require(model, "n_terms_", "a fitted PolynomialPursuitRegressor")
    if not 0 <= member < model.n_members_:
        raise ValueError(f"member must be from 0 to {model.n_members_ - 1}, got {member}.")
    fitted, ax = model._require_fit(), new_or_given(ax, figsize=(8, 4.5))
    curves = list(enumerate(fitted.model.term_curves(_TERM_POINTS)))[member * terms : (member + 1) * terms]
    for rank, (index, curve) in enumerate(sorted(curves, key=lambda term: -np.ptp(term[1].values))):
        weights = np.array(curve.weights)
        main = [
            j for j in np.argsort(-weights)[:_NAMED_COLUMNS] if weights[j] >= _NAMED_SHARE * weights.max()
        ]
        label = f"term {index + 1}: " + ", ".join(shortened(fitted.labels()[j], _NAME_LETTERS) for j in main)
        style: dict[str, Any] = {"label": label} if rank < _NAMED_TERMS else {"color": "0.8", "zorder": 1}
        ax.plot(curve.latent, model.n_members_ * (curve.values - np.mean(curve.values)), **style)
    ax.set(xlabel="latent s", ylabel="contribution, about its mean")
    if terms:
        for text in ax.legend(loc="upper left", bbox_to_anchor=(1, 1), fontsize="small").get_texts():
            text.set(**PLAIN_TEXT)
    return ax
