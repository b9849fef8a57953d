"""Reads the single-cell model files of pytorch-bsf: a ZIP of `model.json` and `coefficients.npy`."""

from __future__ import annotations

import io
import json
import math
import zipfile
import zlib
from tokenize import TokenError
from typing import Any

import numpy as np

from .._reading.containers import Array
from ._models import BezierModel
from ._space import BezierSpace

# The most bytes that each member may unpack to.
_LIMITS = {"model.json": 32 * 2**20, "coefficients.npy": 256 * 2**20}
_DTYPES = {"torch.float64": np.float64, "torch.float32": np.float32, "torch.float16": np.float16}
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    KeyError,
    TypeError,
    RuntimeError,
    OSError,
    SyntaxError,
    TokenError,
)


def _unpack(archive: zipfile.ZipFile, name: str) -> bytes:
    member = archive.getinfo(name)
    if member.file_size > _LIMITS[name]:
        raise ValueError(f"{name} unpacks to {member.file_size} bytes, over the limit of {_LIMITS[name]}.")
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise ValueError(f"{name} is neither stored nor deflated.")
    with archive.open(member) as file:
        # Asking for the declared size, not for all, bounds what a false header can make us unpack.
        return file.read(member.file_size)


def _array(data: bytes, dtype: Any) -> Array:
    file = io.BytesIO(data)
    npy = np.lib.format
    read_header = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
    shape, fortran_order, stored = read_header(file)
    if dtype not in _DTYPES or stored.type is not _DTYPES[dtype]:
        raise ValueError(f"Its dtype is {dtype!r}, and its coefficients are {stored}.")
    if math.prod(shape) * stored.itemsize != len(data) - file.tell():
        raise ValueError(f"coefficients.npy does not hold an array of shape {shape}.")
    return np.frombuffer(data, stored, offset=file.tell()).reshape(shape, order="F" if fortran_order else "C")


def _model(description: dict[str, Any], coefficients: bytes) -> BezierModel:
    if description["schema_version"] != 1:
        raise ValueError(f"Its schema_version is {description['schema_version']!r}, and only 1 is known.")
    stored = description["space"]
    if len(stored["cells"]) != 1 or stored["topology"] != []:
        raise ValueError(
            "Its domain is glued from several cells or has a topology. Only one cell is supported."
        )
    cell = stored["cells"][0]
    space = BezierSpace.simploid(cell["dimensions"], degree=cell["degree"])
    model = BezierModel(space, _array(coefficients, description["dtype"]))
    controls = list(range(space.n_controls))
    if (stored["n_controls"], cell["controls"], stored["main_cells"]) != (len(controls), controls, [0]):
        raise ValueError(f"Its lists of controls and cells do not suit {space}.")
    if len(stored["edges"]) != space._native.edge_count or stored["edges"] != space.adjacency().tolist():
        raise ValueError(f"Its edges do not suit {space}.")
    return model


def read_archive(content: bytes) -> BezierModel:
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            if sorted(archive.namelist()) != sorted(_LIMITS):
                raise ValueError(f"A pytorch-bsf file has exactly the members {' and '.join(_LIMITS)}.")
            return _model(json.loads(_unpack(archive, "model.json")), _unpack(archive, "coefficients.npy"))
    except _DAMAGE as error:
        raise ValueError(f"The pytorch-bsf file is damaged or lacks a field ({error!r}).") from error
