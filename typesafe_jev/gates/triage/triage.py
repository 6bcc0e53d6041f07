"""Asking about every finding, and ranking the outcomes.

There are two batches. The first asks about each finding. The second compares each finding that Jev believes
with each known issue near it. A finding that lacks any answer is an ESCALATE, and so is never dropped.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypeAlias

from ...answers import Response
from ...client.planning import plan_many
from ...errors import InvalidRequestError, JevError
from ...split.results import Plan
from ..findings import Waiver, error_to_report
from ..gate import Service
from . import policy
from .inputs import Claim
from .policy import Readings, TriageThresholds, Verdict
from .questions import COMPARISON, SEVERITIES, comparison_state, judgment, judgment_state
from .sonar import KnownIssues

_Result: TypeAlias = Response[Any] | JevError
ToSend: TypeAlias = Claim | InvalidRequestError
"""A finding as Jev is to see it, or the reason why it is not sent."""

# The highest level also covers security holes. Its short label stays in the JSON, where programs match on it,
# but a person who read it beside a finding about SQL injection would be misled.
_LONGER_LABELS = {"silent wrong result": "silent wrong result or security hole"}


@dataclass(frozen=True)
class Outcome:
    finding: Claim
    verdict: Verdict
    reason: str
    readings: Readings | None = None
    severity: str | None = None
    """The likeliest level. `readings.severity` is the expected one."""
    severity_confidence: float | None = None
    possibly_older: bool = False
    duplicate_of: str | None = None
    waiver: Waiver | None = None


class Judged(NamedTuple):
    outcome: Outcome
    error: JevError | None = None
    """Why the outcome has no readings, if it has none."""


def severity_of(outcome: Outcome) -> str:
    if not (outcome.readings and outcome.severity):
        return "unknown"
    label = _LONGER_LABELS.get(outcome.severity, outcome.severity)
    return f"{label} ({outcome.readings.severity:.1f} of 4, confidence {outcome.severity_confidence:.2f})"


def plan_triage(to_send: Sequence[ToSend], known: KnownIssues) -> list[Plan[object]]:
    """The most that `triage` could send. A real run skips the comparisons for findings that Jev doubts."""
    claims = [claim for claim in to_send if isinstance(claim, Claim)]
    pairs = []
    for claim in claims:
        pairs += [comparison_state(claim, issue) for issue in known.near(claim)]
    return [plan_many(claims, judgment, state=judgment_state), plan_many(pairs, COMPARISON)]


def triage(
    service: Service,
    claims: Sequence[Claim],
    to_send: Sequence[ToSend],
    known: KnownIssues,
    thresholds: TriageThresholds,
) -> list[Judged]:
    """Ask about every finding, and return the outcomes with the worst first.

    Args:
        service: What to ask.
        claims: The findings as the reviewer wrote them.
        to_send: For each of those, what is sent for it, or why nothing is.
        known: The issues that SonarQube already has.
        thresholds: The thresholds that turn readings into verdicts.
    """
    requests = [(judgment_state(claim), judgment(claim)) for claim in to_send if isinstance(claim, Claim)]
    answers = iter(service.ask_many("Judging", requests))
    judgments: list[_Result] = []
    for entry in to_send:
        if isinstance(entry, Claim):
            judgments.append(next(answers))
        else:
            judgments.append(entry)  # The reason why it was not sent stands in for its answer.

    pairs = []
    for position, result in enumerate(judgments):
        if _believed(result, thresholds):
            pairs += [(position, issue) for issue in known.near(claims[position])]
    to_compare = [(comparison_state(claims[position], issue), COMPARISON) for position, issue in pairs]
    # For each finding, the result of comparing it with each known issue, by the issue's key.
    comparisons: list[dict[str, _Result]] = [{} for _ in claims]
    for (position, issue), result in zip(pairs, service.ask_many("Comparing", to_compare), strict=True):
        comparisons[position][issue.key] = result

    judged = []
    for claim, result, compared in zip(claims, judgments, comparisons, strict=True):
        judged.append(_judged(service, claim, result, compared, thresholds))
    return sorted(judged, key=_worst_first)


def _worst_first(judged: Judged) -> tuple[float, ...]:
    readings = judged.outcome.readings
    if readings is None:
        return (0,)  # A finding that could not be judged comes first, because nobody knows how bad it is.
    return (1, -readings.severity, -readings.claim)


def _not_judged(service: Service, claim: Claim, error: JevError) -> Judged:
    return Judged(Outcome(claim, Verdict.ESCALATE, f"not judged: {service.explain(error)}"), error)


def _believed(result: _Result, thresholds: TriageThresholds) -> bool:
    if isinstance(result, JevError):
        return False
    nouls = result.nouls
    return policy.doubt(thresholds, grounding=nouls["grounding"].noul, claim=nouls["claim"].noul) is None


def _judged(
    service: Service,
    claim: Claim,
    result: _Result,
    comparisons: Mapping[str, _Result],
    thresholds: TriageThresholds,
) -> Judged:
    if isinstance(result, JevError):
        return _not_judged(service, claim, result)
    nouls = result.nouls
    severity = result.scores["severity"]
    readings = Readings(
        grounding=nouls["grounding"].noul,
        claim=nouls["claim"].noul,
        failure=nouls["failure"].noul if "failure" in judgment(claim) else None,
        novelty=nouls["novelty"].noul,
        worth=nouls["worth"].noul,
        severity=severity.score,
    )
    errors = [comparison for comparison in comparisons.values() if isinstance(comparison, JevError)]
    if errors:
        return _not_judged(service, claim, error_to_report(errors))
    closest_issue = None
    for key, comparison in comparisons.items():
        assert not isinstance(comparison, JevError)
        same = comparison.nouls["same"].noul
        if same > readings.duplicate:
            readings = replace(readings, duplicate=same)
            closest_issue = key
    verdict, reason = policy.decide(readings, thresholds, asserts_failure=claim.asserts_failure)
    outcome = Outcome(
        claim,
        verdict,
        reason,
        readings,
        severity=list(SEVERITIES)[severity.level],
        severity_confidence=severity.confidence,
        possibly_older=policy.possibly_older(readings, thresholds),
        duplicate_of=closest_issue if verdict is Verdict.DUPLICATE else None,
    )
    return Judged(outcome)
