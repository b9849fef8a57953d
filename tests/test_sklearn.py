"""The estimators as scikit-learn's own."""

import numpy as np
import pytest
from oracle import sample

pytest.importorskip("sklearn")
import eikg
from sklearn import exceptions
from sklearn.base import clone, is_regressor
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

X, y = sample(300, 4)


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
