"""The guards, which catch the Node and Python clients that ignore proxy variables.

A guard is loaded before a sealed command's own code. Node loads `guard.cjs` because NODE_OPTIONS requires it.
Python loads `jev_mock_guard.py` through `sitecustomize.py`, because this folder is on PYTHONPATH.

Both guards work in the same way. Before a connection is opened, they ask the seal's proxy where it may go.
The proxy answers `direct`, `refused`, or the number of a loopback port to connect to instead. So the guards
make no decisions of their own, and they need not understand TLS or HTTP.

This folder goes on the `PYTHONPATH` of any interpreter from 3.8 on. Its other modules therefore import
nothing from this package, and as little as they can from the standard library.
"""

import os
import shlex
import shutil
from collections.abc import Iterable
from pathlib import Path

from .jev_mock_guard import NODE_OPTION, SEAL_VARIABLE, loading_guards

_NODE_WRAPPER = """#!/bin/sh
guard={option}
case "$NODE_OPTIONS" in
  *"$guard"*) ;;
  *) export NODE_OPTIONS="$guard $NODE_OPTIONS" ;;
esac
exec {node} "$@"
"""


def variables(proxy_port: int, intercepted_ports: Iterable[int], certificate: Path) -> dict[str, str]:
    """The variables that load the guards, ahead of whatever the user's own values load."""
    ports = ",".join(map(str, intercepted_ports))
    return {SEAL_VARIABLE: f"{proxy_port};{ports};{certificate}", **loading_guards(os.environ)}


def wrap_node(folder: Path) -> bool:
    """Write a script called `node` into the folder, to go first on PATH. Returns whether it was written.

    Test scripts often replace NODE_OPTIONS, as in `NODE_OPTIONS=--experimental-vm-modules jest`, and so would
    lose the guard. The script puts the guard back, and then starts the real Node.
    """
    node = shutil.which("node")
    if os.name == "nt" or not node or _may_search_the_path(Path(node).resolve()):
        return False
    folder.mkdir()
    wrapper = folder / "node"
    script = _NODE_WRAPPER.format(option=shlex.quote(NODE_OPTION), node=shlex.quote(os.path.abspath(node)))
    wrapper.write_bytes(os.fsencode(script))
    wrapper.chmod(0o700)
    return True


def _may_search_the_path(program: Path) -> bool:
    """Whether `node` is a version manager's shim, and not Node itself.

    A shim may search PATH for Node and find our wrapper. Each would then call the other for ever.
    """
    with program.open("rb") as file:
        return program.name != "node" or file.read(2) == b"#!"
