"""Thousands of small models beside a pandas loop and polars-ols: `make bench-groups`."""

from __future__ import annotations

import tempfile
import warnings
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import polars as pl
import polars_ols
from eikg import EIKGPolynomialRegressor, EIKGPolynomialRegressorCV, GroupedRegressor
from eikg.io import load_model, save_model
from measure import best_time, print_header, print_row, show_ratio, show_time

FEATURES = list("abcde")


def table(groups: int, is_uneven: bool = False) -> tuple[Any, Any]:
    """A hundred rows for each group on average, in no order. Uneven groups follow Zipf's law."""
    rng, rows = np.random.default_rng(0), 100 * groups
    shares = 1 / np.arange(1, groups + 1) if is_uneven else np.ones(groups)
    keys, X = rng.choice(groups, rows, p=shares / shares.sum()), rng.normal(size=(rows, len(FEATURES)))
    latent = (X * rng.normal(size=(groups, len(FEATURES)))[keys]).sum(axis=1)
    return pd.DataFrame(X, columns=FEATURES).assign(key=keys), latent + 0.2 * latent**2 + 0.1 * rng.normal(
        size=rows
    )


def ours() -> None:
    (even, y), (many, many_y), (uneven, uneven_y) = table(5000), table(100_000), table(5000, True)
    named = even.assign(key="store " + even["key"].astype(str))
    cases = [
        ("pandas", EIKGPolynomialRegressor, even, y),
        ("polars", EIKGPolynomialRegressor, pl.from_pandas(even), y),
        ("pandas, text keys", EIKGPolynomialRegressor, named, y),
        ("polars, text keys", EIKGPolynomialRegressor, pl.from_pandas(named), y),
        ("very uneven groups", EIKGPolynomialRegressor, uneven, uneven_y),
        ("100,000 groups", EIKGPolynomialRegressor, many, many_y),
        ("degree search", EIKGPolynomialRegressorCV, even, y),
    ]
    print_header("5,000 groups, 500,000 × 5", "fit", "predict", "save", "load", "File")
    with tempfile.TemporaryDirectory() as folder:
        for label, cls, X, target in cases:
            model, path = GroupedRegressor(cls(), "key"), Path(folder, "fleet.json")
            times = [best_time(partial(model.fit, X, target), 1), best_time(partial(model.predict, X), 0.5)]
            # Only the first save works out intervals and singular values.
            times += [best_time(partial(save_model, path, model), 0), best_time(partial(load_model, path), 0)]
            print_row([label, *map(show_time, times), f"{path.stat().st_size / 1e6:.0f} MB"])


def peers() -> None:
    X, y = table(5000)
    frame, model = X.assign(y=y), GroupedRegressor(EIKGPolynomialRegressor(), "key")
    grouped = pl.from_pandas(frame).group_by("key")
    lines = polars_ols.compute_least_squares("y", *FEATURES, add_intercept=True, mode="coefficients")
    calls = {
        "polars-ols, lines only": lambda: grouped.agg(lines),
        "a pandas loop over our regressor": lambda: [
            EIKGPolynomialRegressor().fit(own[FEATURES], own["y"]) for _, own in frame.groupby("key")
        ],
    }
    our_time = best_time(partial(model.fit, X, y), 1)
    print_header("The same fit by", "Time", "÷ ours")
    for label, call in calls.items():
        time = best_time(call, 1)
        print_row([label, show_time(time), show_ratio(time / our_time)])


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    ours()
    peers()
