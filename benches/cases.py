"""A benchmark case and its data. Both our venv and the peers' import this."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

ESTIMATORS = {
    "regressor": "EIKGPolynomialRegressor",
    "degree search": "EIKGPolynomialRegressorCV",
    "cascade": "DeepPolyNetwork",
    "cascade search": "DeepPolyNetworkCV",
    "all pairs": "CombinatorialPolynomialNetwork",
    "all triples": "CombinatorialPolynomialNetwork",
    "pursuit": "PolynomialPursuitRegressor",
}


@dataclass(frozen=True)
class Case:
    estimator: str
    call: str
    rows: int
    columns: int
    # Times faster than eikgpolynomial 0.2.0, where there is a target.
    target: float | None = None
    # C, Fortran, float32, pandas or polars.
    form: str = "C"
    # normal, offset, collinear or skewed.
    values: str = "normal"
    # weights, shuffled or grouped. 0.2.0 has none of these, so it runs without.
    option: str = ""
    threads: int | None = None
    simd: str = ""

    def label(self) -> str:
        threads = f"{self.threads} thread" if self.threads else ""
        notes = [
            note
            for note in (self.form, self.values, self.option, threads, self.simd)
            if note not in ("C", "normal", "")
        ]
        return ", ".join([f"{self.estimator} {self.call} {self.rows:,} × {self.columns}", *notes])


def make_data(case: Case) -> tuple[Any, Any]:
    """At least 300 rows, so that a model can be fitted before a smaller prediction."""
    rows = case.rows if case.call == "fit" else max(case.rows, 300)
    rng = np.random.default_rng(case.rows + case.columns)
    X = rng.standard_normal((rows, case.columns))
    if case.values == "skewed":
        np.exp(X, out=X)
    if case.values == "collinear":
        X[:, -3:] = np.eye(3)[rng.integers(3, size=rows)]
    latent = X @ rng.standard_normal(case.columns) / case.columns**0.5
    y = latent + 0.2 * latent**2 + 0.3 * rng.standard_normal(rows)
    if case.values == "offset":
        X += 1e6
    return X, y


def in_form(X: Any, form: str) -> Any:
    names = [f"x{j}" for j in range(X.shape[1])]
    if form == "pandas":
        import pandas as pd

        return pd.DataFrame(X, columns=names)
    if form == "polars":
        import polars as pl

        return pl.DataFrame(X, schema=names, orient="row")
    return np.asarray(
        X, dtype=np.float32 if form == "float32" else None, order="F" if form == "Fortran" else "C"
    )
