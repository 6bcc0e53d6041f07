"""Python imports a module of this name as it starts, and this one installs the guard.

Python imports only the first such module on its path. So this one then runs any other that it has hidden.
"""

import os
import sys


def _install_guard() -> None:
    # Here the guard is a top-level module. A type checker would not find it under that name in an `import`.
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


if __name__ == "sitecustomize":  # Importing this file as part of the `mockserver` package does nothing.
    try:
        _install_guard()
    finally:
        _run_hidden_sitecustomize()
