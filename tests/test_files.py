"""Saving respects the file that is there, and the package carries the files that it needs."""

import os
import re
import stat
from fnmatch import fnmatch
from pathlib import Path

import eikg
import pytest
from eikg.io import load_model, save_model

MODEL = eikg.EIKGPolynomialRegressor().fit([[0], [1], [2], [3]], [1, 2, 5, 10])
as_root = pytest.mark.skipif(
    getattr(os, "geteuid", lambda: 1)() != 0, reason="only root can give a file away"
)


@pytest.fixture
def old(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("model.json").write_text("old")
    return Path("model.json")


def test_a_read_only_file_is_left_alone(old):
    old.chmod(0o444)
    with pytest.raises(PermissionError, match=r"save to model\.json: it is read-only"):
        save_model(old, MODEL)
    assert (old.read_text(), os.listdir()) == ("old", ["model.json"])


@as_root
@pytest.mark.parametrize("may_give_away", [True, False])
def test_the_owner_and_mode_are_kept(old, monkeypatch, may_give_away):
    def refuse(*_):
        raise PermissionError

    os.chown(old, 1234, 5678)
    old.chmod(0o660)
    if not may_give_away:
        monkeypatch.setattr(os, "chown", refuse)
    save_model(old, MODEL)
    new = old.stat()
    assert (new.st_uid, new.st_gid, stat.S_IMODE(new.st_mode)) == (1234, 5678, 0o660)
    assert (load_model(old).degree_, os.listdir()) == (2, ["model.json"])


def test_errors_name_the_path_as_it_was_given(old, monkeypatch):
    def refuse(source, target):
        raise PermissionError(13, "Permission denied", source)

    monkeypatch.setattr(os, "replace", refuse)
    for path, error in (
        ("model.json", PermissionError),
        ("no/model.json", FileNotFoundError),
        (".", ValueError),
    ):
        with pytest.raises(error, match=f"Cannot save to {path}: ") as caught:
            save_model(path, MODEL)
        assert ".tmp" not in str(caught.value)
    assert os.listdir() == ["model.json"]


def test_lapack_is_packed_under_the_name_of_every_platform():
    assert list(Path(eikg.__file__).with_name("_lib").glob("*scipy_openblas*"))
    project = (Path(__file__).parents[1] / "pyproject.toml").read_text("utf-8")
    patterns = re.findall(r'path = "(.*?)", from = "out-dir"', project)
    for name in ("libscipy_openblas.so", "libscipy_openblas.dylib", "scipy_openblas.dll", "libgfortran.so.5"):
        assert any(fnmatch(name, pattern) for pattern in patterns)


def test_the_state_of_an_eikgpolynomial_fit_is_refused():
    with pytest.raises(ValueError, match="fitted by eikgpolynomial"):
        eikg.EIKGPolynomialRegressor().__setstate__({"scale": False, "is_fitted_": True, "beta_": [1.0]})
