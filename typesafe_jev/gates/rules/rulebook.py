"""Which rules are asked about which file and candidate, and by what thresholds.

Settings hold for the files under their own folder. In a monorepo a change may reach outside that folder,
and those files are judged by the defaults, so that one package cannot switch a rule off for another.
"""

import re
import time
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from functools import cache
from itertools import islice

import regex

from ...split.diff.globs import Globs, expand_braces
from ...split.hunks import DiffLine
from ...support.failures import InputError
from ..settings import GateSettings
from .candidates import Candidate, Survey, Wanted
from .changes import Change
from .places import is_in_a_suite, is_in_place, with_suites
from .policy import LineThresholds, RuleSettings
from .rules import Pattern
from .shortcuts import SHORTCUT_KINDS, may_affect_tests
from .sorts import is_manifest, is_test_file, sort_of
from .syntax.languages import is_written_in

# A rule's regex may take this much CPU time, and a little more for each search and each character.
_SECONDS_TO_MATCH = 2.0
_SECONDS_FOR_A_SEARCH = 1e-4
_SECONDS_FOR_A_CHARACTER = 1e-6

_MAY_START_A_COMMENT = re.compile(r"#|//|/\*|--\s|[\"']{3}")
_MOST_COMMENT_MARKS = 8
_LOOKS_AROUND = re.compile(r"[$^]|\\[AZz]|\(\?<?!")
_TOML_TABLE = re.compile(r"""\s*\[+\s*([\w.\-"' ]+)\]+\s*(?:#.*)?$""")
OTHER_KIND = "it is about another kind of candidate"

_compiled = cache(regex.compile)


@cache
def _globs(written: tuple[str, ...]) -> Globs:
    return Globs(expand_braces(written))


