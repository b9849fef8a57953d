"""The model files of every released version."""

import json
from pathlib import Path

import numpy as np
from eikg.io import load_model

FIXTURES = Path(__file__).parent / "fixtures"
SAVED = json.loads((FIXTURES / "predictions.json").read_text())


def saved_estimators():
    """Each estimator, with some rows for it."""
    models = ((load_model(FIXTURES / f"{name}.json"), np.array(case["rows"])) for name, case in SAVED.items())
    return [(model, rows) for model, rows in models if hasattr(model, "predict")]
