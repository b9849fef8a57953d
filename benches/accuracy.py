"""Held-out error on real tables, relative to default boosting: `make bench-accuracy DATA=folder`.

Each CSV file in the folder has a header row, and its target in the last column.
"""

from __future__ import annotations

import sys
import warnings
from pathlib import Path
from typing import Any

import eikg
import numpy as np
from measure import print_header, print_row
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler

MAX_TRAINING_ROWS = 5000


def models(columns: int) -> dict[str, Any]:
    return {
        "boosting": HistGradientBoostingRegressor(),
        "pursuit": eikg.PolynomialPursuitRegressor(),
        "regressor": eikg.EIKGPolynomialRegressor(),
        "degree search": eikg.EIKGPolynomialRegressorCV(),
        "cascade": eikg.DeepPolyNetwork(),
        "cascade search": eikg.DeepPolyNetworkCV(),
        "all pairs": eikg.CombinatorialPolynomialNetwork(
            min(5, columns * (columns - 1) // 2), max_candidates=10**6
        ),
        "linear": LinearRegression(),
        "quadratic ridge": make_pipeline(StandardScaler(), PolynomialFeatures(2), Ridge()),
        "MLP": make_pipeline(StandardScaler(), MLPRegressor(random_state=0)),
    }


def measure(table: Any, seed: int) -> dict[str, dict[str, float]]:
    order = np.random.default_rng(seed).permutation(len(table))
    test, train = table[order[: len(table) // 5]], table[order[len(table) // 5 :][:MAX_TRAINING_ROWS]]
    results: dict[str, dict[str, float]] = {"error": {}, "coverage": {}}
    for name, model in models(table.shape[1] - 1).items():
        model.fit(train[:, :-1], train[:, -1])
        results["error"][name] = np.sqrt(np.mean((model.predict(test[:, :-1]) - test[:, -1]) ** 2))
        if hasattr(model, "predict_interval"):
            low, high = model.predict_interval(test[:, :-1], 0.9).T
            results["coverage"][name] = np.mean((low <= test[:, -1]) & (test[:, -1] <= high))
    results["error"] = {
        name: error / results["error"]["boosting"] for name, error in results["error"].items()
    }
    return results


def geometric_mean(values: Any) -> float:
    return float(np.exp(np.mean(np.log(values))))


def main(folder: str) -> None:
    warnings.simplefilter("ignore")
    results = {}
    for path in sorted(Path(folder).glob("*.csv")):
        table = np.loadtxt(path, delimiter=",", skiprows=1)
        first, second = measure(table, 0), measure(table, 1)
        label = f"{path.stem} ({len(table):,} × {table.shape[1] - 1})"
        results[label] = {
            kind: {name: (first[kind][name] + second[kind][name]) / 2 for name in first[kind]}
            for kind in first
        }
    if not results:
        sys.exit(f"There is no CSV file in {folder}.")
    example = next(iter(results.values()))

    names = list(example["error"])[1:]
    print_header("Test RMSE over boosting's", *names)
    errors = np.array([[result["error"][name] for name in names] for result in results.values()])
    for label, row in zip(results, errors):
        print_row([label, *(f"{error:.2f}" for error in row)])
    for label, reduce in (("geometric mean", geometric_mean), ("median", np.median), ("worst", np.max)):
        print_row([f"**{label}**", *(f"{reduce(column):.3f}" for column in errors.T)])

    print_header("Held-out rows inside the 90% interval", *example["coverage"])
    for label, result in results.items():
        print_row([label, *(f"{share:.1%}" for share in result["coverage"].values())])


if __name__ == "__main__":
    main(sys.argv[1])
