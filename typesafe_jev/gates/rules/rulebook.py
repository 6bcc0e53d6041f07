"""Which rules are asked about which file and which candidate, and with what thresholds.

A *candidate* is a piece of changed code that a rule may ask about, such as a function or a line. A rule is
tested in three steps: whether it is asked at all, whether it applies to the file, and whether it applies to
the candidate. Each step returns the reason for a no, which `--explain` prints.

A settings file governs the files under its own folder. If a change also reaches files outside that folder,
those files are judged by the default settings. So one folder cannot switch a rule off for another.

In a monorepo, a subfolder with its own settings is a *package*. It has a rulebook of its own, which is used
as well as the rulebooks of the folders above it. A rule that is the same in both is asked only once.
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
from .categories import category_of, is_manifest, is_test_file
from .changes import Change
from .places import is_in_a_suite, is_in_place, with_suites
from .policy import LineThresholds, RuleSettings
from .rules import GateRule
from .shortcuts import SHORTCUT_KINDS, may_affect_tests
from .syntax.constructs import Kind
from .syntax.languages import is_written_in

# A rule's regex has a budget of CPU time, so that a slow one cannot hang the gate. The budget starts at
# `_SECONDS_TO_MATCH`, and grows a little with each search and each character that is searched.
_SECONDS_TO_MATCH = 2.0
_SECONDS_FOR_A_SEARCH = 1e-4
_SECONDS_FOR_A_CHARACTER = 1e-6

_MAY_START_A_COMMENT = re.compile(r"#|//|/\*|--\s|[\"']{3}")
_MOST_COMMENT_MARKS = 8
# With an anchor or a negative lookaround, a regex may match a piece of a line and not match the whole line.
_DEPENDS_ON_SURROUNDINGS = re.compile(r"[$^]|\\[AZz]|\(\?<?!")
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
        """The rulebooks of the packages below this folder. Each is added when its settings are first read."""
        self.rules = settings.table.all_rules()
        # Only the outermost rulebook judges the files that are outside its folder.
        self._rules_outside_folder = {} if outer else settings.elsewhere.all_rules()
        self._seconds_left: dict[str, float] = defaultdict(lambda: _SECONDS_TO_MATCH)

        self.asked: list[str] = []
        """The names of the rules that are asked."""
        self.not_asked: dict[str, str] = {}
        """By name, the reason for each rule that is not asked."""
        self._covered_by: dict[str, list[Rulebook]] = {}
        """By name, the outer rulebooks whose copy of a rule makes it needless to ask this one."""
        for name, rule in self.rules.items():
            if reason := self._why_never_asked(settings.table, name, rule):
                self.not_asked[name] = reason
            else:
                self.asked.append(name)
                self._covered_by[name] = [above for above in outer if self._is_covered_by(above, name)]

    def _why_never_asked(self, table: RuleSettings, name: str, rule: GateRule) -> str | None:
        if name in table.off:
            return "off"
        if self._only and name not in self._only:
            return "not named by --rule"
        if rule.needs_goal and not self.goal:
            return "no --goal"
        return None

    def _is_covered_by(self, above: "Rulebook", name: str) -> bool:
        """True if a folder above has the same rule, and its copy is at least as strict as this one."""
        own = self.rules[name]
        other = above.rules.get(name)
        if other is None or not own.asks_the_same_as(other):
            return False
        if self._settings.table.include:  # The package then judges files that the folder above skips.
            return False
        own_thresholds = self.thresholds(self._settings.prefix, own)
        other_thresholds = above.thresholds(self._settings.prefix, other)
        return (
            (other.blocking or not own.blocking)
            and other_thresholds.found <= own_thresholds.found
            and other_thresholds.coverage_gap <= own_thresholds.coverage_gap
            and other_thresholds.score_level <= own_thresholds.score_level
        )

    def leaves_to_others(self, path: str, name: str) -> bool:
        """True if another folder's rulebook, and not this one, asks the named rule about this file."""
        if name in self.rules:
            return self._is_asked_above(path, name)
        others = (*self.outer, *self.inner)
        return any(name in other.rules and other._settings.covers(path) for other in others)

    def _is_asked_above(self, path: str, name: str) -> bool:
        return any(above.why_not_in_file(name, path) is None for above in self._covered_by.get(name, ()))

    def for_file(self, path: str, old_path: str | None = None) -> dict[str, GateRule]:
        """The rules that can apply to a file.

        A renamed file also keeps the rules for its old category. So `app.py` is still code as `app.txt`.
        """
        return {
            name: rule
            for name, rule in self.rules_at(path).items()
            if self.why_not_in_file(name, path, old_path) is None
        }

    def rules_at(self, path: str) -> Mapping[str, GateRule]:
        return self.rules if self._settings.covers(path) else self._rules_outside_folder

    def why_not_in_file(self, name: str, path: str, old_path: str | None = None) -> str | None:
        """The reason that a rule does not apply to a file, or None if it does."""
        rule = self.rules_at(path)[name]
        if reason := self._why_never_asked(self._settings.table_for(path), name, rule):
            return reason
        if category_of(path) not in rule.files and category_of(old_path or path) not in rule.files:
            return f"it is not asked about {category_of(path)}"
        if rule.spares_test_files and is_test_file(path):
            return "it is not asked in a file of tests"
        if rule.language and not any(is_written_in(path, language) for language in rule.language):
            return "the file is not in its `language`"
        if rule.paths and not _globs(rule.paths).match(path.removeprefix(self._settings.prefix)):
            return "the file is not in its `paths`"
        if self._is_asked_above(path, name):
            return "a folder above has the same rule, which is asked once"
        return None

    @property
    def has_paths(self) -> bool:
        return any(rule.paths for rule in self.rules.values())

    def check_paths(self, files: Collection[str]) -> list[str]:
        """Refuse a rule whose `paths` fit none of the repository's files, since it would pass every change.

        Returns:
            A warning for each glob that fits no file, in the rules that were not refused.
        """
        prefix = self._settings.prefix
        in_folder = [path.removeprefix(prefix) for path in files if path.startswith(prefix)]
        caveats = []
        for name, rule in self.rules.items():
            if rule.paths is None or name in self.not_asked:
                continue
            if not any(map(_globs(rule.paths).match, in_folder)):
                raise InputError(
                    f"rules.{name}.paths fits no file in {prefix or 'the repository'}: "
                    f"{', '.join(rule.paths)}. Correct it, or list the rule under `off`."
                )
            for glob in rule.paths:
                if not glob.startswith("!") and not any(map(_globs((glob,)).match, in_folder)):
                    caveats.append(f"In rules.{name}.paths, {glob} fits no file.")
        return caveats

    def thresholds(self, path: str, rule: GateRule) -> LineThresholds:
        """The gate's thresholds, adjusted if the rule sets its own threshold for a line (`found`).

        Jev gives a probability for each line, and one for the whole diff. Suppose that a team raises `found`
        to 0.95, so that a line at 0.9 passes. The whole diff is likely to get 0.9 too, and would still fail.
        So the threshold for the whole diff (`coverage_gap`) is raised to `found` as well.
        """
        defaults = self._settings.table_for(path).thresholds
        if rule.found is None:
            return defaults
        coverage_gap = max(rule.found, defaults.coverage_gap)
        return defaults.model_copy(update={"found": rule.found, "coverage_gap": coverage_gap})

    def applies(self, name: str, rule: GateRule, survey: Survey, candidate: Candidate) -> bool:
        """Whether a rule asks about this candidate."""
        return self.why_not_about(name, rule, survey, candidate) is None

    def why_not_about(self, name: str, rule: GateRule, survey: Survey, candidate: Candidate) -> str | None:
        """The reason that a rule does not ask about a candidate, or None if it does."""
        line = candidate.line
        if candidate.kind not in rule.on and not _is_fallback_hunk(candidate, rule, survey):
            return OTHER_KIND
        if not is_in_place(rule, survey, candidate):
            return _why_out_of_place(rule, survey, candidate)
        if rule.spares_test_files and is_in_a_suite(survey, candidate):
            return "it is not asked in a suite of tests"
        if rule.only_new and line.kind != "added":
            return "it asks only if the first line is new"
        if rule.longest and len(candidate.rows) > rule.longest:
            return f"it is not asked about more than {rule.longest} lines"
        if rule.unless and self._search(name, rule.unless, survey.text(candidate), line):
            return "it makes an exception for such code"
        if rule.matching:
            text = _text_to_match(rule, survey, candidate)
            if not self._search(name, rule.matching, text, line):
                return "its `matching` is not found in the text"
        if _is_in_the_settings(survey, candidate):
            return "this is part of the gates' own settings"
        return None

    def wanted(self, change: Change, rules: Mapping[str, GateRule]) -> Wanted:
        """What has to be read from a file so that these rules can be asked about it."""
        kinds: set[Kind] = set()
        patterns: list[str] = []
        places: set[str] = set()
        for rule in rules.values():
            kinds.update(rule.on)
            patterns += rule.pattern
            places.update(with_suites(rule.inside + rule.not_inside))
            if rule.spares_test_files:  # Such a rule also spares a module of tests inside an ordinary file.
                places.add("suite")
        return Wanted(
            kinds=kinds,
            patterns=list(dict.fromkeys(patterns)),
            places=places,
            hunks_where_unparsed=any(map(_falls_back_to_hunks, rules.values())),
            functions=any(rule.reads_references for rule in rules.values()),
            shortcuts=not kinds.isdisjoint(SHORTCUT_KINDS),
            only_matches=self._needs_only_matches(change, rules),
        )

    def _needs_only_matches(self, change: Change, rules: Mapping[str, GateRule]) -> bool:
        """True if searching for the rules' ast-grep patterns is enough, which saves reading the whole change.

        A rule with no such pattern spoils that, unless its regex shows that it has nothing to ask here.
        """
        for name, rule in rules.items():
            has_ast_grep_pattern = bool(rule.pattern)
            if not has_ast_grep_pattern and not self._matches_no_added_line(name, rule, change):
                return False
        return True

    def _matches_no_added_line(self, name: str, rule: GateRule, change: Change) -> bool:
        """True if a rule is only about lines, and its `matching` regex fits no line that the change adds."""
        if rule.on != ("line",) or rule.matching is None:
            return False
        for index in change.changed:
            line = change.rows[index]
            if line.kind == "added" and self._may_match(name, rule.matching, line):
                return False
        return True

    def _may_match(self, name: str, expression: str, line: DiffLine) -> bool:
        """Whether a regex may match a line, as far as that can be told without parsing the file."""
        pieces = {line.text}
        # After parsing, the regex may be tried on only the line's code or only its comment, where ^ and $
        # match in other places. So the line is also split at each mark that may start a comment.
        if _DEPENDS_ON_SURROUNDINGS.search(expression):
            pieces.add(line.text.strip())
            for mark in islice(_MAY_START_A_COMMENT.finditer(line.text), _MOST_COMMENT_MARKS):
                pieces.add(line.text[: mark.start()].rstrip())
                pieces.add(line.text[mark.start() :].rstrip())
        return any(self._search(name, expression, piece, line) for piece in pieces)

    def _search(self, name: str, expression: str, text: str, line: DiffLine) -> bool:
        """Search a text with a rule's regex, within the rule's budget of time. `line` is for the error."""
        compiled = _compiled(expression, regex.MULTILINE)
        allowed = self._seconds_left[name] + _SECONDS_FOR_A_SEARCH + _SECONDS_FOR_A_CHARACTER * len(text)
        started = time.thread_time()  # Time that other threads use must not count against the rule.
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


