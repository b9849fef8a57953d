"""A model as an ONNX graph. The core makes the nodes, and this module names and types them."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import _core
from .._estimator.base import fitted_of
from .._estimator.fitted import Fitted
from .._reading import check
from .._reading.containers import Array, columns_in, shape

if TYPE_CHECKING:
    from onnx import ModelProto

_MATRIX = "X"
_ROWS = "rows"
_OPERATOR_SET, _ML_DOMAIN, _ML_OPERATOR_SET, _IR_VERSION = 17, "ai.onnx.ml", 2, 8
_TEXT_KINDS = ("levels", "ignored")


def _onnx() -> Any:
    try:
        import onnx
    except ImportError as error:
        raise ImportError("to_onnx needs the onnx package. Run `pip install onnx`.") from error
    return onnx


def _input_names(fitted: Fitted) -> tuple[str, ...]:
    names = (_MATRIX,) if fitted.takes_numbers else fitted.labels()
    if len(set(names)) < len(names) or "" in names:
        raise ValueError(
            "A column's name is empty or repeated, which ONNX does not allow. Rename it and fit again."
        )
    return names


def _nodes(graph: _core.OnnxGraph, name: Callable[[int], str]) -> list[Any]:
    helper, nodes = _onnx().helper, []
    for node in graph["nodes"]:
        attributes, domain = node["attributes"], _ML_DOMAIN if node["operator"] == "LabelEncoder" else None
        if body := attributes.get("body"):
            ends = (
                [_tensor(name(tensor), [None, None]) for tensor in body[side]]
                for side in ("inputs", "outputs")
            )
            attributes = {**attributes, "body": helper.make_graph(_nodes(body, name), "block", *ends)}
        nodes.append(
            helper.make_node(
                node["operator"],
                list(map(name, node["inputs"])),
                [name(node["output"])],
                domain=domain,
                **attributes,
            )
        )
    return nodes


def _tensors_read(nodes: Iterable[Any]) -> set[str]:
    """By these nodes, and by the graphs inside them."""
    read: set[str] = set()
    for node in nodes:
        read.update(node.input, *(_tensors_read(attribute.g.node) for attribute in node.attribute))
    return read


def _tensor(name: str, dimensions: list[Any], is_text: bool = False) -> Any:
    onnx = _onnx()
    return onnx.helper.make_tensor_value_info(
        name, onnx.TensorProto.STRING if is_text else onnx.TensorProto.DOUBLE, dimensions
    )


def to_onnx(model: Any, *, coverage: float | None = None) -> ModelProto:
    """The model as an ONNX graph in float64. Save it with `onnx.save`.

    A model of numbers has one input, the matrix `X`. A model of a raw table has one input of shape (n,) for
    each column, under its name: text for levels, and float64 otherwise. Times are seconds since 1970 in UTC.
    A gap is NaN or the empty text. `onnx_inputs` turns a table into these inputs.

    The first output is `prediction`. With `coverage`, the second is `interval`. They have the shapes of
    `predict` and `predict_interval`.

    >>> from eikg import EIKGPolynomialRegressor, export
    >>> graph = export.to_onnx(EIKGPolynomialRegressor().fit([[0], [1], [2], [3]], [1, 2, 5, 10])).graph
    >>> graph.input[0].name, graph.output[0].name
    ('X', 'prediction')
    """
    fitted, onnx = fitted_of(model), _onnx()
    helper, names, kinds = onnx.helper, _input_names(fitted), fitted.kinds or []
    ignored = None if fitted.takes_numbers else [j for j, kind in enumerate(kinds) if kind == "ignored"]
    parts = _core.onnx(
        fitted.model, None if coverage is None else check.non_negative("coverage", coverage), ignored
    )
    given = dict(zip(parts["graph"]["inputs"], names))

    def unused(name: str) -> str:
        return unused(f"{name}_") if name in names else name

    def name(tensor: int) -> str:
        return given.get(tensor) or unused(f"t{tensor}")

    if fitted.takes_numbers:
        inputs = [_tensor(_MATRIX, [_ROWS, fitted.width])]
    else:
        inputs = [_tensor(column, [_ROWS], kind in _TEXT_KINDS) for column, kind in zip(names, kinds)]
    nodes, outputs = _nodes(parts["graph"], name), []
    constants = {name(tensor): values.reshape(size) for tensor, size, values in parts["constants"]}
    # The core's one output has the targets' predictions, then their lower ends, and then their upper ends.
    places = np.arange(3 * fitted.model.outputs, dtype=np.int64).reshape(3, *fitted.target_axis)
    results = {"prediction": np.asarray(places[0])}
    if coverage is not None:
        results["interval"] = places[1:]
    for output, picked in results.items():
        constants[picks := unused(f"{output}_columns")] = picked
        nodes.append(
            helper.make_node("Gather", [name(parts["graph"]["outputs"][0]), picks], [unused(output)], axis=1)
        )
        outputs.append(_tensor(unused(output), [_ROWS, *picked.shape]))
    # ONNX Runtime warns of a constant that nothing reads.
    read = _tensors_read(nodes)
    stored = [onnx.numpy_helper.from_array(values, key) for key, values in constants.items() if key in read]
    sets = [helper.make_opsetid("", _OPERATOR_SET)]
    if "levels" in kinds:
        sets.append(helper.make_opsetid(_ML_DOMAIN, _ML_OPERATOR_SET))
    graph = helper.make_graph(nodes, type(model).__name__, inputs, outputs, stored)
    built: ModelProto = helper.make_model(
        graph,
        opset_imports=sets,
        ir_version=_IR_VERSION,
        producer_name="eikg",
        producer_version=_core.__version__,
    )
    return built


def onnx_inputs(model: Any, X: Any) -> dict[str, Array]:
    """The table `X` as the inputs of `to_onnx(model)`, for `onnxruntime.InferenceSession.run`.

    >>> from eikg import EIKGPolynomialRegressor, export
    >>> export.onnx_inputs(EIKGPolynomialRegressor().fit([[0], [1], [2], [3]], [1, 2, 5, 10]), [[4]])
    {'X': array([[4.]])}
    """
    fitted = fitted_of(model)
    table = model._read(fitted, X)[0]
    columns = columns_in(table["values"] if isinstance(table, dict) else table)
    if fitted.takes_numbers:
        return {_MATRIX: np.column_stack(columns).astype(np.float64, copy=False)}

    def read(j: int, kind: str) -> Array:
        if kind not in _TEXT_KINDS:
            return np.ascontiguousarray(columns[j], np.float64)
        if kind == "ignored":
            return np.full(shape(table)[0], "", object)
        known = fitted.model.levels(j) or ()
        gap = next((text for text in _core.onnx_gap_texts() if text not in known), "")
        texts = np.array([*(table["levels"][j] or ()), gap], object)
        return texts[np.where(columns[j] >= 0, columns[j], -1).astype(np.intp)]

    return {
        name: read(j, kind) for j, (name, kind) in enumerate(zip(_input_names(fitted), fitted.kinds or ()))
    }
