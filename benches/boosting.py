"""The two flexible models beside CatBoost and LightGBM on real tables: `make bench-boosting DATA=folder`."""

from __future__ import annotations

import sys
import time
import warnings
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from catboost import CatBoostRegressor
from eikg import KolmogorovGaborRegressor, PolynomialPursuitRegressor
from lightgbm import LGBMRegressor
from measure import print_header, print_row
from sklearn.metrics import mean_tweedie_deviance, root_mean_squared_error
from tables import COUNTS_AND_COSTS, RAW, Table, numeric_tables, raw_tables

MODELS = (KolmogorovGaborRegressor, PolynomialPursuitRegressor)
SEEDS = (0, 1)
COVERAGE = 0.9
#: Coverage by fifths of the predictions is measured where there are this many test rows.
ROWS_FOR_FIFTHS = 1500


def timed_fit(model: Any, X: Any, y: Any) -> float:
    start = time.perf_counter()
    model.fit(X, y)
    return time.perf_counter() - start


def conformal_interval(X: Any, y: Any, test: Any) -> Any:
    """LightGBM's quantiles from three quarters of the rows, widened by their misses on the last quarter."""
    cut, tails = len(y) - len(y) // 4, ((1 - COVERAGE) / 2, (1 + COVERAGE) / 2)
    low, high = (
        LGBMRegressor(objective="quantile", alpha=tail, verbose=-1).fit(X[:cut], y[:cut]) for tail in tails
    )
    misses = np.maximum(low.predict(X[cut:]) - y[cut:], y[cut:] - high.predict(X[cut:]))
    margin = np.quantile(misses, min(1, COVERAGE * (1 + 1 / len(misses))), method="higher")
    return np.c_[low.predict(test) - margin, high.predict(test) + margin]


def winkler_score(interval: Any, y: Any) -> float:
    low, high = interval.T
    return float(np.mean(high - low + 2 / (1 - COVERAGE) * np.abs(y - np.clip(y, low, high))))


def errors_times_and_intervals(table: Table, seed: int) -> list[dict[str, float]]:
    """The figures of each of `MODELS`."""
    X, y, test, truth = table.split(seed)
    # CatBoost refuses gaps in a categorical column.
    levels = list(X.select_dtypes("category"))
    as_text, test_as_text = (
        rows.assign(**{name: rows[name].astype(object).fillna("gap").astype(str) for name in levels})
        for rows in (X, test)
    )
    cat, light = (
        CatBoostRegressor(verbose=0, cat_features=levels, allow_writing_files=False),
        LGBMRegressor(verbose=-1),
    )
    cat_time, light_time = timed_fit(cat, as_text, y), timed_fit(light, X, y)
    rival_score = winkler_score(conformal_interval(X, y, test), truth)

    def figures(ours: Any) -> dict[str, float]:
        our_time, predictions, interval = (
            timed_fit(ours, X, y),
            ours.predict(test),
            ours.predict_interval(test, COVERAGE),
        )
        error, is_covered = root_mean_squared_error(truth, predictions), np.clip(truth, *interval.T) == truth
        fifths = [is_covered[fifth].mean() for fifth in np.array_split(np.argsort(predictions), 5)]
        return {
            "Error ÷ CatBoost's": error / root_mean_squared_error(truth, cat.predict(test_as_text)),
            "÷ LightGBM's": error / root_mean_squared_error(truth, light.predict(test)),
            "Time ÷ CatBoost's": our_time / cat_time,
            "÷ LightGBM's ": our_time / light_time,
            "Interval score ÷ LightGBM's": winkler_score(interval, truth) / rival_score,
            "Coverage": is_covered.mean(),
            "Of the worst fifth": min(fifths) if len(truth) >= ROWS_FOR_FIFTHS else np.nan,
        }

    return [figures(model()) for model in MODELS]


def deviances(table: Table, seed: int) -> dict[str, float]:
    X, y, test, truth = table.split(seed)
    ours, theirs = (
        mean_tweedie_deviance(truth, model.fit(X, y).predict(test), power=1 if table.loss == "poisson" else 2)
        for model in (
            PolynomialPursuitRegressor(loss=table.loss),  # type: ignore[arg-type]
            LGBMRegressor(objective=table.loss, verbose=-1),
        )
    )
    return {"Deviance ÷ LightGBM's": ours / theirs}


def geometric_mean(values: Any, axis: int = 0) -> Any:
    return np.exp(np.nanmean(np.log(values), axis))


def print_table(title: str, cases: Iterable[tuple[str, list[dict[str, float]]]]) -> None:
    """Prints the geometric mean of each case's runs, and summaries over the cases."""
    rows: list[Any] = []
    for label, runs in cases:
        if not rows:
            print_header(title, *(name.strip() for name in runs[0]))
        rows.append(geometric_mean([list(run.values()) for run in runs]))
        print_row([label, *("" if np.isnan(value) else f"{value:.3f}" for value in rows[-1])])
    summaries: dict[str, Any] = {
        "geometric mean": geometric_mean,
        "median": np.nanmedian,
        "largest": np.nanmax,
    }
    for label, summarise in summaries.items():
        print_row([f"**{label}**", *(f"{value:.3f}" for value in summarise(rows, 0))])


def measured(tables: Iterable[Table], measure: Callable[[Table, int], Any]) -> list[tuple[str, list[Any]]]:
    return [
        ("{} ({:,} × {})".format(table.name, *table.frame.shape), [measure(table, seed) for seed in SEEDS])
        for table in tables
    ]


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for kind, tables in {"Numeric": numeric_tables(sys.argv[1]), "Raw": raw_tables(RAW)}.items():
        cases = measured(tables, errors_times_and_intervals)
        for i, model in enumerate(MODELS):
            print_table(
                f"{kind} tables, `{model.__name__}`",
                ((label, [run[i] for run in runs]) for label, runs in cases),
            )
    print_table("Counts and costs", measured(raw_tables(COUNTS_AND_COSTS), deviances))
