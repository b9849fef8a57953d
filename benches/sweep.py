"""Many shapes and forms, sorted by their distance to the target: `make bench-sweep SEED=n`.

Each seed draws new shapes, so that no round is tuned to the last one's.
"""

from __future__ import annotations

import subprocess
import sys
import tempfile
import warnings
from collections.abc import Iterator
from pathlib import Path

import eikg
import numpy as np
from cases import ESTIMATORS, Case, make_data
from compare import TITLES, compare
from measure import best_time, print_header, print_row, show_time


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
    for how in ({}, {}, {"values": "collinear"}, {"values": "skewed"}):
        yield Case("all pairs", "fit", between(5_000, 15_000), between(10, 16), 2_000, **how)
    yield tall("all pairs", "predict", 30)


def calls_without_a_peer() -> None:
    X, y = make_data(Case("regressor", "fit", 100_000, 20))
    print_header(
        "On 20 columns",
        "predict, 100,000 rows",
        "predict_interval",
        "score",
        "save_model",
        "load_model",
        "File",
    )
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.json")
        for label in [*list(ESTIMATORS)[:5], "pursuit"]:
            model = getattr(eikg, ESTIMATORS[label])().fit(X[:5000], y[:5000])
            calls = [
                (model.predict, X),
                (getattr(model, "predict_interval", None), X),
                (model.score, X, y),
                (eikg.io.save_model, path, model),
                (eikg.io.load_model, path),
            ]
            times = [
                call and best_time(lambda call=call, given=given: call(*given)) for call, *given in calls
            ]
            print_row([label, *map(show_time, times), f"{path.stat().st_size / 1e3:.0f} kB"])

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
    results = [compare(case) for case in draw(int(sys.argv[1]))]
    print_header(*TITLES)
    for result in sorted(results, key=lambda result: result.speedup / (result.case.target or 1e-9)):
        print_row(result.cells())
    calls_without_a_peer()
