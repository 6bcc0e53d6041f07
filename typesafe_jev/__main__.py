"""`python -m typesafe_jev` is the `jev` command, for where another package has taken that name."""

import sys

from .cli.main import main

if __name__ == "__main__":
    sys.exit(main(prog="python -m typesafe_jev"))
