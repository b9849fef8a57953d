"""The progress bar of `verbose=True`."""

from __future__ import annotations

from functools import partial
from typing import Any

# The steps into which the bar is divided.
_STEPS = 1000


class ProgressBar:
    """Appears when first told of progress, so that quick fits print nothing."""

    def __init__(self, label: str) -> None:
        try:
            from tqdm.auto import tqdm
        except ImportError as error:
            raise ImportError("verbose=True needs tqdm. Run `pip install tqdm`.") from error
        layout = "{l_bar}{bar}| {elapsed}<{remaining}"
        self._open = partial(tqdm, desc=label, total=_STEPS, bar_format=layout)
        self._bar: Any = None

    def __call__(self, share: float) -> None:
        if self._bar is None:
            self._bar = self._open()
        self._bar.update(max(int(_STEPS * share) - self._bar.n, 0))

    def close(self, finished: bool) -> None:
        if self._bar is not None:
            if finished:
                self(1.0)
            self._bar.close()
