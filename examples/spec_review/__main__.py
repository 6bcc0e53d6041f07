"""`jev review`, under the name that it has beside its sample."""

import sys

from examples.shared import run_jev

if __name__ == "__main__":
    code = run_jev("review")
    # Scripts that call it by this name know only the codes 0, 1 and 2.
    sys.exit(2 if code == 3 else code)
