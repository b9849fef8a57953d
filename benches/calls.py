"""Every call on every estimator, through arrays, pandas and polars: `make bench-calls SEED=n`.

Each seed draws new shapes, some with ten times the usual columns, levels or folds.
"""

from __future__ import annotations

import io
import sys
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import eikg
import numpy as np
import pandas as pd
import polars as pl
from eikg import explain, export
from eikg.io import load_model, save_model
from measure import best_time, print_header, print_row, show_time

FORMS: dict[str, Callable[[Any], Any]] = {
    "array": pd.DataFrame.to_numpy,
    "pandas": lambda frame: frame,
    "polars": pl.from_pandas,
}
#: The rows that a flexible model is fitted to, and that any model explains.
FLEXIBLE_ROWS, EXPLAINED_ROWS = 2000, 100
#: A Kolmogorov-Gabor model predicts this many times fewer rows than the others.
KERNEL_THINNING = 100


def cases(seed: int) -> Iterator[tuple[str, Any, int, int, int]]:
    """A label, an estimator, and the numbers of rows, numeric columns and levels."""
    rng = np.random.default_rng(seed)

    def about(size: int) -> int:
        return int(size * rng.uniform(0.7, 1.4))

    for rows, columns in ((about(1_500_000), about(10)), (about(20_000), about(200))):
        yield "regressor", eikg.EIKGPolynomialRegressor(), rows, columns, 0
        yield "degree search", eikg.EIKGPolynomialRegressorCV(), rows, columns, 0
        yield "cascade search", eikg.DeepPolyNetworkCV(), rows, columns, 0
        yield "pursuit", eikg.PolynomialPursuitRegressor(), rows, columns, 0
        yield "Kolmogorov-Gabor", eikg.KolmogorovGaborRegressor(), rows, columns, 0
        yield (
            "grouped",
            eikg.GroupedRegressor(eikg.EIKGPolynomialRegressor(), columns),
            rows,
            columns,
            rows // 30 // columns,
        )
    yield "degree search, 50 folds", eikg.EIKGPolynomialRegressorCV(cv=50), about(200_000), about(20), 0
    yield "all pairs", eikg.CombinatorialPolynomialNetwork(), about(200_000), about(20), 0
    yield "Bézier", eikg.bezier.BezierRegressor(3), about(200_000), about(6), 0
    for label, cls in {
        "pursuit": eikg.PolynomialPursuitRegressor,
        "Kolmogorov-Gabor": eikg.KolmogorovGaborRegressor,
    }.items():
        yield label, cls(categorical_features=[8]), about(200_000), 8, about(1000)


def calls(model: Any, X: Any, y: Any, is_flexible: bool) -> dict[str, Callable[[], Any]]:
    fitted, few, one = FLEXIBLE_ROWS if is_flexible else len(y), X[:EXPLAINED_ROWS], X[:1]
    listed = {
        "fit": lambda: model.fit(X[:fitted], y[:fitted]),
        "predict": lambda: model.predict(X),
        "one row": lambda: model.predict(one),
        "interval": lambda: model.predict_interval(X),
        "gradient": lambda: model.predict_gradient(X),
        "contributions": lambda: explain.contributions(model, few),
        "summary": lambda: explain.summary(model, few, y[:EXPLAINED_ROWS]),
        "save and load": lambda: (
            save_model(file := io.StringIO(), model),
            load_model(io.StringIO(file.getvalue())),
        ),
        "to_onnx": lambda: export.to_onnx(model),
    }
    lacks = ["interval"] * (not hasattr(model, "predict_interval")) + ["contributions", "summary"] * hasattr(
        model, "by"
    )
    return {name: None if name in lacks else call for name, call in listed.items()}  # type: ignore[misc]


def main(seed: int) -> None:
    rng = np.random.default_rng(seed)
    for index, (label, model, rows, columns, levels) in enumerate(cases(seed)):
        is_flexible = "categorical_features" in model.get_params(deep=False)
        rows = max(rows // KERNEL_THINNING, FLEXIBLE_ROWS) if hasattr(type(model), "n_centres_") else rows
        values = rng.normal(size=(rows, columns))
        y = (
            np.tanh(values.sum(axis=1) / columns**0.5)
            + values[:, 0] * values[:, 1] / 4
            + 0.1 * rng.normal(size=rows)
        )
        frame = pd.DataFrame(values).add_prefix("x")
        if levels:
            frame["key"] = rng.integers(levels, size=rows)
        times = [
            {
                name: call and best_time(call, 0.03)
                for name, call in calls(model, form(frame), y, is_flexible).items()
            }
            for form in FORMS.values()
        ]
        if index == 0:
            print_header("Quickest form, and the slowest's multiple of it", *times[0])
        spans = ([own[name] for own in times] for name in times[0])
        cells = (
            "" if span[0] is None else f"{show_time(min(span))}, {max(span) / min(span):.1f}"
            for span in spans
        )
        print_row([f"{label}, {rows:,} × {columns}" + f", {levels:,} levels" * (levels > 0), *cells])


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    # The first export imports the onnx package.
    export.to_onnx(eikg.EIKGPolynomialRegressor().fit([[0], [1]], [0, 1]))
    main(int(sys.argv[1]))
