"""What is asked about each file of a change, and what Jev is shown.

A request holds one file, so a cache answers for the files that a push leaves alone. Some patterns need
code from outside the file (see `references`). Where there is any, they are asked in a round of their own:
that code cannot sway the other patterns, and their cached answers still hold after it is edited.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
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
from .changes import Place, place
from .extents import BLOCKS, Extents
from .references import References
from .related import Needed, RelatedCode
from .rulebook import Rulebook, asks_about_the_whole
from .rules import Pattern
from .sorts import sort_of
from .views import Viewer

_MOST_EXTRA_CHARACTERS = 20_000
_CUT_OFF = (
    "The diff shows only a part of the code at {lines}, so {rules} could not be asked. "
    "Use --base or --staged in a checkout, where whole files are read."
)
_TOO_LARGE = (
    "The code that starts at {lines} is too large for one request, so {rules} could not be asked. "
    "Divide it, or exclude the file."
)


class Key(NamedTuple):
    """A question's id is built from these fields. Users' scenarios match on it, so it must not change."""

    pattern: str
    role: Literal["whole", "line", "excuse"]
    line: DiffLine | None = None


class Files:
    """The surveyed files, and what each rule asks about them.

    Args:
        limits: The size of a request, which decides what can be shown whole.
    """

    def __init__(self, surveys: Mapping[str, Survey], rulebook: Rulebook, limits: Limits) -> None:
        self.surveys = surveys
        self.goal = rulebook.goal
        self.most_extra_characters = min(_MOST_EXTRA_CHARACTERS, capacity(limits) * 2 // 3)
        """The room in a request for context, and again for references."""
        self.patterns: dict[str, dict[str, Pattern]] = {}
        """By path, the rules that can apply."""
        self.wholes: dict[str, list[str]] = {}
        """By path, the rules that ask about all of its diff."""
        self.asked: dict[Candidate, list[str]] = {}
        """The rules that ask about each candidate."""
        self.needed: dict[tuple[Candidate, str], Needed] = {}
        """By candidate and rule, the code that the question cannot do without."""
        self.lacking: dict[str, list[Candidate]] = defaultdict(list)
        """By rule, the candidates that are not asked about because that code is not at hand."""
        self.not_judged: list[Missed] = []
        """The files in which a rule applies to code that cannot be shown whole."""
        self._rulebook = rulebook
        self._extents = {path: Extents(found, capacity(limits)) for path, found in surveys.items()}
        self._latest_candidates: tuple[Diff | None, list[Candidate]] = (None, [])
        self._viewers: dict[str, Viewer] = {}
        self._fitting: set[Candidate] = set()
        self._triggered: dict[tuple[str, Place], list[Candidate]] = defaultdict(list)
        for path, found in surveys.items():
            self.patterns[path] = rulebook.for_file(path, found.change.old_path)
            for candidate in found.candidates:
                self._triggered[path, candidate.trigger].append(candidate)
            self._choose_line_questions(path)
            self._choose_whole_questions(path)

    @cached_property
    def _related(self) -> RelatedCode:
        return RelatedCode(self.surveys, self._extents, self.most_extra_characters // 2)

    def _choose_line_questions(self, path: str) -> None:
        extents = self._extents[path]
        cut_off: dict[DiffLine, list[str]] = {}
        too_large: dict[DiffLine, list[str]] = {}
        for candidate in self.surveys[path].candidates:
            self.asked[candidate] = []
            is_cut_off = extents.is_cut_off(candidate)
            names = self._rules_for(path, candidate, is_cut_off=is_cut_off)
            if names and extents.fits(candidate.rows):
                self._fitting.add(candidate)
            for name in names:
                must_be_whole = _must_be_whole(candidate, self.patterns[path][name])
                if must_be_whole and is_cut_off:
                    cut_off.setdefault(candidate.line, []).append(name)
                elif must_be_whole and candidate not in self._fitting:
                    too_large.setdefault(candidate.line, []).append(name)
                elif self._find_needed_code(path, candidate, name):
                    self.asked[candidate].append(name)

        about_blocks = [
            name
            for name, pattern in self.patterns[path].items()
            if not {"function", "test", "handler"}.isdisjoint(pattern.on)
        ]
        if about_blocks:
            cut_off |= dict.fromkeys(extents.lines_in_unseen_blocks(), about_blocks)
        reasons = [
            _reason(template, unasked)
            for template, unasked in ((_CUT_OFF, cut_off), (_TOO_LARGE, too_large))
            if unasked
        ]
        if reasons:
            self.not_judged.append(Missed(path, " ".join(reasons)))

    def _rules_for(self, path: str, candidate: Candidate, *, is_cut_off: bool) -> list[str]:
        names = []
        for name, pattern in self.patterns[path].items():
            if is_cut_off:  # What `matching` looks for may be in the lines that are missing.
                pattern = pattern.model_copy(update={"matching": None})
            if self._rulebook.applies(name, pattern, self.surveys[path], candidate):
                names.append(name)
        return names

    def _find_needed_code(self, path: str, candidate: Candidate, name: str) -> bool:
        """False if the rule needs other code to judge this candidate, and that code is not at hand."""
        needs = self.patterns[path][name].needs
        if needs is None:
            return True
        if needed := self._related.needed(needs, path, candidate):
            self.needed[candidate, name] = needed
        else:
            self.lacking[name].append(candidate)
        return needed is not None

    def _choose_whole_questions(self, path: str) -> None:
        found = self.surveys[path]
        self.wholes[path] = []
        for name, pattern in self.patterns[path].items():
            if not asks_about_the_whole(pattern, found):
                continue
            if pattern.needs is None or self._has_all_needed_code(path, name):
                self.wholes[path].append(name)

    def _has_all_needed_code(self, path: str, name: str) -> bool:
        """A question about the whole diff is about every candidate in it, so it needs the code for each."""
        if any(candidate.line.path == path for candidate in self.lacking.get(name, [])[-1:]):
            return False
        return any((candidate, name) in self.needed for candidate in self.surveys[path].candidates)

    def candidates(self, part: Diff) -> list[Candidate]:
        # A part's state and its questions each need these several times in a row.
        latest_part, candidates = self._latest_candidates
        if part is not latest_part:
            places = dict.fromkeys((line.path, place(line)) for line in part.lines if line.kind != "context")
            candidates = [candidate for where in places for candidate in self._triggered.get(where, ())]
            self._latest_candidates = (part, candidates)
        return candidates

    def needed_for(self, candidates: Sequence[Candidate]) -> list[Needed]:
        pairs = ((candidate, name) for candidate in candidates for name in self.asked[candidate])
        return [self.needed[pair] for pair in pairs if pair in self.needed]

    def viewer(self, path: str) -> Viewer:
        if path not in self._viewers:
            self._viewers[path] = Viewer(self.surveys[path], self.most_extra_characters)
        return self._viewers[path]

    def rows_shown(self, part: Diff) -> dict[int, str]:
        """By row, the text that Jev is shown for a part."""
        path = part.files[0].path
        candidates = self.candidates(part)
        asked = [candidate for candidate in candidates if self.asked[candidate]]
        required = [candidate.rows for candidate in asked if candidate in self._fitting]
        required += [needed.rows for needed in self.needed_for(asked)]
        return self.viewer(path).rows(part, required, widened=candidates if self.wholes[path] else asked)


def _must_be_whole(candidate: Candidate, pattern: Pattern) -> bool:
    """Whether an answer about a part of the candidate could pass for one about all of it."""
    if candidate.kind in BLOCKS:
        return True
    if candidate.kind == "class":
        return not pattern.needs_references  # Such a rule asks how the class is used.
    # One very long line is asked about in every part that holds a piece of it.
    return candidate.kind != "line" and len(candidate.rows) > 1


def _reason(template: str, unasked: Mapping[DiffLine, Sequence[str]]) -> str:
    numbers = sorted({line.new_number or line.old_number or 1 for line in unasked})
    names = list(dict.fromkeys(name for names in unasked.values() for name in names))
    lines = f"{'line' if len(numbers) == 1 else 'lines'} {listed([str(number) for number in numbers])}"
    return template.format(lines=lines, rules=listed(names))


@dataclass(frozen=True)
class Round:
    """One `ask_split`: some of the rules, about some of the files."""

    diff: Diff
    files: Files
    references: References | None
    about: Literal["all", "the file alone", "its references"]
    """Which rules it asks: all of them, those that need no references, or those that need them."""

    def state(self, part: Diff) -> dict[str, str]:
        rows = self.files.rows_shown(part)
        state = {
            "goal": self.files.goal or "",
            "diff": self.files.viewer(part.files[0].path).text(part, rows),
            "references": self.excerpts(part, rows),
        }
        return {name: value for name, value in state.items() if value}

    def excerpts(self, part: Diff, rows: Mapping[int, str]) -> str:
        """The references for a part, of which `rows` are shown."""
        if self.references is None:
            return ""
        path = part.files[0].path
        candidates = self.files.candidates(part)
        required = [excerpt for needed in self.files.needed_for(candidates) for excerpt in needed.functions]
        return self.references.of(path, part.lines, candidates, rows, required)

    def _takes(self, pattern: Pattern, path: str) -> bool:
        if self.about == "all":
            # A setting that no changed code mentions is most likely for another tool.
            return not (pattern.needs_references and sort_of(path) == "settings")
        return pattern.reads_references == (self.about == "its references")

    def has_questions(self, part: Diff) -> bool:
        """Whether `questions` would give any. This is far quicker than making them."""
        path = part.files[0].path
        taken = {name for name, pattern in self.files.patterns[path].items() if self._takes(pattern, path)}
        if not taken.isdisjoint(self.files.wholes[path]):
            return True
        return any(not taken.isdisjoint(self.files.asked[each]) for each in self.files.candidates(part))

    def questions(self, part: Diff) -> dict[Key, Question[NoulAnswer | ScoreAnswer]]:
        path = part.files[0].path
        patterns = {name: one for name, one in self.files.patterns[path].items() if self._takes(one, path)}
        questions: dict[Key, Question[NoulAnswer | ScoreAnswer]] = {}
        for name in self.files.wholes[path]:
            if name in patterns:
                questions[Key(name, "whole")] = _about_the_whole(patterns[name])
        for candidate in self.files.candidates(part):
            line, where = candidate.line, _where(candidate, self.files.surveys[path])
            for name in self.files.asked[candidate]:
                if name not in patterns:
                    continue
                one = patterns[name]
                questions[Key(name, "line", line)] = _about(where, line, *wording(one, line))
                if one.excuse:
                    questions[Key(name, "excuse", line)] = _about(where, line, one.excuse)
        return questions


def wording(pattern: Pattern, line: DiffLine) -> tuple[str, str | None, str | None]:
    """The rule's question about a line, with what counts as yes and what counts as no."""
    if line.kind == "removed" and pattern.if_removed:
        return pattern.if_removed, None, pattern.if_removed_no
    return pattern.ask, pattern.yes, pattern.no


