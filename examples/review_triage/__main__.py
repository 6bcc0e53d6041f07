"""`jev triage`, under the name that it has beside its sample."""

import sys

from examples.shared import run_jev

if __name__ == "__main__":
    # Scripts that call it by this name know level 2 of the severity as "degraded".
    sys.argv.insert(1, "--label-degraded")
    sys.exit(run_jev("triage"))
