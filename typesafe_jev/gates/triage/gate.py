"""`Triage`: the gate, which reads a reviewer's findings, asks about each, and reports the verdicts."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ...errors import InvalidRequestError
from ...limits import Limits
from ...split.results import Plan
from ..gate import Conclusion, Decision, Service
from ..settings import GateSettings
from ..sources import change_since
from .checkout import Checkout
from .inputs import Claim, read_claims
from .policy import TriageThresholds, Verdict
from .sonar import KnownIssues
from .triage import Outcome, ToSend, plan_triage, triage
from .waivers import path_of, read_files, read_waivers, waive


class Triage:
    def __init__(
        self,
        settings: GateSettings[TriageThresholds],
        findings: Path,
        *,
        sonar: Sequence[Path],
        base: str | None,
    ) -> None:
        """Read the findings, and the files that they name.

        Args:
            settings: The gate's settings.
            findings: A JSON list of findings.
            sonar: The pages of a SonarQube export.
            base: The commit since which a waiver counts as new.
        """
        self._settings = settings
        self.inputs: Sequence[str | Path | None] = [findings, *sonar]
        self._claims = read_claims(findings)
        self._checkout = Checkout(settings.root) if (settings.root / ".git").exists() else None
        self._to_send = [self._prepared(claim) for claim in self._claims]
        self._known = KnownIssues(sonar, settings.root)
        self._change = change_since(base, settings.root)
        self._files = read_files(settings, self._claims)
        self._waivers = read_waivers(settings, self._claims, self._files, self._change)

    def _prepared(self, claim: Claim) -> ToSend:
        """The claim as it will be sent, or an error that says why it will not be."""
        if claim.is_secret:
            return InvalidRequestError("It quotes a file of secrets or a private key, which is never sent.")
        if self._checkout is None:
            return claim
        try:
            return self._checkout.confirmed(claim, path_of(self._settings, claim))
        except InvalidRequestError as error:
            return error

    def plans(self, limits: Limits) -> list[Plan[object]]:
        return plan_triage(self._to_send, self._known)

    def unplanned(self) -> list[str]:
        return [
            f"Would not be judged: {claim.file}:{claim.line}. {reason}"
            for claim, reason in zip(self._claims, self._to_send, strict=True)
            if isinstance(reason, InvalidRequestError)
        ]

    def judge(self, service: Service) -> Conclusion[list[Outcome]]:
        known = self._known
        judged = triage(service, self._claims, self._to_send, known, self._settings.table)
        settings = self._settings.for_readings(mock=service.mock)
        outcomes, report = waive(settings, judged, self._files, self._waivers, self._change)
        caveats = [known.caveat] if known.caveat else []
        if self._checkout is None:
            caveats.append(
                "This is not a git checkout, so the reviewer's code was not checked against any file."
            )
        report = replace(report, caveats=caveats)

        # A finding with no readings is in `report.unjudged`, where --on-outage decides what it does.
        verdicts = {outcome.verdict for outcome in outcomes if outcome.readings and not outcome.waiver}
        usage = service.usage
        return Conclusion(
            report=report,
            document={
                "outcomes": outcomes,
                "duplicate_check": known.given,
                "known_issues": {"held": known.count, "total": known.total, "caveat": known.caveat},
                "thresholds": settings.table,
                "usage": usage,
            },
            details=outcomes,
            usage=usage,
            decision=_decision(verdicts),
        )


def _decision(verdicts: set[Verdict]) -> Decision:
    if Verdict.ESCALATE in verdicts:
        return "escalate"
    return "fail" if Verdict.COMMENT in verdicts else "pass"
