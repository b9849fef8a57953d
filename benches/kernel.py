"""The Kolmogorov-Gabor model beside kriging, EBM and, on a large table, CatBoost: `make bench-kernel`."""

from __future__ import annotations

import itertools
import sys
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from boosting import print_table, timed_fit
from catboost import CatBoostRegressor
from eikg import KolmogorovGaborRegressor
from functions import FUNCTIONS
from interpret.glassbox import ExplainableBoostingRegressor
from measure import best_time, extra_memory, print_header, print_row, show_time
from pursuit import oblique_table
from scipy.stats import qmc
from sklearn.gaussian_process import GaussianProcessRegressor, kernels
from sklearn.metrics import root_mean_squared_error
from smt.surrogate_models import KRG
from tables import numeric_tables

#: No error counts as less than this share of the target's spread.
LEAST_ERROR = 1e-3
#: EBM is slow, so it gets only the tables of at most this many rows.
SMALL_TABLE = 800


def gaussian_process(inputs: int) -> Any:
    kernel = kernels.ConstantKernel(1, (1e-3, 1e5)) * kernels.RBF(np.ones(inputs), (1e-2, 1e3))
    noise = kernels.WhiteKernel(1e-3, (1e-10, 1))
    return GaussianProcessRegressor(kernel + noise, normalize_y=True, n_restarts_optimizer=2, random_state=0)


class Kriging:
    """SMT's kriging, which is told whether there is noise."""

    def __init__(self, has_noise: bool) -> None:
        self.model = KRG(print_global=False, eval_noise=has_noise)

    def fit(self, X: Any, y: Any) -> None:
        self.model.set_training_values(X, y)
        self.model.train()

    def predict(self, X: Any) -> Any:
        return self.model.predict_values(X).ravel()


def surrogate(function: Callable[[Any], Any], runs: int, noise: float, seed: int) -> dict[str, float]:
    inputs, rng = FUNCTIONS[function], np.random.default_rng(seed)
    X, test = (
        qmc.LatinHypercube(inputs, seed=seed).random(runs),
        np.random.default_rng(seed + 1000).random((2000, inputs)),
    )
    truth = function(test)
    y, readings = (function(rows) + noise * truth.std() * rng.normal(size=len(rows)) for rows in (X, test))

    def time_and_error(model: Any) -> Any:
        time = timed_fit(model, X, y)
        return np.array(
            [time, max(root_mean_squared_error(truth, model.predict(test)), LEAST_ERROR * truth.std())]
        )

    model = KolmogorovGaborRegressor()
    ours = time_and_error(model)
    process = ours / time_and_error(gaussian_process(inputs))
    # SMT takes most of a minute on the larger designs.
    kriging = ours / time_and_error(Kriging(noise > 0)) if seed == 0 and runs == 10 * inputs else [np.nan] * 2
    return {
        "Error ÷ the Gaussian process's": process[1],
        "÷ SMT's": kriging[1],
        "Time ÷ the Gaussian process's": process[0],
        "÷ SMT's ": kriging[0],
        "Coverage": np.mean(np.clip(readings, *model.predict_interval(test).T) == readings),
    }


def surrogates() -> None:
    def case(function: Any, each: int, noise: float) -> tuple[str, list[dict[str, float]]]:
        runs = each * FUNCTIONS[function]
        return f"{function.__name__}, {runs} runs, noise {noise}", [
            surrogate(function, runs, noise, seed) for seed in range(3)
        ]

    print_table("Test functions", itertools.starmap(case, itertools.product(FUNCTIONS, (10, 30), (0, 0.05))))


def beside_ebm(folder: str) -> None:
    print_header("Small tables", "Error ÷ EBM's", "Time ÷ EBM's")
    for table in (table for table in numeric_tables(folder) if len(table.y) <= SMALL_TABLE):
        X, y, test, truth = table.split(0)
        models = KolmogorovGaborRegressor(), ExplainableBoostingRegressor()
        times = [timed_fit(model, X, y) for model in models]
        errors = [root_mean_squared_error(truth, model.predict(test)) for model in models]
        print_row([table.name, f"{errors[0] / errors[1]:.3f}", f"{times[0] / times[1]:.4f}"])


def large_table() -> None:
    (X, y), test = oblique_table(), slice(1_000_000, 1_020_000)
    print_header("Rows × 20", "Fit", "Peak MB", "Centres", "Test RMSE")
    fits = [(KolmogorovGaborRegressor(), rows) for rows in (7000, 7001, 20_000, 1_000_000)]
    for model, rows in [*fits, (CatBoostRegressor(verbose=0, allow_writing_files=False), 1_000_000)]:
        times: list[float] = []
        peak = extra_memory(lambda: times.append(timed_fit(model, X[:rows], y[:rows])))  # noqa: B023
        label = f"{rows:,}" if hasattr(model, "n_centres_") else f"{rows:,}, CatBoost"
        error = root_mean_squared_error(y[test], model.predict(X[test]))
        print_row(
            [
                label,
                show_time(times[0]),
                f"{peak / 1e6:.0f}",
                getattr(model, "n_centres_", ""),
                f"{error:.3f}",
            ]
        )


def predictions() -> None:
    rng = np.random.default_rng(0)
    X = rng.random((12_000, 10))
    y = np.sin(3 * X).sum(axis=1) * np.cos(X.sum(axis=1)) + 0.05 * rng.normal(size=len(X))
    model = KolmogorovGaborRegressor().fit(X[:2000], y[:2000])
    print_header("From 2,000 × 10", "For each of 10,000 rows", "One row")
    for method in (model.predict, model.predict_gradient, model.predict_interval):
        times = (
            best_time(lambda rows=rows, method=method: method(rows), 1) / len(rows)
            for rows in (X[2000:], X[:1])
        )
        print_row([f"`{method.__name__}`", *map(show_time, times)])


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    surrogates()
    predictions()
    large_table()
    beside_ebm(sys.argv[1])
