"""The table of readings: a row for each, with the question and the code that a person needs to label it.

A row's key stays the same from run to run and from release to release, so that labels can be kept.
"""

import hashlib
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from typing import Literal, NamedTuple

from ...answers import NoulAnswer, ScoreAnswer
from ...split.diff import Diff
from ...split.hunks import DiffLine
from .candidates import Candidate
from .questions import Key, Round, wording
from .readings import Result, line_values, whole_value
from .rulebook import Rulebook
from .rules import GateRule

_LINES_AROUND = 5
# The question about a candidate of these kinds is how other code uses it, so its excerpt shows some uses.
_JUDGED_BY_THEIR_USES = ("class", "config", "import")
_MOST_USES = 10
_NAME = re.compile(r"\w+")


class TableRow(NamedTuple):
    """The fields are the table's columns."""

    key: str
    commit: str
    rule: str
    path: str
    line: int | None
    code: str
    reading: float
    mock: bool
    about: Literal["line", "diff"]
    question: str
    excerpt: str


def rows_of(answered: Iterable[tuple[Round, Result]], rulebook: Rulebook, commit: str) -> Iterator[TableRow]:
    """The readings of lines, and then those of whole diffs. `commit` is empty if they are of no commit."""
    of_diffs: list[TableRow] = []
    for asked, result in answered:
        # A very long line is asked about in several parts, and has one reading, which is the highest.
        values = line_values(result.answers)
        parts_so_far: Counter[str] = Counter()
        for answered_part in result.parts:
            part = _Part(asked, answered_part.part, commit, mock=answered_part.mock)
            parts_so_far[part.path] += 1
            for key, answer in answered_part.answers.items():
                if key.role == "whole":
                    of_diffs.append(part.row_for_diff(key.rule, answer, parts_so_far[part.path], rulebook))
                elif key in values and result.decided_by[key] is answered_part:
                    yield part.row_for_line(key, values[key][0])
    yield from of_diffs


class _Part:
    """One part of a file's diff, as Jev was shown it."""

    def __init__(self, asked: Round, part: Diff, commit: str, *, mock: bool) -> None:
        self.path = part.files[0].path
        self._round = asked
        self._files = asked.files
        self._part = part
        self._commit = commit
        self._mock = mock

    def row_for_line(self, key: Key, value: float) -> TableRow:
        line = key.line
        assert line is not None
        rule = self._files.rules[self.path][key.rule]
        number = line.new_number or line.old_number
        return TableRow(
            key=self._key(key.rule, number, line.kind == "removed", line.text),
            commit=self._commit,
            rule=key.rule,
            path=self.path,
            line=number,
            code=line.text,
            reading=value,
            mock=self._mock,
            about="line",
            question=_question_about_a_line(rule, line),
            excerpt=self._excerpt(key.rule, self._candidates[key.rule, line]),
        )

    def row_for_diff(
        self, name: str, answer: NoulAnswer | ScoreAnswer, position: int, rulebook: Rulebook
    ) -> TableRow:
        """`position` tells the parts of a large file apart."""
        rule = self._files.rules[self.path][name]
        level = rulebook.thresholds(self.path, rule).score_level
        return TableRow(
            key=self._key(name, "whole", position),
            commit=self._commit,
            rule=name,
            path=self.path,
            line=None,
            code="",
            reading=whole_value(answer, level)[0],
            mock=self._mock,
            about="diff",
            question=_question_about_a_diff(rule, level),
            excerpt=self._everything,
        )

    def _key(self, name: str, *place: object) -> str:
        identity = ascii((self._commit, name, self.path, *place))
        digest = hashlib.sha256(identity.encode()).hexdigest()[:10]
        # The prefix also keeps a spreadsheet from taking the key for a number.
        return f"{self._commit[:8] or 'file'}-{digest}"

    @cached_property
    def _candidates(self) -> dict[tuple[str, DiffLine], Candidate]:
        """By rule and line, the candidate that was asked about."""
        candidates = {}
        for candidate in self._files.candidates(self._part):
            for name in self._files.asked[candidate]:
                candidates[name, candidate.line] = candidate
        return candidates

    @cached_property
    def _shown(self) -> dict[int, str]:
        return self._files.rows_shown(self._part)

    @cached_property
    def _everything(self) -> str:
        return self._written(self._shown, self._round.references_for(self._part, self._shown))

    def _excerpt(self, name: str, candidate: Candidate) -> str:
        """The candidate with a few lines around it, and the other code that was sent for its question."""
        rule = self._files.rules[self.path][name]
        needed = self._files.needed.get((candidate, name))
        own = needed.rows if needed else candidate.rows
        near = range(own.start - _LINES_AROUND, own.stop + _LINES_AROUND)
        rows = {index: self._shown[index] for index in near if index in self._shown}
        if rule.asks_about_uses and candidate.kind in _JUDGED_BY_THEIR_USES:
            rows |= self._uses_of(candidate)
        references = ""
        if self._round.references and rule.reads_references:
            candidates = [candidate] if rule.asks_about_uses else []
            functions = needed.functions if needed else []
            references = self._round.references.of(self.path, [], candidates, rows, functions)
        return self._written(rows, references)

    def _uses_of(self, candidate: Candidate) -> dict[int, str]:
        """The first rows outside a candidate that mention its names, each with a row on either side."""
        mentions: set[int] = set()
        for name in candidate.names:
            mentions.update(self._rows_by_name.get(name, ()))
        uses = sorted(row for row in mentions if row not in candidate.rows)
        rows = {}
        for use in uses[:_MOST_USES]:
            for row in (use - 1, use, use + 1):
                if row in self._shown:
                    rows[row] = self._shown[row]
        return rows

    @cached_property
    def _rows_by_name(self) -> dict[str, list[int]]:
        rows = defaultdict(list)
        for row, text in self._shown.items():
            for name in set(_NAME.findall(text)):
                rows[name].append(row)
        return rows

    def _written(self, rows: Mapping[int, str], references: str) -> str:
        sections = [self._files.viewer(self.path).numbered(rows) or self._part.numbered]
        if references:
            sections.append(f"References:\n{references}")
        if self._files.goal:
            sections.append(f"Goal: {self._files.goal}")
        return "\n".join(sections).removesuffix("\n")


def _question_about_a_line(rule: GateRule, line: DiffLine) -> str:
    question = _with_meanings(*wording(rule, line))
    if rule.excuse:
        question += f"\nThe answer is also no if this is so: {rule.excuse}"
    return question


def _question_about_a_diff(rule: GateRule, level: int) -> str:
    assert rule.whole is not None
    if rule.levels:  # The reading is the probability of this level or a higher one.
        yes = " Or: ".join(rule.levels[level:])
        no = " Or: ".join(rule.levels[:level])
        return _with_meanings(rule.whole, yes, no)
    return _with_meanings(rule.whole, rule.whole_yes, rule.whole_no)


def _with_meanings(question: str, yes: str | None, no: str | None) -> str:
    lines = [question]
    if yes:
        lines.append(f"Yes: {yes}")
    if no:
        lines.append(f"No: {no}")
    return "\n".join(lines)
