"""The pursuit model's speed and memory beside default boosting: `make bench-pursuit`."""

from __future__ import annotations

import warnings
from typing import Any

import numpy as np
from eikg import PolynomialPursuitRegressor
from measure import best_time, extra_memory, print_header, print_row, show_time
from sklearn.ensemble import HistGradientBoostingRegressor


def oblique_table() -> tuple[Any, Any]:
    """1,100,000 rows of 20 columns, with curves along directions that mix them all, and noise of 0.3."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((1_100_000, 20))
    a, b, c = (X @ rng.standard_normal((20, 3)) / 20**0.5).T
    y = a + np.sin(2 * b) + 0.5 * c**2 + X[:, 0] * X[:, 1] + 0.3 * rng.standard_normal(len(X))
    X[:, ::4] = np.exp(X[:, ::4])
    return X, y


def main() -> None:
    warnings.simplefilter("ignore")
    X, y = oblique_table()
    train, test = slice(1_000_000), slice(1_000_000, None)
    models = PolynomialPursuitRegressor(), HistGradientBoostingRegressor()

    print_header("Work", "pursuit", "boosting", "Ratio", "Target")
    peaks: list[int] = []
    for label, target, work in [
        (
            "fit 1,000,000 × 20",
            1,
            lambda model: peaks.append(extra_memory(lambda: model.fit(X[train], y[train]))),
        ),
        ("predict 100,000 rows", 0.2, lambda model: model.predict(X[test])),
        ("predict one row", 0.05, lambda model: model.predict(X[:1])),
    ]:
        ours, theirs = (best_time(lambda model=model, work=work: work(model), 1) for model in models)
        print_row([label, show_time(ours), show_time(theirs), f"{ours / theirs:.3f}", f"at most {target}"])
    print_row(
        [
            "peak memory of that fit",
            *(f"{peak / 1e6:.0f} MB" for peak in peaks),
            "",
            f"under {X[train].nbytes / 2e6:.0f} MB",
        ]
    )
    errors = [np.sqrt(np.mean((model.predict(X[test]) - y[test]) ** 2)) for model in models]
    print_row(
        [
            "its test RMSE (the noise is 0.3)",
            *(f"{error:.3f}" for error in errors),
            f"{errors[0] / errors[1]:.3f}",
            "",
        ]
    )


if __name__ == "__main__":
    main()
