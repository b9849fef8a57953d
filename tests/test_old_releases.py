"""Files and pickles that released versions wrote give what they gave then."""

import json
from pathlib import Path

import pandas as pd
import pytest
from eikg.bezier import BezierSpace
from eikg.model_selection import select_degree
from fitted_record import read, record
from numpy.testing import assert_allclose

FIXTURES = Path(__file__).parent / "fixtures"
EXPECTED = json.loads((FIXTURES / "results-0.3.1.json").read_text())
SEARCH_OBJECTS = FIXTURES / "v1" / "search-objects.pickle"


def assert_same(found, expected, place):
    """Predictions and singular values are computed anew, so their last bits depend on the processor."""
    assert type(found) is type(expected), place
    if isinstance(expected, dict):
        for key, value in expected.items():
            assert_same(found[key], value, f"{place}.{key}")
    elif isinstance(expected, list):
        assert len(found) == len(expected), place
        for index, pair in enumerate(zip(found, expected)):
            assert_same(*pair, f"{place}[{index}]")
    elif isinstance(expected, float):
        tolerance = 1e-9 if "singular_values" in place or "condition_number" in place else 1e-12
        assert found == pytest.approx(expected, rel=tolerance, abs=0), place
    else:
        assert found == expected, place


@pytest.mark.parametrize(
    "file", sorted(set(FIXTURES.glob("v1/*")) - {SEARCH_OBJECTS}), ids=lambda file: file.name
)
def test_predictions_intervals_and_attributes(file):
    expected = dict(EXPECTED[file.name])
    assert_same(record(read(file), expected.pop("rows")), expected, file.name)


def test_pickled_samples_folds_and_search_results():
    old = read(SEARCH_OBJECTS)
    new = select_degree(BezierSpace.simplex(1, degree=1), old["samples"], degrees=[1, 2], cv=old["cv"])
    assert old["search"].best_degree == new.best_degree == 2
    assert old["search"].candidates[0].validation.metrics == pytest.approx(
        new.candidates[0].validation.metrics
    )


@pytest.mark.filterwarnings("ignore::eikg.UnseenValueWarning")
@pytest.mark.parametrize("file", sorted(FIXTURES.glob("v2/*-*")), ids=lambda file: file.name)
def test_version_2_files_of_raw_tables_and_groups_open_whole(file):
    saved = json.loads((FIXTURES / "results-0.4.0.json").read_text())
    rows, expected = pd.DataFrame(saved["rows"]).astype({"day": "datetime64[s]"}), saved[file.stem]
    model = read(file)
    for name in ("predict", "predict_interval", "predict_gradient"):
        assert_allclose(getattr(model, name)(rows), expected[name], rtol=1e-9, atol=1e-12)
    attribute = model.groups_["score"] if hasattr(model, "groups_") else model.feature_importances_
    assert_allclose(attribute, expected["attribute"])
