"""How one call of the core is to run."""

from __future__ import annotations

from collections.abc import Sequence

from . import _core


def core_context(threads: int | None = None, names: Sequence[str] | None = None) -> _core.Context:
    """For a call with no progress bar. None takes the usual threads, and `names` go into errors."""
    return {"threads": threads, "names": names, "progress": None}
