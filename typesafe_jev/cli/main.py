"""The `jev` command: finds the subcommand, parses its arguments and runs it.

A subcommand is a module in this folder, listed in `SUBCOMMANDS`, with three things:

- a docstring, which is its `--help` and shows an example;
- `add_arguments(parser)`, which calls `add_service_flags(parser)` if it calls the service;
- `run(args)`, which returns an `ExitCode`, or raises an error that `shared.stops` turns into one.

`args` is frozen. Code that needs other values makes a copy with `shared.flags.replace_flags`.

`--help` has to be quick, and has to work without the `cli` extra. So only the chosen subcommand is imported.
At the top of its module, a subcommand imports only the standard library and light modules such as
`shared.flags` and `shared.stops`. It imports everything else inside `run`.
"""

import argparse
import atexit
import gc
import importlib
import sys
from collections.abc import Sequence

from ..version import __version__
from .shared.flags import CommandParser
from .shared.stops import exit_code_of

SUBCOMMANDS = {
    "ask": "ask questions about one text or JSON document",
    "batch": "ask questions about each row of a table",
    "diff": "ask questions about a patch of any size",
    "eval": "score the answers against a table's labels, and find thresholds",
    "label": "find a threshold, asking you to label as few rows as possible",
    "audit": "check that a policy's thresholds still meet their targets",
    "compare": "say whether one evaluation is better or worse than another",
    "check": "check a change against your team's own rules",
    "slopcheck": "check a change for careless machine-written code",
    "review": "check how well tests cover a specification",
    "triage": "sort review findings by whether they are worth the author's time",
}

_GATES = ("check", "slopcheck", "review", "triage")  # Only these read `[tool.jev]`.
# A gate keeps an object for each line that it reads. The garbage collector would search those objects for
# cycles again and again, and find none, so a gate makes it run far less often.
_OBJECTS_BETWEEN_COLLECTIONS = 500_000

_ABOUT = """\
Ask Jev typed questions, and get probabilities.

subcommands:
{subcommands}

example:
  echo "I was charged twice!" | jev ask --noul "Is it urgent?"

Each subcommand has its own --help.

Exit codes:
  0  passed
  1  there is a finding or a regression
  2  there is a mistake in the input or the set-up
  3  something was not judged
"""


def main(argv: Sequence[str] | None = None, *, prog: str = "jev") -> int:
    """Run the command, and return its exit code. `argv` defaults to the process's arguments."""
    arguments = sys.argv[1:] if argv is None else argv
    listed = "\n".join(f"  {name:<11}{summary}" for name, summary in SUBCOMMANDS.items())
    parser = CommandParser(prog, _ABOUT.format(subcommands=listed), usage="%(prog)s SUBCOMMAND ...")
    parser.add_argument("--version", action="version", version=f"typesafe-jev {__version__}")
    parser.add_argument("subcommand", choices=SUBCOMMANDS, help=argparse.SUPPRESS)
    is_gate = bool(arguments) and arguments[0] in _GATES
    if is_gate and argv is None:  # A program that calls `main` with arguments keeps its own collector.
        gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
        atexit.register(gc.freeze)  # Python would otherwise search every object once more as it exits.

    def parse_and_run() -> int:
        name = parser.parse_args(arguments[:1]).subcommand
        return _run(name, arguments[1:], prog)

    return exit_code_of(parse_and_run, extra="gates" if is_gate else "cli")


def _run(name: str, arguments: Sequence[str], prog: str) -> int:
    subcommand = importlib.import_module(f"{__package__}.{name}")
    parser = CommandParser(f"{prog} {name}", subcommand.__doc__)
    subcommand.add_arguments(parser)
    args = parser.read_flags(arguments)
    calls_the_service = "budget" in args
    if calls_the_service and name not in _GATES:
        from .shared.unused_settings import note_unused_settings

        note_unused_settings(args)
    return int(subcommand.run(args))
