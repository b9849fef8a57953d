"""Models are saved to, and loaded from, any file object."""

import gzip
import io
import tempfile

import eikg
import numpy as np
import pytest
from eikg.io import load_model, save_model
from numpy.testing import assert_array_equal
from test_bezier import write_archive

X = np.array([(0.0,), (1.0,), (2.0,), (3.0,)], dtype=[("größe 温度 🌡", float)])
MODEL = eikg.EIKGPolynomialRegressor().fit(X, [1, 2, 5, 10])


class Pipe(io.RawIOBase):
    """It cannot seek, and moves only a few bytes at a time."""

    def __init__(self, content=b""):
        self.content = content

    def write(self, data):
        self.content += data[:50]
        return len(data[:50])

    def readinto(self, buffer):
        part, self.content = self.content[:50], self.content[50:]
        buffer[: len(part)] = part
        return len(part)


def assert_same(loaded):
    assert_array_equal(loaded.predict(X), MODEL.predict(X))
    assert tuple(loaded.feature_names_in_) == X.dtype.names


@pytest.mark.parametrize(
    "opener", [io.StringIO, io.BytesIO, tempfile.NamedTemporaryFile, tempfile.SpooledTemporaryFile]
)
def test_round_trip(opener):
    with opener() as file:
        save_model(file, MODEL)
        with pytest.raises(ValueError, match=r"empty.*seek\(0\)"):
            load_model(file)
        file.seek(0)
        assert_same(load_model(file))
        assert not file.closed


def test_a_stream_that_cannot_seek_carries_the_bytes_of_a_file(tmp_path):
    save_model(pipe := Pipe(), MODEL)
    save_model(tmp_path / "model.json", MODEL)
    assert pipe.content == (tmp_path / "model.json").read_bytes()
    assert_same(load_model(pipe))


def test_any_encoding_and_compression(tmp_path):
    with open(tmp_path / "model.json", "w", encoding="latin-1") as file:
        save_model(file, MODEL)
    assert_same(load_model(tmp_path / "model.json"))
    with gzip.open(tmp_path / "model.gz", "wb") as file:
        save_model(file, MODEL)
    with gzip.open(tmp_path / "model.gz") as file:
        assert_same(load_model(file))


def test_archives_of_pytorch_bsf(tmp_path):
    controls = np.arange(24.0).reshape(12, 2)
    path = write_archive(tmp_path / "model.pt", controls)
    assert_array_equal(load_model(Pipe(path.read_bytes())).coefficients, controls)
    with open(path, encoding="utf-8") as file, pytest.raises(ValueError, match=r"model\.pt.*binary mode"):
        load_model(file)
