"""The flexible models beside linear regression on ugly tables, over many seeds: `make bench-ugly`.

Each table starts as a noisy line or curve, and is then spoilt in one way. Only fits in which the linear
model beats the mean count.
"""

from __future__ import annotations

import itertools
import sys
import warnings
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from eikg import KolmogorovGaborRegressor, PolynomialPursuitRegressor
from measure import print_header, print_row
from numpy.typing import NDArray
from sklearn.linear_model import LinearRegression

Array = NDArray[np.float64]
TEST_ROWS = 2000
SHAPES = [(5, 1), (8, 3), (15, 2), (30, 5), (40, 80), (60, 20), (100, 4), (300, 10), (1000, 6)]


@dataclass
class Table:
    """The first `rows` rows are for training, and the others for testing."""

    rng: np.random.Generator
    rows: int
    X: Array
    is_curved: bool
    noise: Array
    weights: Array | None = None
    y: Array | None = None

    def target(self) -> Array:
        """Draws the target from the features as they are now. Later changes to them do not move it."""
        if self.y is None:
            line = self.X @ self.rng.normal(size=self.X.shape[1])
            line /= np.subtract(*np.percentile(line, [84, 16])) / 2 or 1
            self.y = line + self.is_curved * np.sin(2 * self.X[:, 0]) + self.noise
        return self.y

    def some_rows(self, share: float) -> NDArray[np.intp]:
        return self.rng.choice(self.rows, max(1, int(share * self.rows)), replace=False)


def clean(table: Table) -> None:
    pass


def wild_targets(table: Table) -> None:
    table.target()[table.some_rows(0.003)] += table.rng.choice([-30, 10, 50])


def heavy_tailed_noise(table: Table) -> None:
    table.noise = 0.3 * table.rng.standard_t(2.5, len(table.X))


def lognormal_target(table: Table) -> None:
    table.y = np.exp(0.7 * table.target())


def mostly_zero_target(table: Table) -> None:
    table.y = np.maximum(table.target() - 1, 0)


def skewed_columns(table: Table) -> None:
    table.X = np.exp(1.2 * table.X)


def heavy_tailed_columns(table: Table) -> None:
    table.X = table.rng.standard_t(2, table.X.shape)


def wild_cell(table: Table) -> None:
    table.target()
    table.X[0, 0] = 1000


def sentinel_codes(table: Table) -> None:
    table.target()
    table.X[table.rng.random(len(table.X)) < table.rng.uniform(0.02, 0.6), 0] = -999


def rare_indicators(table: Table) -> None:
    table.X = (table.X > 1.3).astype(float)


def collinear_columns(table: Table) -> None:
    table.target()
    table.X = table.rng.normal(size=(len(table.X), 1)) + 0.02 * table.X


def repeated_rows(table: Table) -> None:
    copied = table.rng.integers(max(4, table.rows // 5), size=table.rows)
    table.target()[: table.rows] = table.target()[copied] + 0.02 * table.rng.normal(size=table.rows)
    table.X[: table.rows] = table.X[copied]


def uneven_weights(table: Table) -> None:
    table.weights = table.rng.lognormal(0, 2, table.rows)


def sorted_rows(table: Table) -> None:
    order = np.argsort(table.target()[: table.rows])
    table.X[: table.rows], table.target()[: table.rows] = table.X[order], table.target()[order]


def shifted_test_rows(table: Table) -> None:
    table.X[table.rows :] *= 2


FAULTS: list[Callable[[Table], None]] = [
    *(clean, wild_targets, heavy_tailed_noise, lognormal_target, mostly_zero_target, skewed_columns),
    *(heavy_tailed_columns, wild_cell, sentinel_codes, rare_indicators, collinear_columns, repeated_rows),
    *(uneven_weights, sorted_rows, shifted_test_rows),
]


def scores(fault: Callable[[Table], None], rows: int, columns: int, seed: int, ours: Any) -> list[float]:
    """The test R² of the linear model and of ours."""
    rng = np.random.default_rng([seed, rows, columns])
    X = rng.normal(size=(rows + TEST_ROWS, columns))
    table = Table(rng, rows, X, seed % 2 == 1, rng.choice([0.1, 0.3, 1]) * rng.normal(size=len(X)))
    fault(table)
    y = table.target()
    return [
        model.fit(table.X[:rows], y[:rows], table.weights).score(table.X[rows:], y[rows:])
        for model in (LinearRegression(), ours)
    ]


def report(title: str, groups: dict[str, list[float]]) -> None:
    print_header(title, "Fits", "Median", "Over 0.1", "Worst")
    for label, gaps in groups.items():
        print_row(
            [label, len(gaps), f"{np.median(gaps):.3f}", sum(gap > 0.1 for gap in gaps), f"{max(gaps):.3f}"]
        )


def main(model: type, seeds: int) -> None:
    warnings.simplefilter("ignore")
    by_fault, by_shape = defaultdict(list), defaultdict(list)
    for (rows, columns), fault, seed in itertools.product(SHAPES, FAULTS, range(seeds)):
        linear, ours = scores(fault, rows, columns, seed, model())
        if linear > 0:
            by_fault[fault.__name__.replace("_", " ")].append(linear - ours)
            by_shape[f"{rows:,} × {columns}"].append(linear - ours)
    report(f"`{model.__name__}`: R² behind the linear model", by_shape)
    report("The same, by fault", by_fault)


if __name__ == "__main__":
    for model in (KolmogorovGaborRegressor, PolynomialPursuitRegressor):
        main(model, int(sys.argv[1]))
