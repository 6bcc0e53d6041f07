"""Which rules a file comes under, as far as its path says: the exclusions, well-known names and `paths`."""

import re
from collections.abc import Iterable, Sequence
from pathlib import PurePosixPath

from ...split.diff.globs import Globs, expand_braces
from ..settings import GateSettings
from .policy import RuleSettings
from .rulebook import Rulebook

_LOCK_FILE = re.compile(
    r"\.(?:lock|lockb|lockfile)$|^(?:package-lock\.json|npm-shrinkwrap\.json|pnpm-lock\.yaml|go\.(?:work\.)?sum"
    r"|packages\.lock\.json|package\.resolved|\.terraform\.lock\.hcl|pylock\..*toml|conda-lock\.ya?ml)$"
)
_IMAGE = re.compile(r"\.(?:png|jpe?g|gif|webp|avif|svg|ico|bmp|tiff?|heic)$")
_MINIFIED = re.compile(r"\.min\.(?:js|css)$|\.(?:js|css)\.map$")


class Scope:
    """One settings file, with its rules and the files that it excludes or includes.

    Args:
        excluded: The globs from the command line.
        outer: For a package in a monorepo, the scope of the nearest folder above it that has settings.
    """

    def __init__(
        self,
        settings: GateSettings[RuleSettings],
        rulebook: Rulebook,
        excluded: Sequence[str],
        outer: "Scope | None" = None,
    ) -> None:
        self.outer = outer
        self.settings = settings
        self.rulebook = rulebook
        # The baseline is always excluded. It quotes the code that it waives, so the rules would flag it.
        always = [*expand_braces(excluded), f"/{_escaped(settings.relative(settings.baseline))}"]
        self._excluded = Globs([*_from_root(settings.table.exclude, settings.prefix), *always])
        self._excluded_elsewhere = Globs([*expand_braces(settings.elsewhere.exclude), *always])
        self._included = Globs(_from_root(settings.table.include, settings.prefix))

    def exclusion(self, path: str) -> str | None:
        """The reason, if the user has excluded the file."""
        # What is excluded above a package must not be sent for the sake of the package's rules.
        if self.outer and (reason := self.outer.exclusion(path)):
            return reason
        globs = self._excluded if self.settings.covers(path) else self._excluded_elsewhere
        glob = globs.match(path)
        return glob and f"excluded by {glob}"

    def is_included(self, path: str) -> bool:
        """True if the user wants the file judged, although it would be skipped."""
        return bool(self._included.match(path))

    def skipped_by_name(self, path: str) -> str | None:
        """The reason, if the name shows a file that no team would want judged."""
        name = PurePosixPath(path).name.lower()
        if self.settings.owns(path):
            return "the gate's own file"
        if self.is_included(path):
            return None
        if _LOCK_FILE.search(name):
            return "a lock file"
        return "an image" if _IMAGE.search(name) else None

    def is_named_as_minified(self, path: str) -> bool:
        return bool(_MINIFIED.search(path)) and not self.is_included(path)

    def rules_for(self, path: str) -> set[str]:
        """The names of the rules that would be asked about an edit to this file."""
        if self.exclusion(path) or self.skipped_by_name(path) or self.is_named_as_minified(path):
            return set()
        return set(self.rulebook.for_file(path))


def _from_root(globs: Iterable[str], prefix: str) -> list[str]:
    """Turn the globs of a settings file into globs for paths from the repository's root.

    A glob with a slash in it is tried from the settings' folder, which is `prefix`, and also from the root.
    """
    both = []
    for glob in expand_braces(globs):
        both.append(glob)
        bare = glob.removeprefix("!")
        if prefix and "/" in bare.rstrip("/"):
            negation = glob.removesuffix(bare)
            both.append(f"{negation}/{_escaped(prefix)}{bare.removeprefix('./').lstrip('/')}")
    return both


def _escaped(path: str) -> str:
    return re.sub(r"[][*?\\]", r"\\\g<0>", path)
