"""Where the `jev-mock` command and the pytest plugin start.

Other distributions also install a package called `mockserver`. An entry point inside ours would then fail to
import, which stops every pytest run in that environment. So these entry points first check which
`mockserver` would be imported. Nothing here is public.
"""

import sys
from importlib.util import find_spec
from pathlib import Path


def why_mock_is_hidden() -> str | None:
    """A message if another package would be imported in place of our `mockserver`, and otherwise None."""
    # The package is found without importing it, so that another project's code is never run.
    spec = find_spec("mockserver")
    if spec is not None:
        for folder in spec.submodule_search_locations or ():
            if Path(folder, "rules", "scenario.py").is_file():  # Only our package has this file.
                return None
    return (
        f"Another package called mockserver ({spec and spec.origin}) hides the Jev mock. "
        "Rename or uninstall it, or give the mock an environment of its own."
    )


def main() -> int:
    if problem := why_mock_is_hidden():
        print(f"jev-mock: {problem}", file=sys.stderr)
        return 2
    from mockserver import cli

    return cli.main()
