"""Which rules are asked about which file and candidate, and by what thresholds.

Settings hold for the files under their own folder. In a monorepo a change may reach outside that folder,
and those files are judged by the defaults, so that one package cannot switch a rule off for another.
"""

import re
import time
from collections import defaultdict
from collections.abc import Collection, Mapping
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
from .shortcuts import may_affect_tests
from .sorts import Sort, is_manifest, is_test_file, sort_of
from .syntax.languages import is_written_in

# A rule's regex may take this much CPU time, and a little more for each search and each character.
_SECONDS_TO_MATCH = 2.0
_SECONDS_FOR_A_SEARCH = 1e-4
_SECONDS_FOR_A_CHARACTER = 1e-6

_MAY_START_A_COMMENT = re.compile(r"#|//|/\*|--\s|[\"']{3}")
_MOST_COMMENT_MARKS = 8

_compiled = cache(regex.compile)


@cache
def _globs(written: tuple[str, ...]) -> Globs:
    return Globs(expand_braces(written))


class Rulebook:
    def __init__(self, settings: GateSettings[RuleSettings], goal: str | None) -> None:
        self._settings, self.goal = settings, goal
        self.patterns = settings.table.all_patterns()
        self._elsewhere = settings.elsewhere.all_patterns()
        self._seconds_left: dict[str, float] = defaultdict(lambda: _SECONDS_TO_MATCH)
        self.not_asked = self._not_asked(settings.table, self.patterns)
        """The reason for each rule that is not asked."""
        if len(self.not_asked) == len(self.patterns):
            raise InputError("Every rule is off, so there is nothing to ask.")

    def _not_asked(self, table: RuleSettings, patterns: Mapping[str, Pattern]) -> dict[str, str]:
        reasons = {}
        for name, pattern in patterns.items():
            if name in table.off:
                reasons[name] = "off"
            elif pattern.needs_goal and not self.goal:
                reasons[name] = "no --goal"
        return reasons

    def for_file(self, path: str, old_path: str | None = None) -> dict[str, Pattern]:
        """The rules that can apply to a file. A renamed file also gets the rules for its old sort of file."""
        patterns = self.patterns if self._settings.covers(path) else self._elsewhere
        not_asked = self._not_asked(self._settings.table_for(path), patterns)
        sorts: set[Sort] = {sort_of(path), sort_of(old_path or path)}
        in_folder = path.removeprefix(self._settings.prefix)
        return {
            name: one
            for name, one in patterns.items()
            if name not in not_asked
            and not sorts.isdisjoint(one.files)
            and not (one.spares_test_files and is_test_file(path))
            and (not one.language or any(is_written_in(path, language) for language in one.language))
            and (one.paths is None or _globs(one.paths).match(in_folder))
        }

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

    def applies(self, name: str, pattern: Pattern, found: Survey, one: Candidate) -> bool:
        """Whether a rule asks about this candidate."""
        if one.kind not in pattern.on and not _stands_in(one, pattern, found):
            return False
        if not is_in_place(pattern, found, one) or (pattern.spares_test_files and is_in_a_suite(found, one)):
            return False
        if pattern.only_new and one.line.kind != "added":
            return False
        if pattern.longest and len(one.rows) > pattern.longest:
            return False
        if pattern.unless and self._search(name, pattern.unless, found.text(one), one.line):
            return False
        if not pattern.matching:
            return True
        return self._search(name, pattern.matching, _text_to_match(pattern, found, one), one.line)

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
            only_matches=all(
                rule.pattern or self._fits_no_line(name, rule, change) for name, rule in patterns.items()
            ),
        )

    def _fits_no_line(self, name: str, rule: Pattern, change: Change) -> bool:
        """True if the added text shows, without parsing, that a rule about lines has nothing to ask."""
        if rule.on != ("line",) or rule.matching is None:
            return False
        for index in change.changed:
            line = change.rows[index]
            if line.kind == "added":
                # The regex may be tried on a line's code or its comment alone, where ^ and $ mean otherwise.
                pieces = {line.text, line.text.strip()}
                for mark in islice(_MAY_START_A_COMMENT.finditer(line.text), _MOST_COMMENT_MARKS):
                    pieces |= {line.text[: mark.start()].rstrip(), line.text[mark.start() :].rstrip()}
                if any(self._search(name, rule.matching, piece, line) for piece in pieces):
                    return False
        return True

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
