"""What a run's rounds add up to: the best draft, and what became of each issue."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from .policy import Issue


@dataclass(frozen=True)
class Round:
    number: int
    fresh: bool
    draft: str
    readings: dict[str, float]
    issues: list[Issue]
    feedback: list[str]
    quality: float
    quoted: int
    """How many of its sentences the feedback quotes."""
    gaps: dict[str, float]
    """For each reading, its highest grading less its lowest. Empty if only one is known."""


@dataclass(frozen=True)
class IssueHistory:
    name: str
    found_by: str
    rounds: list[int]
    fate: Literal["fixed", "returned", "never fixed"]


@dataclass(frozen=True)
class Gaps:
    mean: float
    widest: float
    widest_on: str
    widest_in_round: int


@dataclass(frozen=True)
class Summary:
    issues: list[IssueHistory]
    sentences_quoted: int
    gaps: Gaps | None


def best_of(rounds: Sequence[Round]) -> Round:
    """A draft that passes beats any that fails. Then quality decides, then the fewest issues, then age."""
    return max(rounds, key=lambda one: (not one.issues, one.quality, -len(one.issues)))


def summarise(rounds: Sequence[Round]) -> Summary:
    issues = {issue.name: issue for one in rounds for issue in one.issues}
    gaps = [(gap, name, one.number) for one in rounds for name, gap in one.gaps.items()]
    overall = None
    if gaps:
        widest = max(gaps, key=lambda entry: entry[0])
        overall = Gaps(statistics.fmean(gap for gap, _, _ in gaps), *widest)
    histories = [_follow(issue, rounds) for issue in issues.values()]
    return Summary(histories, sum(one.quoted for one in rounds), overall)


def _follow(issue: Issue, rounds: Sequence[Round]) -> IssueHistory:
    seen = [one.number for one in rounds if any(other.name == issue.name for other in one.issues)]
    if seen[-1] - seen[0] >= len(seen):
        return IssueHistory(issue.name, issue.found_by, seen, "returned")
    lasted = seen[-1] == rounds[-1].number
    return IssueHistory(issue.name, issue.found_by, seen, "never fixed" if lasted else "fixed")
