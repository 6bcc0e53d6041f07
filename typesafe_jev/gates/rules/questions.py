"""What is asked about each file of a change, and what Jev is shown.

A request holds one file, so a cache answers for the files that a push leaves alone. Some patterns need
code from outside the file (see `references`). Where there is any, they are asked in a round of their own:
that code cannot sway the other patterns, and their cached answers still hold after it is edited.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

from ...answers import NoulAnswer, ScoreAnswer
from ...questions import Noul, NoulCriteria, Question, Score
from ...split.diff import Diff
from ...split.hunks import DiffFile, DiffLine
from .candidates import QUOTED_LENGTH, Candidate, Survey, unwaived
from .changes import MARKERS, Place, place
from .references import References
from .rulebook import Rulebook, asks_about_the_whole
from .rules import Pattern
from .sorts import sort_of

# How far a part is widened on each side of a change, to show the function, test or handler around it.
_MOST_CONTEXT = 40
_MOST_CONTEXT_CHARACTERS = 20_000
_SHOWN_WHOLE = ("function", "test", "handler", "comment", "assertion", "hunk")


class Key(NamedTuple):
    """A question's id is built from these fields. Users' scenarios match on it, so it must not change."""

    pattern: str
    role: Literal["whole", "line", "excuse"]
    line: DiffLine | None = None


class Files:
    """The surveyed files, looked up by the parts that the planner cuts from them."""

    def __init__(self, surveys: Mapping[str, Survey], rulebook: Rulebook) -> None:
        self.surveys, self.goal = surveys, rulebook.goal
        self.patterns: dict[str, dict[str, Pattern]] = {}
        """By path, the rules that can apply."""
        self.wholes: dict[str, list[str]] = {}
        """By path, the rules that ask about all of its diff."""
        self.asked: dict[Candidate, list[str]] = {}
        """The rules that ask about each candidate."""
        self._triggered: dict[tuple[str, Place], list[Candidate]] = defaultdict(list)
        self._row_at: dict[tuple[str, Place], int] = {}
        for path, found in surveys.items():
            patterns = self.patterns[path] = rulebook.for_file(path, found.change.old_path)
            self.wholes[path] = [name for name in patterns if asks_about_the_whole(patterns[name], found)]
            for one in found.candidates:
                names = [name for name in patterns if rulebook.applies(name, patterns[name], found, one)]
                self.asked[one] = names
                self._triggered[path, one.trigger].append(one)
            self._row_at |= {(path, place(row)): index for index, row in enumerate(found.change.rows)}

    def candidates(self, part: Diff) -> list[Candidate]:
        places = dict.fromkeys((line.path, place(line)) for line in part.lines if line.kind != "context")
        return [one for where in places for one in self._triggered.get(where, ())]

    def view(self, part: Diff) -> tuple[str, set[Place]]:
        """The text that Jev is shown for a part, and the lines that are in it.

        The text has line numbers and more context than the diff, and no waiver comments.
        """
        found = self.surveys[part.files[0].path]
        own = {self._row_at[line.path, place(line)]: line.text for line in part.lines}
        if not (context := self._context(found, part, own)):
            text = part.numbered
        else:
            text = "".join(_numbered(found, part.files[0].old_path, own | context))
        for index in own.keys() & found.waiver_comments.keys():
            row = found.change.rows[index]
            prefix = f"\n{row.new_number or row.old_number} {MARKERS[row.kind]}"
            text = text.replace(prefix + row.text, prefix + unwaived(found, index))
        return text, {place(found.change.rows[index]) for index in own | context}

    def _context(self, found: Survey, part: Diff, own: Mapping[int, str]) -> dict[int, str]:
        """The rows to show besides the part's own."""
        if not found.change.whole:
            return {}
        path, shown = found.change.path, sorted(own)
        context: dict[int, str] = {}

        def widen(indexes: Iterable[int], room: int) -> int:
            for index in indexes:
                if index not in own and index not in context and room > 0:
                    context[index] = unwaived(found, index)[:QUOTED_LENGTH]
                    room -= len(context[index]) + 8
            return room

        room = _MOST_CONTEXT_CHARACTERS
        candidates = self.candidates(part)
        for one in candidates:
            if one.kind not in _SHOWN_WHOLE or not (self.wholes[path] or self.asked[one]):
                continue
            trigger = self._row_at[path, one.trigger]
            last = max(trigger, shown[max(0, bisect_left(shown, one.rows.stop) - 1)])
            near = range(
                max(one.rows.start, trigger - _MOST_CONTEXT), min(one.rows.stop, last + _MOST_CONTEXT)
            )
            room = widen([self._row_at[path, place(one.line)], one.rows.start, *near], room)
        # Whether a test can fail depends on its assertions, however far they are from the change.
        for one in candidates:
            if one.kind == "test" and self.asked[one]:
                widen((row for row in one.rows if row in found.assertion_rows), _MOST_CONTEXT_CHARACTERS)
        return context


