"""The patterns, and the questions that they put to one part of a diff."""

import re
from collections import defaultdict
from pathlib import Path
from typing import Any, Literal, NamedTuple

from typesafe_jev import Diff, DiffLine, Noul, NoulCriteria, Question, Score
from typesafe_jev.console.command import Strict, load

from .candidates import Kind, candidates


class Pattern(Strict):
    title: str
    meaning: str
    fix: str
    blocking: bool
    needs_goal: bool = False
    whole: str
    yes: str | None = None
    no: str | None = None
    levels: list[str] | None = None
    kinds: list[Kind]
    line: str
    excuse: str | None = None
    """A second question for each line, whose yes clears it."""


PATTERNS = load(Path(__file__).with_name("patterns.toml"), dict[str, Pattern])


class Key(NamedTuple):
    pattern: str
    role: Literal["whole", "line", "excuse"]
    line: DiffLine | None = None


class Questions:
    """Called with a part, gives its questions."""

    def __init__(self, diff: Diff, goal: str | None) -> None:
        self.goal = goal
        self.patterns = {name: one for name, one in PATTERNS.items() if goal or not one.needs_goal}
        self._whole: dict[Key, Question[Any]] = {
            Key(name, "whole"): Score(one.whole, one.levels)
            if one.levels
            else Noul(one.whole, NoulCriteria(one.yes, one.no))
            for name, one in self.patterns.items()
        }
        self._classes: dict[str, list[DiffLine]] = defaultdict(list)
        for line, _, name in candidates(diff):
            if name:
                self._classes[name].append(line)

    def state(self, part: Diff) -> dict[str, str]:
        return {**({"goal": self.goal} if self.goal else {}), "diff": part.numbered}

    def __call__(self, part: Diff) -> dict[Key, Question[Any]]:
        questions = dict(self._whole)
        for line, kind, _ in candidates(part):
            for name, pattern in self.patterns.items():
                if kind in pattern.kinds:
                    questions[Key(name, "line", line)] = _about(line, pattern.line)
        # A class's users may be in another part, so every part that names it is asked.
        for word in sorted(self._classes.keys() & re.findall(r"\w+", part.text)):
            for name, pattern in self.patterns.items():
                if pattern.excuse:
                    questions |= {
                        Key(name, "excuse", line): _about(line, pattern.excuse)
                        for line in self._classes[word]
                    }
        return questions


def _about(line: DiffLine, question: str) -> Noul:
    where = f"{line.path}, {line.kind} line {line.new_number or line.old_number}"
    return Noul({"question": question, "line": where, "code": line.text})
