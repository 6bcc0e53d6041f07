"""Install the TypeScript example as a stranger would, compile it, and run its tests under a sealed mock."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

EXAMPLE = Path(__file__).resolve().parent.parent / "examples" / "typescript"
SEALED_RUN = [sys.executable, "-m", "mockserver", "run", "--sealed", "--scenario", "scenario.toml", "--"]


def main() -> None:
    npm = shutil.which("npm")
    if npm is None:
        sys.exit("This needs npm, with Node 20.19 or later.")
    # The example is copied, so that the packages are installed afresh and none is left in the checkout.
    with tempfile.TemporaryDirectory() as folder:
        shutil.copytree(EXAMPLE, folder, dirs_exist_ok=True, ignore=shutil.ignore_patterns("node_modules"))
        for command in ([npm, "install", "--no-audit", "--no-fund"], [*SEALED_RUN, npm, "run", "check"]):
            exit_code = subprocess.run(command, cwd=folder).returncode
            if exit_code != 0:
                sys.exit(exit_code)


if __name__ == "__main__":
    main()
