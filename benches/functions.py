"""Standard test functions of computer experiments, on the unit cube.

Surjanovic and Bingham (2013) collected their definitions, in the Virtual Library of Simulation Experiments.
"""

from __future__ import annotations

from typing import Any

import numpy as np


def _scaled(U: Any, *ranges: tuple[float, float]) -> list[Any]:
    return [low + (high - low) * u for u, (low, high) in zip(U.T, ranges)]


def borehole(U: Any) -> Any:
    rw, r, tu, hu, tl, hl, length, kw = _scaled(
        U,
        (0.05, 0.15),
        (100, 50_000),
        (63_070, 115_600),
        (990, 1110),
        (63.1, 116),
        (700, 820),
        (1120, 1680),
        (9855, 12_045),
    )
    log = np.log(r / rw)
    return 2 * np.pi * tu * (hu - hl) / (log * (1 + 2 * length * tu / (log * rw**2 * kw) + tu / tl))


def piston(U: Any) -> Any:
    m, s, v0, k, p0, ta, t0 = _scaled(
        U, (30, 60), (0.005, 0.02), (0.002, 0.01), (1000, 5000), (90_000, 110_000), (290, 296), (340, 360)
    )
    a = p0 * s + 19.62 * m - k * v0 / s
    v = s / (2 * k) * (np.sqrt(a**2 + 4 * k * p0 * v0 * ta / t0) - a)
    return 2 * np.pi * np.sqrt(m / (k + s**2 * p0 * v0 * ta / (t0 * v**2)))


def ishigami(U: Any) -> Any:
    a, b, c = np.pi * (2 * U.T - 1)
    return np.sin(a) + 7 * np.sin(b) ** 2 + 0.1 * c**4 * np.sin(a)


def friedman(U: Any) -> Any:
    """Five of its eight inputs matter."""
    a, b, c, d, e = U.T[:5]
    return 10 * np.sin(np.pi * a * b) + 20 * (c - 0.5) ** 2 + 10 * d + 5 * e


def branin(U: Any) -> Any:
    a, b = _scaled(U, (-5, 10), (0, 15))
    return (
        (b - 5.1 / (4 * np.pi**2) * a**2 + 5 / np.pi * a - 6) ** 2
        + 10 * (1 - 1 / (8 * np.pi)) * np.cos(a)
        + 10
    )


#: Each function, with its number of inputs.
FUNCTIONS = {borehole: 8, piston: 7, ishigami: 3, friedman: 8, branin: 2}