def _why_out_of_place(rule: GateRule, survey: Survey, candidate: Candidate) -> str:
    """Say which of the rule's conditions the candidate fails: `pattern`, `not_inside` or `inside`."""
    if not is_in_place(rule.model_copy(update={"inside": (), "not_inside": ()}), survey, candidate):
        return OTHER_KIND  # It is a match of another rule's `pattern`.
    if not is_in_place(rule.model_copy(update={"inside": ()}), survey, candidate):
        return f"the code is in a place that `not_inside` names: {', '.join(rule.not_inside)}"
    return f"the code is in no place that `inside` names: {', '.join(rule.inside)}"


def _is_in_the_settings(survey: Survey, candidate: Candidate) -> bool:
    """True if all that changed in a candidate is under `[tool.jev]` in a pyproject.toml.

    Rules are not asked there, because a rule would flag its own examples.
    """
    if survey.change.path.rpartition("/")[2] != "pyproject.toml" or not survey.change.whole:
        return False
    table = ""
    for index, row in enumerate(survey.change.rows[: candidate.rows.stop]):
        if row.kind != "removed" and (header := _TOML_TABLE.match(row.text)):
            table = header[1]
        is_changed = index in candidate.rows and row.kind != "context" and bool(row.text.strip())
        if is_changed and table.split(".")[:2] != ["tool", "jev"]:
            return False
    return True


