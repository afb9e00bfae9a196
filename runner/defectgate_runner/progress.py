"""How long work tells its caller where it is."""

import sys
import time
from typing import Protocol

_SECONDS_BETWEEN_LINES = 5


class Progress(Protocol):
    def __call__(self, activity: str, done: int = 0, total: int | None = None) -> None: ...


def silent(activity: str, done: int = 0, total: int | None = None) -> None:
    """The Progress of a caller that shows none."""


class ProgressLines:
    """For a log, which has no cursor to move."""

    def __init__(self) -> None:
        self._activity, self._shown_at = "", 0.0

    def __call__(self, activity: str, done: int = 0, total: int | None = None) -> None:
        if activity != self._activity or time.monotonic() - self._shown_at > _SECONDS_BETWEEN_LINES:
            self._activity, self._shown_at = activity, time.monotonic()
            print(f"{activity}: {done:,} of {total:,}" if total else activity, file=sys.stderr, flush=True)
