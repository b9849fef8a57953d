"""Names for a formula's inputs. A column's name is the user's text, and must never become code."""

from __future__ import annotations

import keyword
import math
import unicodedata
from collections import Counter

from .. import _core
from .._reading.containers import Names

_RESERVED = {"y", "min", "max", "math", *dir(math), *keyword.kwlist}


def _is_safe(name: str) -> bool:
    # Python folds identifiers to NFKC, so a name that changes under it would not be found.
    plain = name.isidentifier() and unicodedata.normalize("NFKC", name) == name
    return plain and name not in _RESERVED and not name.startswith("__")


def formula(model: _core.Model, names: Names) -> str:
    inputs = [f"x{j}" for j in range(model.width)]
    if names is None:
        return f"# x0, x1, ... are the columns of X, in order.\n{model.formula(inputs)}"
    uses = Counter(names)
    mixed = [name if uses[name] == 1 and _is_safe(name) else other for name, other in zip(names, inputs)]
    if len(set(mixed)) == len(mixed):
        inputs = mixed
    legend = "".join(f"#   {ours} = {name!r}\n" for ours, name in zip(inputs, names) if ours != name)
    # Python reads "coding:" in a file's first two lines as its encoding, so no name may stand there.
    return (f"# Columns that go by other names here:\n#\n{legend}" if legend else "") + model.formula(inputs)
