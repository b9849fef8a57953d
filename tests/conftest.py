import os
import subprocess
import sys

import eikg
import pytest

os.environ["MPLBACKEND"] = "Agg"

ESTIMATORS = [getattr(eikg, name) for name in eikg.__all__ if hasattr(getattr(eikg, name), "fit")]
# The grouped model wraps the others, and has tests of its own.
ESTIMATORS = [cls for cls in dict.fromkeys(ESTIMATORS) if cls is not eikg.GroupedRegressor]
RAW_ESTIMATORS = [cls for cls in ESTIMATORS if "categorical_features" in cls().get_params()]
WITH_FORMULA = [cls for cls in ESTIMATORS if cls is not eikg.KolmogorovGaborRegressor]
SEARCHES = [cls for cls in ESTIMATORS if "cv" in cls().get_params()]


@pytest.fixture(params=ESTIMATORS, ids=lambda cls: cls.__name__)
def make(request):
    return request.param


@pytest.fixture(params=SEARCHES, ids=lambda cls: cls.__name__)
def make_search(request):
    return request.param


@pytest.fixture(scope="module")
def client():
    distributed = pytest.importorskip("distributed")
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    # A free port, since the default one makes two runs of the tests on one machine collide.
    options["scheduler_kwargs"] = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(**options) as cluster, distributed.Client(cluster) as client:
        yield client


@pytest.fixture
def run_python(tmp_path):
    """Runs a program in a fresh interpreter, and returns what it printed."""

    def run(program, **options):
        (tmp_path / "program.py").write_text(program)
        done = subprocess.run(
            [sys.executable, "program.py"],
            cwd=tmp_path,
            capture_output=True,
            text=True,
            timeout=120,
            **options,
        )
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    return run
