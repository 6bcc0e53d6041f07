"""Turning Jev's answers into readings. A reading is the probability that a rule is broken.

Each rule has one reading for each candidate that it asked about, and one for each part's whole diff.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple, TypeAlias

from ...answers import NoulAnswer, ScoreAnswer
from ...split.diff import Diff
from ...split.results import SplitResult
from ..findings import Waiver
from . import policy
from .policy import Standing
from .questions import Key, SurveyedFiles
from .rulebook import Rulebook

Result: TypeAlias = SplitResult[Mapping[Key, NoulAnswer | ScoreAnswer], Diff]


@dataclass(frozen=True)
class Reading:
    """The reading of one rule for one line. The fields are keys of the JSON report."""

    pattern: str
    """The rule's name."""
    path: str
    line: int | None
    removed: bool
    code: str
    value: float
    arithmetic: str
    """How the value was worked out from Jev's answers, such as "min(0.9, 1 - 0.2)"."""
    standing: Standing
    waiver: Waiver | None = None


@dataclass(frozen=True)
class WholeReading:
    """The reading of one rule for a file's whole diff, or for one part of it if the diff is large."""

    pattern: str
    value: float
    arithmetic: str
    paths: list[str]
    gap: bool
    waiver: Waiver | None = None


class PartReading(NamedTuple):
    reading: WholeReading
    part: Diff


def line_readings(results: Iterable[Result], files: SurveyedFiles, rulebook: Rulebook) -> dict[Key, Reading]:
    values: dict[Key, tuple[float, str]] = {}
    for result in results:
        values |= line_values(result.answers)

    # These two are keyed by the rule's name and the file's path.
    strongest: dict[tuple[str, str], float] = defaultdict(float)
    for key, (value, _) in values.items():
        assert key.line is not None
        strongest[key.rule, key.line.path] = max(value, strongest[key.rule, key.line.path])
    thresholds = {
        (name, path): rulebook.thresholds(path, files.rules[path][name]) for name, path in strongest
    }

    readings = {}
    for key, (value, arithmetic) in values.items():
        line = key.line
        assert line is not None
        readings[key] = Reading(
            pattern=key.rule,
            path=line.path,
            line=line.new_number or line.old_number,
            removed=line.kind == "removed",
            code=line.text,
            value=value,
            arithmetic=arithmetic,
            standing=policy.standing(value, strongest[key.rule, line.path], thresholds[key.rule, line.path]),
        )
    return readings


def line_values(answers: Mapping[Key, NoulAnswer | ScoreAnswer]) -> dict[Key, tuple[float, str]]:
    """For each question about a line, its reading and the arithmetic behind that."""
    probabilities = {key: answer.noul for key, answer in answers.items() if isinstance(answer, NoulAnswer)}
    values = {}
    for key, probability in probabilities.items():
        if key.role == "line":
            excuse = probabilities.get(Key(key.rule, "excuse", key.line))
            arithmetic = f"{probability}" if excuse is None else f"min({probability}, 1 - {excuse})"
            values[key] = policy.line_value(probability, excuse), arithmetic
    return values


def whole_readings(
    results: Iterable[Result], lines: Mapping[Key, Reading], files: SurveyedFiles, rulebook: Rulebook
) -> list[PartReading]:
    readings = []
    for answered in chain.from_iterable(result.parts for result in results):
        path = answered.part.files[0].path
        line_values_by_rule = defaultdict(list)
        for key in answered.answers:
            if key in lines:
                line_values_by_rule[key.rule].append(lines[key].value)
        for key, answer in answered.answers.items():
            if key.role == "whole":
                thresholds = rulebook.thresholds(path, files.rules[path][key.rule])
                value, arithmetic = whole_value(answer, thresholds.score_level)
                is_gap = policy.is_gap(value, line_values_by_rule[key.rule], thresholds)
                reading = WholeReading(key.rule, value, arithmetic, [path], is_gap)
                readings.append(PartReading(reading, answered.part))
    return readings


def whole_value(answer: NoulAnswer | ScoreAnswer, level: int) -> tuple[float, str]:
    if isinstance(answer, ScoreAnswer):
        return answer.at_least(level), f"P(level >= {level}), score {answer.score} of 4"
    return answer.noul, f"{answer.noul}"
