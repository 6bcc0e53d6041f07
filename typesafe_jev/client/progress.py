"""Telling the caller how far a batch or a split has come."""

import sys
from collections.abc import Callable
from typing import TypeAlias

from ..errors import ConfigurationError
from . import clock

Progress: TypeAlias = Callable[[int, int | None], object]

_CELLS = 24
_SECONDS_BETWEEN_DRAWS = 0.1


class ProgressReporter:
    """Calls the caller's function or, given True, draws a bar if standard error is a terminal."""

    def __init__(self, progress: Progress | bool | None) -> None:
        if progress and progress is not True and not callable(progress):
            raise ConfigurationError("progress is True or a function of the finished count and the total.")
        self._callback = progress if callable(progress) else None
        self._terminal = sys.stderr if progress is True and sys.stderr and sys.stderr.isatty() else None
        self._started = self._next_draw = clock.now()
        self._latest: tuple[int, int | None] | None = None

    def update(self, finished: int, total: int | None) -> None:
        if self._callback:
            self._callback(finished, total)
        elif self._terminal:
            self._latest = finished, total
            if clock.now() >= self._next_draw:
                self._draw(end="")

    def close(self) -> None:
        self._draw(end="\n")
        self._latest = None

    def _draw(self, end: str) -> None:
        if self._latest is None:
            return
        finished, total = self._latest
        now = clock.now()
        self._next_draw = now + _SECONDS_BETWEEN_DRAWS
        count = f"{finished:,} done"
        if total:
            count = f"[{'#' * (_CELLS * finished // total):.<{_CELLS}}] {finished:,}/{total:,}"
        try:
            print(f"\r{count} in {now - self._started:.0f} s", end=end, file=self._terminal, flush=True)
        except (OSError, ValueError):  # A terminal that has gone must not stop the job.
            self._terminal = self._latest = None
