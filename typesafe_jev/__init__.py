"""An unofficial typed SDK for Jev. The names here are public; the modules behind them are not."""

from collections.abc import Callable
from functools import cache

# `__init__.pyi` lists the names. Each is loaded on first use, so that a plain `ask` pays only for what it
# needs. The list itself is read on first use too, since `jev --help` needs none of it.


@cache
def _read_stub() -> tuple[Callable[[str], object], list[str]]:
    """A function that loads a public name, and the list of those names."""
    import lazy_loader

    load, _, names = lazy_loader.attach_stub(__name__, __file__)
    return load, names


def __getattr__(name: str) -> object:
    from .support.locks import IMPORT_LOCK

    # lazy_loader takes no lock, and a child that was forked in the middle of an import would hang.
    with IMPORT_LOCK:
        load, names = _read_stub()
        return names if name == "__all__" else load(name)


def __dir__() -> list[str]:
    from . import __all__

    return list(__all__)
