"""Many shapes and forms, sorted by their distance to the target: `make bench-sweep SEED=n`.

Each seed draws new shapes, so that no round is tuned to the last one's.
"""

from __future__ import annotations

import subprocess
import sys
import warnings
from collections.abc import Iterator

import numpy as np
from cases import ESTIMATORS, Case
from compare import TITLES, compare, peer
from measure import best_time, print_header, print_row, show_time

# Hard shapes at the edges of the targets' ranges. Every round has them.
CORNERS = [
    Case("regressor", "fit", 110_000, 30, 60),
    Case("regressor", "fit", 110_000, 30, 60, threads=1),
    Case("degree search", "fit", 50_000, 10, 500),
    Case("degree search", "fit", 50_000, 10, 500, threads=1),
    Case("all pairs", "fit", 5_000, 10, 2_000),
    Case("all pairs", "fit", 5_000, 10, 2_000, values="collinear"),
]


def draw(seed: int) -> Iterator[Case]:
    rng = np.random.default_rng(seed)

    def between(low: int, high: int) -> int:
        return int(np.exp(rng.uniform(np.log(low), np.log(high + 1))))

    def tall(
        estimator: str, call: str, target: float, most: int = 1_000_000, least: int = 100_000, **how: object
    ) -> Case:
        return Case(estimator, call, between(least, most), between(10, 30), target, **how)

    for how in ({}, {}, {"values": "offset"}, {"option": "weights"}, {"threads": 1}, {"simd": "avx2"}):
        yield tall("regressor", "fit", 60, **how)
    yield Case("regressor", "fit", 10_000_000, 11, 60)
    for form in ("Fortran", "float32", "pandas", "polars"):
        yield tall("regressor", "fit", 40, form=form)
        yield tall("regressor", "predict", 10 if form in ("pandas", "polars") else 30, form=form)
    yield tall("regressor", "fit", 20, values="collinear")
    yield tall("regressor", "fit", 20, values="collinear", simd="avx2")
    for _ in range(2):
        yield Case("regressor", "fit", between(10_000, 100_000), between(100, 200), 15)
        yield Case("regressor", "fit", between(200, 600), between(3, 20), 10)
    yield from (
        Case("regressor", "fit", *shape)
        for shape in ((1, 3), (between(10**5, 10**6), 1), (between(4000, 9000), 1000))
    )
    yield tall("regressor", "predict", 30)
    yield tall("regressor", "score", None)
    for estimator in list(ESTIMATORS)[:5]:
        yield Case(estimator, "predict", 1, between(10, 30), 20 if "cascade" in estimator else 10)
    for how in (
        {},
        {"form": "polars"},
        {"option": "shuffled"},
        {"option": "grouped"},
        {"option": "weights"},
        {"simd": "avx2"},
        {"threads": 1},
        {"values": "skewed"},
    ):
        yield tall("degree search", "fit", 500, 150_000, 50_000, **how)
    yield tall("degree search", "fit", 200, 150_000, 50_000, values="collinear")
    for how in ({}, {"form": "pandas"}):
        yield tall("cascade", "fit", 50, 500_000, **how)
        yield tall("cascade search", "fit", 200, 60_000, 20_000, **how)
    yield tall("cascade", "predict", 30)
    for how in (
        {},
        {},
        {"form": "polars"},
        {"option": "shuffled"},
        {"option": "weights"},
        {"simd": "avx2"},
        {"values": "collinear"},
        {"values": "skewed"},
    ):
        yield Case("all pairs", "fit", between(5_000, 30_000), between(10, 20), 2_000, **how)
    yield tall("all pairs", "predict", 30)
    yield tall("all pairs", "predict", 30, form="Fortran")


def machine() -> None:
    """What the hardware allows, on one thread and on all."""
    print_header("This machine", "Reading 256 MB", "Multiply-adds in a matrix product")
    for threads in (1, None):
        read, arithmetic = peer(threads)("machine_rates")
        print_row(
            [
                f"{threads} thread" if threads else "all threads",
                f"{read / 1e9:.0f} GB/s",
                f"{arithmetic / 1e9:.0f} billion/s",
            ]
        )


def imports() -> None:
    print_header("A fresh interpreter", "Time")
    for label, program in {
        "import numpy": "import numpy",
        "import eikg, without scikit-learn": "import sys; sys.modules['sklearn'] = None; import eikg",
        "import sklearn.base": "import sklearn.base",
        "import eikg, with scikit-learn": "import eikg",
    }.items():
        print_row(
            [
                label,
                show_time(
                    best_time(
                        lambda text=program: subprocess.run([sys.executable, "-c", text], check=True), 2
                    )
                ),
            ]
        )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    results = [compare(case) for case in [*CORNERS, *draw(int(sys.argv[1]))]]
    print_header(*TITLES)
    for result in sorted(results, key=lambda result: result.speedup / (result.case.target or 1e-9)):
        print_row(result.cells())
    machine()
    imports()
