"""Deciding what is asked about each file of a change, and building the state and questions of each request.

A rule asks one question about each *candidate* that it applies to. A candidate is a piece of changed code,
such as a function or a line. A built-in rule also asks one question about the file's whole diff.
`SurveyedFiles` works out these questions, and notes the code that cannot be judged.

A request holds one *part*, which is one file's diff, or a piece of the diff if it is large. No request holds
two files, so a cache can still answer for the files that a later push leaves alone.

Some rules also need *references*, which are lines from outside the part, such as the callers of a function. A
file that has references is asked about twice: once with the references for the rules that need them, and once
without them for the other rules. So the references cannot sway the other rules, and an edit of the referenced
code does not cost those rules their cached answers. `rounds` makes this division, and each `Round` becomes
one call of `ask_split`.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import chain
from typing import Literal, NamedTuple

from ...answers import NoulAnswer, ScoreAnswer
from ...limits import Limits
from ...questions import Noul, NoulCriteria, Question, Score
from ...split.diff import Diff
from ...split.hunks import DiffFile, DiffLine
from ...split.planner import capacity
from ...support.wording import listed
from ..findings import Missed
from .candidates import Candidate, Survey
from .categories import category_of
from .changes import LineId, line_id
from .extents import KINDS_WITH_A_BODY, Extents
from .references import References
from .related import Needed, RelatedCode
from .rulebook import Rulebook, asks_about_the_whole
from .rules import GateRule
from .syntax.constructs import Kind
from .views import Viewer

_MOST_EXTRA_CHARACTERS = 20_000
# A hunk can be deep inside one of these, and show nothing of its first line.
_KINDS_WITH_LONG_BODIES = frozenset({"function", "test", "handler"})
_CUT_OFF = (
    "The diff shows only a part of the code at {lines}, so {rules} could not be asked. "
    "Use --base or --staged in a checkout, where whole files are read."
)
_TOO_LARGE = (
    "The code that starts at {lines} is too large for one request, so {rules} could not be asked. "
    "Divide it, or exclude the file."
)


class Key(NamedTuple):
    """Identifies a question. Its id is made of these values, and users' mock scenarios rely on that id."""

    rule: str
    role: Literal["whole", "line", "excuse"]
    """The question is about the whole diff, about a candidate, or about whether a candidate has an excuse."""
    line: DiffLine | None = None


