"""`jev slopcheck`, run from a clone. This folder holds a sample to try it on."""

import sys

from typesafe_jev.cli.main import run_subcommand

if __name__ == "__main__":
    sys.exit(run_subcommand("slopcheck", prog="python -m examples.slopcheck"))
