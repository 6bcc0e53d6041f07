"""Build the sdist and the wheel, and use the package as a stranger would, from outside the checkout."""

import os
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
SPLIT = """
from importlib.resources import files
from mockserver import MockJev
from typesafe_jev import Diff, Noul
assert all((files(package) / "py.typed").is_file() for package in ("typesafe_jev", "mockserver"))
diff = Diff.parse("--- /dev/null\\n+++ b/a\\n@@ -0,0 +1,9000 @@\\n" + "+value = load(123456)\\n" * 9000)
result = MockJev().client().ask_split(diff, {"q": Noul("Is it safe?")})
assert result.complete and len(result.parts) > 1
"""
ASK = "from typesafe_jev import JevClient; assert JevClient().models()"


def run(*command: str | Path, folder: Path, code: int = 0) -> str:
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, timeout=900)
    if done.returncode != code:
        sys.exit(f"{command} gave exit code {done.returncode}:\n{done.stdout}{done.stderr}")
    return done.stderr


def check(source: str) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        venv.create(folder, with_pip=True)
        python, jev_mock = folder / "bin" / "python", folder / "bin" / "jev-mock"
        run(python, "-m", "pip", "install", f"typesafe-jev @ {source}", folder=folder)
        run(python, "-c", SPLIT, folder=folder)
        if "typesafe-jev[server]" not in run(jev_mock, "serve", "--port", "0", folder=folder, code=2):
            sys.exit("Without the server extra, jev-mock serve does not say what to install.")
        run(python, "-m", "pip", "install", f"typesafe-jev[server] @ {source}", folder=folder)
        run(jev_mock, "run", "--", python, "-c", ASK, folder=folder)
    print(f"Works when installed from {source}")


def main() -> None:
    run(sys.executable, "-m", "build", folder=ROOT)  # The wheel is built from the sdist, which checks both.
    check(max((ROOT / "dist").glob("*.whl"), key=os.path.getmtime).as_uri())
    check("git+" + ROOT.as_uri().replace("//", "//localhost", 1))  # Older pips want a host.


if __name__ == "__main__":
    main()
