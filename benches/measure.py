"""Timing, peak memory, tables, and a line to a worker process in another venv."""

from __future__ import annotations

import json
import os
import re
import subprocess
import sys
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]


def best_time(work: Callable[[], Any], budget: float = 0.15) -> float:
    """The least time of as many runs as fit in `budget` seconds, and at least one."""
    best, end = float("inf"), time.perf_counter() + budget
    while True:
        start = time.perf_counter()
        work()
        now = time.perf_counter()
        best = min(best, now - start)
        if now > end:
            return best


def memory(field: str) -> int:
    """Bytes of this process's VmRSS (now) or VmHWM (peak). Linux only."""
    return 1024 * int(re.findall(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[0])


def extra_memory(work: Callable[[], Any]) -> int:
    """How far `work` raises the process's memory, allocations in Rust and C included."""
    import ctypes

    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")
    before = memory("VmRSS")
    work()
    return max(memory("VmHWM") - before, 0)


def show_time(seconds: float | None) -> str:
    if seconds is None:
        return ""
    unit, size = next(
        pair for pair in (("s", 1), ("ms", 1e-3), ("µs", 1e-6)) if seconds >= pair[1] or pair[0] == "µs"
    )
    return f"{seconds / size:.3g} {unit}" if seconds / size < 999.5 else f"{seconds / size:.0f} {unit}"


def show_ratio(ratio: float) -> str:
    return f"{ratio:,.0f}×" if ratio >= 20 else f"{ratio:.1f}×"


def print_header(*titles: str) -> None:
    print()
    print_row(titles)
    print_row(["---"] * len(titles))


def print_row(cells: Iterable[Any]) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


class Worker:
    """Calls the functions of `script` in the given venv."""

    def __init__(self, venv: str, script: str, **environment: str) -> None:
        command = [str(ROOT / venv / "bin/python"), "-W", "ignore", str(ROOT / "benches" / script), "--serve"]
        pipe = subprocess.PIPE
        self.process = subprocess.Popen(
            command, stdin=pipe, stdout=pipe, text=True, env=os.environ | environment
        )

    def __call__(self, function: str, *arguments: Any) -> Any:
        assert self.process.stdin and self.process.stdout
        # Idle BLAS threads spin for a while after a call, and would slow whoever comes next.
        time.sleep(0.15)
        print(json.dumps([function, arguments]), file=self.process.stdin, flush=True)
        return json.loads(self.process.stdout.readline())


def serve(*functions: Callable[..., Any]) -> None:
    by_name = {function.__name__: function for function in functions}
    for line in sys.stdin:
        name, arguments = json.loads(line)
        print(json.dumps(by_name[name](*arguments)), flush=True)
