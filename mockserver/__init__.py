"""A deterministic mock of Jev. The names in `__all__` are public; the modules behind them are not."""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .errors import MockError
    from .log import LoggedRequest
    from .mock import MockJev
    from .rules.conditions import Asked
    from .rules.rule import Rule
else:
    # Loaded on first use, because pytest imports the plugin in every run, whether or not a test needs it.
    _LAZY = {
        "Asked": ".rules.conditions",
        "LoggedRequest": ".log",
        "MockError": ".errors",
        "MockJev": ".mock",
        "Rule": ".rules.rule",
    }

    def __getattr__(name):
        if name not in _LAZY:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(importlib.import_module(_LAZY[name], __name__), name)


__all__ = ["Asked", "LoggedRequest", "MockError", "MockJev", "Rule"]
