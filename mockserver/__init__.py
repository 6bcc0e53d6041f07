"""A deterministic mock of Jev. The names in `__all__` are public; the modules behind them are not."""

import lazy_loader

# `__init__.pyi` lists the names. Each is loaded on first use, because pytest imports the plugin in every run,
# whether or not a test needs it.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
