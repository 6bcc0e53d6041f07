"""One line in place of a missing library's own error."""

from collections.abc import Iterator
from contextlib import contextmanager

_LIBRARIES = ("matplotlib", "numpy", "scipy")


@contextmanager
def needs_the_extra() -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        if (error.name or "").partition(".")[0] not in _LIBRARIES:
            raise
        raise ModuleNotFoundError(
            "Evaluating needs the eval extra: pip install 'typesafe-jev[eval]'", name=error.name
        ) from None
