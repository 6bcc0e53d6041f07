"""Where the `jev-mock` command and the pytest plugin start.

Other distributions also install a package called `mockserver`. An entry point inside ours would then fail to
import, which stops every pytest run in that environment. So these entry points first check which
`mockserver` would be imported. Nothing here is public.
"""

import sys
from importlib.util import find_spec
from pathlib import Path


def hidden() -> str | None:
    """What keeps our `mockserver` from being imported, if anything. The other package is never run."""
    spec = find_spec("mockserver")
    folders = list((spec and spec.submodule_search_locations) or ())
    if any(Path(folder, "rules", "scenario.py").is_file() for folder in folders):
        return None
    return (
        f"Another package called mockserver ({spec and spec.origin}) hides the Jev mock. "
        "Rename or uninstall it, or give the mock an environment of its own."
    )


def main() -> int:
    if problem := hidden():
        print(f"jev-mock: {problem}", file=sys.stderr)
        return 2
    from mockserver import cli

    return cli.main()