class Rulebook:
    """The rules of one settings file.

    Args:
        only: The rules to ask. With none, every rule is asked that is not off.
        outer: For a package, the rulebooks of the folders above it.
    """

    def __init__(
        self,
        settings: GateSettings[RuleSettings],
        goal: str | None,
        *,
        only: Collection[str] = (),
        outer: Sequence["Rulebook"] = (),
    ) -> None:
        self._settings = settings
        self.goal = goal
        self._only = only
        self.outer = outer
        self.inner: list[Rulebook] = []
        """The rulebooks of the packages below this one, as far as they have been read."""
        self.patterns = settings.table.all_patterns()
        self._elsewhere = {} if outer else settings.elsewhere.all_patterns()
        self._seconds_left: dict[str, float] = defaultdict(lambda: _SECONDS_TO_MATCH)
        self.not_asked = {
            name: reason
            for name, pattern in self.patterns.items()
            if (reason := self._why_never_asked(settings.table, name, pattern))
        }
        """The reason for each rule that is not asked."""
        self.asked = [name for name in self.patterns if name not in self.not_asked]
        self._shared = {
            name: [above for above in outer if self._is_covered_by(above, name)] for name in self.asked
        }

    def _why_never_asked(self, table: RuleSettings, name: str, pattern: Pattern) -> str | None:
        if name in table.off:
            return "off"
        if self._only and name not in self._only:
            return "not named by --rule"
        if pattern.needs_goal and not self.goal:
            return "no --goal"
        return None

    def _is_covered_by(self, above: "Rulebook", name: str) -> bool:
        """True if a folder above has the same rule, and finds whatever this package's copy would find."""
        own = self.patterns[name]
        other = above.patterns.get(name)
        # With `include`, a package judges files that the folder above skips.
        if other is None or not own.asks_the_same_as(other) or self._settings.table.include:
            return False
        own_limits = self.thresholds(self._settings.prefix, own)
        other_limits = above.thresholds(self._settings.prefix, other)
        return (
            (other.blocking or not own.blocking)
            and other_limits.found <= own_limits.found
            and other_limits.coverage_gap <= own_limits.coverage_gap
            and other_limits.score_level <= own_limits.score_level
        )

    def leaves_to_others(self, path: str, name: str) -> bool:
        """True if, for this file, the name is that of a rule which another folder's settings look after."""
        if name in self.patterns:
            return self._is_asked_above(path, name)
        others = (*self.outer, *self.inner)
        return any(name in other.patterns and other._settings.covers(path) for other in others)

    def _is_asked_above(self, path: str, name: str) -> bool:
        return any(above.why_not_in_file(name, path) is None for above in self._shared.get(name, ()))

    def for_file(self, path: str, old_path: str | None = None) -> dict[str, Pattern]:
        """The rules that can apply to a file. A renamed file also gets the rules for its old sort of file."""
        return {
            name: pattern
            for name, pattern in self.patterns_at(path).items()
            if self.why_not_in_file(name, path, old_path) is None
        }

    def patterns_at(self, path: str) -> Mapping[str, Pattern]:
        return self.patterns if self._settings.covers(path) else self._elsewhere

    def why_not_in_file(self, name: str, path: str, old_path: str | None = None) -> str | None:
        """The reason that a rule does not apply to a file, or None if it does."""
        pattern = self.patterns_at(path)[name]
        if reason := self._why_never_asked(self._settings.table_for(path), name, pattern):
            return reason
        if sort_of(path) not in pattern.files and sort_of(old_path or path) not in pattern.files:
            return f"it is not asked about {sort_of(path)}"
        if pattern.spares_test_files and is_test_file(path):
            return "it is not asked in a file of tests"
        if pattern.language and not any(is_written_in(path, language) for language in pattern.language):
            return "the file is not in its `language`"
        if pattern.paths and not _globs(pattern.paths).match(path.removeprefix(self._settings.prefix)):
            return "the file is not in its `paths`"
        if self._is_asked_above(path, name):
            return "a folder above has the same rule, which is asked once"
        return None

    @property
    def has_paths(self) -> bool:
        return any(pattern.paths for pattern in self.patterns.values())

    def check_paths(self, files: Collection[str]) -> list[str]:
        """Refuse a rule whose `paths` fit none of the repository's files, since it would pass every change.

        Returns:
            A sentence for each glob that fits no file, in a rule that has other globs which do.
        """
        prefix = self._settings.prefix
        in_folder = [path.removeprefix(prefix) for path in files if path.startswith(prefix)]
        caveats = []
        for name, pattern in self.patterns.items():
            if pattern.paths is None or name in self.not_asked:
                continue
            if not any(map(_globs(pattern.paths).match, in_folder)):
                raise InputError(
                    f"rules.{name}.paths fits no file in {prefix or 'the repository'}: "
                    f"{', '.join(pattern.paths)}. Correct it, or list the rule under `off`."
                )
            for glob in pattern.paths:
                if not glob.startswith("!") and not any(map(_globs((glob,)).match, in_folder)):
                    caveats.append(f"In rules.{name}.paths, {glob} fits no file.")
        return caveats

    def thresholds(self, path: str, pattern: Pattern) -> LineThresholds:
        """The gate's thresholds, with the rule's own `found` if it has one.

        A higher `found` raises `coverage_gap` too. Otherwise a reading that is no longer a finding would
        fail as a coverage gap instead.
        """
        shared = self._settings.table_for(path).thresholds
        if pattern.found is None:
            return shared
        own = {"found": pattern.found, "coverage_gap": max(pattern.found, shared.coverage_gap)}
        return shared.model_copy(update=own)

    def applies(self, name: str, pattern: Pattern, found: Survey, candidate: Candidate) -> bool:
        """Whether a rule asks about this candidate."""
        return self.why_not_about(name, pattern, found, candidate) is None

    def why_not_about(self, name: str, pattern: Pattern, found: Survey, candidate: Candidate) -> str | None:
        """The reason that a rule does not ask about a candidate, or None if it does."""
        line = candidate.line
        if candidate.kind not in pattern.on and not _stands_in(candidate, pattern, found):
            return OTHER_KIND
        if not is_in_place(pattern, found, candidate):
            return _why_out_of_place(pattern, found, candidate)
        if pattern.spares_test_files and is_in_a_suite(found, candidate):
            return "it is not asked in a suite of tests"
        if pattern.only_new and line.kind != "added":
            return "it asks only if the first line is new"
        if pattern.longest and len(candidate.rows) > pattern.longest:
            return f"it is not asked about more than {pattern.longest} lines"
        if pattern.unless and self._search(name, pattern.unless, found.text(candidate), line):
            return "it makes an exception for such code"
        if pattern.matching:
            text = _text_to_match(pattern, found, candidate)
            if not self._search(name, pattern.matching, text, line):
                return "its `matching` is not found in the text"
        if _is_in_the_settings(found, candidate):
            return "this is part of the gates' own settings"
        return None

    def wanted(self, change: Change, patterns: Mapping[str, Pattern]) -> Wanted:
        """What these rules need from a file."""
        rules = patterns.values()
        places = {place for rule in rules for place in with_suites(rule.inside + rule.not_inside)}
        if any(rule.spares_test_files for rule in rules):
            places.add("suite")
        return Wanted(
            kinds={kind for rule in rules for kind in rule.on},
            patterns=list(dict.fromkeys(written for rule in rules for written in rule.pattern)),
            places=places,
            hunks_where_unparsed=any(rule.else_hunks and "line" not in rule.on for rule in rules),
            functions=any(rule.reads_references for rule in rules),
            shortcuts=any(kind in SHORTCUT_KINDS for rule in rules for kind in rule.on),
            only_matches=all(
                rule.pattern or self._fits_no_line(name, rule, change) for name, rule in patterns.items()
            ),
        )

    def _fits_no_line(self, name: str, rule: Pattern, change: Change) -> bool:
        """True if the added text shows, without parsing, that a rule about lines has nothing to ask."""
        if rule.on != ("line",) or rule.matching is None:
            return False
        lines = (change.rows[index] for index in change.changed if change.rows[index].kind == "added")
        return not any(self._may_fit(name, rule.matching, line) for line in lines)

    def _may_fit(self, name: str, expression: str, line: DiffLine) -> bool:
        pieces = {line.text}
        # The regex may be tried on a line's code or its comment alone, where ^ and $ mean something else.
        if _LOOKS_AROUND.search(expression):
            pieces.add(line.text.strip())
            for mark in islice(_MAY_START_A_COMMENT.finditer(line.text), _MOST_COMMENT_MARKS):
                pieces |= {line.text[: mark.start()].rstrip(), line.text[mark.start() :].rstrip()}
        return any(self._search(name, expression, piece, line) for piece in pieces)

    def _search(self, name: str, expression: str, text: str, line: DiffLine) -> bool:
        compiled = _compiled(expression, regex.MULTILINE)
        allowed = self._seconds_left[name] + _SECONDS_FOR_A_SEARCH + _SECONDS_FOR_A_CHARACTER * len(text)
        started = time.thread_time()  # Other threads plan requests meanwhile.
        try:
            matched = compiled.search(text, timeout=max(allowed, _SECONDS_FOR_A_SEARCH))
        except TimeoutError:
            where = f"{line.path}:{line.new_number or line.old_number}"
            raise InputError(
                f"rules.{name}.matching is too slow, and was stopped at {where}. "
                "Simplify it: a repeat inside another repeat is the usual cause."
            ) from None
        self._seconds_left[name] = allowed - (time.thread_time() - started)
        return matched is not None


