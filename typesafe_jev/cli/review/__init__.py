"""Check how well tests cover a specification.

This is an aid for the person who reviews the tests. It does not look for bugs, and its readings
vary a little from run to run.

example:
  jev review jev-review.toml --min-coverage 0.7

The file has a table for each unit, which is a part of the spec with its code and its tests:
  [[unit]]
  name = "Parsing"
  spec = "docs/prices.md"
  section = "Parsing"
  implementation = ["shop/prices.py"]
  tests = ["tests/test_prices.py"]
  behaviours = ["A negative price raises ValueError"]

Settings are read from [tool.jev.review] in pyproject.toml, or [review] in jev.toml.

Exit codes:
  0  nothing was flagged, or every flag has been accepted
  1  something was flagged
  2  there is a mistake in the input or the set-up
  3  a unit was not judged
"""

import argparse
from pathlib import Path

from ..gates.flags import add_gate_flags
from ..shared.stops import ExitCode

_HELP_FOR_THRESHOLDS = {
    "--min-coverage": "flag a behaviour if the probability that a test covers it is under N (default: 0.6)",
    "--max-contradiction": "flag a unit if the probability that it contradicts the spec is over N "
    "(default: 0.4)",
    "--min-thorough": "flag a unit if its tests score under N for thoroughness, from 0 to 3 (default: 2.0)",
    "--max-weakest": "flag a unit if Jev names an untested area with a confidence over N (default: 0.8)",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "config",
        nargs="?",
        type=Path,
        help="a TOML file of units; its paths are relative to its folder (default: jev-review.toml)",
    )
    for flag, meaning in _HELP_FOR_THRESHOLDS.items():
        parser.add_argument(flag, type=float, metavar="N", help=meaning)
    parser.add_argument("--base", metavar="REF", help="mark the waivers that this branch added since REF")
    add_gate_flags(parser)


def run(args: argparse.Namespace) -> ExitCode:
    from ...gates.review.config import ReviewSettings
    from ...gates.review.gate import SpecReview
    from ..gates.run import read_settings, run_gate
    from .report import show
    from .thresholds import thresholds_from

    settings, args = read_settings("review", ReviewSettings, args)
    thresholds = thresholds_from(settings.table, args)
    gate = SpecReview(settings, thresholds, file=args.config, base=args.base)
    return run_gate(gate, settings, args, show)
