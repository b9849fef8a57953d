"""Intervals cover what they say."""

import eikg
import numpy as np
import pytest
from conftest import ESTIMATORS
from oracle import sample

X, y = sample(40_000, 4, noise=0)
y += np.random.default_rng(1).exponential(0.5, 40_000)


@pytest.mark.parametrize("cls", [cls for cls in ESTIMATORS if hasattr(cls, "predict_interval")])
@pytest.mark.parametrize("rows", [3000, 20_000])
def test_coverage_under_skewed_noise(cls, rows):
    model = cls().fit(X[:rows], y[:rows])
    for coverage in (0.5, 0.9, 0.99):
        low, high = model.predict_interval(X[20_000:], coverage).T
        covered = np.mean((low <= y[20_000:]) & (y[20_000:] <= high))
        assert covered == pytest.approx(coverage, abs=4 * np.sqrt(coverage * (1 - coverage) / 2600))


def test_margins_are_the_weighted_quantiles_of_the_held_out_errors():
    weights = np.where(y[:4000] > np.median(y), 3.0, np.arange(4000) % 2)
    model = eikg.EIKGPolynomialRegressorCV().fit(X[:4000], y[:4000], weights)
    errors = (y[:4000] - model.oof_predictions_).repeat(weights.astype(int))
    margins = model.predict_interval(X[:1], 0.8)[0] - model.predict(X[:1])
    np.testing.assert_allclose(margins, np.quantile(errors, [0.1, 0.9]), atol=0.01)


@pytest.mark.parametrize("coverage", [0, 1, 90, -0.1, np.nan, "0.9", True])
def test_bad_coverage(coverage):
    with pytest.raises(ValueError, match="coverage"):
        eikg.EIKGPolynomialRegressorCV().fit(X[:50], y[:50]).predict_interval(X, coverage)


def test_integer_weights_repeat_rows():
    weights = np.arange(90) % 3 + 1
    weighted = eikg.EIKGPolynomialRegressorCV(cv=3).fit(X[:90], y[:90], weights)
    repeated = eikg.EIKGPolynomialRegressorCV(cv=3).fit(X[:90].repeat(weights, 0), y[:90].repeat(weights))
    np.testing.assert_allclose(weighted.predict_interval(X[:5]), repeated.predict_interval(X[:5]), rtol=1e-10)
