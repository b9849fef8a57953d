"""Saving and loading, in one versioned JSON format that runs no code."""

from __future__ import annotations

import os
import shutil
import uuid
from pathlib import Path
from typing import Any

from . import networks, regressors
from ._base import Estimator
from ._fitted import Fitted

__all__ = ["load_model", "save_model"]

_ESTIMATORS: dict[str, type[Estimator]] = {
    cls._saved_name: cls
    for cls in (
        regressors.EIKGPolynomialRegressor,
        regressors.EIKGPolynomialRegressorCV,
        networks.DeepPolyNetwork,
        networks.DeepPolyNetworkCV,
        networks.CombinatorialPolynomialNetwork,
    )
}


def _replace(path: Path, text: str) -> None:
    """Write beside `path`, then rename, so that a reader sees the old file or the new, never a part."""
    if not path.parent.is_dir():
        raise FileNotFoundError(f"Cannot save to {path}: its folder does not exist. Create it first.")
    if path.exists() and not path.is_file():
        raise ValueError(f"Cannot save to {path}: it exists and is not a file. Give a file's name.")
    temporary = path.with_name(f".eikg-{uuid.uuid4().hex}.tmp")
    try:
        with open(temporary, "x", encoding="utf-8", newline="\n") as file:
            if path.exists():
                shutil.copymode(path, temporary)
            file.write(text + "\n")
            file.flush()
            os.fsync(file.fileno())
        os.replace(temporary, path)
    finally:
        temporary.unlink(missing_ok=True)


def save_model(path: str | os.PathLike[str], model: Any) -> None:
    """Save a fitted estimator: its parameters, its model and the evidence for its selection.

    Nothing per row is saved, so `oof_predictions_` is left out, and a splitter loads as its fold count.
    """
    if not isinstance(model, Estimator):
        raise TypeError(f"save_model(path, model) needs a model from eikg, got {type(model).__name__}.")
    _replace(Path(path).resolve(), model._require_fit().to_json(type(model)))


def load_model(path: str | os.PathLike[str]) -> Any:
    """The model in a file, which predicts the same bits as the one saved.

    Raises ValueError if the file is truncated, edited, or from a newer release.
    """
    try:
        name, fitted = Fitted.from_json(Path(path).read_text(encoding="utf-8-sig"))
        if name not in _ESTIMATORS or _ESTIMATORS[name]._kind != fitted.model.kind:
            raise ValueError(f"The file is damaged: it calls a {fitted.model.kind} model {name!r}.")
    except UnicodeDecodeError as error:
        raise ValueError(
            f"Cannot load {path}: it is not UTF-8 text, as a model file is ({error})."
        ) from error
    except ValueError as error:
        raise ValueError(f"Cannot load {path}: {error}") from None
    return _ESTIMATORS[name]._around(fitted)
