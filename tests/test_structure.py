"""Imports point one way, and Python takes its limits from the core."""

import ast
import graphlib
import importlib.util
from pathlib import Path

import eikg
import numpy as np
import pytest
from eikg import _core

ROOT = Path(eikg.__file__).parent
FLOORS = ["_reading", "_drivers", "_estimator"]


def imports():
    """What each module imports, counting imports inside functions and those for type checkers."""
    files = {
        ".".join(("eikg", *file.relative_to(ROOT).with_suffix("").parts)): file for file in ROOT.rglob("*.py")
    }
    graph = {name.removesuffix(".__init__"): set() for name in files}
    for name, file in files.items():
        for node in ast.walk(ast.parse(file.read_text("utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.level:
                base = importlib.util.resolve_name(
                    "." * node.level + (node.module or ""), name.rpartition(".")[0]
                )
                for alias in node.names:
                    target = f"{base}.{alias.name}"
                    graph[name.removesuffix(".__init__")].add(
                        target if target in graph or alias.name == "_core" else base
                    )
    return graph


def test_no_import_cycles():
    graphlib.TopologicalSorter(imports()).prepare()


@pytest.mark.parametrize("floor", FLOORS)
def test_a_private_package_uses_only_those_before_it(floor):
    allowed = {"_core", "_context", "_sklearn", "_warnings", *FLOORS[: FLOORS.index(floor) + 1]}
    for name, used in imports().items():
        if name.startswith(f"eikg.{floor}."):
            assert {other.split(".")[1] for other in used} <= allowed, name


@pytest.mark.parametrize(("name", "limit"), [("degree", _core.MAX_DEGREE), ("n_layers", _core.MAX_LAYERS)])
def test_limits_come_from_the_core(name, limit):
    with pytest.raises(ValueError, match=f"{name}={limit + 1} exceeds the limit of {limit}"):
        eikg.DeepPolyNetwork(**{name: limit + 1}).fit([[0], [1]], [0, 1])


def test_one_feature_points_to_the_degree_search():
    with pytest.raises(ValueError, match=r"n_features=1.*use EIKGPolynomialRegressorCV"):
        eikg.CombinatorialPolynomialNetwork().fit(np.arange(20)[:, None], np.arange(20))


def test_numpy_booleans_cross_into_the_core():
    flags = {"fit_intercept": False, "scale": False, "scale_y": True, "normalize_latent": False}
    X, y = np.arange(9.0)[:, None], np.arange(9.0) ** 2
    plain = eikg.EIKGPolynomialRegressor(**flags).fit(X, y)
    wrapped = eikg.EIKGPolynomialRegressor(**{name: np.bool_(flag) for name, flag in flags.items()}).fit(X, y)
    assert wrapped.alpha_.tolist() == plain.alpha_.tolist()
