"""Which files of a change are judged, which are skipped, and which need a person.

A file that no team would want judged, such as a lock file or generated code, is *skipped*. It is named in the
report, and has no effect on the verdict. It must be such a file both before and after the change, so that a
change cannot exempt itself.

A file that comes under a rule, but that cannot be read or must not be sent, is reported as *not judged*. That
fails the gate until a person has looked.

A file that the change brings under a rule, for example by moving it, is judged as if all of it were new.

Each file is screened first by its name, so that a file of secrets is never read, and then by its content.
"""

import posixpath
import re
from collections import defaultdict
from dataclasses import dataclass, field

from ...split.diff import Diff
from ...split.hunks import DiffFile, is_garbled
from ...split.protocol import Skipped
from ..secrets import SECRET, has_secret_name, holds_secret, is_secret_file, is_template
from ..sources import MAX_SOURCE_BYTES, THE_REST, ChangeSet
from .categories import category_of
from .changes import Change, entry_for, with_hunks
from .generated import had_header, has_header, marked_paths
from .merges import without_merged_work
from .notebooks import code_cells
from .scope import Scope
from .syntax import language_of

NO_RULE = "no rule applies to it"

# A new file that is named as minified must have a line longer than this to be believed.
_LONGEST_WRITTEN_LINE = 500
_LINK = re.compile(r"^(?:new file mode|new mode|index \S+) 120000\s*$", re.MULTILINE)
_SUBMODULE = re.compile(r"^\+Subproject commit [0-9a-f]{40,64}(?:-dirty)?\s*\Z", re.MULTILINE)
_MARKED = "marked in .gitattributes before the change"
_EXCLUDE_IT = "If that is intended, exclude it."


@dataclass
class Screened:
    entries: dict[str, list[DiffFile]] = field(default_factory=dict)
    """The files to judge, by path. A series of patches can have several entries for one file."""
    changes: dict[str, Change] = field(default_factory=dict)
    skipped: list[Skipped] = field(default_factory=list)
    """Every file that is skipped on purpose, wholly or in part."""
    needing_a_look: list[Skipped] = field(default_factory=list)
    """The part of `skipped` that a person should look at, if nothing else was judged."""
    unjudged: list[Skipped] = field(default_factory=list)


def screen(source: ChangeSet, scope: Scope) -> tuple[ChangeSet, Screened]:
    """Drop what a merge brought in, and decide for each remaining file whether to judge it."""
    source, merged = without_merged_work(source)
    return source, _Screen(source, scope, Screened(skipped=merged)).apply()


