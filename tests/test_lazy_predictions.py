"""Workers get the fitted value itself, which Dask names by its content."""

from importlib.util import find_spec

import eikg
import pytest
from numpy.testing import assert_allclose
from oracle import sample

pd, dask, da, dd = map(pytest.importorskip, ("pandas", "dask", "dask.array", "dask.dataframe"))

X, y = sample(200, 4)
LAZY = {"array": da.from_array(X, 70), "frame": dd.from_pandas(pd.DataFrame(X), 3)}


@pytest.mark.parametrize("form", LAZY)
def test_each_fit_has_a_name_of_its_own(make, form):
    low, again, high = (make().fit(X, target).predict(LAZY[form]) for target in (y, y, y + 50))
    assert dask.base.tokenize(low) == dask.base.tokenize(again) != dask.base.tokenize(high)


def test_with_dask_ml_imported(run_python):
    """It changes how Dask names every estimator of the process, so this has a process of its own."""
    if not find_spec("dask_ml"):
        pytest.skip("needs dask-ml")
    run_python("""
import dask, dask.array as da, dask.dataframe as dd, dask_ml.model_selection, eikg, numpy as np
X = np.random.default_rng(2).normal(size=(150, 4))
y, array = X[:, 0] - X[:, 1], da.from_array(X, 60)
for cls in {own for name in eikg.__all__ if hasattr(own := getattr(eikg, name), "fit_batches")}:
    models = [cls().fit(X, y + shift) for shift in (0, 50)]
    for lazy in (array, dd.from_dask_array(array)):
        for method in filter(lambda name: hasattr(cls, name), ("predict", "predict_interval")):
            for model, values in zip(models, dask.compute(*(getattr(m, method)(lazy) for m in models))):
                np.testing.assert_array_equal(values, getattr(model, method)(X))
        assert models[0].score(lazy, y) > 0.9 > models[1].score(lazy, y)
""")


@pytest.mark.parametrize("form", LAZY)
def test_a_later_fit_does_not_reach_a_lazy_prediction(form):
    model = eikg.EIKGPolynomialRegressorCV().fit(X, y)
    expected, lazy = model.predict(X), model.predict(LAZY[form])
    model.fit(X, -y)
    assert_allclose(lazy.compute(), expected)


@pytest.mark.parametrize("form", LAZY)
def test_the_predict_of_a_subclass_runs_once(client, form):
    class Shifted(eikg.EIKGPolynomialRegressorCV):
        def __init__(self, shift=10):
            super().__init__(max_degree=3)
            self.shift = shift

        def predict(self, X):
            return super().predict(X) + self.shift

    model = Shifted().fit(X, y)
    assert_allclose(model.predict(LAZY[form]).compute(), model.predict(X))
