"""An unofficial typed SDK for Jev. The names here are public; the modules behind them are not."""

import lazy_loader

# `__init__.pyi` lists the names. Each is loaded on first use, so that a plain `ask`, or `jev --help`, pays
# only for what it needs.
_load, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> object:
    from .support.locks import IMPORT_LOCK

    # lazy_loader takes no lock, and a child that was forked in the middle of an import would hang.
    with IMPORT_LOCK:
        return _load(name)