class SurveyedFiles:
    """The changed files, and what each rule asks about them.

    Args:
        surveys: By path, each file's candidates and the other results of parsing it.
        limits: The size of a request, which decides what can be shown whole.
    """

    def __init__(self, surveys: Mapping[str, Survey], rulebook: Rulebook, limits: Limits) -> None:
        self.surveys = surveys
        self.goal = rulebook.goal
        self.most_extra_characters = min(_MOST_EXTRA_CHARACTERS, capacity(limits) * 2 // 3)
        """A request may add this many characters of surrounding code, and as many again of references."""
        self.rules: dict[str, dict[str, GateRule]] = {}
        """By path, the rules that can apply."""
        self.asked_about_whole: dict[str, list[str]] = {}
        """By path, the names of the rules that ask about the file's whole diff."""
        self.asked: dict[Candidate, list[str]] = {}
        """By candidate, the names of the rules that ask about it."""
        self.needed: dict[tuple[Candidate, str], Needed] = {}
        """By candidate and rule, the other code without which the question cannot be answered."""
        self.lacking: dict[str, list[Candidate]] = defaultdict(list)
        """By rule, the candidates that are not asked about because such code was not found."""
        self.not_judged: list[Missed] = []
        """The files in which a rule applies to code that cannot be shown whole."""
        self._rulebook = rulebook
        self._extents = {path: Extents(survey, capacity(limits)) for path, survey in surveys.items()}
        self._latest_candidates: tuple[Diff | None, list[Candidate]] = (None, [])
        self._viewers: dict[str, Viewer] = {}
        self._fit_in_a_request: set[Candidate] = set()
        self._by_trigger: dict[str, dict[LineId, list[Candidate]]] = {}
        """The candidates, by their file's path and then by their first changed line."""
        for path, survey in surveys.items():
            self.rules[path] = rulebook.for_file(path, survey.change.old_path)
            self._by_trigger[path] = {}
            for candidate in survey.candidates:
                self._by_trigger[path].setdefault(candidate.trigger, []).append(candidate)
            self._choose_line_questions(path)
            self._choose_whole_questions(path)

    @cached_property
    def _related(self) -> RelatedCode:
        return RelatedCode(self.surveys, self._extents, self.most_extra_characters // 2)

    def _choose_line_questions(self, path: str) -> None:
        """Decide which rules ask about each of a file's candidates, and note what cannot be asked."""
        extents = self._extents[path]
        # These two give, by line, the names of the rules that cannot be asked there.
        cut_off: dict[DiffLine, list[str]] = {}
        too_large: dict[DiffLine, list[str]] = {}
        for candidate in self.surveys[path].candidates:
            self.asked[candidate] = []
            # A candidate is cut off if a patch shows only some of its lines.
            is_cut_off = extents.is_cut_off(candidate)
            names = self._rules_for(path, candidate, is_cut_off=is_cut_off)
            if names and extents.fits(candidate.rows):
                self._fit_in_a_request.add(candidate)
            for name in names:
                must_be_whole = _must_be_shown_whole(candidate, self.rules[path][name])
                if must_be_whole and is_cut_off:
                    cut_off.setdefault(candidate.line, []).append(name)
                elif must_be_whole and candidate not in self._fit_in_a_request:
                    too_large.setdefault(candidate.line, []).append(name)
                elif self._find_needed_code(path, candidate, name):
                    self.asked[candidate].append(name)

        # A function that starts above its hunk may have given no candidate at all.
        rules = self.rules[path]
        about_bodies = [name for name in rules if _KINDS_WITH_LONG_BODIES.intersection(rules[name].on)]
        if about_bodies:
            for line in extents.lines_in_unseen_functions():
                cut_off[line] = about_bodies

        reasons = []
        if cut_off:
            reasons.append(_reason(_CUT_OFF, cut_off))
        if too_large:
            reasons.append(_reason(_TOO_LARGE, too_large))
        if reasons:
            self.not_judged.append(Missed(path, " ".join(reasons)))

    def _rules_for(self, path: str, candidate: Candidate, *, is_cut_off: bool) -> list[str]:
        survey = self.surveys[path]
        names = []
        for name, rule in self.rules[path].items():
            if is_cut_off:  # What `matching` looks for may be in the lines that are missing.
                rule = rule.model_copy(update={"matching": None})
            if self._rulebook.why_not_about(name, rule, survey, candidate) is None:
                names.append(name)
        return names

    def _find_needed_code(self, path: str, candidate: Candidate, name: str) -> bool:
        """Find and keep any other code that a rule needs for a candidate. Return False if some is missing."""
        needs = self.rules[path][name].needs
        if needs is None:
            return True
        needed = self._related.needed(needs, path, candidate)
        if needed is None:
            self.lacking[name].append(candidate)
            return False
        self.needed[candidate, name] = needed
        return True

    def _choose_whole_questions(self, path: str) -> None:
        survey = self.surveys[path]
        self.asked_about_whole[path] = []
        for name, rule in self.rules[path].items():
            if not asks_about_the_whole(rule, survey):
                continue
            if rule.needs is None or self._has_all_needed_code(path, name):
                self.asked_about_whole[path].append(name)

    def _has_all_needed_code(self, path: str, name: str) -> bool:
        """True if the rule has candidates in this file, and the code that it needs was found for every one.

        A question about the whole diff covers all of those candidates, so it needs all of that code.
        """
        lacking = self.lacking.get(name)
        # Files are handled one at a time, so any candidates of this file are at the end of the list.
        if lacking and lacking[-1].line.path == path:
            return False
        return any((candidate, name) in self.needed for candidate in self.surveys[path].candidates)

    def candidates(self, part: Diff) -> list[Candidate]:
        """The candidates that a part is responsible for: those whose first changed line is in it."""
        # The same part is looked up several times in a row, so the last result is kept.
        latest_part, candidates = self._latest_candidates
        if part is latest_part:
            return candidates
        by_trigger = self._by_trigger[part.files[0].path]
        changed_lines = [line_id(line) for line in part.lines if line.kind != "context"]
        candidates = []
        for changed_line in dict.fromkeys(changed_lines):
            candidates += by_trigger.get(changed_line, ())
        self._latest_candidates = (part, candidates)
        return candidates

    def needed_for(self, candidates: Sequence[Candidate]) -> list[Needed]:
        """The other code that the questions about these candidates need."""
        needed = []
        for candidate in candidates:
            for name in self.asked[candidate]:
                if (candidate, name) in self.needed:
                    needed.append(self.needed[candidate, name])
        return needed

    def viewer(self, path: str) -> Viewer:
        if path not in self._viewers:
            self._viewers[path] = Viewer(self.surveys[path], self.most_extra_characters)
        return self._viewers[path]

    def rows_shown(self, part: Diff) -> dict[int, str]:
        """The lines that Jev is shown for a part. Each is keyed by its row, its index in `Change.rows`."""
        path = part.files[0].path
        candidates = self.candidates(part)
        asked = [candidate for candidate in candidates if self.asked[candidate]]
        required = [candidate.rows for candidate in asked if candidate in self._fit_in_a_request]
        required += [needed.rows for needed in self.needed_for(asked)]
        # A question about the whole diff concerns every candidate, so each of them gets surrounding code.
        with_context = candidates if self.asked_about_whole[path] else asked
        return self.viewer(path).rows(part, required, with_context)


def _must_be_shown_whole(candidate: Candidate, rule: GateRule) -> bool:
    """True if the rule must not be asked about a piece of the candidate.

    A low reading for half of a function would be mistaken for a pass of the whole function.
    """
    if candidate.kind in KINDS_WITH_A_BODY:
        return True
    if candidate.kind == "class":
        # How a class is used does not depend on its body.
        return not rule.asks_about_uses
    # A very long line may be split, because it is then asked about in every part that holds a piece of it.
    return candidate.kind != "line" and len(candidate.rows) > 1


def _reason(template: str, unasked: Mapping[DiffLine, Sequence[str]]) -> str:
    """Fill in a message with some lines, and with the rules that could not be asked about them."""
    numbers = sorted({line.new_number or line.old_number or 1 for line in unasked})
    noun = "line" if len(numbers) == 1 else "lines"
    lines = listed([str(number) for number in numbers])
    names = dict.fromkeys(chain.from_iterable(unasked.values()))
    return template.format(lines=f"{noun} {lines}", rules=listed(list(names)))


class _Shown(NamedTuple):
    """The lines and references of one file, kept so that they are worked out only once.

    They apply only if the file's whole diff, which is `entry`, fits in one request.
    """

    entry: DiffFile
    rows: dict[int, str]
    references: str


@dataclass(frozen=True)
class Round:
    """One call of `ask_split`, which asks some of the rules about some of the files."""

    diff: Diff
    files: SurveyedFiles
    references: References | None
    asks: Literal["all rules", "rules without references", "rules with references"]
    prepared: Mapping[str, _Shown]
    """By path, what `rounds` has already worked out, so that `state` need not work it out again."""

    def state(self, part: Diff) -> dict[str, str]:
        """What Jev is shown for a part."""
        path = part.files[0].path
        shown = self.prepared.get(path)
        if shown is not None and part.files == (shown.entry,):
            rows = shown.rows
            references = shown.references if self.references else ""
        else:
            rows = self.files.rows_shown(part)
            references = self.references_for(part, rows)
        state = {
            "goal": self.files.goal or "",
            "diff": self.files.viewer(path).text(part, rows),
            "references": references,
        }
        return {name: value for name, value in state.items() if value}

    def references_for(self, part: Diff, rows_shown: Mapping[int, str]) -> str:
        """The text of a part's references. Lines that the part already shows are not repeated."""
        if self.references is None:
            return ""
        path = part.files[0].path
        candidates = self.files.candidates(part)
        required = []
        for needed in self.files.needed_for(candidates):
            required += needed.functions
        return self.references.of(path, part.lines, candidates, rows_shown, required)

    def _rules_for(self, path: str) -> dict[str, GateRule]:
        """The rules that this round asks about a file."""
        rules = self.files.rules[path]
        if self.asks == "rules with references":
            return {name: rule for name, rule in rules.items() if rule.reads_references}
        if self.asks == "rules without references":
            return {name: rule for name, rule in rules.items() if not rule.reads_references}
        if category_of(path) == "settings":
            # This is the round for files with no references. So this is a file such as a YAML file, whose
            # keys no changed code mentions. They are most likely for another tool, so their use is not asked
            # about.
            return {name: rule for name, rule in rules.items() if not rule.asks_about_uses}
        return rules

    def has_questions(self, part: Diff) -> bool:
        """Whether `questions` would return any. This is far quicker than making them."""
        path = part.files[0].path
        names = self._rules_for(path).keys()
        if not names.isdisjoint(self.files.asked_about_whole[path]):
            return True
        return any(
            not names.isdisjoint(self.files.asked[candidate]) for candidate in self.files.candidates(part)
        )

    def questions(self, part: Diff) -> dict[Key, Question[NoulAnswer | ScoreAnswer]]:
        path = part.files[0].path
        rules = self._rules_for(path)
        questions: dict[Key, Question[NoulAnswer | ScoreAnswer]] = {}
        for name in self.files.asked_about_whole[path]:
            if name in rules:
                questions[Key(name, "whole")] = _about_the_whole(rules[name])
        for candidate in self.files.candidates(part):
            names = [name for name in self.files.asked[candidate] if name in rules]
            if not names:
                continue
            line = candidate.line
            where = _where(candidate, self.files.surveys[path])
            for name in names:
                rule = rules[name]
                questions[Key(name, "line", line)] = _about_a_line(where, line, *wording(rule, line))
                if rule.excuse:
                    questions[Key(name, "excuse", line)] = _about_a_line(where, line, rule.excuse)
        return questions


def wording(rule: GateRule, line: DiffLine) -> tuple[str, str | None, str | None]:
    """The rule's question about a line, with what counts as yes and what counts as no."""
    if line.kind == "removed" and rule.if_removed:
        return rule.if_removed, None, rule.if_removed_no
    return rule.ask, rule.yes, rule.no


def _about_the_whole(rule: GateRule) -> Noul | Score:
    return _whole_question(rule.whole, rule.whole_yes, rule.whole_no, *(rule.levels or ()))


@lru_cache(maxsize=64)
def _whole_question(question: str | None, yes: str | None, no: str | None, *levels: str) -> Noul | Score:
    return Score(question, list(levels)) if levels else Noul(question, NoulCriteria(yes, no))


def _where(candidate: Candidate, survey: Survey) -> str:
    """The words that tell Jev where a candidate is, such as "cart.py, added line 12"."""
    line = candidate.line
    if candidate.kind == "hunk":
        rows = [survey.change.rows[index] for index in candidate.rows]
        numbers = [row.new_number for row in rows if row.new_number]
        if not numbers:  # The hunk only removes lines.
            numbers = [row.old_number or 0 for row in rows]
        return f"{line.path}, the change at lines {numbers[0]} to {numbers[-1]}"
    status = "" if line.kind == "context" else f"{line.kind} "
    return f"{line.path}, {status}line {line.new_number or line.old_number}"


# A question is needed several times while its requests are planned, and validating a `Noul` is slow.
@lru_cache(maxsize=16_384)
def _about_a_line(
    where: str, line: DiffLine, question: str, yes: str | None = None, no: str | None = None
) -> Noul:
    criteria = NoulCriteria(yes, no) if yes or no else None
    return Noul({"question": question, "line": where, "code": line.text}, criteria)


def rounds(entries: Sequence[DiffFile], files: SurveyedFiles) -> list[Round]:
    """Divide the questions into up to three rounds, which together ask each rule once about each file."""
    references = _references(files)
    prepared: dict[str, _Shown] = {}
    # The three rounds differ in their rules and their files. Each is a copy of this one, which has no files.
    template = Round(Diff(()), files, references, "all rules", prepared)
    paths_with_references = set()
    if references is not None:
        for entry in entries:
            part = Diff((entry,))
            rows = files.rows_shown(part)
            prepared[entry.path] = _Shown(entry, rows, template.references_for(part, rows))
            if prepared[entry.path].references:
                paths_with_references.add(entry.path)

    self_contained = [entry for entry in entries if entry.path not in paths_with_references]
    referring = [entry for entry in entries if entry.path in paths_with_references]
    possible_rounds = [
        # These files need no lines from other files. But a large file is split into parts, and one part may
        # then need lines from another part. So this round keeps the means to look references up.
        _with_files(template, self_contained),
        _with_files(replace(template, asks="rules without references", references=None), referring),
        _with_files(replace(template, asks="rules with references"), referring),
    ]
    return [possible for possible in possible_rounds if possible.diff.files]


def _references(files: SurveyedFiles) -> References | None:
    """The index in which references are looked up, or None if no rule needs any."""
    kinds: set[Kind] = set()
    for rules in files.rules.values():
        for rule in rules.values():
            if rule.asks_about_uses:
                kinds.update(rule.on)
    if not kinds and not files.needed:
        return None
    return References(files.surveys, kinds, files.most_extra_characters)


def _with_files(empty: Round, entries: Sequence[DiffFile]) -> Round:
    """A copy of an empty round that holds each of these files for which it has a question."""
    asked_about = [entry for entry in entries if empty.has_questions(Diff((entry,)))]
    return replace(empty, diff=Diff(tuple(asked_about)))