class _Screen:
    def __init__(self, source: ChangeSet, scope: Scope, screened: Screened) -> None:
        self._source = source
        self._scope = scope
        self._screened = screened
        self._entries: dict[str, list[DiffFile]] = defaultdict(list)
        for file in source.diff.files:
            self._entries[file.path].append(file)

        paths = set(self._entries)
        paths.update(file.path for file in (*source.diff.skipped, *source.unavailable))
        paths.update(file.old_path for file in source.diff.files if file.old_path)
        # A path is marked if .gitattributes says that it is generated, vendored or binary.
        self._marked_before = marked_paths(source.read_base, paths)
        self._marked_after = self._marked_before
        if source.edits_attributes:
            self._marked_after = marked_paths(source.read, paths)

    def apply(self) -> Screened:
        for file in self._source.diff.skipped:
            if file.reason == "Subversion properties":  # Properties are not lines of the file.
                self._skip(file.path, file.reason, needs_a_look=True)
            elif file.path not in self._entries:
                self._screen_without_content(file.path, _why_not_read(file))
        for file in self._source.unavailable:
            self._screen_without_content(file.path, file.reason)

        remaining = {}
        for path, entries in self._entries.items():
            if self._passes_by_name(entries):
                remaining[path] = [file for file in entries if not file.binary]

        edited = [
            path for path, entries in remaining.items() if entries[0].status not in ("added", "deleted")
        ]
        # With --pr only a limited number of files are downloaded, so those that we can parse come first.
        texts = self._source.read(sorted(edited, key=lambda path: not language_of(path)))
        for path, entries in remaining.items():
            self._screen_by_content(entries, Change.of(entries, texts.get(path)))
        return self._screened

    def _skip(self, path: str, reason: str, *, needs_a_look: bool = False) -> None:
        self._screened.skipped.append(Skipped(path, reason))
        if needs_a_look:
            self._screened.needing_a_look.append(Skipped(path, reason))

    def _not_judged(self, path: str, reason: str) -> None:
        self._screened.unjudged.append(Skipped(path, reason))

    def _not_judged_if_under_a_rule(self, path: str, reason: str) -> None:
        if self._scope.rulebook.for_file(path):
            self._not_judged(path, reason)
        else:
            self._skip(path, NO_RULE)

    def _screen_without_content(self, path: str, reason: str) -> None:
        """Decide about a changed file of which the diff has only the name."""
        reason_to_skip = self._scope.skipped_by_name(path) or self._reason_in_attributes(path, path)
        if path == THE_REST:
            self._not_judged(path, reason)
        elif exclusion := self._scope.exclusion(path):
            self._skip(path, exclusion, needs_a_look=not reason_to_skip)
        elif reason_to_skip:
            self._skip(path, reason_to_skip)
        elif is_secret_file(path):
            self._hold_back(path, is_deleted=False)
        elif path.endswith("/"):  # A folder's name does not say which rules its files come under.
            self._not_judged(path, reason)
        else:
            self._not_judged_if_under_a_rule(path, reason)

    def _passes_by_name(self, entries: list[DiffFile]) -> bool:
        """True if a file's text is to be read. Otherwise the file is listed as skipped or as not judged."""
        path = entries[0].path
        latest = entries[-1]
        reason_to_skip = self._reason_to_skip(entries[0])
        is_submodule = bool(_SUBMODULE.search(latest.text))
        # A glob such as `vendor/lib/` fits only a folder, which a submodule is.
        if exclusion := self._scope.exclusion(f"{path}/" if is_submodule else path):
            self._skip(path, exclusion, needs_a_look=not reason_to_skip)
        elif reason_to_skip:
            self._skip(path, reason_to_skip)
        elif has_secret_name(entries):
            self._hold_back(path, is_deleted=latest.status == "deleted")
        elif is_submodule:
            self._not_judged(path, f"It is a submodule, and the diff has none of its code. {_EXCLUDE_IT}")
        elif _LINK.search(latest.text):
            self._screen_link(latest)
        elif latest.binary and self._hides_text(latest):
            self._not_judged_if_under_a_rule(path, f"Git treats it as binary. {_EXCLUDE_IT}")
        elif all(file.binary for file in entries):
            self._skip(path, "binary", needs_a_look=True)
        else:
            return True
        return False

    def _reason_to_skip(self, file: DiffFile) -> str | None:
        """The reason to skip a file. Both names of a renamed file count, so a rename cannot hide code."""
        old_path = file.old_path or file.path
        names = [file.path, old_path]
        if all(map(self._scope.skipped_by_name, names)):
            return self._scope.skipped_by_name(file.path)
        is_new = file.status == "added" and not self._source.is_existing_code
        if all(map(self._scope.is_named_as_minified, names)) and (not is_new or _is_minified(file)):
            return "minified"
        return self._reason_in_attributes(file.path, old_path)

    def _reason_in_attributes(self, path: str, old_path: str) -> str | None:
        is_marked = {path, old_path} <= self._marked_before and path in self._marked_after
        return _MARKED if is_marked and not self._scope.is_included(path) else None

    def _hold_back(self, path: str, *, is_deleted: bool) -> None:
        """Keep a file of secrets from being sent.

        Nobody needs to look at a deleted one, or at a template such as `.env.example`, so those are only
        skipped.
        """
        if is_deleted or is_template(path):
            self._skip(path, SECRET)
        else:
            self._not_judged_if_under_a_rule(path, f"It may hold secrets, so it was not sent. {_EXCLUDE_IT}")

    def _screen_link(self, file: DiffFile) -> None:
        """Screen a symbolic link, whose diff holds the name of its target and none of the target's lines.

        The link is skipped only if every rule that applies to it already applies to the target.
        """
        written = "".join(line.text for line in Diff((file,)).lines if line.kind == "added")
        target = posixpath.normpath(posixpath.join(posixpath.dirname(file.path), written))
        is_inside = not target.startswith(("/", "../"))
        if is_inside and target in self._source.read([target]):
            target_rules = self._scope.rules_for(target)
            if marked_paths(self._source.read, [target]):
                target_rules = set()
            if self._scope.rules_for(file.path) <= target_rules:
                self._skip(file.path, f"a link to {target}, which brings no line under another rule")
                return
        self._not_judged(file.path, f"It is a link to {written}, which was not read. {_EXCLUDE_IT}")

    def _hides_text(self, binary: DiffFile) -> bool:
        """True if a file that git takes for binary seems to be text.

        Git does that for UTF-16, for a NUL byte in either version, and when .gitattributes says so.
        """
        if binary.status == "deleted":
            return False
        if language_of(binary.path):
            return True
        text = self._source.read([binary.path]).get(binary.path, "")
        # A binary format has bytes that are not UTF-8, or is padded with many NULs.
        return "\ufffd" not in text and text.count("\0") * 4 < len(text)

    def _screen_by_content(self, entries: list[DiffFile], change: Change) -> None:
        path = change.path
        # With --all there is no old version, so the header counts as it stands.
        had_generated_header = has_header(change) if self._source.is_existing_code else had_header(change)
        was_generated = had_generated_header and not self._scope.is_included(path)
        if was_generated and (has_header(change) or change.deleted):
            self._skip(path, "generated, as its header said before the change")
            return

        if any(is_garbled(file) for file in entries):
            self._not_judged_if_under_a_rule(path, f"Its new lines are not UTF-8 text. {_EXCLUDE_IT}")
            return

        if not change.deleted and self._comes_under_a_rule(entries[0], was_generated=was_generated):
            if not change.whole:
                self._not_judged(
                    path, "The change brings all of it under a rule, and the diff shows only a part."
                )
                return
            change = change.with_added(range(len(change.rows)))
            entries = [entry_for(change, entries[0])]

        if path.lower().endswith(".ipynb") and change.rows:
            cells = code_cells(change)
            if cells is None:
                self._not_judged_if_under_a_rule(
                    path, f"Its code cannot be told from its outputs. {_EXCLUDE_IT}"
                )
                return
            self._skip(path, "a notebook's outputs, and all else but its code")
            if not cells:
                return
            entries = [with_hunks(entries[0], cells)]
            change = Change.of(entries, None)

        if holds_secret(change.text):
            reason = f"It holds a private key or other secrets, so it was not sent. {_EXCLUDE_IT}"
            self._not_judged_if_under_a_rule(path, reason)
        elif category_of(path) == "code" and sum(len(file.text) for file in entries) > MAX_SOURCE_BYTES:
            self._not_judged(
                path, f"Its diff is over {MAX_SOURCE_BYTES >> 20} MiB. If it is generated, exclude it."
            )
        else:
            self._screened.entries[path] = entries
            self._screened.changes[path] = change

    def _comes_under_a_rule(self, file: DiffFile, *, was_generated: bool) -> bool:
        """True if a rule applies to the file's unchanged lines that did not apply to them before."""
        if file.status in ("added", "typechange"):  # Every line is an added one already.
            return False
        old_path = file.old_path or file.path
        was_marked = old_path in self._marked_before and not self._scope.is_included(old_path)
        if was_generated or was_marked or file.status == "copied":
            return bool(self._scope.rules_for(file.path))
        if old_path == file.path:
            return False
        return bool(self._scope.rules_for(file.path) - self._scope.rules_for(old_path))


def _why_not_read(file: Skipped) -> str:
    if file.reason == "untracked":
        return "It is untracked. Give --untracked to judge it, or else ignore it in git or exclude it."
    return f"The diff has none of its lines ({file.reason}). {_EXCLUDE_IT}"


def _is_minified(file: DiffFile) -> bool:
    return any(len(line.text) > _LONGEST_WRITTEN_LINE for line in Diff((file,)).lines)
