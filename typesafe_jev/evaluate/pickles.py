"""The old names of private modules, which stored pickles still use.

A pickle names the module of every class in it. A stored `Run`, `Scorecard` or `Comparison` holds objects of
private classes, so it names their modules as they were when it was stored. To open it, Python first imports
this package and then looks for the old name in `sys.modules`.
"""

import sys

from .running import runfile
from .scoring import kept, readings, scale

_MOVED = {
    "typesafe_jev.evaluate.kept": kept,
    "typesafe_jev.evaluate.readings": readings,
    "typesafe_jev.evaluate.runfile": runfile,
    "typesafe_jev.evaluate.scale": scale,
}


def register_old_modules() -> None:
    sys.modules.update(_MOVED)
