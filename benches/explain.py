"""Explanations beside LightGBM's, and exported models beside `predict`: `make bench-explain`."""

from __future__ import annotations

import sqlite3
import warnings
from functools import partial
from typing import Any

import duckdb
import numpy as np
import onnxruntime
import pandas as pd
from eikg import (
    EIKGPolynomialRegressorCV,
    KolmogorovGaborRegressor,
    PolynomialPursuitRegressor,
    explain,
    export,
)
from lightgbm import LGBMRegressor
from measure import best_time, print_header, print_row, show_time

MODELS = {
    "degree search": EIKGPolynomialRegressorCV,
    "pursuit": PolynomialPursuitRegressor,
    "Kolmogorov-Gabor": KolmogorovGaborRegressor,
}
TRAINING_ROWS, SCORED_ROWS = 5000, 100_000


def table(rows: int) -> tuple[Any, Any]:
    """Every one of 20 columns matters, and most of them interact."""
    X = (rng := np.random.default_rng(0)).normal(size=(rows, 20))
    directions = X @ rng.normal(size=(20, 4)) / 4
    return X, np.sin(directions).sum(axis=1) + X[:, 0] * X[:, 1] + 0.3 * rng.normal(size=rows)


def explanations(models: dict[str, Any], X: Any, y: Any) -> None:
    rows, rival = X[-1000:], LGBMRegressor(verbose=-1).fit(X[:TRAINING_ROWS], y[:TRAINING_ROWS])
    rival_time = best_time(lambda: rival.predict(rows, pred_contrib=True), 1)
    print_header(
        "1,000 × 20",
        "`contributions`",
        "÷ LightGBM's",
        "Their error",
        "As stated",
        "`sobol_indices`",
        "`effects`",
        "`summary`",
    )
    for label, model in models.items():
        time, *others = (
            best_time(partial(call, model, rows), 0.5)
            for call in (
                explain.contributions,
                explain.sobol_indices,
                explain.effects,
                partial(explain.summary, y=y[-1000:]),
            )
        )
        rough, fine = (
            explain.contributions(model, rows[:50], rows[-50:], n_repeats=orders) for orders in (None, 100)
        )
        errors = (
            np.linalg.norm(own) / np.linalg.norm(fine.values)
            for own in (rough.values - fine.values, rough.standard_error)
        )
        print_row(
            [
                label,
                show_time(time),
                f"{time / rival_time:.2f}",
                *(f"{error:.1%}" for error in errors),
                *map(show_time, others),
            ]
        )


def exports(models: dict[str, Any], X: Any) -> None:
    frame, duck, lite = pd.DataFrame(X).add_prefix("x"), duckdb.connect(), sqlite3.connect(":memory:")
    duck.from_df(frame).create("runs")
    frame.to_sql("runs", lite)
    print_header(
        "100,000 × 20",
        "`predict`",
        "ONNX Runtime",
        "Its disagreement",
        "DuckDB",
        "SQLite",
        "One row: `predict`",
        "ONNX Runtime",
    )
    for label, model in models.items():
        session = onnxruntime.InferenceSession(export.to_onnx(model).SerializeToString())

        def run(rows: Any, session: Any = session) -> Any:
            return session.run(None, {"X": rows})[0]

        whole, single = (
            [show_time(best_time(partial(call, rows))) for call in (model.predict, run)]
            for rows in (X, X[:1])
        )
        gap, queries = (
            np.abs(run(X[:2000]) - model.predict(X[:2000])).max() / model.predict(X[:2000]).std(),
            ["", ""],
        )
        if not isinstance(model, KolmogorovGaborRegressor):
            in_duck, in_lite = (export.to_sql(model, "runs", dialect) for dialect in ("duckdb", "sqlite"))
            queries[0] = show_time(best_time(lambda query=in_duck: duck.execute(query).fetchnumpy()))
            queries[1] = show_time(best_time(lambda query=in_lite: lite.execute(query).fetchall()))
        print_row([label, *whole, f"{gap:.0e}", *queries, *single])


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    X, y = table(SCORED_ROWS)
    models = {label: cls().fit(X[:TRAINING_ROWS], y[:TRAINING_ROWS]) for label, cls in MODELS.items()}
    explanations(models, X, y)
    exports(models, X)
