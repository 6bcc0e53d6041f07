"""Asking about every finding, and ranking the outcome."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from typesafe_jev import JevClient, JevError

from . import policy
from .inputs import Finding, KnownIssue
from .policy import Readings, Verdict
from .questions import SEVERITIES, Comparison, Judgment


@dataclass(frozen=True)
class Outcome:
    finding: Finding
    verdict: Verdict
    reason: str
    readings: Readings | None = None
    severity: str | None = None
    possibly_older: bool = False
    duplicate_of: str | None = None


def triage(
    jev: JevClient,
    findings: Sequence[Finding],
    known: Sequence[KnownIssue],
    progress: Callable[[int, int | None], None],
) -> list[Outcome]:
    states = [finding.model_dump(exclude={"asserts_failure"}, exclude_defaults=True) for finding in findings]
    responses = jev.ask_many(states, Judgment, return_errors=True, progress=progress)
    outcomes = [
        _unjudged(finding, response)
        if isinstance(response, JevError)
        else _outcome(jev, finding, response.answers, known)
        for finding, response in zip(findings, responses, strict=True)
    ]
    # What could not be judged comes first: nobody knows how bad it is.
    return sorted(
        outcomes, key=lambda one: (1, -one.readings.severity, -one.readings.claim) if one.readings else (0,)
    )


def _unjudged(finding: Finding, error: JevError) -> Outcome:
    return Outcome(finding, Verdict.ESCALATE, f"not judged: {error}")


def _outcome(jev: JevClient, finding: Finding, answers: Judgment, known: Sequence[KnownIssue]) -> Outcome:
    readings = Readings(
        answers.grounding.noul,
        answers.claim.noul,
        answers.failure.noul,
        answers.novelty.noul,
        answers.worth.noul,
        answers.severity.score,
    )
    twin = None
    if not policy.doubt(grounding=readings.grounding, claim=readings.claim):
        nearby = [issue for issue in known if issue.is_near(finding)]
        pairs = [
            {"claim": finding.claim, "known_issue": issue.message, "hunk": finding.hunk} for issue in nearby
        ]
        for issue, response in zip(nearby, jev.ask_many(pairs, Comparison, return_errors=True), strict=True):
            if isinstance(response, JevError):
                return _unjudged(finding, response)
            if response.answers.same.noul > readings.duplicate:
                readings, twin = replace(readings, duplicate=response.answers.same.noul), issue.key
    verdict, reason = policy.decide(readings, asserts_failure=finding.asserts_failure)
    severity = list(SEVERITIES)[answers.severity.level]
    twin = twin if verdict is Verdict.DUPLICATE else None
    return Outcome(finding, verdict, reason, readings, severity, policy.possibly_older(readings), twin)
