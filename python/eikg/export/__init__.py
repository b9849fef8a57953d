"""A fitted model in forms that run without Python, with the encoding of its raw columns included."""

from ._onnx import onnx_inputs, to_onnx
from ._sql import to_sql

__all__ = ["onnx_inputs", "to_onnx", "to_sql"]
