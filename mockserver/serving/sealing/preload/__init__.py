"""What Node and Python load before a sealed command's own code, to catch clients that ignore proxy variables.

Both guards work in the same way. Before a connection is opened, they ask the seal's proxy where it may go.
The proxy answers `direct`, `refused`, or the number of a loopback port to connect to instead. So the guards
hold no policy, and they need not understand TLS or HTTP.

This folder goes on the `PYTHONPATH` of any interpreter from 3.8 on. Its other modules therefore import
nothing from this package, and as little as they can from the standard library.
"""

import os
from collections.abc import Iterable
from pathlib import Path

from .jev_mock_guard import SEAL_VARIABLE

_FOLDER = Path(__file__).parent


def variables(proxy_port: int, intercepted_ports: Iterable[int], certificate: Path) -> dict[str, str]:
    """The variables that load the guards, ahead of whatever the user's own values load."""
    script = (_FOLDER / "guard.cjs").as_posix().replace('"', '\\"')
    ports = ",".join(map(str, intercepted_ports))
    return {
        SEAL_VARIABLE: f"{proxy_port};{ports};{certificate}",
        "NODE_OPTIONS": _put_first(f'--require "{script}"', "NODE_OPTIONS", " "),
        "PYTHONPATH": _put_first(str(_FOLDER), "PYTHONPATH", os.pathsep),
    }


def _put_first(ours: str, variable: str, separator: str) -> str:
    earlier = os.environ.get(variable, "")
    if not earlier:
        return ours
    if (earlier + separator).startswith(ours + separator):  # This seal is inside another.
        return earlier
    return ours + separator + earlier
