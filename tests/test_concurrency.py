"""Threads, and child processes after a threaded fit."""

import multiprocessing
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from oracle import sample


def test_many_threads_at_once(make):
    X, y = sample(2_000 if make.__name__ == "PolynomialPursuitRegressor" else 12_000, 5)
    X = np.c_[X, X[:, 0]]  # a dependent column brings LAPACK in
    shared = make().fit(X, y)
    with ThreadPoolExecutor(6) as pool:
        results = list(pool.map(lambda i: (shared if i % 2 else make().fit(X, y)).predict(X), range(12)))
    for result in results:
        assert_array_equal(result, shared.predict(X))


CHILDREN = """
import multiprocessing, sys, threading
sys.modules["sklearn"] = None
import numpy as np, eikg

X = np.random.default_rng(0).normal(size=(30_000, 40))
X[:, 1] = X[:, 0]

def work(_=None):
    return eikg.EIKGPolynomialRegressorCV().fit(X, X[:, 0] ** 3).best_score_

def keep_busy():
    while not done.is_set():
        work()

if __name__ == "__main__":
    expected, done = work(), threading.Event()
    threading.Thread(target=keep_busy).start()
    try:
        with multiprocessing.get_context("{method}").Pool(2, maxtasksperchild=1) as pool:
            print(set(pool.map(work, range(8), 1)) == {{expected}})
    finally:
        done.set()
"""


@pytest.mark.parametrize(
    "method", [m for m in ("fork", "spawn") if m in multiprocessing.get_all_start_methods()]
)
def test_children_of_a_busy_parent(run_python, method):
    assert run_python(CHILDREN.format(method=method)) == "True"
