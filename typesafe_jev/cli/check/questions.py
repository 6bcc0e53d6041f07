"""What is asked about each file of a change, and what Jev is shown.

A request holds one file, so a cache answers for the files that a push leaves alone. Some patterns need
code from outside the file (see `references`). Where there is any, they are asked in a round of their own:
that code cannot sway the other patterns, and editing it does not make them be paid for again.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from ...answers import NoulAnswer, ScoreAnswer
from ...questions import Noul, NoulCriteria, Question, Score
from ...split.diff import Diff
from ...split.hunks import DiffLine
from ..slopcheck.patterns import Pattern
from .candidates import QUOTED_LENGTH, Candidate, Survey, unwaived
from .changes import Place, place
from .references import MARKERS, References

# How far a part is widened on each side of a change, to show the function, test or handler around it.
_MOST_CONTEXT = 40
_MOST_CONTEXT_CHARACTERS = 20_000


class Key(NamedTuple):
    """A question's id is spelt from these fields, and users' scenarios match on it."""

    pattern: str
    role: Literal["whole", "line", "excuse"]
    line: DiffLine | None = None


class Files:
    """The surveyed files, looked up by the parts that the planner cuts from them."""

    def __init__(self, surveys: Mapping[str, Survey]) -> None:
        self.surveys = surveys
        self._triggered: dict[tuple[str, Place], list[Candidate]] = defaultdict(list)
        self._row_at: dict[tuple[str, Place], int] = {}
        for path, found in surveys.items():
            for one in found.candidates:
                self._triggered[path, one.trigger].append(one)
            self._row_at |= {(path, place(row)): index for index, row in enumerate(found.change.rows)}

    def candidates(self, part: Diff) -> list[Candidate]:
        places = dict.fromkeys((line.path, place(line)) for line in part.lines if line.kind != "context")
        return [one for where in places for one in self._triggered.get(where, ())]

    def view(self, part: Diff) -> tuple[str, set[Place]]:
        """The part with line numbers, widened and without its waivers, and the lines that this shows."""
        found = self.surveys[part.files[0].path]
        own = {self._row_at[line.path, place(line)]: line.text for line in part.lines}
        if not (context := self._context(found, part, own)):
            text = part.numbered
        else:
            text = "".join(_numbered(found, part.files[0].old_path, own | context))
        for index in own.keys() & found.waiver_comments.keys():
            row = found.change.rows[index]
            prefix = f"\n{row.new_number} {MARKERS[row.kind]}"
            text = text.replace(prefix + row.text, prefix + unwaived(found, index))
        return text, {place(found.change.rows[index]) for index in own | context}

    def _context(self, found: Survey, part: Diff, own: Mapping[int, str]) -> dict[int, str]:
        if not found.change.whole:
            return {}
        shown, room, context = sorted(own), _MOST_CONTEXT_CHARACTERS, {}
        for one in self.candidates(part):
            if one.kind not in ("function", "test", "handler", "comment", "assertion"):
                continue
            trigger = self._row_at[found.change.path, one.trigger]
            last = max(trigger, shown[max(0, bisect_left(shown, one.rows.stop) - 1)])
            near = range(
                max(one.rows.start, trigger - _MOST_CONTEXT), min(one.rows.stop, last + _MOST_CONTEXT)
            )
            for index in (self._row_at[found.change.path, place(one.line)], one.rows.start, *near):
                if index not in own and index not in context and room > 0:
                    context[index] = unwaived(found, index)[:QUOTED_LENGTH]
                    room -= len(context[index]) + 8
        return context


def _numbered(found: Survey, old_path: str | None, texts: Mapping[int, str]) -> Iterator[str]:
    yield f"--- a/{old_path or found.change.path}\n+++ b/{found.change.path}\n"
    for index in sorted(texts):
        row = found.change.rows[index]
        yield "@@\n" * (index - 1 not in texts)
        yield f"{row.new_number or row.old_number} {MARKERS[row.kind]}{texts[index]}\n"


@dataclass(frozen=True)
class Round:
    """One `ask_split`: some of the patterns, about some of the files."""

    diff: Diff
    patterns: Mapping[str, Pattern]
    files: Files
    references: References | None
    goal: str | None

    def state(self, part: Diff) -> dict[str, str]:
        text, shown = self.files.view(part)
        state = {"goal": self.goal or "", "diff": text, "references": self.excerpts(part, shown)}
        return {name: value for name, value in state.items() if value}

    def excerpts(self, part: Diff, shown: set[Place]) -> str:
        if self.references is None:
            return ""
        return self.references.of(part.files[0].path, part.lines, self.files.candidates(part), shown)

    def questions(self, part: Diff) -> dict[Key, Question[NoulAnswer | ScoreAnswer]]:
        questions: dict[Key, Question[NoulAnswer | ScoreAnswer]] = {
            Key(name, "whole"): Score(one.whole, one.levels)
            if one.levels
            else Noul(one.whole, NoulCriteria(one.yes, one.no))
            for name, one in self.patterns.items()
        }
        for candidate in self.files.candidates(part):
            line = candidate.line
            for name, one in self.patterns.items():
                if one.applies_to(candidate.kind, line.path):
                    questions[Key(name, "line", line)] = _about(line, one.line, one.line_yes, one.line_no)
                    if one.excuse:
                        questions[Key(name, "excuse", line)] = _about(line, one.excuse)
        return questions


def _about(line: DiffLine, question: str, yes: str | None = None, no: str | None = None) -> Noul:
    status = "" if line.kind == "context" else f"{line.kind} "
    where = f"{line.path}, {status}line {line.new_number or line.old_number}"
    criteria = NoulCriteria(yes, no) if yes or no else None
    return Noul({"question": question, "line": where, "code": line.text}, criteria)


def rounds(
    diff: Diff, surveys: Mapping[str, Survey], patterns: Mapping[str, Pattern], goal: str | None
) -> Sequence[Round]:
    """Between them, the rounds ask each pattern once about each surveyed file."""
    outward = {name: one for name, one in patterns.items() if one.needs_references}
    inward = {name: one for name, one in patterns.items() if not one.needs_references}
    files = Files(surveys)
    references = References(surveys, {kind for one in outward.values() for kind in one.kinds})
    everything = Round(diff, patterns, files, references, goal)

    entries = [Diff((file,)) for file in diff.files if file.path in surveys]
    referring = {one.files[0].path for one in entries if everything.excerpts(one, files.view(one)[1])}
    alone = Diff(tuple(one.files[0] for one in entries if one.files[0].path not in referring))
    linked = Diff(tuple(one.files[0] for one in entries if one.files[0].path in referring))
    possible = [
        # A file cut into parts may still need lines from its own other parts.
        Round(alone, patterns, files, references, goal),
        Round(linked, inward, files, None, goal),
        Round(linked, outward, files, references, goal),
    ]
    return [one for one in possible if one.diff.files and one.patterns]