def _why_out_of_place(pattern: Pattern, found: Survey, candidate: Candidate) -> str:
    if not is_in_place(pattern.model_copy(update={"inside": (), "not_inside": ()}), found, candidate):
        return OTHER_KIND  # It is a match of another rule's `pattern`.
    if not is_in_place(pattern.model_copy(update={"inside": ()}), found, candidate):
        return f"the code is in a place that `not_inside` names: {', '.join(pattern.not_inside)}"
    return f"the code is in no place that `inside` names: {', '.join(pattern.inside)}"


def _is_in_the_settings(found: Survey, candidate: Candidate) -> bool:
    """True under `[tool.jev]` in pyproject.toml, where a rule would otherwise flag its own examples."""
    if found.change.path.rpartition("/")[2] != "pyproject.toml" or not found.change.whole:
        return False
    table = ""
    for index, row in enumerate(found.change.rows[: candidate.rows.stop]):
        if row.kind != "removed" and (header := _TOML_TABLE.match(row.text)):
            table = header[1]
        is_changed = index in candidate.rows and row.kind != "context" and bool(row.text.strip())
        if is_changed and table.split(".")[:2] != ["tool", "jev"]:
            return False
    return True


def _text_to_match(pattern: Pattern, found: Survey, candidate: Candidate) -> str:
    """A line can hold both code and a comment, of which the rule may want only one."""
    if candidate.kind == "line" and "comment" in pattern.not_inside:
        return "" if candidate.only_text else found.code[candidate.rows.start]
    if candidate.kind == "line" and pattern.inside == ("comment",):
        return found.comment(candidate.rows.start) or found.text(candidate)
    return found.text(candidate)


def _stands_in(one: Candidate, pattern: Pattern, found: Survey) -> bool:
    """Whether to ask about a hunk of new code that has no syntax tree, and so no candidate."""
    path = found.change.path
    if one.kind != "hunk" or not pattern.else_hunks or "line" in pattern.on:
        return False
    if found.unparsed.isdisjoint(one.rows) or one.line.kind != "added" or one.only_text:
        return False
    if pattern.pattern:  # A match on one line says nothing about the lines that did not parse.
        return True
    if sort_of(path) != "code":
        return False
    if not _compiled(pattern.else_hunks).search(found.text(one)):
        return False
    return all(found.rows_of(kind).isdisjoint(one.rows) for kind in pattern.on)


def asks_about_the_whole(pattern: Pattern, found: Survey) -> bool:
    """Whether the rule's question about the file's whole diff is worth asking for this change."""
    change = found.change
    if pattern.whole is None:
        return False
    if is_manifest(change.path):
        # All that it can do to code is to say how the tests run, and a cue shows when it does.
        return "skip" in pattern.on and may_affect_tests(change)
    if found.changed_code:
        return pattern.sees_removals or not change.deleted
    if "comment" in pattern.on and any(row.kind == "added" for row in change.rows):
        return True
    # A test file that is renamed may no longer be found by the test runner.
    return "skip" in pattern.on and is_test_file(change.old_path or "")
