"""`jev triage`, under the name that it has beside its sample."""

import sys

from typesafe_jev.cli.main import run_subcommand

if __name__ == "__main__":
    sys.exit(run_subcommand("triage", prog="python -m examples.review_triage"))
