"""`jev triage`, under the name that it has beside its sample."""

import sys

from typesafe_jev.cli.main import run_subcommand

if __name__ == "__main__":
    # Scripts that call it by this name know level 2 of the severity as "degraded".
    sys.exit(run_subcommand("triage", prog="python -m examples.review_triage", label_degraded=True))
