"""Saved models come back whole, and damaged files raise ValueError."""

import json
import os
import pickle
import random
import struct
import zlib
from pathlib import Path

import eikg
import numpy as np
import pytest
from conftest import WITH_FORMULA
from eikg.io import load_model, save_model
from numpy.testing import assert_allclose, assert_array_equal, assert_equal
from oracle import sample, splits

X, y = sample(200, 4)
FIXTURES = Path(__file__).parent / "fixtures"


def attributes(model):
    """Every fitted attribute that is not per row, with inner estimators unpacked."""
    if isinstance(model, (list, tuple)):
        return [attributes(item) for item in model]
    if not hasattr(model, "get_params"):
        return model
    names = [name for name in dir(type(model)) if name[0] != "_" == name[-1] and name != "oof_predictions_"]
    return {name: attributes(getattr(model, name, None)) for name in names}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.json"


def test_round_trip(make, path):
    model = make(n_jobs=np.int8(1)).fit(np.rec.fromarrays(X.T, names=['a"', "é\n", "😀", "\\"]), y)
    save_model(path, model)
    loaded = load_model(str(path))
    assert (type(loaded), loaded.get_params()) == (make, model.get_params())
    assert_array_equal(loaded.predict(5 * X), model.predict(5 * X))
    assert_equal(attributes(loaded), attributes(model))
    assert make not in WITH_FORMULA or loaded.formula() == model.formula()
    assert not hasattr(loaded, "oof_predictions_")
    if hasattr(model, "predict_interval"):
        assert_array_equal(loaded.predict_interval(X, 0.8), model.predict_interval(X, 0.8))
    first = path.read_bytes()
    save_model(path, loaded)
    assert path.read_bytes() == first
    assert os.listdir(path.parent) == ["model.json"]


def test_a_splitter_is_saved_as_a_description(make_search, path):
    features, target = sample(20_000, 4)
    save_model(path, make_search(cv=splits(20_000, 3), random_state=2**70, dtype="f4").fit(features, target))
    assert path.stat().st_size < 40_000
    loaded = load_model(path)
    assert (loaded.cv, loaded.random_state, loaded.predict(X).dtype) == (3, 2**70, np.float32)
    save_model(path, loaded)
    assert json.loads(path.read_text())["content"]["parameters"]["cv"] == {
        "splitter": "(train, test) pairs",
        "n_splits": 3,
    }


def test_infinite_scores_survive(path):
    dirty = X.copy()
    dirty[3, 1] = 1e60
    model = eikg.EIKGPolynomialRegressorCV().fit(dirty, y)
    save_model(path, model)
    assert -np.inf in model.cv_scores_
    assert load_model(path).cv_scores_ == model.cv_scores_
    json.loads(path.read_text(), parse_constant=pytest.fail)


@pytest.mark.parametrize(
    "file",
    [file for file in sorted(FIXTURES.glob("v*/*")) if "-" not in file.stem],
    ids=lambda file: f"{file.parent.name}/{file.name}",
)
def test_files_of_every_version_still_load(file):
    """The pickles with a hyphen in their name have their results elsewhere: see test_old_releases.py."""
    expected = json.loads((FIXTURES / "predictions.json").read_text())[f"{file.parent.name}/{file.stem}"]
    model = pickle.loads(file.read_bytes()) if file.suffix == ".pickle" else load_model(file)
    predict = model if callable(model) else model.predict
    assert_allclose(np.ravel(predict(np.array(expected["rows"]))), expected["values"], rtol=1e-12)


