"""httpx, without its command line, which would load rich, click and Pygments wherever those are installed."""

import sys

_COMMAND_LINE = "httpx._main"
_first_import = "httpx" not in sys.modules
if _first_import:
    sys.modules[_COMMAND_LINE] = None  # type: ignore[assignment]  # httpx takes it for a missing extra.
try:
    import httpx
finally:
    if _first_import:
        del sys.modules[_COMMAND_LINE]

__all__ = ["httpx"]
