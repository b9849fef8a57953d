"""BezierRegressor gives one model from memory, from batches and from Dask."""

import numpy as np
import pytest
from eikg.bezier import BezierRegressor
from numpy.testing import assert_allclose, assert_array_equal

rng = np.random.default_rng(0)
X = rng.normal(size=(300, 3))
Y = np.c_[np.sin(X.sum(1)), X[:, 0] * X[:, 1] ** 2]
# The first partition has no weight at all.
WEIGHTS = np.r_[np.zeros(70), rng.uniform(0.5, 2, 230)]
each_target = pytest.mark.parametrize("y", [Y[:, 0], Y[:, :1], Y], ids=["vector", "column", "several"])


@each_target
@pytest.mark.parametrize("domain", ["simplex", "box"])
def test_batches(y, domain):
    whole = BezierRegressor(domain=domain, smoothness=0.01).fit(X, y, WEIGHTS)
    batches = [(X[i : i + 70], y[i : i + 70], WEIGHTS[i : i + 70]) for i in range(0, 300, 70)]
    model = BezierRegressor(domain=domain, smoothness=0.01).fit_batches(lambda: batches)
    assert_array_equal(model.bounds_, whole.bounds_)
    assert_allclose(model.predict(X), whole.predict(X), atol=1e-9)


def test_a_batch_with_other_targets_is_named():
    with pytest.raises(ValueError, match=r"In batch 1 .*y has 1 col"):
        BezierRegressor().fit_batches(lambda: [(X, Y), (X, Y[:, 0])])


@each_target
@pytest.mark.parametrize("form", ["arrays", "frames", "local array", "local frame"])
def test_dask(y, form):
    da, dd, pd = map(pytest.importorskip, ("dask.array", "dask.dataframe", "pandas"))
    labelled = pd.Series(y) if y.ndim == 1 else pd.DataFrame(y)
    array, frame = da.from_array(X, (70, 2)), dd.from_pandas(pd.DataFrame(X), 4)
    features, targets = {
        "arrays": (array, da.from_array(y, (110, 1)[: y.ndim])),
        "frames": (frame, dd.from_pandas(labelled, 3)),
        "local array": (array, y),
        "local frame": (frame, labelled),
    }[form]
    whole, model = BezierRegressor().fit(X, y, WEIGHTS), BezierRegressor().fit(features, targets, WEIGHTS)
    assert_allclose(model.predict(features).compute(), whole.predict(X), atol=1e-9)
    assert model.score(features, targets, WEIGHTS) == pytest.approx(whole.score(X, y, WEIGHTS))
    with pytest.raises(ValueError, match="y has 3 column"):
        model.score(features, X)


def test_a_cluster(client):
    da = pytest.importorskip("dask.array")
    data = da.from_array(X, (70, 3)), da.from_array(Y, (70, 2))
    assert BezierRegressor().fit(*data).score(*data) == pytest.approx(BezierRegressor().fit(X, Y).score(X, Y))