def _numbered(found: Survey, old_path: str | None, texts: Mapping[int, str]) -> Iterator[str]:
    yield f"--- a/{old_path or found.change.path}\n+++ b/{found.change.path}\n"
    for index in sorted(texts):
        row = found.change.rows[index]
        if index - 1 not in texts:
            yield "@@\n"
        yield f"{row.new_number or row.old_number} {MARKERS[row.kind]}{texts[index]}\n"


@dataclass(frozen=True)
class Round:
    """One `ask_split`: some of the rules, about some of the files."""

    diff: Diff
    files: Files
    references: References | None
    about: Literal["all", "the file alone", "its references"]
    """Which rules it asks: all of them, those that need no references, or those that need them."""

    def state(self, part: Diff) -> dict[str, str]:
        text, shown = self.files.view(part)
        state = {"goal": self.files.goal or "", "diff": text, "references": self.excerpts(part, shown)}
        return {name: value for name, value in state.items() if value}

    def excerpts(self, part: Diff, shown: set[Place]) -> str:
        if self.references is None:
            return ""
        return self.references.of(part.files[0].path, part.lines, self.files.candidates(part), shown)

    def _takes(self, pattern: Pattern, path: str) -> bool:
        if self.about == "all":
            # A setting that no changed code mentions is most likely for another tool.
            return not (pattern.needs_references and sort_of(path) == "settings")
        return pattern.needs_references == (self.about == "its references")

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
                if line.kind == "removed" and one.if_removed:
                    question = _about(where, line, one.if_removed, no=one.if_removed_no)
                else:
                    question = _about(where, line, one.ask, one.yes, one.no)
                questions[Key(name, "line", line)] = question
                if one.excuse:
                    questions[Key(name, "excuse", line)] = _about(where, line, one.excuse)
        return questions


def _about_the_whole(pattern: Pattern) -> Noul | Score:
    if pattern.levels:
        return Score(pattern.whole, pattern.levels)
    return Noul(pattern.whole, NoulCriteria(pattern.whole_yes, pattern.whole_no))


def _where(candidate: Candidate, found: Survey) -> str:
    line = candidate.line
    if candidate.kind == "hunk":
        rows = [found.change.rows[index] for index in candidate.rows]
        numbers = [row.new_number for row in rows if row.new_number] or [row.old_number or 0 for row in rows]
        return f"{line.path}, the change at lines {numbers[0]} to {numbers[-1]}"
    status = "" if line.kind == "context" else f"{line.kind} "
    return f"{line.path}, {status}line {line.new_number or line.old_number}"


def _about(where: str, line: DiffLine, question: str, yes: str | None = None, no: str | None = None) -> Noul:
    criteria = NoulCriteria(yes, no) if yes or no else None
    return Noul({"question": question, "line": where, "code": line.text}, criteria)


def rounds(entries: Sequence[DiffFile], files: Files) -> list[Round]:
    """Between them, the rounds ask each rule once about each file."""
    patterns = [one for of_file in files.patterns.values() for one in of_file.values()]
    kinds = {kind for one in patterns if one.needs_references for kind in one.on}
    references = References(files.surveys, kinds) if kinds else None
    alone = Round(Diff(()), files, references, "all")
    referring = set()
    for file in entries if references else ():
        if alone.excerpts(Diff((file,)), files.view(Diff((file,)))[1]):
            referring.add(file.path)

    linked = [file for file in entries if file.path in referring]
    possible = [
        # A file cut into parts may still need lines from its own other parts.
        (alone, [file for file in entries if file.path not in referring]),
        (Round(Diff(()), files, None, "the file alone"), linked),
        (Round(Diff(()), files, references, "its references"), linked),
    ]
    filled = [
        replace(one, diff=Diff(tuple(file for file in offered if one.questions(Diff((file,))))))
        for one, offered in possible
    ]
    return [one for one in filled if one.diff.files]
