"""Python imports this as it starts. It installs the guard, and runs the `sitecustomize` that it hides."""

import os
import sys


def _install_guard() -> None:
    guard = __import__("jev_mock_guard")
    description = os.environ.get(guard.SEAL_VARIABLE)
    if description:
        guard.switch_to(guard.Seal(description))


def _run_hidden_sitecustomize() -> None:
    folder = os.path.dirname(__file__)
    sys.path[:] = [entry for entry in sys.path if entry != folder]
    this_module = sys.modules.pop("sitecustomize")
    try:
        __import__("sitecustomize")
    except ImportError as error:
        if error.name != "sitecustomize":
            raise
    finally:
        # The import that is running this file expects to find a module under its name.
        sys.modules.setdefault("sitecustomize", this_module)


if __name__ == "sitecustomize":
    try:
        _install_guard()
    finally:
        _run_hidden_sitecustomize()
