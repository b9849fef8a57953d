"""A model as one query."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import Any, Literal, get_args

from .. import _core
from .._estimator.base import fitted_of
from .._reading import check

Dialect = Literal["duckdb", "sqlite", "postgresql"]


def _names(parameter: str, given: Any) -> list[str]:
    names: list[Any] = (
        [given] if isinstance(given, str) else list(given) if check.is_sequence(given) else [None]
    )
    if not all(isinstance(name, str) and name for name in names):
        raise ValueError(f"{parameter} must be a name or a list of names, none of them empty, got {given!r}.")
    return names


def _check_distinct(names: Sequence[str], dialect: str) -> None:
    folded = [name if dialect == "postgresql" else name.encode().lower().decode() for name in names]
    if repeated := [name for name, count in Counter(folded).items() if count > 1]:
        raise ValueError(
            f"Two columns are called {repeated[0]!r} in {dialect}. Rename one, or pass columns=."
        )


def to_sql(
    model: Any,
    table: str | Sequence[str],
    dialect: Dialect = "duckdb",
    *,
    keep: str | Sequence[str] = (),
    columns: Sequence[str] | None = None,
) -> str:
    """A query that gives a `prediction` for each row of `table`.

    Several targets give `prediction_0`, `prediction_1` and so on. NULL and NaN are gaps. Where `predict`
    would refuse a gap, the prediction is NULL. A `KolmogorovGaborRegressor` has no query.

    Parameters
    ----------
    table : str, or a list such as ("schema", "table")
        The name of a table or view. Every name is quoted, so it is only ever read as a name.
    dialect : {"duckdb", "sqlite", "postgresql"}, default="duckdb"
    keep : str or list of str, default=()
        Columns of the table to return before the prediction, such as its key.
    columns : list of str or None, default=None
        The table's name for each of the model's columns. By default, those of the fit or `x0`, `x1`, ….

    Examples
    --------
    >>> import sqlite3
    >>> from eikg import EIKGPolynomialRegressor, export
    >>> model = EIKGPolynomialRegressor().fit([[0], [1], [2], [3]], [1, 2, 5, 10])
    >>> database = sqlite3.connect(":memory:")
    >>> _ = database.execute("CREATE TABLE runs AS SELECT 1.5 AS x0")
    >>> round(database.execute(export.to_sql(model, "runs", "sqlite")).fetchone()[0], 6)
    3.25
    >>> database.close()
    """
    fitted = fitted_of(model)
    plan: _core.QueryPlan = {
        "dialect": check.choice("dialect", dialect, get_args(Dialect)),
        "table": _names("table", table or None),
        "columns": _names("columns", fitted.labels() if columns is None else columns),
        "times": [j for j, kind in enumerate(fitted.kinds or ()) if kind == "time"],
        "kept": _names("keep", keep),
    }
    _check_distinct(plan["columns"], dialect)
    _check_distinct([*plan["kept"], "prediction"], dialect)
    return _core.sql(fitted.model, plan)
