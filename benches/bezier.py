"""Times the Bézier calls beside pytorch-bsf 0.22.0, on one thread each. Run it with `make bench-bezier`."""

from __future__ import annotations

import importlib.util
import sys
from typing import Any

import numpy as np
from measure import Worker, best_time, extra_memory, print_header, print_row, serve, show_ratio, show_time

# Dimensions, rows, outputs, degrees and folds.
WORKLOADS: dict[str, Any] = {
    "segment, 18 rows": ([1], 18, 1, [1, 2, 3, 5, 9], 3),
    "triangle, 10,000 rows": ([2], 10_000, 3, list(range(1, 9)), 5),
    "4-simplex, 50,000 rows": ([4], 50_000, 5, list(range(1, 6)), 5),
    "two segments, 20,000 rows": ([1, 1], 20_000, 1, [(1, 1), (2, 1), (2, 2), (3, 3), (4, 4)], 5),
}
TARGETS = {"fit": 5, "evaluation": 10, "select_degree": 20}


def run(workload: str, call: str) -> tuple[float, int, list[float]]:
    """The time, the peak memory, and some results to compare. Fits use the last degree."""
    dimensions, rows, outputs, degrees, folds = WORKLOADS[workload]
    rng = np.random.default_rng(0)
    t = np.hstack([rng.dirichlet(np.ones(dimension + 1), rows) for dimension in dimensions])
    y = np.sin(3 * t @ rng.normal(size=(t.shape[1], outputs))) + 0.1 * rng.normal(size=(rows, outputs))
    if importlib.util.find_spec("torch_bsf"):
        import torch
        import torch_bsf as bezier
        from torch_bsf import model_selection

        torch.set_grad_enabled(False)
        t, y = torch.from_numpy(t), torch.from_numpy(y)
    else:
        from eikg import bezier, model_selection

    space, samples = bezier.BezierSpace.simploid(dimensions, degree=degrees[-1]), bezier.Samples(t, y)
    model, cv = bezier.fit(space, samples).model, model_selection.KFold(folds, shuffle=True, seed=7)
    work = {
        "fit": lambda: bezier.fit(space, samples),
        "evaluation": lambda: model(t),
        "select_degree": lambda: model_selection.select_degree(space, samples, degrees=degrees, cv=cv),
    }[call]
    return best_time(work, 0.4), extra_memory(work), np.asarray(model(t[:18])).ravel().tolist()


def main() -> None:
    workers = [Worker(venv, "bezier.py", OMP_NUM_THREADS="1") for venv in (".venv", ".venv-bezier")]
    print_header(
        "Work", "eikg", "pytorch-bsf", "Faster", "Target", "Disagreement", "Peak MB, eikg / pytorch-bsf"
    )
    for workload in WORKLOADS:
        for call, target in TARGETS.items():
            turns = [[worker("run", workload, call) for worker in workers] for _ in range(2)]
            ours, theirs = (min(turn[side] for turn in turns) for side in (0, 1))
            goal = f"{target}×" + ("" if theirs[0] >= target * ours[0] else " **missed**")
            times = [show_time(ours[0]), show_time(theirs[0]), show_ratio(theirs[0] / ours[0]), goal]
            gap = np.abs(np.subtract(ours[2], theirs[2])).max()
            print_row(
                [f"{call}: {workload}", *times, f"{gap:.0e}", f"{ours[1] / 1e6:.1f} / {theirs[1] / 1e6:.1f}"]
            )


if __name__ == "__main__":
    serve(run) if "--serve" in sys.argv else main()