def _text_to_match(rule: GateRule, survey: Survey, candidate: Candidate) -> str:
    """A line can hold both code and a comment, of which the rule may want only one."""
    if candidate.kind == "line" and "comment" in rule.not_inside:
        if candidate.edited_comment:  # Only the comment changed, so the line has no new code to match.
            return ""
        return survey.code[candidate.rows.start]
    if candidate.kind == "line" and rule.inside == ("comment",):
        return survey.comment(candidate.rows.start) or survey.text(candidate)
    return survey.text(candidate)


def _falls_back_to_hunks(rule: GateRule) -> bool:
    """True if the rule asks about hunks where code does not parse. A rule about lines needs no parser."""
    return bool(rule.else_hunks) and "line" not in rule.on


def _is_fallback_hunk(candidate: Candidate, rule: GateRule, survey: Survey) -> bool:
    """Whether a rule asks about this hunk because its new code did not parse, and may hide a construct."""
    if candidate.kind != "hunk" or not _falls_back_to_hunks(rule):
        return False
    adds_code = candidate.line.kind == "added" and not candidate.edited_comment
    if not adds_code or survey.unparsed.isdisjoint(candidate.rows):
        return False
    # ast-grep cannot search lines that did not parse. So a rule with an ast-grep pattern is always asked
    # about the hunk, even if the pattern did match on some other line of it.
    if rule.pattern:
        return True
    if category_of(survey.change.path) != "code":
        return False
    # `else_hunks` is a regex for the signs that a hunk may hold what the rule looks for.
    if not _compiled(rule.else_hunks).search(survey.text(candidate)):
        return False
    # If a construct of the rule's kind was recognised in the hunk after all, that is asked about instead.
    return all(survey.rows_of(kind).isdisjoint(candidate.rows) for kind in rule.on)


def asks_about_the_whole(rule: GateRule, survey: Survey) -> bool:
    """Whether the rule's question about the file's whole diff is worth asking for this change."""
    change = survey.change
    if rule.whole is None:
        return False
    is_about_skipped_tests = "skip" in rule.on
    if is_manifest(change.path):
        # A manifest such as package.json holds no code. The one fault to look for is that it stops tests
        # from running, and only an edit near a mention of tests can do that.
        return is_about_skipped_tests and may_affect_tests(change)
    if survey.changed_code:
        # Most rules are about new code, so they have nothing to ask about a file that was deleted.
        return rule.sees_removals or not change.deleted
    # From here on no code has changed, so the change is an edit of comments or a rename.
    if "comment" in rule.on and any(row.kind == "added" for row in change.rows):
        return True
    # The test runner may not find a file of tests under its new name.
    return is_about_skipped_tests and is_test_file(change.old_path or "")
