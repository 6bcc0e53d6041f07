"""`jev slopcheck`, run from a clone. This folder holds a sample to try it on."""

import sys

from examples.shared import run_jev

if __name__ == "__main__":
    sys.exit(run_jev("slopcheck"))
