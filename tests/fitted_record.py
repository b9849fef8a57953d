"""Everything that a user can read from a fitted model, as JSON holds it."""

import pickle

import numpy as np
import pytest
from eikg.io import load_model


def read(file):
    if b"numpy._core" in file.read_bytes():
        pytest.importorskip("numpy._core", reason="NumPy 1.24 cannot read the pickles of NumPy 2's arrays")
    return pickle.loads(file.read_bytes()) if file.suffix == ".pickle" else load_model(file)


def plain(value):
    if hasattr(value, "get_params"):
        names = [name for name in dir(type(value)) if name[0] != "_" == name[-1] and hasattr(value, name)]
        return {name: plain(getattr(value, name)) for name in names}
    if hasattr(value, "coefficients"):
        space = value.space
        return plain(
            {
                "space": [space.dimensions, space.degrees],
                "coefficients": value.coefficients,
                "evidence": value.evidence,
            }
        )
    if hasattr(value, "models"):
        return plain({"models": value.models, "evidence": value.evidence})
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, (list, tuple, np.ndarray)):
        return [plain(item) for item in value]
    return value.item() if isinstance(value, np.generic) else value


def record(model, rows):
    rows = np.array(rows)
    found = {
        "attributes": plain(model),
        "predictions": plain((model if callable(model) else model.predict)(rows)),
    }
    if hasattr(model, "predict_interval"):
        found["intervals"] = [plain(model.predict_interval(rows, coverage)) for coverage in (0.5, 0.9)]
    return found
