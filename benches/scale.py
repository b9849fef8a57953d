"""Data larger than memory, in batches and on a local Dask cluster: `make bench-scale`."""

from __future__ import annotations

import time
import warnings
from collections.abc import Iterator
from typing import Any

import eikg
import numpy as np
from cases import ESTIMATORS, Case, make_data
from measure import best_time, memory, print_header, print_row, show_ratio, show_time

BATCH = 100_000


def streaming() -> None:
    base, _ = make_data(Case("degree search", "fit", BATCH, 20))
    making = [0.0]

    def generate(rows: int) -> Iterator[tuple[Any, Any]]:
        """Every batch is the first, shifted by a seeded row: far quicker than fresh random numbers."""
        for seed in range(rows // BATCH):
            start = time.perf_counter()
            X = base + np.random.default_rng(seed).uniform(-0.5, 0.5, 20)
            latent = X[:, 0] - X[:, 1]
            y = latent + 0.2 * latent**2 + np.roll(base[:, 2], seed + 1)
            making[0] += time.perf_counter() - start
            yield X, y

    print_header(
        "Degree search in batches",
        "Time",
        "Without making the data",
        "That, per million rows",
        "Peak process memory",
    )
    for rows in (5_000_000, 10_000_000, 20_000_000, 50_000_000):
        making[0] = 0
        seconds = best_time(
            lambda rows=rows: eikg.EIKGPolynomialRegressorCV().fit_batches(lambda: generate(rows)), 0
        )
        own = seconds - making[0]
        print_row(
            [
                f"{rows:,} × 20",
                *map(show_time, (seconds, own, own * 1e6 / rows)),
                f"{memory('VmHWM') / 1e6:.0f} MB",
            ]
        )


def throughput() -> None:
    X, y = make_data(Case("regressor", "fit", 2_000_000, 20))
    batches = [(X[start : start + BATCH], y[start : start + BATCH]) for start in range(0, len(y), BATCH)]
    print_header("2,000,000 × 20, in memory", "fit", "fit_batches of 100,000", "Share of fit's throughput")
    for label in list(ESTIMATORS)[:5]:
        model = getattr(eikg, ESTIMATORS[label])()
        turns = [
            [
                best_time(lambda m=model: m.fit(X, y)),
                best_time(lambda m=model: m.fit_batches(lambda: batches)),
            ]
            for _ in range(3)
        ]
        whole, streamed = np.min(turns, axis=0)
        print_row([label, show_time(whole), show_time(streamed), f"{whole / streamed:.0%}"])


def cluster() -> None:
    import dask
    import dask.array as da
    from dask_ml.linear_model import LinearRegression
    from distributed import Client, LocalCluster, wait

    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    print_header(
        "Two workers", "eikg, both stages", "dask.array.linalg.lstsq", "Dask-ML", "Faster than the faster"
    )
    with LocalCluster(**options) as workers, Client(workers):
        for rows, partition in ((4_000_000, 250_000), (10_000_000, 500_000)):
            X = da.random.default_rng(0).standard_normal((rows, 20), chunks=(partition, 20))
            X, y = dask.persist(X, X.sum(axis=1) + 0.1 * X[:, 0] ** 2)
            wait([X, y])
            ours = best_time(lambda X=X, y=y: eikg.EIKGPolynomialRegressor().fit(X, y), 3)
            lstsq = best_time(lambda X=X, y=y: da.linalg.lstsq(X, y)[0].compute(), 5)
            dask_ml = best_time(lambda X=X, y=y: LinearRegression().fit(X, y), 0)
            label = f"{rows:,} × 20 in {X.numblocks[0]} partitions"
            print_row(
                [label, *map(show_time, (ours, lstsq, dask_ml)), show_ratio(min(lstsq, dask_ml) / ours)]
            )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    streaming()
    throughput()
    cluster()
