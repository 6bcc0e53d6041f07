"""Asking about every finding, and ranking the outcomes.

There are two batches: each finding by itself, and then each that Jev believes beside each known issue near
it. A finding that lacks any answer it needed is an ESCALATE with no readings, and so is never dropped.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

from ...answers import Response
from ...client.blocking import JevClient
from ...client.planning import plan_many
from ...errors import BatchError, JevError
from ...questions import Noul, Score
from ...split.results import Plan
from ..gates.findings import Waiver
from ..shared.stops import is_mistake
from . import policy
from .inputs import Claim
from .policy import Readings, Thresholds, Verdict
from .questions import COMPARISON, SEVERITIES, comparison_state, judgment, judgment_state
from .sonar import KnownIssues

Progress: TypeAlias = Callable[[int, int | None], None]
_Request: TypeAlias = tuple[dict[str, object], Mapping[str, Noul | Score]]
_Result: TypeAlias = Response[object] | JevError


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


def plan_triage(claims: Sequence[Claim], known: KnownIssues) -> list[Plan[object]]:
    """The most that `triage` could send: it skips the comparisons of a finding that Jev doubts."""
    pairs = [comparison_state(claim, issue) for claim in claims for issue in known.near(claim)]
    return [plan_many(claims, judgment, state=judgment_state), plan_many(pairs, COMPARISON)]


def triage(
    jev: JevClient, claims: Sequence[Claim], known: KnownIssues, limits: Thresholds, progress: Progress
) -> list[Outcome]:
    judgments = _ask(jev, [(judgment_state(claim), judgment(claim)) for claim in claims], progress)
    pairs = [
        (position, issue)
        for position, result in enumerate(judgments)
        if _believed(result, limits)
        for issue in known.near(claims[position])
    ]
    requests = [(comparison_state(claims[position], issue), COMPARISON) for position, issue in pairs]
    comparisons: list[dict[str, _Result]] = [{} for _ in claims]
    for (position, issue), result in zip(pairs, _ask(jev, requests, progress), strict=True):
        comparisons[position][issue.key] = result

    outcomes = [_outcome(*row, limits) for row in zip(claims, judgments, comparisons, strict=True)]
    # What could not be judged comes first: nobody knows how bad it is.
    return sorted(
        outcomes, key=lambda one: (1, -one.readings.severity, -one.readings.claim) if one.readings else (0,)
    )


def _ask(jev: JevClient, requests: Sequence[_Request], progress: Progress) -> Sequence[_Result]:
    """An answer or an error for each request. What was paid for is kept when the budget runs out."""
    try:
        return jev.ask_many(
            requests,
            lambda request: request[1],
            state=lambda request: request[0],
            return_errors=True,
            progress=progress,
        )
    except BatchError as stopped:
        if is_mistake(stopped.error):
            raise
        return [stopped.responses.get(position, stopped.error) for position in range(len(requests))]


def _believed(result: _Result, limits: Thresholds) -> bool:
    return not isinstance(result, JevError) and not policy.doubt(
        limits, grounding=result.nouls["grounding"].noul, claim=result.nouls["claim"].noul
    )


def _outcome(
    claim: Claim, result: _Result, comparisons: Mapping[str, _Result], limits: Thresholds
) -> Outcome:
    if isinstance(result, JevError):
        return Outcome(claim, Verdict.ESCALATE, f"not judged: {result}")
    nouls, severity = result.nouls, result.scores["severity"]
    readings = Readings(
        grounding=nouls["grounding"].noul,
        claim=nouls["claim"].noul,
        failure=nouls["failure"].noul if claim.has_scenario else None,
        novelty=nouls["novelty"].noul,
        worth=nouls["worth"].noul,
        severity=severity.score,
    )
    twin = None
    for key, comparison in comparisons.items():
        if isinstance(comparison, JevError):
            return Outcome(claim, Verdict.ESCALATE, f"not judged: {comparison}")
        if (same := comparison.nouls["same"].noul) > readings.duplicate:
            readings, twin = replace(readings, duplicate=same), key
    verdict, reason = policy.decide(readings, limits, asserts_failure=claim.asserts_failure)
    return Outcome(
        claim,
        verdict,
        reason,
        readings,
        severity=list(SEVERITIES)[severity.level],
        severity_confidence=severity.confidence,
        possibly_older=policy.possibly_older(readings, limits),
        duplicate_of=twin if verdict is Verdict.DUPLICATE else None,
    )
