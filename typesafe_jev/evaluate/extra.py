"""Turning the import error of a missing library into one line that says what to install."""

from collections.abc import Iterator
from contextlib import contextmanager

_LIBRARIES = ("matplotlib", "numpy", "scipy")


@contextmanager
def needs_the_extra() -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        package = (error.name or "").partition(".")[0]
        if package not in _LIBRARIES:
            raise
        raise ModuleNotFoundError(
            "Evaluating needs the eval extra: pip install 'typesafe-jev[eval]'", name=error.name
        ) from None