def test_reformatting_is_no_edit(path):
    model = eikg.DeepPolyNetwork().fit(X, y)
    save_model(path, model)
    path.write_text(
        json.dumps(json.loads(path.read_text()), indent=2, sort_keys=True), "utf-8-sig", newline="\r\n"
    )
    assert_array_equal(load_model(path).predict(X), model.predict(X))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda text: text[:-40], "truncated"),
        (lambda text: b"", "truncated"),
        (lambda text: text.replace(b'"degree":2', b'"degree":3'), "edited"),
        (lambda text: text.replace(b'"version":2', b'"version":99'), "version 99.*Upgrade"),
        (lambda text: b'{"a": 1}', "not an eikg model"),
        (lambda text: b"[" * 100_000, "not valid JSON"),
        (lambda text: pickle.dumps(1), "not UTF-8"),
    ],
)
def test_damage_is_named(path, change, cause):
    save_model(path, eikg.EIKGPolynomialRegressor().fit(X, y))
    path.write_bytes(change(path.read_bytes()))
    with pytest.raises(ValueError, match=cause):
        load_model(path)


def hashed_bytes(value):
    """The checksum's input, written from docs/file-format.md."""
    if value is None or isinstance(value, bool):
        return struct.pack("<cQ", b"0" if value is None else b"b", bool(value))
    if isinstance(value, (int, float)):
        return struct.pack("<cd", b"n", value + 0.0)
    if isinstance(value, str):
        return struct.pack("<cQ", b"s", len(value.encode())) + value.encode()
    if isinstance(value, list):
        return struct.pack("<cQ", b"a", len(value)) + b"".join(map(hashed_bytes, value))
    members = (hashed_bytes(key) + hashed_bytes(value[key]) for key in sorted(value))
    return struct.pack("<cQ", b"o", len(value)) + b"".join(members)


def mutate(value, rng):
    if isinstance(value, (dict, list)) and value and rng.random() < 0.9:
        key = rng.choice(list(value) if isinstance(value, dict) else range(len(value)))
        key = "model" if isinstance(value, dict) and "model" in value and rng.random() < 0.7 else key
        value[key] = mutate(value[key], rng)
        return value
    if isinstance(value, list) and rng.random() < 0.7:
        return rng.choice([[], value[1:], value + value[:1]])
    return rng.choice([0, 1, 2, 3, 101, -1, 2**63, 1e308, 0.5, None, "nan", "x", [], {}, True])


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("file", sorted(FIXTURES.glob("v1/*.json")), ids=lambda file: file.stem)
def test_fuzzed_files_raise_or_work(file, path):
    """The checksum is mended after each change, so that the checks behind it are reached."""
    rng, original, outcomes = random.Random(0), file.read_text(), set()
    rows = np.array(json.loads((FIXTURES / "predictions.json").read_text())[f"v1/{file.stem}"]["rows"])
    for _ in range(int(os.environ.get("EIKG_FUZZ_RUNS", 400))):
        document = json.loads(original)
        document["content"] = mutate(document["content"], rng)
        document["checksum"] = f"{zlib.crc32(hashed_bytes(document['content'])):08x}"
        path.write_text(json.dumps(document))
        try:
            model = load_model(path)
            if callable(model):
                model(rows)
            else:
                attributes(model), model.predict(rows), model.formula(), pickle.dumps(model)
            outcomes.add("works")
        except (ValueError, FloatingPointError) as error:
            assert "checksum" not in str(error)
            outcomes.add("refused")
    assert outcomes == {"works", "refused"}


def test_a_failed_save_keeps_the_old_file(path, monkeypatch):
    save_model(path, eikg.EIKGPolynomialRegressor().fit(X, y))
    before = path.read_bytes()

    def full_disk(_):
        raise OSError("no space")

    monkeypatch.setattr(os, "fsync", full_disk)
    for model, error in [
        (eikg.DeepPolyNetwork().fit(X, y), "no space"),
        (eikg.DeepPolyNetwork(), "not fitted"),
        ([], "needs a model"),
    ]:
        with pytest.raises((OSError, ValueError, TypeError), match=error):
            save_model(path, model)
    assert (path.read_bytes(), os.listdir(path.parent)) == (before, ["model.json"])


def test_a_subclass_pickles_but_is_not_saved_as_its_parent(path):
    model = Exponential().fit(X, y)
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict(X), model.predict(X))
    with pytest.raises(TypeError, match="subclass"):
        save_model(path, model)


class Exponential(eikg.EIKGPolynomialRegressor):
    def predict(self, X):
        return np.exp(super().predict(X))
