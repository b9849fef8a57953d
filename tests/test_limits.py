"""A process whose memory is limited gets exceptions, and is never ended."""

import sys

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces these limits")

# Each request grows until it is refused, so that some size comes close to the limit from below.
GROWING_REQUESTS = r"""
import re, resource, sys
sys.modules["sklearn"] = None
import numpy as np, eikg, eikg.bezier
from numpy.lib.stride_tricks import sliding_window_view

values = np.random.default_rng(0).normal(size=4_000_000)

def table(rows, columns):
    X = sliding_window_view(values, columns)[:rows]
    return X, X[:, 0] ** 2

def repeated(rows):
    return np.broadcast_to(values[:4], (rows, 4))

fitted = eikg.EIKGPolynomialRegressor().fit(*table(50, 4))
requests = dict(
    folds=lambda size: eikg.EIKGPolynomialRegressorCV(1, cv=50 * size).fit(*table(50 * size, 40)),
    columns=lambda size: eikg.EIKGPolynomialRegressor().fit(*table(20, 3000 * size)),
    layers=lambda size: eikg.DeepPolyNetworkCV(2, 1, cv=8 * size).fit(*table(8 * size + 100, 60)),
    subsets=lambda size: eikg.CombinatorialPolynomialNetwork(40, max_degree=1).fit(*table(30_000 * size, 10)),
    terms=lambda size: eikg.PolynomialPursuitRegressor(10 * size, 7, 2, max_iter=1).fit(*table(50, 8)),
    controls=lambda size: eikg.bezier.BezierRegressor().fit(*table(30, 12 * size)),
    results=lambda size: fitted.predict(repeated(2_000_000 * size)),
)
used = int(re.search(r"{usage}:\s+(\d+)", open("/proc/self/status").read())[1]) * 1024
resource.setrlimit(resource.{limit}, (used + 500_000_000,) * 2)
for name, request in requests.items():
    size = 1
    try:
        while True:
            request(size)
            size += (size + 1) // 2
    except ValueError as error:
        assert size > 1 and "ulimit" in str(error), (name, size, error)
print("survived")
"""


@pytest.mark.parametrize(("limit", "usage"), [("RLIMIT_AS", "VmSize"), ("RLIMIT_DATA", "VmData")])
def test_requests_are_refused_before_they_pass_the_limit(run_python, limit, usage):
    assert run_python(GROWING_REQUESTS.format(limit=limit, usage=usage)) == "survived"
