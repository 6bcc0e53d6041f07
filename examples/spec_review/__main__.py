"""`jev review`, under the name that it has beside its sample."""

import sys

from typesafe_jev.cli.main import run_subcommand
from typesafe_jev.cli.shared.stops import ExitCode

if __name__ == "__main__":
    code = run_subcommand("review", prog="python -m examples.spec_review")
    # Scripts that call it by this name know only the codes 0, 1 and 2.
    sys.exit(int(ExitCode.MISTAKE) if code == ExitCode.NOT_JUDGED else code)
