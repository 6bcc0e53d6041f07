"""`jev triage`: which review findings are worth the author's time?

`inputs` reads the findings, and `sonar` reads the known issues. `triage` asks the `questions`, and `policy`
turns the readings into verdicts. `waivers` applies what a person has waived, and `report` prints the result.
`skill` hands out SKILL.md, which tells a coding agent how to write the findings.
"""

import argparse
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ...cli.gates.run import Conclusion, Service
from ...cli.shared.stops import ExitCode
from ...cli.triage.report import show
from ...limits import Limits
from ...split.results import Plan
from ..settings import GateSettings
from ..sources import change_since
from .inputs import read_claims
from .policy import TriageThresholds, Verdict
from .sonar import KnownIssues
from .triage import plan_triage, triage
from .waivers import read_files, read_waivers, waive


class Triage:
    def __init__(self, settings: GateSettings[TriageThresholds], args: argparse.Namespace) -> None:
        self._settings, self._args = settings, args
        self.inputs: Sequence[str | Path | None] = [args.findings, *args.sonar]
        self._claims = read_claims(args.findings)
        self._known = KnownIssues(args.sonar, settings.root)
        self._change = change_since(args.base, settings.root)
        self._files = read_files(settings, self._claims)
        self._waivers = read_waivers(settings, self._claims, self._files, self._change)

    def plans(self, limits: Limits) -> list[Plan[object]]:
        return plan_triage(self._claims, self._known)

    def judge(self, service: Service) -> Conclusion:
        settings, known = self._settings, self._known
        judged = triage(service, self._claims, known, settings.table)
        settings = settings.for_readings(mock=service.mock)
        outcomes, report = waive(settings, judged, self._files, self._waivers, self._change)
        report = replace(report, caveats=[known.caveat] if known.caveat else [])

        verdicts = {one.verdict for one in outcomes if one.readings and not one.waiver}
        exit_code = ExitCode.FINDING if Verdict.COMMENT in verdicts else ExitCode.PASSED
        usage = service.usage
        return Conclusion(
            report,
            document={
                "outcomes": outcomes,
                "duplicate_check": known.given,
                "known_issues": {"held": known.held, "total": known.total, "caveat": known.caveat},
                "thresholds": settings.table,
                "usage": usage,
            },
            show=lambda: show(outcomes, report, usage, dropped=self._args.show_dropped),
            exit_code=ExitCode.NOT_JUDGED if Verdict.ESCALATE in verdicts else exit_code,
        )
