"""A reviewer's findings, from reading them to the verdicts that stand."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ...limits import Limits
from ...split.results import Plan
from ..gate import Conclusion, Decision, Service
from ..settings import GateSettings
from ..sources import change_since
from .inputs import read_claims
from .policy import TriageThresholds, Verdict
from .sonar import KnownIssues
from .triage import Outcome, plan_triage, triage
from .waivers import read_files, read_waivers, waive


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
        self._known = KnownIssues(sonar, settings.root)
        self._change = change_since(base, settings.root)
        self._files = read_files(settings, self._claims)
        self._waivers = read_waivers(settings, self._claims, self._files, self._change)

    def plans(self, limits: Limits) -> list[Plan[object]]:
        return plan_triage(self._claims, self._known)

    def unplanned(self) -> list[str]:
        """A finding that quotes a secret is named only in the report of a real run."""
        return []

    def judge(self, service: Service) -> Conclusion[list[Outcome]]:
        settings, known = self._settings, self._known
        judged = triage(service, self._claims, known, settings.table)
        settings = settings.for_readings(mock=service.mock)
        outcomes, report = waive(settings, judged, self._files, self._waivers, self._change)
        report = replace(report, caveats=[known.caveat] if known.caveat else [])

        verdicts = {one.verdict for one in outcomes if one.readings and not one.waiver}
        usage = service.usage
        return Conclusion(
            report=report,
            document={
                "outcomes": outcomes,
                "duplicate_check": known.given,
                "known_issues": {"held": known.held, "total": known.total, "caveat": known.caveat},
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
