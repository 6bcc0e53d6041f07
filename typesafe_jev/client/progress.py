"""Telling the caller how far a batch or a split has come."""

import sys
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, TypeAlias

from ..errors import ConfigurationError
from ..support.locks import IMPORT_LOCK

if TYPE_CHECKING:
    from .progress_bar import Bar

Progress: TypeAlias = Callable[[int, int | None], object]

# In a notebook, standard error is no terminal, but an object from one of these packages.
_NOTEBOOK_KERNELS = ("ipykernel", "marimo", "pyodide_kernel")


class ProgressReporter:
    """Calls the caller's function or, given True, draws a bar in a terminal or a notebook."""

    def __init__(self, progress: Progress | bool | None) -> None:
        if progress and progress is not True and not callable(progress):
            raise ConfigurationError("progress is True or a function of the finished count and the total.")
        self._callback = progress if callable(progress) else None
        self._draws = progress is True and _someone_is_watching()
        self._bar: Bar | None = None

    def start(self, total: int | None) -> None:
        """Show the bar before the first answer, which may be slow to come. The bar's timer starts here."""
        if self._draws and self._bar is None:
            self.update(0, total)

    def update(self, finished: int, total: int | None) -> None:
        if self._callback:
            self._callback(finished, total)
        elif self._draws:
            with suppress(OSError, ValueError):  # A terminal that has gone must not stop the job.
                self._draw(finished, total)

    def _draw(self, finished: int, total: int | None) -> None:
        if self._bar is None:
            with IMPORT_LOCK:
                from .progress_bar import Bar

                self._bar = Bar(total=total, file=sys.stderr, miniters=1, unit=" done")
        self._bar.total = total  # The total of a split grows when a part has to be split again.
        self._bar.update(finished - self._bar.n)

    def close(self) -> None:
        if self._bar is not None:
            with suppress(OSError, ValueError):
                self._bar.close()


def _someone_is_watching() -> bool:
    if sys.stderr is None:
        return False
    if sys.stderr.isatty() or type(sys.stderr).__module__.startswith(_NOTEBOOK_KERNELS):
        return True
    # Some hosted notebooks, and libraries that capture output, replace `sys.stderr`. So ask IPython too.
    ipython = sys.modules.get("IPython")
    return ipython is not None and hasattr(ipython.get_ipython(), "kernel")
