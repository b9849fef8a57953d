"""Times us beside eikgpolynomial 0.2.0 and the other peers. Run it with `make bench`.

Arguments select the cases whose label holds any of them.
"""

from __future__ import annotations

import sys
from dataclasses import asdict, dataclass
from functools import cache

from cases import Case
from measure import Worker, print_header, print_row, show_ratio, show_time

SPEED = [
    Case("regressor", "fit", 300, 10, 10),
    Case("regressor", "fit", 1_000, 10, 8),
    Case("regressor", "fit", 100_000, 20, 60),
    Case("regressor", "fit", 100_000, 20, 40, form="pandas"),
    Case("regressor", "fit", 100_000, 20, 40, form="polars"),
    Case("regressor", "fit", 100_000, 20, 20, values="collinear"),
    Case("regressor", "fit", 50_000, 200, 15),
    Case("regressor", "predict", 100_000, 20, 30),
    Case("regressor", "predict", 1, 20, 10),
    Case("degree search", "fit", 1_000, 10, 80),
    Case("degree search", "fit", 100_000, 20, 500),
    Case("degree search", "predict", 1, 20, 10),
    Case("cascade", "fit", 100_000, 20, 50),
    Case("cascade", "predict", 100_000, 20, 30),
    Case("cascade", "predict", 1, 20, 20),
    Case("cascade search", "fit", 20_000, 20, 200),
    Case("cascade search", "predict", 1, 20, 20),
    Case("all pairs", "fit", 1_000, 10, 500),
    Case("all pairs", "fit", 10_000, 20, 2_000),
    Case("all pairs", "predict", 100_000, 20, 30),
    Case("all pairs", "predict", 1, 20, 10),
]
MEMORY = [
    Case("regressor", "fit", 1_000_000, 20),
    Case("regressor", "predict", 1_000_000, 20),
    Case("degree search", "fit", 1_000_000, 20),
    Case("cascade", "fit", 1_000_000, 20),
    Case("cascade search", "fit", 1_000_000, 20),
    Case("all pairs", "fit", 1_000_000, 20),
    Case("all triples", "fit", 10_000, 50),
]
LINEAR = [Case("regressor", "fit", *shape) for shape in ((100_000, 20), (1_000_000, 20), (50_000, 200))]


@cache
def ours(simd: str = "") -> Worker:
    return Worker(".venv", "worker.py", EIKG_SIMD=simd)


@cache
def peer(threads: int | None = None) -> Worker:
    return Worker(".venv-peers", "worker.py", **({"OPENBLAS_NUM_THREADS": str(threads)} if threads else {}))


@dataclass
class Result:
    case: Case
    ours: float
    peer: float
    floor: float
    disagreement: float
    our_peak: int
    peer_peak: int | None

    @property
    def speedup(self) -> float:
        return self.peer / self.ours

    def cells(self) -> list[str]:
        target = self.case.target
        goal = "" if target is None else f"{target:,g}×" + ("" if self.speedup >= target else " **missed**")
        peaks = " / ".join(
            "–" if peak is None else f"{peak / 1e6:.1f}" for peak in (self.our_peak, self.peer_peak)
        )
        times = [
            show_time(self.ours),
            show_time(self.peer),
            show_ratio(self.speedup),
            goal,
            show_time(self.floor),
        ]
        return [self.case.label(), *times, f"{self.disagreement:.0e}", peaks]


TITLES = ("Work", "eikg", "0.2.0", "Faster", "Target", "NumPy floor", "Disagreement", "Peak MB, eikg / 0.2.0")


def first_peak(case: Case) -> int:
    """Our peak in a fresh process, whose allocator holds no freed memory that would hide it."""
    return Worker(".venv", "worker.py", EIKG_SIMD=case.simd)("first_peak", asdict(case))


def compare(case: Case) -> Result:
    """Best of three alternating turns each; one turn for the peer where that takes over two seconds."""
    us, them = ours(case.simd), peer(case.threads)
    disagreement = max(abs(a - b) for a, b in zip(us("prepare", asdict(case)), them("prepare", asdict(case))))
    our_times, their_times = [], [them("seconds")]
    quick = their_times[0] < 2
    for turn in range(3):
        our_times.append(us("seconds"))
        if quick and turn < 2:
            their_times.append(them("seconds"))
    their_peak = them("peak") if quick else None
    return Result(
        case, min(our_times), min(their_times), them("floor"), disagreement, first_peak(case), their_peak
    )


def selected(cases: list[Case]) -> list[Case]:
    return [case for case in cases if not sys.argv[1:] or any(word in case.label() for word in sys.argv[1:])]


def main() -> None:
    print_header(*TITLES)
    for case in selected(SPEED):
        print_row(compare(case).cells())

    print_header("Work", "Time", "Peak beyond the input, results included", "As a share of X")
    for case in selected(MEMORY):
        peak = first_peak(case)
        ours()("prepare", asdict(case))
        print_row(
            [
                case.label(),
                show_time(ours()("seconds")),
                f"{peak / 1e6:.1f} MB",
                f"{peak / (8 * case.rows * case.columns):.3f}",
            ]
        )

    print_header(
        "Work", "eikg, both stages", "LinearRegression", "Ridge", "polars-ols", "Faster than the fastest"
    )
    for case in selected(LINEAR):
        for worker in (ours(), peer()):
            worker("prepare", asdict(case))
        others, mine = peer()("linear_peers"), min(ours()("seconds") for _ in range(2))
        print_row(
            [case.label(), *map(show_time, [mine, *others.values()]), show_ratio(min(others.values()) / mine)]
        )


if __name__ == "__main__":
    main()
