"""Threads, and child processes after a threaded fit."""

import multiprocessing
import os
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import eikg
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from oracle import sample


def test_many_threads_at_once(make):
    X, y = sample(
        {"PolynomialPursuitRegressor": 2_000, "KolmogorovGaborRegressor": 400}.get(make.__name__, 12_000), 5
    )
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


# The fit is held inside a pass by its own size, and is abandoned when the program ends.
BESIDE_A_LONG_FIT = """
import os, sys, threading, time
sys.modules["sklearn"] = None
import numpy as np, eikg

X = np.random.default_rng(0).normal(size=(200_000, 20))
quick = eikg.EIKGPolynomialRegressor().fit(X, X[:, 0])
endless = eikg.PolynomialPursuitRegressor(n_members=1000, max_iter=10**6, tol=0)
fit = threading.Thread(target=endless.fit, args=(X[:20_000], np.sin(X[:20_000, 0] * X[:20_000, 1])))
fit.start()
until = time.monotonic() + 1.5
while time.monotonic() < until:
    quick.predict(X)
print(fit.is_alive(), flush=True)
os._exit(0)
"""


def test_calls_finish_while_another_thread_s_fit_holds_the_pool(run_python):
    assert run_python(BESIDE_A_LONG_FIT) == "True"


FORK_DURING_THE_FIRST_SVD = """
import os, sys, threading, time, warnings
sys.modules["sklearn"] = None
warnings.simplefilter("ignore")
import numpy as np, eikg

def rank():
    return eikg.EIKGPolynomialRegressor().fit(np.eye(3)[[0, 1, 2] * 9], np.arange(27.0)).rank_

thread = threading.Thread(target=rank)
thread.start()
time.sleep({delay})
if (child := os.fork()) == 0:
    os._exit(rank())
thread.join()
print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.parametrize("delay", [0, 0.0003, 0.001, 0.003])
def test_a_fork_while_lapack_loads(run_python, delay):
    assert run_python(FORK_DURING_THE_FIRST_SVD.format(delay=delay)) == "2"


@pytest.mark.skipif(sys.platform != "linux", reason="the reason is in the words of glibc")
def test_a_library_that_cannot_load_gives_the_reason(run_python, tmp_path):
    package = shutil.copytree(Path(eikg.__file__).parent, tmp_path / "eikg", ignore=lambda *_: ["_lib"])
    program = """
import eikg
try:
    eikg.EIKGPolynomialRegressor().fit([[0, 0], [1, 1], [2, 2], [4, 4]], [1, 2, 3, 5])
except RuntimeError as error:
    print(error)
"""
    message = run_python(program)
    assert str(package) in message
    assert "No such file or directory" in message
