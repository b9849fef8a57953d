"""A raw table with every kind of column, whose names and levels would break careless quoting."""

import numpy as np
import pandas as pd

SHOPS = [
    "O'Brien",
    'say "hi"',
    "back\\slash",
    "x'); DROP TABLE t; --",
    "<b>&",
    "é😀",
    "$a_1$",
    "north",
    "North",
]
SHOPS += [f"shop {i}" for i in range(31)]
NAMES = ['the "shop"', "price; --", "size's <i>", "day", "is open", "aisle", "t1", "serial"]


def awkward_table(rows, seed=0, is_new=False):
    """New rows also have unseen levels, gaps in a column that had none, and values far beyond the others."""
    rng = np.random.default_rng(seed)
    shop, aisle = rng.integers(len(SHOPS), size=rows), rng.integers(4, size=rows)
    price, size, days, other = rng.lognormal(size=rows), *rng.uniform(size=(3, rows))
    is_open = rng.random(rows) < 0.5
    y = np.sin(shop) * (1 + size) + np.log(price) + np.sin(6 * days) * is_open + (aisle == 2) + (other > 0.5)
    y = np.exp((y + (0.05 + 0.4 * size) * rng.normal(size=rows)) / 3)
    shop = np.array(SHOPS, object)[shop]
    shop[::17], price[::11], size[::13] = None, np.nan, -999
    if is_new:
        shop[1::9], other[2::9], aisle[3::9] = "new", np.nan, 7
        price[4::9] *= 1000
    day = pd.Timestamp("2024-01-01") + pd.to_timedelta((days * 3e7).round(), unit="s")
    serial = [f"no. {seed}-{i}" for i in range(rows)]
    columns = shop, price, size, day, is_open, pd.Categorical(aisle), other, serial
    return pd.DataFrame(dict(zip(NAMES, columns))), y
