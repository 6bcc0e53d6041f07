"""The files that a change brings under a rule by editing the settings or `.gitattributes`.

Deleting an exclusion is an example. Such an edit can reach thousands of files that its author never opened,
so those files are not sent to Jev. The edit is reported as not judged, because code may have been added while
the rule did not apply to it.

Adding a new rule is different, since no code can have slipped past a rule that did not exist. The report only
says that the existing code was not judged by it.
"""

from collections.abc import Collection, Sequence
from pathlib import PurePosixPath

from ...support.failures import InputError
from ...support.wording import counted, listed
from ..findings import Missed
from ..secrets import is_secret_file
from ..settings import SETTINGS_FILES, settings_in
from ..sources import ChangeSet, ReadFiles, tracked_files
from .generated import marked_paths
from .merges import without_merged_work
from .packages import Packages
from .rulebook import Rulebook
from .scope import Scope

_READ_THEM = "Their unchanged lines were not judged, so a person has to accept this edit."


def widened(scope: Scope, source: ChangeSet, excluded: Sequence[str]) -> tuple[list[Missed], list[str]]:
    """What is not judged because the change widens the rules' reach, and a caveat for any new rules."""
    source, _ = without_merged_work(source)
    missed = _by_attributes(scope, source) if source.edits_attributes else []

    settings_files = sorted(source.paths & {scope.settings.prefix + name for name in SETTINGS_FILES})
    if not settings_files:
        return missed, []
    before = _version_of_settings(source.read_base, scope, excluded)
    after = _version_of_settings(source.read, scope, excluded)
    if before is None or after is None or before.root.settings.table == after.root.settings.table:
        return missed, []
    missed += _not_judged(settings_files[0], _by_settings(before.root, after, source))
    if not before.root.rulebook.asked or not after.root.rulebook.asked:
        return missed, []
    return missed, _about_new_rules(before.root.rulebook, after.root.rulebook)


def _by_attributes(scope: Scope, source: ChangeSet) -> list[Missed]:
    # A file that is edited in the same change is judged whole, so it is left out here.
    unchanged = set(_older_files(scope, source)) - source.paths
    unmarked = marked_paths(source.read_base, unchanged) - marked_paths(source.read, unchanged)
    brought = [path for path in sorted(unmarked) if scope.rules_for(path) and not scope.is_included(path)]
    attributes = min(path for path in source.paths if PurePosixPath(path).name == ".gitattributes")
    return _not_judged(attributes, brought)


def _by_settings(before: Scope, after: Packages, source: ChangeSet) -> list[str]:
    """The files that the edit brings under a rule which existed before it."""
    files = _older_files(after.root, source)
    marked = marked_paths(source.read, files)
    brought = []
    for path in files:
        gained = _rules(after.root, path, marked) - _rules(before, path, marked)
        # If the old settings asked no rule at all, the gate could not run, so nothing slipped past it.
        if before.rulebook.asked and not gained.isdisjoint(before.rulebook.rules):
            brought.append(path)
        elif before.exclusion(path):
            # An exclusion also hides a file from the rules of the packages below these settings.
            packages = after.scopes_at(path)[1:]
            if any(_rules(package, path, marked) for package in packages):
                brought.append(path)
    return brought


def _older_files(scope: Scope, source: ChangeSet) -> list[str]:
    """The files that exist both before and after the change, and that could be sent."""
    in_one_version = {file.path for file in source.diff.files if file.status in ("added", "deleted")}
    tracked = tracked_files(scope.settings.root)
    return [path for path in tracked if path not in in_one_version and not is_secret_file(path)]


def _version_of_settings(read: ReadFiles, scope: Scope, excluded: Sequence[str]) -> Packages | None:
    """The scope's settings as they are before or after the change. None if they are broken there."""
    try:
        return Packages(settings_in(read, scope.settings), scope.rulebook.goal, excluded)
    except InputError:
        return None


def _rules(scope: Scope, path: str, marked: Collection[str]) -> set[str]:
    return set() if path in marked and not scope.is_included(path) else scope.rules_for(path)


def _not_judged(edited: str, brought: Sequence[str]) -> list[Missed]:
    if not brought:
        return []
    files = counted(len(brought), "file")
    return [Missed(edited, f"It brings {files} under a rule: {listed(brought)}. {_READ_THEM}")]


def _about_new_rules(before: Rulebook, after: Rulebook) -> list[str]:
    """A caveat that names the new rules. A rule that now looks at other lines counts as new."""
    new = []
    for name, rule in after.rules.items():
        old = before.rules.get(name)
        if old is None or old.on != rule.on or old.matching != rule.matching:
            new.append(name)
    if not new:
        return []
    return [f"New or altered rules, by which the code that is already there was not judged: {listed(new)}"]
