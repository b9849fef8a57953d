"""Checks of single arguments. Each returns the value in the form that the core takes."""

from __future__ import annotations

import math
import os
import sys
from collections.abc import Sequence
from numbers import Real
from typing import Any, TypeGuard

import numpy as np

# Six bytes stay exact in any reader of JSON.
_DRAWN_SEED_BYTES = 6
_MAX_SEED = 2**128
_CORE_SEED_BYTES = 8


def is_integer(value: Any) -> bool:
    return isinstance(value, (int, np.integer)) and not isinstance(value, (bool, np.timedelta64))


def is_sequence(value: Any) -> TypeGuard[Sequence[Any]]:
    if isinstance(value, np.ndarray):
        return value.ndim > 0
    return isinstance(value, Sequence) and not isinstance(value, (str, bytes))


def integer(name: str, value: Any, least: int = 1, limit: int = sys.maxsize) -> int:
    if not (type(value) is int or is_integer(value)) or value < least:
        raise ValueError(f"{name} must be >= {least} and an integer, got {value!r}.")
    if value > limit:
        raise ValueError(f"{name}={value} exceeds the limit of {limit}. Lower it.")
    return int(value)


def flag(name: str, value: Any) -> bool:
    if type(value) is bool:
        return value
    if isinstance(value, np.bool_):
        return bool(value)
    raise ValueError(f"{name} must be a bool (True or False), got {value!r}.")


def non_negative(name: str, value: Any) -> float:
    if type(value) is float and 0 <= value < math.inf:
        return value
    number: Any = value.item() if isinstance(value, np.generic) else value
    if (
        isinstance(number, bool)
        or not isinstance(number, Real)
        or number < 0
        or not number <= sys.float_info.max
    ):
        raise ValueError(f"{name} must be a finite number >= 0, got {value!r}.")
    return float(number)


def choice(name: str, value: Any, allowed: tuple[str, ...]) -> str:
    if not isinstance(value, str) or value not in allowed:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, allowed))}, got {value!r}.")
    return value


def verbosity(value: Any) -> bool:
    if not (isinstance(value, (bool, np.bool_)) or is_integer(value)):
        raise ValueError(f"verbose must be a bool (True or False) or an integer, got {value!r}.")
    return bool(value > 0)


def is_generator(value: Any) -> bool:
    if value is None or type(value) is int:
        return False
    return isinstance(value, (np.random.RandomState, np.random.Generator))


def seed(name: str, value: Any) -> int | None:
    """A generator gives a seed, and moves on."""
    if is_generator(value):
        return int.from_bytes(value.bytes(_DRAWN_SEED_BYTES), "little")
    return None if value is None else integer(name, value, 0, _MAX_SEED)


def core_seed(value: int | None) -> int:
    """A seed for the core: a new one for None."""
    if value is None:
        return int.from_bytes(os.urandom(_CORE_SEED_BYTES), "little")
    return value % (1 << 8 * _CORE_SEED_BYTES)


def result_type(value: Any) -> type[np.floating[Any]]:
    if value is np.float64:
        return np.float64
    try:
        if value is not None and (kind := np.dtype(value).type) in (np.float32, np.float64):
            return np.float32 if kind is np.float32 else np.float64
    except (TypeError, ValueError, SyntaxError):
        pass
    raise ValueError(f"dtype must be np.float32 or np.float64, got {value!r}.")


def threads(n_jobs: Any) -> int | None:
    if n_jobs is None:
        return None
    if not is_integer(n_jobs) or n_jobs == 0:
        raise ValueError(
            f"n_jobs must be None or an integer other than 0 (-1 for all cores), got {n_jobs!r}."
        )
    cores = os.cpu_count() or 1
    return min(int(n_jobs), cores) if n_jobs > 0 else max(cores + 1 + int(n_jobs), 1)
