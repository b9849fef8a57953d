"""Saving and loading, in one versioned JSON format that runs no code."""

from __future__ import annotations

import json
import os
from pathlib import Path
from typing import Any

from . import networks, regressors
from ._base import Estimator
from ._evidence import CVResult, DegreeSearchResult
from ._files import replace_text
from ._fitted import Fitted
from .bezier import BezierModel, BezierRegressor, Ensemble
from .bezier._archive import read_archive
from .bezier._models import members_of
from .pursuit import PolynomialPursuitRegressor

__all__ = ["load_model", "save_model"]

_ESTIMATORS: dict[str, type[Estimator]] = {
    cls._saved_name: cls
    for cls in (
        regressors.EIKGPolynomialRegressor,
        regressors.EIKGPolynomialRegressorCV,
        networks.DeepPolyNetwork,
        networks.DeepPolyNetworkCV,
        networks.CombinatorialPolynomialNetwork,
        BezierRegressor,
        PolynomialPursuitRegressor,
    )
}


def save_model(
    path: str | os.PathLike[str], model: Any, evidence: CVResult | DegreeSearchResult | None = None
) -> None:
    """Save a fitted estimator, a `BezierModel` or an `Ensemble`.

    An estimator's file holds its parameters and the evidence for its selection. For the other two, pass
    the result of `select_degree` or `cross_validate` as `evidence`; it loads as `model.evidence`.
    Nothing per row is saved, so `oof_predictions_` is left out, and a splitter loads as its fold count.
    An existing file keeps its owner and permissions, and a read-only one raises PermissionError.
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
    replace_text(path, text + "\n")


def _load(path: Path) -> Any:
    with open(path, "rb") as file:
        if file.read(2) == b"PK":
            return read_archive(path)
    name, fitted = Fitted.from_json(path.read_text(encoding="utf-8-sig"))
    if name in _ESTIMATORS and _ESTIMATORS[name]._kind == fitted.model.kind:
        return _ESTIMATORS[name]._around(fitted)
    if name not in ("BezierModel", "Ensemble") or fitted.model.kind != "bezier":
        raise ValueError(f"The file is damaged: it calls a {fitted.model.kind} model {name!r}.")
    members = members_of(fitted.model)
    model = Ensemble(members) if name == "Ensemble" else members[0]
    model.evidence = fitted.parameters.get("evidence")
    return model


def load_model(path: str | os.PathLike[str]) -> Any:
    """The model in a file of ours, which predicts the same bits, or in a single-cell file of pytorch-bsf.

    Raises ValueError if the file is truncated, edited, or from a newer release.
    """
    try:
        return _load(Path(path))
    except UnicodeDecodeError as error:
        raise ValueError(
            f"Cannot load {path}: it is not UTF-8 text, as a model file is ({error})."
        ) from error
    except ValueError as error:
        raise ValueError(f"Cannot load {path}: {error}") from None
