"""Check a change against your team's own rules. With no input named, it reads the working tree.

Write each rule in jev.toml, or under [tool.jev.rules.NAME] in pyproject.toml:
  [rules.pii_in_logs]
  ask = "Does this line log personal data?"
  matching = 'log(ger)?\\.'
  fix = "Log the user's id."
  flags = ['log.info("Signed in: %s", user.email)']
  passes = ['log.info("Signed in: %s", user.id)']

examples:
  jev check --base origin/main
  jev check --test                            # try each rule on its examples
  jev check --explain src/login.py:41         # why a rule does or does not ask about a line
  jev check --all src/ -o readings.csv        # try the rules on the code that is there
  jev check --history 200 -o readings.csv     # try the rules on past commits

Waive a finding on its line, or on the line above:
  # jev check: ignore[pii_in_logs] This is the audit log.

Exit codes:
  0  there is no blocking finding
  1  there is a blocking finding
  2  there is a mistake in the input or the set-up
  3  something was not judged
"""

import argparse
import re
from pathlib import Path

from ..gates.flags import add_gate_flags
from ..shared.flags import whole_number
from ..shared.stops import ExitCode


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """`jev slopcheck` takes the same arguments."""
    source = parser.add_mutually_exclusive_group()
    source.add_argument("patch", nargs="?", help="a patch file, or - for standard input")
    source.add_argument("--staged", action="store_true", help="read the index")
    source.add_argument(
        "--untracked", action="store_true", help="read the working tree with its untracked files"
    )
    source.add_argument("--base", metavar="REF", help="read this branch since it left REF")
    source.add_argument("--pr", type=int, metavar="NUMBER", help="read a pull request, through gh")
    source.add_argument(
        "--history", type=whole_number, metavar="N", help="write a table of the last N commits' readings"
    )
    source.add_argument(
        "--all",
        nargs="*",
        metavar="PATH",
        help="read whole tracked files (default: the current folder's); -o FILE.csv writes their readings",
    )
    source.add_argument("--test", action="store_true", help="ask each rule about its examples")
    source.add_argument(
        "--explain",
        type=_place,
        metavar="FILE:LINE",
        help="show why each rule does or does not ask about a line, and send nothing",
    )
    parser.add_argument(
        "--rule",
        action="append",
        default=[],
        metavar="NAME",
        help="a rule to try, with --all, --test, --explain or --history",
    )
    parser.add_argument("--goal", help="what the change is for; slopcheck judges scope creep only with this")
    parser.add_argument("--exclude", action="append", default=[], metavar="GLOB", help="files to leave out")
    parser.add_argument("--config", type=Path, metavar="FILE", help="settings that override the project's")
    parser.add_argument("--brief", action="store_true", help="leave out the readings that are clear")
    add_gate_flags(parser)


def _place(text: str) -> tuple[str, int]:
    """Editors and compilers often add a column, which is ignored."""
    match = re.fullmatch(r"(.+?):([0-9]{1,9})(?::[0-9]*)?", text)
    if match is None:
        raise argparse.ArgumentTypeError("give a file and a line, such as src/net.rs:41")
    return match[1], int(match[2])


def run(args: argparse.Namespace) -> ExitCode:
    from ...gates.rules.policy import CheckSettings
    from ..gates.run import read_settings
    from .gate import run_rules

    settings, args = read_settings("check", CheckSettings, args, config=args.config)
    return run_rules(settings, args)
