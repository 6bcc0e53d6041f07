"""Is this change careless machine-written code? With no input named, it reads the working tree.

examples:
  jev slopcheck --staged
  jev slopcheck --base origin/main --goal "Add tax to the cart" --cache .jev-cache.sqlite --format github
  jev slopcheck --test                            # do the patterns work on this model?
  jev slopcheck --all src/                        # whole files in place of a change
  jev slopcheck --history 200 -o readings.csv     # try it on past commits

Waive a finding on its line, or on the line above:
  # jev slopcheck: ignore[swallowed_error] The cache is optional.

Settings are read from [tool.jev.slopcheck] in pyproject.toml, or [slopcheck] in jev.toml.
Exit codes:
  0  the verdict is MERGE READY, POLISH THEN MERGE or NO CHANGES
  1  the verdict is NEEDS REWORK
  2  there is a mistake in the input or the set-up
  3  the verdict is NEEDS A HUMAN
"""

import argparse

from .check import add_arguments
from .shared.stops import ExitCode

__all__ = ["add_arguments", "run"]


def run(args: argparse.Namespace) -> ExitCode:
    from ..gates.rules.patterns import SlopcheckSettings
    from .check.gate import run_rules
    from .gates.run import read_settings

    settings, args = read_settings("slopcheck", SlopcheckSettings, args, config=args.config)
    return run_rules(settings, args)
