"""How far our raw fits are from eikgpolynomial 0.2.0's on real tables.

    python benches/agreement.py FOLDER [estimator ...]

Each CSV file in the folder has a header row, and its target in the last column.
"""

from __future__ import annotations

import sys
from pathlib import Path
from typing import Any

import numpy as np
from cases import ESTIMATORS
from measure import Worker, print_header, print_row, serve


def fit(path: str, estimator: str) -> dict[str, Any]:
    import eikg

    table = np.loadtxt(path, delimiter=",", skiprows=1)
    table = table[np.random.default_rng(0).permutation(len(table))]
    X, y = table[:, :-1], table[:, -1]
    options = {"extrapolation": "polynomial"} if hasattr(eikg, "ExtrapolationWarning") else {}
    model = getattr(eikg, ESTIMATORS[estimator])(**options).fit(X, y)
    choices = [
        getattr(model, name, None) for name in ("selected_degree_", "selected_degrees_", "final_degree_")
    ]
    choices += [
        (record["combination"], record["selected_degree"]) for record in getattr(model, "ranking_", [])
    ]
    full_rank = eikg.EIKGPolynomialRegressor().fit(X, y).rank_ == X.shape[1]
    return {"values": list(model.predict(X) / y.std()), "choices": choices, "full rank": full_rank}


def main(folder: str, *estimators: str) -> None:
    workers = [Worker(venv, "agreement.py") for venv in (".venv", ".venv-peers")]
    estimators = estimators or tuple(ESTIMATORS)[:5]
    print_header("Table", "Full rank", *estimators)
    for path in sorted(Path(folder).glob("*.csv")):
        cells = []
        for estimator in estimators:
            ours, theirs = (worker("fit", str(path), estimator) for worker in workers)
            gap = np.abs(np.subtract(ours["values"], theirs["values"])).max()
            cells.append(f"{gap:.0e}" + ("" if ours["choices"] == theirs["choices"] else ", other choices"))
        print_row([path.stem, "yes" if ours["full rank"] else "no", *cells])


if __name__ == "__main__":
    serve(fit) if "--serve" in sys.argv else main(*sys.argv[1:])
