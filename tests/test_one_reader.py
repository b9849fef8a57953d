"""Memory, batches and Dask accept the same numbers, and refuse the same gaps."""

from collections import deque
from decimal import Decimal
from fractions import Fraction

import narwhals
import narwhals.stable.v1
import narwhals.stable.v2
import numpy as np
import pytest
from eikg import EIKGPolynomialRegressor as Regressor
from eikg.bezier import BezierRegressor, Samples
from eikg.metrics import r2_score
from numpy.testing import assert_allclose, assert_array_equal

pd, pl, pa, da, dd = map(pytest.importorskip, ("pandas", "polars", "pyarrow", "dask.array", "dask.dataframe"))

X = np.random.default_rng(5).integers(0, 30, (90, 4)).astype(float)
y = X[:, 0] + X[:, 1] + X[:, 2] % 3 + 1
MODEL = Regressor().fit(X, y, y)
GAP = np.arange(90) == 47
MASKED_Y = np.ma.array(y, mask=GAP)
MASKED_X = np.ma.array(X, mask=np.outer(GAP, [0, 0, 0, 1]))
DICTIONARY = pa.array(y, mask=GAP).dictionary_encode()
FEATURES = {"memory": X, "dask array": da.from_array(X, 40), "dask frame": dd.from_pandas(pd.DataFrame(X), 4)}


class Variable:
    """A variable of a file, which is masked once it is read."""

    def __array__(self, dtype=None, copy=None):
        return MASKED_Y


COLUMNS_WITH_A_GAP = {
    "masked": MASKED_Y,
    "masked list": list(MASKED_Y),
    "masked rows": list(MASKED_Y[:, None]),
    "masked on reading": Variable(),
    "masked blocks": da.from_array(MASKED_Y, 40),
    "masked blocks cut otherwise": da.from_array(MASKED_Y, 7),
    "one masked block": da.concatenate([da.from_array(y[:45], 45), da.from_array(MASKED_Y[45:], 45)]),
    "arrow": pa.array(y, mask=GAP),
    "arrow dictionary": DICTIONARY,
    "arrow chunks": pa.chunked_array([DICTIONARY]),
    "arrow table": pa.table({"y": DICTIONARY}),
    "narwhals": narwhals.from_native(pa.chunked_array([DICTIONARY]), series_only=True),
    "pandas dictionary": pd.Series(pd.arrays.ArrowExtensionArray(DICTIONARY)),
    "dask nullable": dd.from_pandas(pd.Series(y).astype("Int64").mask(GAP), 7),
    "polars": pl.Series(DICTIONARY.to_pylist()).cast(pl.Int128),
}
COLUMNS = {
    "decimals": [Decimal(value) for value in y],
    "fractions": np.array([Fraction(value) for value in y]),
    "objects": pd.Series(y, dtype=object),
    "categories": pd.Series(y, dtype="category"),
    "long doubles": y.astype("g"),
    "polars Int128": pl.Series(y).cast(pl.Int128),
    "polars Decimal": pl.Series(y).cast(pl.Decimal(10, 2)),
    "polars frame": pl.DataFrame(y).cast(pl.Int128),
    "arrow decimals": pa.array([Decimal(value) for value in y]),
    "arrow dictionary": pa.array(y).dictionary_encode(),
    "narwhals": narwhals.from_native(pl.Series(y).cast(pl.Int128), series_only=True),
    "dask objects": da.from_array(np.array([Decimal(value) for value in y]), 7),
    "dask nullable": dd.from_pandas(pd.Series(y, dtype="Int64"), 7),
    "dask frame": dd.from_pandas(pd.DataFrame({"y": y}), 7),
    "nothing masked": da.from_array(np.ma.masked_less(y, 0), 7),
}


@pytest.mark.filterwarnings("ignore:A column-vector")
@pytest.mark.parametrize("features", FEATURES)
@pytest.mark.parametrize("column", COLUMNS_WITH_A_GAP)
def test_a_gap_in_a_column(features, column):
    features, column = FEATURES[features], COLUMNS_WITH_A_GAP[column]
    for call in (Regressor().fit, MODEL.score):
        for data, what in (((column,), "y"), ((y, column), "sample_weight")):
            with pytest.raises(ValueError, match=f"{what} (has a masked cell|contains NaN)"):
                call(features, *data)


@pytest.mark.parametrize(
    "features",
    [list(MASKED_X), tuple(MASKED_X), deque(MASKED_X), da.from_array(MASKED_X, (90, 3))],
    ids=lambda features: type(features).__name__,
)
def test_a_masked_cell_in_a_table(features):
    for call in (
        lambda: Regressor().fit(features, y),
        lambda: Regressor().fit_batches(lambda: [(features, y)]),
        lambda: BezierRegressor().fit(features, y),
        lambda: np.asarray(MODEL.predict(features)),
        lambda: MODEL.score(features, y),
        lambda: Samples(features, y),
    ):
        with pytest.raises(ValueError, match="masked cell at row 47, column 3"):
            call()


def test_a_null_in_a_list_of_arrow_rows():
    rows = [pa.array(row.data, mask=row.mask).dictionary_encode() for row in MASKED_X]
    with pytest.raises(ValueError, match=r"X contains NaN.*row 47, column 3"):
        Regressor().fit(rows, y)


@pytest.mark.parametrize("features", FEATURES)
@pytest.mark.parametrize("column", COLUMNS)
def test_every_type_of_number(features, column):
    features, column = FEATURES[features], COLUMNS[column]
    assert_allclose(Regressor().fit(features, column, column).predict(X), MODEL.predict(X), rtol=1e-11)
    assert MODEL.score(features, column, column) == pytest.approx(MODEL.score(X, y, y))
    assert r2_score(column, y, sample_weight=column) == 1


@pytest.mark.parametrize("api", [narwhals, narwhals.stable.v1, narwhals.stable.v2])
@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table])
def test_narwhals_frames_and_series(api, frame):
    table = api.from_native(frame(dict(zip("abcdy", [*X.T, y]))), eager_only=True)
    features = table.drop("y")
    for model in (
        Regressor().fit(features, table["y"], table["y"]),
        Regressor().fit_batches(lambda: [(features, table.select("y"), table["y"])]),
    ):
        assert list(model.feature_names_in_) == list("abcd")
        assert_array_equal(model.predict(features), MODEL.predict(X))
    with pytest.raises(TypeError, match="collect"):
        MODEL.predict(narwhals.from_native(pl.LazyFrame(X)))
