"""CSV files as people save them, read with the defaults of pandas and polars.

Each gives the clean result, or a message that names the column. No numeric column silently becomes levels.
"""

import csv
import io

import numpy as np
import pytest
from numpy.testing import assert_allclose
from raw_frames import pd, pl, quick

rng = np.random.default_rng(0)
PRICES = (rng.uniform(500, 9000, 90) * 4).round() / 4
SHOPS = rng.choice(["north", "south", "old town, east"], 90)
y = PRICES / 1000 + (SHOPS == "north")
each_reader = pytest.mark.parametrize("reader", [pd.read_csv, pl.read_csv], ids=["pandas", "polars"])


def saved(spell=str, gap="", encoding="utf-8", **dialect):
    text = io.StringIO()
    prices = [gap if row % 15 == 4 else spell(price) for row, price in enumerate(PRICES.tolist())]
    csv.writer(text, **{"lineterminator": "\n", **dialect}).writerows(
        [("price", "shop"), *zip(prices, SHOPS)]
    )
    return text.getvalue().encode(encoding)


def predictions(reader, content):
    table = reader(io.BytesIO(content))
    return quick().fit(table, y).predict(table)


CLEAN = {
    "windows": saved(lineterminator="\r\n"),
    "byte order mark": saved(encoding="utf-8-sig"),
    "exponents": saved("{:.8E}".format),
    "NaN": saved(gap="NaN"),
}
# A reader may parse these itself. If it leaves them as text, they must be refused.
DOUBTFUL = {
    **{
        f"gap {gap!r}": saved(gap=gap) for gap in ("NA", "N/A", "#N/A", "null", "-", "?", ".", " ", "#DIV/0!")
    },
    "all quoted": saved(quoting=csv.QUOTE_ALL),
    "padded": saved(" {} ".format),
    "plus sign": saved("{:+}".format),
    "decimal comma": saved(lambda price: str(price).replace(".", ",")),
    "thousands": saved("{:,.2f}".format),
    "thousands with points": saved(lambda price: f"{price:,.2f}".translate(str.maketrans(",.", ".,"))),
    **{
        f"thousands with {mark!r}": saved(lambda price, mark=mark: f"{price:,.2f}".replace(",", mark))
        for mark in (" ", "\u00a0", "\u202f", "'")
    },
    "dollars": saved("${:,.2f}".format),
    "euros": saved("{:.2f} €".format),
    "per cent": saved("{}%".format),
    "accounting": saved("({:,.2f})".format),
    "minus sign": saved("\u2212{}".format),
    "kept as text": saved("'{}".format),
}


@each_reader
@pytest.mark.parametrize("form", CLEAN)
def test_the_clean_result(reader, form):
    assert_allclose(predictions(reader, CLEAN[form]), predictions(pd.read_csv, saved()), rtol=1e-9)


@each_reader
@pytest.mark.parametrize("form", DOUBTFUL)
def test_the_clean_result_or_the_cause(reader, form):
    if np.asarray(reader(io.BytesIO(DOUBTFUL[form]))["price"]).dtype.kind == "f":
        assert_allclose(predictions(reader, DOUBTFUL[form]), predictions(pd.read_csv, saved()), rtol=1e-9)
    else:
        with pytest.raises(ValueError, match=r"'price'.*categorical"):
            predictions(reader, DOUBTFUL[form])
