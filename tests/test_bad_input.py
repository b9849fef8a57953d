"""Bad input names its cause and place, and leaves the estimator unfitted."""

import numpy as np
import pytest
from conftest import RAW_ESTIMATORS
from eikg import EIKGPolynomialRegressor as Regressor
from eikg import validation
from eikg.regressors import NotFittedError
from oracle import sample

X, y = sample(300, 4)
ONES = np.ones(300)


def with_cell(values, index, value, dtype=float):
    values = values.astype(dtype)
    values[index] = value
    return values


BAD = {
    "nan": (with_cell(X, (271, 2), np.nan), y, None, "X contains NaN or infinite values.*row 271, column 2"),
    "inf": (with_cell(X, (0, 3), -np.inf), y, None, "X contains NaN.*-inf at row 0, column 3"),
    "none": (with_cell(X, (5, 1), None, object), y, None, "X contains NaN.*row 5, column 1"),
    "nan in y": (X, with_cell(y, 299, np.nan), None, "y contains NaN or infinite values.*row 299"),
    "nan of weight 0": (with_cell(X, (9, 0), np.nan), y, with_cell(ONES, 9, 0), "row 9, column 0"),
    "text": (with_cell(X, (4, 1), "1.5", object), y, None, "text: '1.5' at row 4, column 1"),
    "text in lists": (with_cell(X, (4, 1), "?", object).tolist(), y, None, "text.*row 4, column 1"),
    "dates": (np.zeros((300, 4), "M8[D]"), y, None, "dates"),
    "complex": (X + 0j, y, None, "Complex"),
    "masked": (np.ma.masked_equal(with_cell(X, (6, 2), -1), -1), y, None, "masked cell at row 6, column 2"),
    "ragged": ([[1, 2], [3]], [1, 2], None, "one length"),
    "no rows": (X[:0], y[:0], None, "non-empty"),
    "no columns": (X[:, :0], y, None, "non-empty"),
    "1-D": (X[:, 0], y, None, "2D"),
    "3-D": (X[None], y, None, "2D"),
    "lengths": (X, y[1:], None, "row mismatch"),
    "two targets": (X, X[:, :2], None, "exactly one column"),
    "no target": (X, None, None, "y is None"),
    "negative weight": (X, y, with_cell(ONES, 12, -1), "negative at row 12"),
    "nan weight": (X, y, with_cell(ONES, 12, np.nan), "sample_weight contains NaN.*row 12"),
    "infinite weight": (X, y, with_cell(ONES, 12, np.inf), "sample_weight contains NaN.*row 12"),
    "zero weights": (X, y, 0 * ONES, "sample_weight is zero"),
    "huge weights": (X, y, 1e250 * ONES, "Rescale the weights"),
    "short weights": (X, y, ONES[1:], "row mismatch"),
}
# What a model of raw tables takes, and the others refuse with a pointer to it.
RAW = {"nan", "none", "nan of weight 0", "dates", "masked"}
# A stray text among numbers is refused by all, but a model of raw tables has other remedies.
SPOILT = {
    "text": r"(?s)(?=Column 1 of X).*categorical",
    "text in lists": r"(?s)(?=Column 1 of X)(?=.*\?).*categorical",
}


@pytest.mark.parametrize("name", BAD)
def test_bad_data(make, name):
    *data, message = BAD[name]
    model = make().fit(X, y)
    if (make in RAW_ESTIMATORS and name in RAW) or (make._several_targets and name == "two targets"):
        # A row of weight 0 is absent, so its gap would be new to the model.
        rows = data[0] if data[2] is None else data[0][data[2] > 0]
        assert np.isfinite(model.fit(*data).predict(rows)).all()
        return
    if make in RAW_ESTIMATORS:
        message = SPOILT.get(name, message)
    elif name in {*RAW, *SPOILT}:
        message += ".*PolynomialPursuitRegressor"
    with pytest.raises(ValueError, match=message):
        model.fit(*data)
    assert not hasattr(model, "is_fitted_")
    with pytest.raises(NotFittedError, match="not fitted"):
        model.predict(X)


def test_the_first_bad_cell_of_a_large_table_is_named():
    features, target = sample(100_000, 4)
    features[[60_000, 99_999], 1] = np.nan
    with pytest.raises(ValueError, match="row 60000, column 1"):
        Regressor(check_input=False).fit(features, target)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *(("degree", value) for value in (0, 2.0, True, "2", None, 101, 10**30)),
        *(("alpha_ridge", value) for value in (-1, np.nan, np.inf, "1", True, 10**400)),
        *(("lstsq_rcond", value) for value in (-1.0, np.nan)),
        *(("dtype", value) for value in (int, None, "nonsense", np.float16)),
        *(("n_jobs", value) for value in (0, 1.5, True)),
        *(
            (name, 1)
            for name in (
                "fit_intercept",
                "scale",
                "scale_y",
                "normalize_latent",
                "copy",
                "check_input",
            )
        ),
        *(("verbose", value) for value in (1.0, "yes", None)),
        ("regularization", "lasso"),
        ("regularization", 3),
        ("extrapolation", "none"),
    ],
)
def test_bad_parameters_are_named_by_fit(name, value):
    model = Regressor(**{name: value})
    with pytest.raises(ValueError, match=name):
        model.fit(X, y)


def test_lenient_parameters():
    model = Regressor(np.int32(3), "RIDGE", np.float32(1), np.True_, dtype="float32", n_jobs=-1).fit(X, y)
    assert model.degree_ == 3


@pytest.mark.parametrize("column", range(4))
def test_bad_rows_to_predict(make, column):
    model = make().fit(X * [1, 1, 1, 0], y)
    with pytest.raises(ValueError, match=f"X contains NaN.*row 280, column {column}"):
        model.predict(with_cell(X, (280, column), np.inf))
    with pytest.raises(ValueError, match="3 features"):
        model.predict(X[:, :3])
    with pytest.raises(ValueError, match="row mismatch"):
        model.score(X, y[1:])
    with pytest.raises(ValueError, match=r"y contains NaN.*row 3"):
        model.score(X, with_cell(y, 3, np.nan))


def test_a_request_beyond_the_machine_is_refused(make):
    huge = np.broadcast_to(1.0, (2_000_000, 2_000_000))
    with pytest.raises(ValueError, match=r"limit|max_candidates"):
        make().fit(huge, huge[0])


def test_validation_functions_check_fully():
    matrix, names = validation.validate_x([[1, 2]])
    assert (matrix.dtype, matrix.tolist(), names) == (float, [[1, 2]], None)
    assert validation.validate_y([[1], [2]]).tolist() == [1, 2]
    for call, message in [
        (lambda: validation.validate_x(BAD["nan"][0]), "X contains NaN.*row 271"),
        (lambda: validation.validate_y([1, np.inf]), "y contains NaN.*row 1"),
        (lambda: validation.validate_degree(1.0), "degree must be >="),
        (lambda: validation.validate_xy_lengths(X, y[1:]), "row mismatch"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
