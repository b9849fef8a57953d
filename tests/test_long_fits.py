"""Ctrl-C and the progress bar."""

import signal
import sys

import eikg
import pytest
from oracle import sample

# Rows that share their memory make a fit that would take hours, at no cost.
INTERRUPTED = """
import os, signal, threading
import numpy as np, eikg
from numpy.lib.stride_tricks import sliding_window_view
X = sliding_window_view(np.random.default_rng(0).normal(size=20_000_000), {columns})
model = eikg.{estimator}
threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
try:
    model.fit(X, X[:, 0])
except KeyboardInterrupt:
    print(hasattr(model, "is_fitted_"), eikg.EIKGPolynomialRegressor().fit(X[:9000, :10], X[:9000, 0]).rank_)
"""


@pytest.mark.skipif(sys.platform == "win32", reason="SIGINT cannot be sent to one process there")
@pytest.mark.parametrize(
    ("estimator", "columns"),
    [
        ("EIKGPolynomialRegressor()", 3000),
        ("DeepPolyNetworkCV(100)", 100),
        ("PolynomialPursuitRegressor(n_members=500)", 10),
        ("PolynomialPursuitRegressor(n_terms=300, n_members=1)", 10),
        ("KolmogorovGaborRegressor()", 10),
        ("CombinatorialPolynomialNetwork(5, 2, 4, 10**6, n_jobs=1)", 40),
    ],
)
def test_ctrl_c_leaves_the_estimator_unfitted(run_python, estimator, columns):
    program = INTERRUPTED.format(estimator=estimator, columns=columns)
    assert run_python(program, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)) == "False 10"


def test_progress_bar_on_long_work_only(capsys):
    pytest.importorskip("tqdm")
    X, y = sample(8000, 30)
    eikg.CombinatorialPolynomialNetwork(5, 2, 3, 10**4, 9).fit(X[:200], y[:200])
    assert capsys.readouterr().err == ""
    eikg.CombinatorialPolynomialNetwork(5, 2, 3, 10**4, 9, verbose=True).fit(X, y)
    assert "CombinatorialPolynomialNetwork: 100%" in capsys.readouterr().err


def test_progress_without_tqdm_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "tqdm.auto", None)
    with pytest.raises(ImportError, match="pip install tqdm"):
        eikg.DeepPolyNetwork(verbose=True).fit(*sample())
