"""A model as one query."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import Any, Literal, get_args

from .. import _core
from .._estimator.base import fitted_of
from .._estimator.fitted import Fitted
from .._reading import check

Dialect = Literal["duckdb", "sqlite", "postgresql"]
# In seconds, from 1973 to 2286.
_WHOLE_MINUTES = range(100_000_020, 10**10, 60)


def _names(parameter: str, given: Any) -> list[str]:
    is_list = check.is_sequence(given) or getattr(given, "ndim", None) == 1
    names: list[Any] = list(given) if is_list else [given]
    if not all(isinstance(name, str) and name for name in names) or (parameter == "table" and not names):
        raise ValueError(f"{parameter} must be a name or a list of names, none of them empty, got {given!r}.")
    return names


def _check_distinct(names: Sequence[str], dialect: str) -> None:
    folded = [name if dialect == "postgresql" else name.encode().lower().decode() for name in names]
    if repeated := [name for name, count in Counter(folded).items() if count > 1]:
        raise ValueError(
            f"Two columns are called {repeated[0]!r} in {dialect}. Rename one, or pass columns=."
        )


def _time_columns(fitted: Fitted) -> list[int]:
    """They include keys and levels that were times, whose texts are their seconds."""
    key_types = dict(fitted.model.grouping()[0]) if fitted.model.kind == "grouped" else {}

    def is_time(column: int, kind: str) -> bool:
        if kind != "levels":
            return kind == "time"
        if key_types.get(column, "O") != "O":
            return key_types[column] in "MDm"
        # Other levels do not remember their type, but only dates look like this.
        texts = fitted.model.levels(column) or [""]
        return all(
            text.isascii() and text.isdigit() and len(text) <= 10 and int(text) in _WHOLE_MINUTES
            for text in texts
        )

    return [j for j, kind in enumerate(fitted.kinds or ()) if is_time(j, kind)]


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
        "table": _names("table", table),
        "columns": _names("columns", fitted.labels() if columns is None else columns),
        "times": _time_columns(fitted),
        "kept": _names("keep", keep),
    }
    _check_distinct(plan["columns"], dialect)
    _check_distinct([*plan["kept"], "prediction"], dialect)
    return _core.sql(fitted.model, plan)
