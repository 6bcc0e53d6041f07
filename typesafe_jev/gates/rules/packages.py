"""A monorepo's packages: the subfolders that have settings of their own.

A package adds its rules to those of the folders above it, and takes none away. Its settings are read only
when a run reaches one of its files, so a mistake in one package does not stop work on another.
"""

import os
import posixpath
from collections.abc import Collection, Iterable, Sequence
from functools import cached_property
from pathlib import Path

from ...support.failures import InputError
from ..findings import Missed
from ..settings import SETTINGS_FILES, GateSettings, package_settings
from ..sources import commit_of, listed_by_git
from .policy import RuleSettings
from .rulebook import Rulebook
from .scope import Scope


class Packages:
    """The settings that the gate was started with, and those below them.

    Args:
        excluded: The globs from the command line.
        only: The rules to ask. With none, every rule is asked that is not off.
    """

    def __init__(
        self,
        settings: GateSettings[RuleSettings],
        goal: str | None,
        excluded: Sequence[str] = (),
        only: Collection[str] = (),
    ) -> None:
        _check_off(settings)
        self.excluded = excluded
        self.root = Scope(settings, Rulebook(settings, goal, only=only), excluded)
        self._settings = settings
        self._only = only
        self._problems: dict[str, Missed] = {}
        self._scopes_by_folder = {settings.prefix.removesuffix("/"): [self.root]}

    def scopes_at(self, path: str) -> list[Scope]:
        """The scopes that a file is in, the outermost first."""
        # A patch can name any path, including one that leads out of the repository.
        if not self._settings.covers(path) or path.startswith("/") or ".." in path.split("/"):
            return [self.root]
        return self._scopes_in(posixpath.dirname(path))

    def scopes_for(self, paths: Iterable[str]) -> list[Scope]:
        """The scopes that hold any of these files. An outer scope comes before the scopes inside it."""
        scopes = [self.root]
        for path in sorted(paths):
            scopes += self.scopes_at(path)
        return list(dict.fromkeys(scopes))

    def all_scopes(self) -> list[Scope]:
        return self.scopes_for(self.settings_files)

    def problems(self, paths: Collection[str]) -> list[Missed]:
        """An entry for each package that holds one of these files, and whose settings cannot be used."""
        self.scopes_for(paths)  # This reads the packages' settings, and notes the broken ones.
        problems = []
        for folder, problem in self._problems.items():
            if any(path.startswith(f"{folder}/") and not self.root.exclusion(path) for path in paths):
                problems.append(problem)
        return problems

    def not_judged(self, paths: Collection[str]) -> list[Missed]:
        """The `problems`, and each of these files that is in a broken package, so that it cannot pass."""
        problems = self.problems(paths)
        unjudged = list(problems)
        for problem in problems:
            folder = f"{posixpath.dirname(problem.path)}/"
            for path in sorted(paths):
                is_skipped = self.root.exclusion(path) or self.root.skipped_by_name(path)
                if path.startswith(folder) and path != problem.path and not is_skipped:
                    unjudged.append(Missed(path, f"The settings in {problem.path} cannot be used."))
        return unjudged

    def files_in_use(self) -> list[Path]:
        """Every package's settings and baseline, which no output may replace."""
        settings_files = [self._settings.root / path for path in self.settings_files]
        return [*settings_files, *(scope.settings.baseline for scope in self.all_scopes()[1:])]

    @cached_property
    def settings_files(self) -> set[str]:
        """Every file that may hold a package's settings."""
        root = str(self._settings.root)
        if ref := self._settings.ref:
            paths = listed_by_git("-C", root, "ls-tree", "-r", "--name-only", "-z", commit_of(ref))
        else:
            globs = [f"*{name}" for name in SETTINGS_FILES]
            which = ("--cached", "--others", "--exclude-standard")
            paths = listed_by_git("-C", root, "ls-files", "-z", *which, "--", *globs)
        return {path for path in paths if posixpath.basename(path) in SETTINGS_FILES}

    def _scopes_in(self, folder: str) -> list[Scope]:
        """The scopes that a folder is in, the outermost first. Each folder's settings are read only once."""
        unread = []
        while folder not in self._scopes_by_folder:
            unread.append(folder)
            folder = posixpath.dirname(folder)
        scopes = self._scopes_by_folder[folder]
        for subfolder in reversed(unread):
            if package := self._read(subfolder, scopes):
                scopes = [*scopes, package]
            self._scopes_by_folder[subfolder] = scopes
        return scopes

    def _read(self, folder: str, outer: Sequence[Scope]) -> Scope | None:
        files = [f"{folder}/{name}" for name in SETTINGS_FILES if self._exists(f"{folder}/{name}")]
        if not files or outer[-1].exclusion(f"{folder}/"):
            return None
        try:
            settings = package_settings(self._settings, self._settings.root / folder)
            if settings is None:
                return None
            # An `off` list from a --config file names the root's rules, which the package need not have.
            if "off" not in settings.overrides:
                _check_off(settings)
        except InputError as error:
            self._problems[folder] = Missed(files[0], f"The rules of {folder}/ were not asked. {error}")
            return None
        above = [scope.rulebook for scope in outer]
        rulebook = Rulebook(settings, self.root.rulebook.goal, only=self._only, outer=above)
        for other in above:
            other.inner.append(rulebook)
        return Scope(settings, rulebook, self.excluded, outer[-1])

    def _exists(self, path: str) -> bool:
        if self._settings.ref:
            return path in self.settings_files
        return os.path.isfile(self._settings.root / path)


def _check_off(settings: GateSettings[RuleSettings]) -> None:
    names = settings.table.all_rules()
    if unknown := [name for name in settings.table.off if name not in names]:
        known = f"The rules are {', '.join(names)}." if names else "There are no rules beside it."
        raise InputError(f"{settings.gate}.off: there is no rule {unknown[0]!r}. {known}")
