"""What a run's rounds add up to: the best draft, and what became of each issue."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from .policy import Issue

Fate = Literal["fixed", "returned", "never fixed"]


@dataclass(frozen=True)
class Round:
    """One draft, with its grades."""

    number: int
    fresh: bool
    """True if the draft was written from scratch, and not as a revision of the best one so far."""
    draft: str
    readings: dict[str, float]
    issues: list[Issue]
    feedback: list[str]
    quality: float
    quoted: int
    """How many of the draft's sentences the feedback quotes."""
    gaps: dict[str, float]
    """For each question, its highest reading minus its lowest. Empty if only one grading is known."""

    @property
    def issue_names(self) -> set[str]:
        return {issue.name for issue in self.issues}


@dataclass(frozen=True)
class IssueHistory:
    name: str
    found_by: str
    rounds: list[int]
    fate: Fate


@dataclass(frozen=True)
class Gaps:
    """How far repeated gradings of one draft differed, over a whole run."""

    mean: float
    widest: float
    widest_on: str
    """The question that had the widest gap."""
    widest_in_round: int


@dataclass(frozen=True)
class Summary:
    issues: list[IssueHistory]
    sentences_quoted: int
    gaps: Gaps | None


def best_of(rounds: Sequence[Round]) -> Round:
    """A draft that passes beats any that fails. Next comes the highest quality, then the fewest issues.

    On a complete tie, the earlier round wins.
    """
    return max(rounds, key=lambda round_: (not round_.issues, round_.quality, -len(round_.issues)))


def summarise(rounds: Sequence[Round]) -> Summary:
    issues_by_name = {}
    for round_ in rounds:
        for issue in round_.issues:
            issues_by_name[issue.name] = issue
    histories = [_history_of(issue, rounds) for issue in issues_by_name.values()]
    sentences_quoted = sum(round_.quoted for round_ in rounds)
    return Summary(histories, sentences_quoted, _overall_gaps(rounds))


def _overall_gaps(rounds: Sequence[Round]) -> Gaps | None:
    gaps = []
    for round_ in rounds:
        for question, gap in round_.gaps.items():
            gaps.append((gap, question, round_.number))
    if not gaps:
        return None
    mean = statistics.fmean(gap for gap, _, _ in gaps)
    widest, question, round_number = max(gaps, key=lambda entry: entry[0])
    return Gaps(mean, widest, question, round_number)


def _history_of(issue: Issue, rounds: Sequence[Round]) -> IssueHistory:
    seen_in = [round_.number for round_ in rounds if issue.name in round_.issue_names]
    rounds_from_first_to_last = seen_in[-1] - seen_in[0] + 1
    fate: Fate
    if len(seen_in) < rounds_from_first_to_last:  # It was absent from some round in between.
        fate = "returned"
    elif seen_in[-1] == rounds[-1].number:
        fate = "never fixed"
    else:
        fate = "fixed"
    return IssueHistory(issue.name, issue.found_by, seen_in, fate)
