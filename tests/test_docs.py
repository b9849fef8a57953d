"""The examples in the docs, the docstrings and the examples folder run."""

import doctest
import importlib
import pkgutil
import re
import runpy
from pathlib import Path

import eikg
import pytest

pyplot = pytest.importorskip("matplotlib.pyplot")
ROOT = Path(__file__).parents[1]
PAGES = [
    page
    for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))
    if "```python" in page.read_text("utf-8")
]


@pytest.fixture(autouse=True)
def scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.argv", ["example"])
    yield
    pyplot.close("all")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page(page):
    scope = {}
    for block in re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.S):
        exec(compile(block, str(page), "exec"), scope)


@pytest.mark.parametrize("script", sorted(ROOT.glob("examples/*.py")), ids=lambda script: script.name)
def test_example(script, capsys):
    runpy.run_path(str(script), run_name="__main__")
    assert capsys.readouterr().out


def test_docstrings():
    names = [
        module.name for module in pkgutil.walk_packages(eikg.__path__, "eikg.") if "._" not in module.name
    ]
    results = [doctest.testmod(importlib.import_module(name)) for name in names]
    assert sum(result.attempted for result in results) > 10
    assert sum(result.failed for result in results) == 0


@pytest.mark.parametrize("module", ["explain", "export", "io", "metrics", "plot"])
def test_every_function_has_an_example_that_runs_alone(module, tmp_path):
    for name in filter(str.islower, getattr(eikg, module).__all__):
        text = getattr(getattr(eikg, module), name).__doc__
        example = doctest.DocTestParser().get_doctest(text, {}, name, None, 0)
        assert any(f"{name}(" in line.source for line in example.examples), name
        assert doctest.DocTestRunner().run(example).failed == 0
    assert not list(tmp_path.iterdir())
