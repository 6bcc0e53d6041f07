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
from ...support.failures import is_outage
from ..findings import Waiver
from ..gate import Service
from . import policy
from .inputs import Claim
from .policy import Readings, TriageThresholds, Verdict
from .questions import COMPARISON, SEVERITIES, comparison_state, judgment, judgment_state
from .sonar import KnownIssues

_Result: TypeAlias = Response[Any] | JevError
ToSend: TypeAlias = Claim | InvalidRequestError
"""A finding as Jev is to see it, or the reason why it is not sent."""

# Programs match on the JSON's short label, which alone would mislead a reader about an injection.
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
    """Why it has no readings."""


def severity_of(outcome: Outcome) -> str:
    if not (outcome.readings and outcome.severity):
        return "unknown"
    label = _LONGER_LABELS.get(outcome.severity, outcome.severity)
    return f"{label} ({outcome.readings.severity:.1f} of 4, confidence {outcome.severity_confidence:.2f})"


def plan_triage(to_send: Sequence[ToSend], known: KnownIssues) -> list[Plan[object]]:
    """The most that `triage` could send: it skips the comparisons of a finding that Jev doubts."""
    claims = [claim for claim in to_send if isinstance(claim, Claim)]
    pairs = [comparison_state(claim, issue) for claim in claims for issue in known.near(claim)]
    return [plan_many(claims, judgment, state=judgment_state), plan_many(pairs, COMPARISON)]


def triage(
    service: Service,
    claims: Sequence[Claim],
    to_send: Sequence[ToSend],
    known: KnownIssues,
    limits: TriageThresholds,
) -> list[Judged]:
    """`claims` are the findings as the reviewer wrote them, and `to_send` has an entry for each."""
    sent = [(judgment_state(claim), judgment(claim)) for claim in to_send if isinstance(claim, Claim)]
    answered = iter(service.ask_many("Judging", sent))
    judgments = [next(answered) if isinstance(claim, Claim) else claim for claim in to_send]
    pairs = [
        (position, issue)
        for position, result in enumerate(judgments)
        if _believed(result, limits)
        for issue in known.near(claims[position])
    ]
    requests = [(comparison_state(claims[position], issue), COMPARISON) for position, issue in pairs]
    comparisons: list[dict[str, _Result]] = [{} for _ in claims]
    for (position, issue), result in zip(pairs, service.ask_many("Comparing", requests), strict=True):
        comparisons[position][issue.key] = result

    judged = [_judged(service, *row, limits) for row in zip(claims, judgments, comparisons, strict=True)]
    return sorted(judged, key=_rank)


def _rank(judged: Judged) -> tuple[float, ...]:
    """What could not be judged comes first: nobody knows how bad it is."""
    readings = judged.outcome.readings
    return (1, -readings.severity, -readings.claim) if readings else (0,)


def _not_judged(service: Service, claim: Claim, error: JevError) -> Judged:
    return Judged(Outcome(claim, Verdict.ESCALATE, f"not judged: {service.explain(error)}"), error)


def _believed(result: _Result, limits: TriageThresholds) -> bool:
    if isinstance(result, JevError):
        return False
    return not policy.doubt(
        limits, grounding=result.nouls["grounding"].noul, claim=result.nouls["claim"].noul
    )


def _judged(
    service: Service,
    claim: Claim,
    result: _Result,
    comparisons: Mapping[str, _Result],
    limits: TriageThresholds,
) -> Judged:
    if isinstance(result, JevError):
        return _not_judged(service, claim, result)
    nouls, severity = result.nouls, result.scores["severity"]
    readings = Readings(
        grounding=nouls["grounding"].noul,
        claim=nouls["claim"].noul,
        failure=nouls["failure"].noul if "failure" in judgment(claim) else None,
        novelty=nouls["novelty"].noul,
        worth=nouls["worth"].noul,
        severity=severity.score,
    )
    errors = [one for one in comparisons.values() if isinstance(one, JevError)]
    if errors:
        # Any other cause wins over an outage, which --on-outage could excuse.
        return _not_judged(service, claim, min(errors, key=is_outage))
    closest_issue = None
    for key, comparison in comparisons.items():
        assert not isinstance(comparison, JevError)
        same = comparison.nouls["same"].noul
        if same > readings.duplicate:
            readings = replace(readings, duplicate=same)
            closest_issue = key
    verdict, reason = policy.decide(readings, limits, asserts_failure=claim.asserts_failure)
    outcome = Outcome(
        claim,
        verdict,
        reason,
        readings,
        severity=list(SEVERITIES)[severity.level],
        severity_confidence=severity.confidence,
        possibly_older=policy.possibly_older(readings, limits),
        duplicate_of=closest_issue if verdict is Verdict.DUPLICATE else None,
    )
    return Judged(outcome)
