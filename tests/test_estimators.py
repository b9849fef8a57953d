"""What every estimator promises, whatever its model."""

import copy
import os
import pickle

import numpy as np
import pytest
from eikg import EIKGPolynomialRegressor
from numpy.testing import assert_allclose, assert_array_equal
from oracle import sample

X, y = sample(300, 4)


def test_pickles_and_copies_predict_the_same_bits(make):
    model = make().fit(X, y)
    for twin in (pickle.loads(pickle.dumps(model)), copy.deepcopy(model)):
        assert twin.get_params() == model.get_params()
        assert_array_equal(twin.predict(X), model.predict(X))
        assert_array_equal(getattr(twin, "oof_predictions_", 0), getattr(model, "oof_predictions_", 0))
    assert not hasattr(pickle.loads(pickle.dumps(make())), "is_fitted_")


def test_set_params_leaves_the_fit_alone(make):
    model = make().fit(X, y)
    before = model.predict(5 * X)
    changes = {"dtype": np.float32, "extrapolation": "polynomial", "scale": False, "n_terms": 1}
    model.set_params(**{name: value for name, value in changes.items() if name in model.get_params()})
    assert_array_equal(model.predict(5 * X), before, strict=True)
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict(5 * X), before, strict=True)


def test_a_refit_replaces_everything(make):
    other, target = sample(100, 6, seed=1)
    model = make().fit(np.rec.fromarrays(X.T, names="a,b,c,d"), y)
    assert list(model.feature_names_in_) == list("abcd")
    model.fit(other, target)
    assert model.n_features_in_ == 6
    assert not hasattr(model, "feature_names_in_")
    assert_array_equal(model.predict(other), make().fit(other, target).predict(other))


def test_input_is_never_modified(make):
    data = [X.copy(), y.copy(), np.arange(300.0) % 3]
    make().fit(*data).predict(data[0])
    for given, original in zip(data, (X, y, np.arange(300.0) % 3)):
        assert_array_equal(given, original)


def test_the_thread_count_changes_no_bit(make):
    features, target = sample(30_000, 6)
    one, many = (make(n_jobs=n_jobs).fit(features, target).predict(features) for n_jobs in (1, -1))
    assert_array_equal(one, many)


def test_a_row_predicts_the_same_alone(make):
    model = make().fit(X, y)
    assert_array_equal([model.predict(X[i : i + 1])[0] for i in range(40)], model.predict(X)[:40])


@pytest.mark.parametrize("simd", ["avx2", "scalar"])
def test_narrower_instruction_sets_agree(run_python, simd):
    program = """
import inspect, sys, warnings
sys.modules["sklearn"] = None
warnings.simplefilter("ignore")
import numpy as np, eikg
rng = np.random.default_rng(0)
X = rng.normal(size=(3001, 11))
for table in (X, np.c_[X, X[:, 0]].astype("f4")):
    for name in eikg.__all__:
        if hasattr(cls := getattr(eikg, name), "fit") and "cv" in inspect.signature(cls).parameters:
            print(*cls().fit(table, np.exp(X[:, :3].sum(1) / 3)).predict(table[:5]))
"""
    best, narrow = (
        run_python(program, env=os.environ | {"EIKG_SIMD": choice}).split() for choice in ("", simd)
    )
    assert best
    assert_allclose(np.array(narrow, float), np.array(best, float), rtol=1e-8)


@pytest.mark.parametrize("simd", ["avx2", "scalar"])
def test_narrower_instruction_sets_agree_on_pursuit_and_bezier(run_python, simd):
    program = """
import os, sys, warnings
sys.modules["sklearn"] = None
warnings.simplefilter("ignore")
import numpy as np, eikg
from eikg.bezier import BezierRegressor
rng = np.random.default_rng(0)
X = rng.normal(size=(1001, 5))
y = np.sin(X[:, 0]) + X[:, 1] * X[:, 2] + 0.1 * rng.normal(size=1001)
# A fixed number of steps, so that rounding cannot change where the descent stops.
fitted = eikg.PolynomialPursuitRegressor(3, n_members=2, max_iter=5, tol=0.0).fit(X, y)
print(*fitted.predict(X[:19]), "|")
# Both runs go on with the first run's model.
if not os.path.exists("model.json"):
    eikg.io.save_model("model.json", fitted)
model = eikg.io.load_model("model.json")
for table in (X, X.astype("f4")):
    for method in (model.predict, model.predict_gradient, model.predict_interval):
        print(*method(table[:19]).ravel())
    for domain in ("simplex", "box"):
        print(*BezierRegressor(domain=domain).fit(table, np.c_[y, np.cos(y)]).predict(table[:19]).ravel())
"""
    outputs = (run_python(program, env=os.environ | {"EIKG_SIMD": choice}) for choice in ("", simd))
    (best_fit, best), (narrow_fit, narrow) = (
        [np.array(part.split(), float) for part in output.split("|")] for output in outputs
    )
    assert best.size
    assert_allclose(narrow, best, rtol=1e-8)
    # A pursuit fit works out its steps in float32, so two fits agree only to a hundredth of the noise.
    assert_allclose(narrow_fit, best_fit, atol=1e-3)


def test_numpy_alone_is_enough(run_python):
    program = """
import pickle, sys
for name in ("sklearn", "scipy", "pandas", "narwhals", "tqdm", "matplotlib", "dask"):
    sys.modules[name] = None
import numpy as np, eikg
from eikg.regressors import NotFittedError
X = np.random.default_rng(0).normal(size=(200, 4))
y = X.sum(1) + 0.2 * X.sum(1) ** 2
for cls in (getattr(eikg, name) for name in eikg.__all__):
    if cls is eikg.GroupedRegressor:
        model, table = cls(eikg.EIKGPolynomialRegressor(), 4), np.c_[X, X[:, 0] > 0]
        print(pickle.loads(pickle.dumps(model.fit(table, y))).score(table, y) > 0.7)
        print("<svg" in eikg.explain.summary(model.model_for(1), X, y).to_html())
        print("prediction" in eikg.export.to_sql(model, "t"))
    elif hasattr(cls, "fit"):
        model = cls().set_params(n_jobs=1)
        assert repr(model) == f"{cls.__name__}(n_jobs=1)"
        assert cls(**model.get_params()).get_params() == model.get_params()
        try:
            model.predict(X)
        except NotFittedError:
            print(pickle.loads(pickle.dumps(model.fit(X, y))).score(X, y) > 0.7)
"""
    assert set(run_python(program).split()) == {"True"}


def test_fitted_attributes_refuse_assignment():
    model = EIKGPolynomialRegressor().fit(X, y)
    before = model.beta_.copy()
    with pytest.raises(AttributeError, match="beta_ is read-only"):
        model.beta_ = 2 * before
    assert_array_equal(model.beta_, before)
