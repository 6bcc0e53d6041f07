"""Is this change careless machine-written code? With no input named, it reads the working tree.

examples:
  jev slopcheck --staged
  jev slopcheck --base origin/main --goal "Add tax to the cart" --cache .jev-cache.sqlite --format github

Waive a finding on its line, or on the line above:
  # jev slopcheck: ignore[swallowed_error] The cache is optional.

Settings are read from [tool.jev.slopcheck] in pyproject.toml, or [slopcheck] in jev.toml.
Exit codes: 0 MERGE READY, POLISH THEN MERGE or NO CHANGES; 1 NEEDS REWORK; 2 error; 3 NEEDS A HUMAN.
"""

import argparse
from pathlib import Path

from ..gates.options import add_gate_flags
from ..shared.flags import add_service_flags
from ..shared.stops import ExitCode


def add_arguments(parser: argparse.ArgumentParser) -> None:
    source = parser.add_mutually_exclusive_group()
    source.add_argument("patch", nargs="?", help="a patch file, or - for standard input")
    source.add_argument("--staged", action="store_true", help="read the index")
    source.add_argument(
        "--untracked", action="store_true", help="read the working tree with its untracked files"
    )
    source.add_argument("--base", metavar="REF", help="read this branch since it left REF")
    source.add_argument("--pr", type=int, metavar="NUMBER", help="read a pull request, through gh")
    parser.add_argument("--goal", help="what the change is for; scope creep is judged only with this")
    parser.add_argument("--exclude", action="append", default=[], metavar="GLOB", help="files to leave out")
    parser.add_argument("--config", type=Path, metavar="FILE", help="settings that override the project's")
    parser.add_argument("--brief", action="store_true", help="leave out the readings that are clear")
    add_gate_flags(parser)
    add_service_flags(parser)


def run(args: argparse.Namespace) -> ExitCode:
    from ..check.command import slopcheck

    return slopcheck(args)
