"""Gathering the answers of a split into readings, gaps and verdicts."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from typesafe_jev import Diff, ScoreAnswer, Skipped, SplitResult, Usage

from . import policy
from .policy import Reading, Thresholds, Verdict
from .questions import PATTERNS, Key


@dataclass(frozen=True)
class WholeReading:
    pattern: str
    value: float
    arithmetic: str
    paths: list[str]
    gap: bool


@dataclass(frozen=True)
class Review:
    verdict: Verdict
    files: dict[str, Verdict]
    readings: list[Reading]
    whole: list[WholeReading]
    unjudged: list[Skipped]
    skipped: list[Skipped]
    thresholds: Thresholds
    usage: Usage


def review(result: SplitResult[Mapping[Key, Any], Diff], limits: Thresholds) -> Review:
    values = _line_values(result.answers)
    strongest: dict[tuple[str, str], float] = defaultdict(float)
    for key, (value, _) in values.items():
        assert key.line
        strongest[key.pattern, key.line.path] = max(value, strongest[key.pattern, key.line.path])
    readings = [
        Reading(
            key.pattern,
            line.path,
            line.new_number or line.old_number,
            line.kind == "removed",
            line.text,
            value,
            arithmetic,
            policy.standing(value, strongest[key.pattern, line.path], limits),
        )
        for key, (value, arithmetic) in values.items()
        if (line := key.line)
    ]

    whole = []
    for one in result.parts:
        for key, answer in one.answers.items():
            if key.role == "whole":
                value, arithmetic = _whole_value(answer, limits)
                lines = (
                    values[other][0]
                    for other in one.answers
                    if other.pattern == key.pattern and other in values
                )
                paths = [file.path for file in one.part.files]
                whole.append(
                    WholeReading(key.pattern, value, arithmetic, paths, policy.is_gap(value, lines, limits))
                )

    unjudged = {file.path: one.reason for one in result.unjudged for file in one.part.files}
    parts = [one.part for one in result.parts] + [one.part for one in result.unjudged]
    findings: dict[str, list[bool]] = {file.path: [] for part in parts for file in part.files}
    for reading in readings:
        if reading.standing == "found":
            findings[reading.path].append(PATTERNS[reading.pattern].blocking)
    files = {path: policy.file_verdict(found, unjudged=path in unjudged) for path, found in findings.items()}
    needs_human = any(one.gap for one in whole) or (result.skipped and not result.judged)
    verdict = Verdict.HUMAN if needs_human else policy.worst(files.values())
    missed = [Skipped(path, reason) for path, reason in unjudged.items()]
    return Review(verdict, files, readings, whole, missed, list(result.skipped), limits, result.usage)


def _line_values(answers: Mapping[Key, Any]) -> dict[Key, tuple[float, str]]:
    values = {}
    for key, answer in answers.items():
        if key.role == "line":
            p, excuse = answer.noul, answers.get(key._replace(role="excuse"))
            q = None if excuse is None else excuse.noul
            values[key] = policy.line_value(p, q), f"{p}" if q is None else f"min({p}, 1 - {q})"
    return values


def _whole_value(answer: Any, limits: Thresholds) -> tuple[float, str]:
    if isinstance(answer, ScoreAnswer):
        return answer.at_least(
            limits.score_level
        ), f"P(level >= {limits.score_level}), score {answer.score} of 4"
    return answer.noul, f"{answer.noul}"
