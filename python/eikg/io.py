"""Saving and loading, in one versioned JSON format that runs no code."""

from __future__ import annotations

import json
import os
from pathlib import Path
from typing import IO, Any, cast

from ._classes import SINGLE_ESTIMATORS
from ._estimator.base import Estimator
from ._estimator.fitted import Fitted
from ._evidence import CVResult, DegreeSearchResult
from ._files import replace_text, write_json
from .bezier import BezierModel, Ensemble
from .bezier._archive import read_archive
from .bezier._models import members_of
from .grouped import GroupedRegressor

__all__ = ["load_model", "save_model"]

_ZIP_SIGNATURE = b"PK"
_BYTE_ORDER_MARK = "\ufeff"
_ESTIMATORS: dict[str, type[Estimator]] = {
    **SINGLE_ESTIMATORS,
    GroupedRegressor._saved_name: GroupedRegressor,
}


def save_model(
    path: str | os.PathLike[str] | IO[Any], model: Any, evidence: CVResult | DegreeSearchResult | None = None
) -> None:
    """Save a fitted estimator, a `BezierModel` or an `Ensemble`.

    An estimator's file holds its parameters and the evidence for its selection. For the other two, pass
    the result of `select_degree` or `cross_validate` as `evidence`; it loads as `model.evidence`.
    `oof_predictions_` is left out, and a splitter loads as its fold count. Only the file of a
    `KolmogorovGaborRegressor` holds training rows, so share that as you would share the data.
    An existing file keeps its owner and permissions, and a read-only one raises PermissionError.

    `path` may also be a text or binary file object. It is written at its position, and left open.

    >>> import pathlib, tempfile
    >>> from eikg import EIKGPolynomialRegressor
    >>> from eikg.io import load_model, save_model
    >>> model = EIKGPolynomialRegressor().fit([[0], [1], [2], [3]], [1, 2, 5, 10])
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     save_model(pathlib.Path(folder, "model.json"), model)
    ...     load_model(pathlib.Path(folder, "model.json")).degree_
    2
    """
    if isinstance(model, (BezierModel, Ensemble)):
        if not isinstance(evidence, CVResult | DegreeSearchResult | None):
            raise TypeError(
                f"evidence must come from select_degree or cross_validate, got {type(evidence).__name__}."
            )
        record = model.evidence if evidence is None else evidence.to_dict()
        name = "Ensemble" if isinstance(model, Ensemble) else "BezierModel"
        text = model._native().to_json(name, json.dumps({"evidence": record}), None)
    elif not isinstance(model, Estimator):
        raise TypeError(
            f"save_model(path, model) needs a model from eikg second, got {type(model).__name__}."
        )
    elif type(model) not in _ESTIMATORS.values():
        raise TypeError(
            f"A file cannot hold the code of a subclass such as {type(model).__name__}. Pickle it instead."
        )
    elif evidence is not None:
        raise ValueError(
            "evidence is for Bézier models and ensembles. Write evidence.to_dict() to a file of its own."
        )
    else:
        text = model._require_fit().to_json(type(model))
    if hasattr(path, "write"):
        write_json(cast("IO[Any]", path), text + "\n")
    else:
        replace_text(path, text + "\n")


def _load(content: str | bytes) -> Any:
    if not isinstance(content, str):
        if content.startswith(_ZIP_SIGNATURE):
            return read_archive(content)
        content = content.decode()
    if not content:
        raise ValueError(
            "It is empty or truncated. If it is a file object that was just written, call seek(0) first."
        )
    name, fitted = Fitted.from_json(content.removeprefix(_BYTE_ORDER_MARK))
    if name in _ESTIMATORS and _ESTIMATORS[name]._kind == fitted.model.kind:
        return _ESTIMATORS[name]._from_fitted(fitted)
    if name not in ("BezierModel", "Ensemble") or fitted.model.kind != "bezier":
        raise ValueError(f"The file is damaged: it calls a {fitted.model.kind} model {name!r}.")
    members = members_of(fitted.model)
    model = Ensemble(members) if name == "Ensemble" else members[0]
    model.evidence = fitted.parameters.get("evidence")
    return model


def load_model(path: str | os.PathLike[str] | IO[Any]) -> Any:
    """The model in a file of ours, which predicts the same bits, or in a single-cell file of pytorch-bsf.

    Raises ValueError if the file is truncated, edited, or from a newer release.

    `path` may also be a text or binary file object, which need not be seekable. It is read from its position
    to its end, and left open. A file of pytorch-bsf needs binary mode.

    >>> import io
    >>> from eikg import EIKGPolynomialRegressor
    >>> from eikg.io import load_model, save_model
    >>> buffer = io.BytesIO()
    >>> save_model(buffer, EIKGPolynomialRegressor().fit([[0], [1], [2], [3]], [1, 2, 5, 10]))
    >>> load_model(io.BytesIO(buffer.getvalue())).predict([[1.5]]).round(6)
    array([3.25])
    """
    if hasattr(path, "read"):
        read, label = path.read, getattr(path, "name", None)
        label = label if isinstance(label, str) else f"the {type(path).__name__}"
        advice = " Open it in binary mode if it is a file of pytorch-bsf."
    else:
        read, label, advice = Path(path).read_bytes, str(path), ""
    try:
        return _load(read())
    except UnicodeDecodeError as error:
        raise ValueError(
            f"Cannot load {label}: it is not UTF-8 text, as a model file is ({error}).{advice}"
        ) from error
    except ValueError as error:
        raise ValueError(f"Cannot load {label}: {error}") from None
