"""Runs cases on whichever `eikg` its venv holds: ours, or eikgpolynomial's."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import eikg
import numpy as np
from cases import ESTIMATORS, Case, in_form, make_data
from measure import best_time, extra_memory, serve

OURS = hasattr(eikg, "ExtrapolationWarning")
state: dict[str, Any] = {}


def build(case: Case, **parameters: Any) -> tuple[Any, dict[str, Any]]:
    """The estimator, and the further arguments of its `fit`."""
    arguments: dict[str, Any] = {}
    rng = np.random.default_rng(0)
    if size := {"all pairs": 2, "all triples": 3}.get(case.estimator):
        parameters.update(max_candidates=10**6, min_combination_size=size, max_combination_size=size)
    if OURS:
        parameters["n_jobs"] = case.threads
        if case.option == "weights":
            arguments["sample_weight"] = rng.uniform(0.5, 2, case.rows)
        elif case.option == "shuffled":
            parameters.update(shuffle=True, random_state=0)
        elif case.option == "grouped":
            from sklearn.model_selection import GroupKFold

            parameters["cv"] = list(
                GroupKFold(5).split(np.empty(case.rows), groups=rng.integers(200, size=case.rows))
            )
    return getattr(eikg, ESTIMATORS[case.estimator])(**parameters), arguments


def set_up(case: Case) -> tuple[Any, Any]:
    state.clear()
    matrix, y = make_data(case)
    X = in_form(matrix, case.form)
    model, arguments = build(case)
    work: Callable[[], Any]
    if case.call == "fit":
        work = lambda: model.fit(X, y, **arguments)  # noqa: E731
    else:
        model.fit(X[:3000], y[:3000])
        given = (X[: case.rows], y[: case.rows]) if case.call == "score" else (X[: case.rows],)
        work = lambda: getattr(model, case.call)(*given)  # noqa: E731
    state.update(case=case, matrix=matrix[: case.rows], y=y[: case.rows], work=work)
    return X, y


def first_peak(fields: dict[str, Any]) -> int:
    set_up(Case(**fields))
    return peak()


def prepare(fields: dict[str, Any]) -> list[float]:
    """Set a case up. Returns some raw predictions, in units of y's spread, to compare."""
    X, y = set_up(case := Case(**fields))
    rows = 3000 if case.columns > 100 else 600
    raw, _ = build(Case(case.estimator, "fit", 0, 0), **({"extrapolation": "polynomial"} if OURS else {}))
    return list(raw.fit(X[:rows], y[:rows]).predict(X[:200]) / (y.std() or 1))


def seconds() -> float:
    return best_time(state["work"])


def peak() -> int:
    return extra_memory(state["work"])


def floor() -> float:
    """NumPy's time for the least that the call must do: read X, and for a fit form XᵀX too."""
    X = state["matrix"]
    w = np.ones(X.shape[1])
    return best_time(lambda: X @ w) + (best_time(lambda: X.T @ X) if state["case"].call == "fit" else 0)


def machine_rates() -> tuple[float, float]:
    """Bytes read from memory, and multiply-adds, per second."""
    values, matrix = np.ones(32_000_000), np.ones((1500, 1500))
    return values.nbytes / best_time(lambda: values @ values, 1), 1500**3 / best_time(
        lambda: matrix @ matrix, 1
    )


def linear_peers() -> dict[str, float]:
    """Other ways to do stage one alone."""
    import polars as pl
    import polars_ols
    from sklearn.linear_model import LinearRegression, Ridge

    X, y = state["matrix"], state["y"]
    frame = in_form(X, "polars").with_columns(y=y)
    features = [pl.col(name) for name in frame.columns[:-1]]

    def ols(method: str) -> float:
        options = polars_ols.OLSKwargs(solve_method=method)
        fit = polars_ols.compute_least_squares(
            pl.col("y"), *features, add_intercept=True, mode="coefficients", ols_kwargs=options
        )
        return best_time(lambda: frame.select(fit))

    return {
        "LinearRegression": best_time(lambda: LinearRegression().fit(X, y)),
        "Ridge": best_time(lambda: Ridge().fit(X, y)),
        "polars-ols": min(ols("qr"), ols("chol")),
    }


if __name__ == "__main__":
    serve(first_peak, prepare, seconds, peak, floor, machine_rates, linear_peers)