def _about_the_whole(pattern: Pattern) -> Noul | Score:
    return _whole_question(pattern.whole, pattern.whole_yes, pattern.whole_no, *(pattern.levels or ()))


@lru_cache(maxsize=64)
def _whole_question(question: str | None, yes: str | None, no: str | None, *levels: str) -> Noul | Score:
    return Score(question, list(levels)) if levels else Noul(question, NoulCriteria(yes, no))


def _where(candidate: Candidate, found: Survey) -> str:
    line = candidate.line
    if candidate.kind == "hunk":
        rows = [found.change.rows[index] for index in candidate.rows]
        numbers = [row.new_number for row in rows if row.new_number] or [row.old_number or 0 for row in rows]
        return f"{line.path}, the change at lines {numbers[0]} to {numbers[-1]}"
    status = "" if line.kind == "context" else f"{line.kind} "
    return f"{line.path}, {status}line {line.new_number or line.old_number}"


# A question is needed several times while its requests are planned, and is costly to check.
@lru_cache(maxsize=16_384)
def _about(where: str, line: DiffLine, question: str, yes: str | None = None, no: str | None = None) -> Noul:
    criteria = NoulCriteria(yes, no) if yes or no else None
    return Noul({"question": question, "line": where, "code": line.text}, criteria)


def rounds(entries: Sequence[DiffFile], files: Files) -> list[Round]:
    """Between them, the rounds ask each rule once about each file."""
    patterns = [one for of_file in files.patterns.values() for one in of_file.values()]
    kinds = {kind for one in patterns if one.needs_references for kind in one.on}
    references = None
    if kinds or files.needed:
        references = References(files.surveys, kinds, files.most_extra_characters)
    alone = Round(Diff(()), files, references, "all")
    referring = set()
    for file in entries if references else ():
        part = Diff((file,))
        if alone.excerpts(part, files.rows_shown(part)):
            referring.add(file.path)

    linked = [file for file in entries if file.path in referring]
    possible = [
        # A file cut into parts may still need lines from its own other parts.
        (alone, [file for file in entries if file.path not in referring]),
        (Round(Diff(()), files, None, "the file alone"), linked),
        (Round(Diff(()), files, references, "its references"), linked),
    ]
    filled = [
        replace(one, diff=Diff(tuple(file for file in offered if one.has_questions(Diff((file,))))))
        for one, offered in possible
    ]
    return [one for one in filled if one.diff.files]
