"""Check a change against your team's own rules. With no input named, it reads the working tree.

Write each rule in jev.toml, or under [tool.jev.rules.NAME] in pyproject.toml:
  [rules.pii_in_logs]
  ask = "Does this line log personal data?"
  matching = 'log(ger)?\\.'
  fix = "Log the user's id."

examples:
  jev check --base origin/main
  jev check --history 200 -o readings.csv     # try the rules on past commits

Waive a finding on its line, or on the line above:
  # jev check: ignore[pii_in_logs] This is the audit log.

Exit codes: 0 no blocking finding; 1 a blocking finding; 2 error; 3 something was not judged.
"""

import argparse
from pathlib import Path

from ...support.failures import InputError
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
    parser.add_argument(
        "--rule",
        action="append",
        default=[],
        metavar="NAME",
        help="with --history, a rule to keep in the table",
    )
    parser.add_argument("--goal", help="what the change is for; slopcheck judges scope creep only with this")
    parser.add_argument("--exclude", action="append", default=[], metavar="GLOB", help="files to leave out")
    parser.add_argument("--config", type=Path, metavar="FILE", help="settings that override the project's")
    parser.add_argument("--brief", action="store_true", help="leave out the readings that are clear")
    add_gate_flags(parser)


def run(args: argparse.Namespace) -> ExitCode:
    from ...gates.rules.policy import CheckSettings
    from ..gates.run import read_settings
    from .gate import run_rules

    settings, args = read_settings("check", CheckSettings, args, config=args.config)
    rules = settings.table.rules
    if not rules:
        where = f" in {args.settings_from}" if args.settings_from else ""
        raise InputError(f"There are no rules{where}. Write one in jev.toml or pyproject.toml. See --help.")
    if unknown := [name for name in settings.table.off if name not in rules]:
        raise InputError(f"check.off: there is no rule {unknown[0]!r}. The rules are {', '.join(rules)}.")
    return run_rules(settings, args)
