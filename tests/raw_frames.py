"""One small raw table, and the libraries that hold it."""

from datetime import datetime, timedelta

import numpy as np
import pytest
from eikg import PolynomialPursuitRegressor

pd, pl, pa = map(pytest.importorskip, ("pandas", "polars", "pyarrow"))

ROWS = 400
EFFECTS = {"red": -2.0, "green": 0.0, "blue": 1.0, "Blue": 3.0, None: 5.0}
LIBRARIES = {"pandas": pd.DataFrame, "polars": pl.DataFrame, "arrow": pa.table}
each_library = pytest.mark.parametrize("frame", LIBRARIES.values(), ids=LIBRARIES)


def quick(**options):
    return PolynomialPursuitRegressor(3, n_members=2, **options)


def sample(rows=ROWS, seed=0):
    """Columns as lists, with None for a gap, and a target that depends on each and on its gaps."""
    rng = np.random.default_rng(seed)
    size, days, gap = rng.normal(size=rows).round(3), rng.integers(0, 700, rows), rng.random(rows) < 0.15
    colour = [list(EFFECTS)[code] for code in rng.integers(0, len(EFFECTS), rows)]
    flag = rng.random(rows) < 0.5
    columns = {
        "size": [None if is_gap else value for value, is_gap in zip(size.tolist(), gap)],
        "colour": colour,
        "when": [datetime(2020, 1, 1, 6) + timedelta(days=day) for day in days.tolist()],
        "flag": flag.tolist(),
    }
    y = np.where(gap, 4, size) + [EFFECTS[cell] for cell in colour] + days / 350 + flag
    return columns, y + 0.1 * rng.normal(size=rows)


def cut(columns, start, end):
    return {name: cells[start:end] for name, cells in columns.items()}


def as_categories(frame, columns, *names):
    """The table in the library that `frame` makes, with these columns in its categorical type."""
    table = frame(columns)
    for name in names:
        if isinstance(table, pd.DataFrame):
            table[name] = table[name].astype("category")
        elif isinstance(table, pl.DataFrame):
            table = table.with_columns(pl.col(name).cast(pl.Categorical))
        else:
            table = table.set_column(list(columns).index(name), name, table[name].dictionary_encode())
    return table
