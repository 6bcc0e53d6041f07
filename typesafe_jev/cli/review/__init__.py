"""Do the tests cover the spec? An aid for whoever reviews them: readings drift, and it finds no bugs.

example:
  jev review jev-review.toml --min-coverage 0.7

where the file has a table for each unit:
  [[unit]]
  name = "Parsing"
  spec = "docs/prices.md"
  section = "Parsing"
  implementation = ["shop/prices.py"]
  tests = ["tests/test_prices.py"]
  behaviours = ["A negative price raises ValueError"]

Settings are read from [tool.jev.review] in pyproject.toml, or [review] in jev.toml.
Exit codes: 0 no flag, or every flag accepted; 1 flagged; 2 error; 3 a unit was not judged.
"""

import argparse
from pathlib import Path

from ..gates.flags import add_gate_flags
from ..shared.stops import ExitCode

_THRESHOLDS = {
    "--min-coverage": "flag a behaviour that reads under this (default: 0.6)",
    "--max-contradiction": "flag a contradiction that reads over this (default: 0.4)",
    "--min-thorough": "flag thoroughness under this, from 0 to 3 (default: 2.0)",
    "--max-weakest": "flag a weakest area whose confidence is over this (default: 0.8)",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "config",
        nargs="?",
        type=Path,
        help="a TOML file of units; paths in it are relative to it (default: jev-review.toml)",
    )
    for flag, meaning in _THRESHOLDS.items():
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
