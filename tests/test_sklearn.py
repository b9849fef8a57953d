"""The estimators as scikit-learn's own."""

import numpy as np
import pytest
from conftest import ESTIMATORS
from oracle import sample

pytest.importorskip("sklearn")
import eikg
import sklearn
from sklearn import exceptions
from sklearn.base import clone, is_regressor
from sklearn.compose import TransformedTargetRegressor
from sklearn.inspection import PartialDependenceDisplay, permutation_importance
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_val_score
from sklearn.multioutput import MultiOutputRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import (
    check_dataframe_column_names_consistency,
    estimator_checks_generator,
)

X, y = sample(300, 4)


def for_checks(cls):
    # Some checks use two or three features, which give too few pairs for the default top_k.
    return cls(top_k=1) if "top_k" in cls().get_params() else cls()


def short_name(value):
    return getattr(getattr(value, "func", value), "__name__", type(value).__name__)


CHECKS = [
    pair
    for cls in (*ESTIMATORS, eikg.bezier.BezierRegressor)
    for pair in estimator_checks_generator(for_checks(cls))
]


def test_clone_and_pipeline(make):
    model = make(n_jobs=1).fit(X, y)
    assert is_regressor(model)
    with pytest.raises(exceptions.NotFittedError):
        clone(model).predict(X)
    assert make_pipeline(StandardScaler(), clone(model)).fit(X, y).score(X, y) > 0.7


def test_grid_search():
    search = GridSearchCV(
        eikg.EIKGPolynomialRegressor(), {"degree": [1, 2, 3]}, scoring="neg_mean_squared_error"
    )
    ours = eikg.EIKGPolynomialRegressorCV(3).fit(X, y)
    np.testing.assert_allclose(search.fit(X, y).cv_results_["mean_test_score"], ours.cv_scores_, rtol=1e-11)


@pytest.mark.parametrize(("estimator", "check"), CHECKS, ids=short_name)
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.DataConversionWarning")
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_column_name_check(make):
    check_dataframe_column_names_consistency(make.__name__, for_checks(make))


def test_metadata_routing(make_search):
    weights, groups = np.arange(300) % 3 + 1.0, np.arange(300) % 11
    train, test = np.arange(200), np.arange(200, 300)
    with sklearn.config_context(enable_metadata_routing=True):
        model = make_search(cv=GroupKFold(3)).set_fit_request(sample_weight=True, groups=True)
        model.set_score_request(sample_weight=True)
        routed = cross_val_score(
            model, X, y, cv=[(train, test)], params={"sample_weight": weights, "groups": groups}
        )
    by_hand = make_search(cv=GroupKFold(3)).fit(X[train], y[train], weights[train], groups[train])
    assert routed[0] == by_hand.score(X[test], y[test], weights[test])


def test_worker_processes(make):
    np.testing.assert_array_equal(cross_val_score(make(), X, y, n_jobs=2), cross_val_score(make(), X, y))


def test_inspection(make):
    pyplot = pytest.importorskip("matplotlib.pyplot")
    model = make().fit(X, X[:, 1] ** 3 + 0.1 * y)
    assert permutation_importance(model, X, X[:, 1] ** 3, random_state=0).importances_mean.argmax() == 1
    curve = PartialDependenceDisplay.from_estimator(model, X, [1]).pd_results[0].average[0]
    pyplot.close("all")
    assert curve[-1] > curve[0] + 4


def test_wrappers(make):
    logged = TransformedTargetRegressor(make(), func=np.log, inverse_func=np.exp).fit(X, np.exp(y))
    np.testing.assert_allclose(np.log(logged.predict(X)), make().fit(X, y).predict(X), atol=1e-5)
    both = MultiOutputRegressor(make()).fit(X, np.c_[y, X[:, 0]]).predict(X)
    np.testing.assert_array_equal(both[:, 0], make().fit(X, y).predict(X))
