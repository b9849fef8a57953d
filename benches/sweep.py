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
from cases import ESTIMATORS, Case, in_form, make_data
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


def forms_without_a_peer(seed: int) -> None:
    """What 0.2.0 lacks, at one drawn shape. The forms should cost about the same."""
    rng = np.random.default_rng(seed)
    X, y = make_data(Case("regressor", "fit", int(rng.integers(100_000, 300_000)), int(rng.integers(10, 31))))
    narrow, search = np.ascontiguousarray(X[:, :4]), eikg.EIKGPolynomialRegressorCV()
    pursuit = eikg.PolynomialPursuitRegressor().fit(X[:3000], y[:3000])
    bezier = eikg.bezier.BezierRegressor(3)
    forms = ("C", "Fortran", "float32", "pandas", "polars")

    def time_all(form: str) -> dict[str, float]:
        table, few, small = (in_form(values, form) for values in (X, narrow, X[:3000]))
        batches = [
            (in_form(X[at : at + 50_000], form), y[at : at + 50_000]) for at in range(0, len(y), 50_000)
        ]
        calls = {
            "degree search fit": lambda: search.fit(table, y),
            "the same in batches of 50,000": lambda: search.fit_batches(lambda: batches),
            "its predict_interval": lambda: search.predict_interval(table),
            "its score": lambda: search.score(table, y),
            "pursuit fit, 3,000 rows": lambda: pursuit.fit(small, y[:3000]),
            "pursuit predict": lambda: pursuit.predict(table),
            "pursuit predict_gradient": lambda: pursuit.predict_gradient(table),
            "cubic Bézier fit, 4 columns": lambda: bezier.fit(few, y),
            "its predict": lambda: bezier.predict(few),
        }
        return {label: best_time(call, 0.3) for label, call in calls.items()}

    times = [time_all(form) for form in forms]
    print_header(f"On {len(y):,} × {X.shape[1]}", *forms)
    for label in times[0]:
        print_row([label, *(show_time(column[label]) for column in times)])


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
    results = [compare(case) for case in [*CORNERS, *draw(int(sys.argv[1]))]]
    print_header(*TITLES)
    for result in sorted(results, key=lambda result: result.speedup / (result.case.target or 1e-9)):
        print_row(result.cells())
    machine()
    forms_without_a_peer(int(sys.argv[1]))
    calls_without_a_peer()
