"""Bézier fitting in plain NumPy: the whole basis matrix, and one `lstsq` per fit."""

import itertools
import math

import numpy as np


def indices(dimensions, degrees):
    factors = [
        sorted(
            (index for index in itertools.product(range(d + 1), repeat=a + 1) if sum(index) == d),
            reverse=True,
        )
        for a, d in zip(dimensions, degrees)
    ]
    return list(itertools.product(*factors))


def basis(space, t):
    def column(index):
        ways = math.prod(math.factorial(sum(part)) // math.prod(map(math.factorial, part)) for part in index)
        return ways * np.prod(t ** np.array(sum(index, ())), axis=1)

    return np.transpose([column(index) for index in indices(space.dimensions, space.degrees)])


def edges(space):
    flat = [np.array(sum(index, ())) for index in indices(space.dimensions, space.degrees)]
    return [
        [p, q] for p, q in itertools.combinations(range(len(flat)), 2) if np.abs(flat[p] - flat[q]).sum() == 2
    ]


def fit(space, t, y, weights, ridge=0, smoothness=0, fixed=None, rcond=None):
    """The controls, the terms of the objective, the rank and the singular values."""
    root, identity = np.sqrt(weights / weights.sum())[:, None], np.eye(space.n_controls)
    steps = np.array([identity[p] - identity[q] for p, q in edges(space)]).reshape(-1, space.n_controls)
    blocks = [root * basis(space, t), smoothness**0.5 * steps, ridge**0.5 * identity]
    system = np.vstack([block for block, present in zip(blocks, (True, smoothness, ridge)) if present])
    wanted = np.vstack([root * y, np.zeros((len(system) - len(t), y.shape[1]))])
    controls = np.zeros((space.n_controls, y.shape[1]))
    for row, value in (fixed or {}).items():
        controls[row] = value
    free = [row for row in range(space.n_controls) if row not in (fixed or {})]
    controls[free], _, rank, values = np.linalg.lstsq(system[:, free], wanted - system @ controls, rcond)
    terms = [np.sum((block @ controls - side) ** 2) for block, side in zip(blocks, (root * y, 0, 0))]
    return controls, dict(zip(("data_loss", "smoothness_penalty", "ridge_penalty"), terms)), rank, values


def sample(dimensions, rows, outputs=2, seed=0):
    rng = np.random.default_rng(seed)
    t = np.hstack([rng.dirichlet(np.ones(a + 1), rows) for a in dimensions])
    y = np.sin(2 * t @ rng.normal(size=(t.shape[1], outputs))) + 0.05 * rng.normal(size=(rows, outputs))
    return t, y, rng.uniform(0.1, 3, rows) * (rng.random(rows) > 0.1)
