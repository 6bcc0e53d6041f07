"""Gathering Jev's answers into one reading for each line and pattern, and one for each part and pattern."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from ...answers import NoulAnswer, ScoreAnswer
from ...split.diff import Diff
from ...split.results import SplitResult
from ..findings import Waiver
from . import policy
from .policy import Standing
from .questions import Files, Key
from .rulebook import Rulebook

Result: TypeAlias = SplitResult[Mapping[Key, NoulAnswer | ScoreAnswer], Diff]


@dataclass(frozen=True)
class Reading:
    """One pattern on one line. The fields are keys of the JSON report."""

    pattern: str
    path: str
    line: int | None
    removed: bool
    code: str
    value: float
    arithmetic: str
    standing: Standing
    waiver: Waiver | None = None


@dataclass(frozen=True)
class WholeReading:
    """One pattern in all of a file's diff, or in one part of a large file's."""

    pattern: str
    value: float
    arithmetic: str
    paths: list[str]
    gap: bool
    waiver: Waiver | None = None


class PartReading(NamedTuple):
    reading: WholeReading
    part: Diff


def line_readings(results: Iterable[Result], files: Files, rulebook: Rulebook) -> dict[Key, Reading]:
    values = {key: pair for result in results for key, pair in line_values(result.answers).items()}
    strongest: dict[tuple[str, str], float] = defaultdict(float)
    for key, (value, _) in values.items():
        if key.line:
            strongest[key.pattern, key.line.path] = max(value, strongest[key.pattern, key.line.path])
    limits = {(name, path): rulebook.thresholds(path, files.patterns[path][name]) for name, path in strongest}
    return {
        key: Reading(
            pattern=key.pattern,
            path=line.path,
            line=line.new_number or line.old_number,
            removed=line.kind == "removed",
            code=line.text,
            value=value,
            arithmetic=arithmetic,
            standing=policy.standing(
                value, strongest[key.pattern, line.path], limits[key.pattern, line.path]
            ),
        )
        for key, (value, arithmetic) in values.items()
        if (line := key.line)
    }


def line_values(answers: Mapping[Key, NoulAnswer | ScoreAnswer]) -> dict[Key, tuple[float, str]]:
    nouls = {key: answer.noul for key, answer in answers.items() if isinstance(answer, NoulAnswer)}
    values = {}
    for key, p in nouls.items():
        if key.role == "line":
            q = nouls.get(key._replace(role="excuse"))
            arithmetic = f"{p}" if q is None else f"min({p}, 1 - {q})"
            values[key] = policy.line_value(p, q), arithmetic
    return values


def whole_readings(
    results: Iterable[Result], lines: Mapping[Key, Reading], files: Files, rulebook: Rulebook
) -> list[PartReading]:
    found = []
    for part in (part for result in results for part in result.parts):
        path = part.part.files[0].path
        on_lines = defaultdict(list)
        for key in part.answers:
            if key in lines:
                on_lines[key.pattern].append(lines[key].value)
        for key, answer in part.answers.items():
            if key.role == "whole":
                limits = rulebook.thresholds(path, files.patterns[path][key.pattern])
                value, arithmetic = whole_value(answer, limits.score_level)
                gap = policy.is_gap(value, on_lines[key.pattern], limits)
                reading = WholeReading(key.pattern, value, arithmetic, [path], gap)
                found.append(PartReading(reading, part.part))
    return found


def whole_value(answer: NoulAnswer | ScoreAnswer, level: int) -> tuple[float, str]:
    if isinstance(answer, ScoreAnswer):
        return answer.at_least(level), f"P(level >= {level}), score {answer.score} of 4"
    return answer.noul, f"{answer.noul}"
