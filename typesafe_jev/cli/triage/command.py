"""`jev triage`: which review findings are worth the author's time?

`inputs` and `sonar` read, `triage` asks the `questions`, `policy` decides, `waivers` lets a person overrule
it, and `report` prints. `command` puts them in that order. `skill` hands out SKILL.md, which tells a coding
agent how to write the findings.
"""

import argparse

from ..gates.changes import change_since
from ..gates.formats import emit
from ..gates.settings import load_settings
from ..shared.service import make_client, report_dry_run
from ..shared.stops import ExitCode, print_note
from ..shared.terminal import progress_bar
from .inputs import read_claims
from .policy import Thresholds, Verdict
from .report import show
from .sonar import KnownIssues
from .triage import plan_triage, triage
from .waivers import read_waivers, waive


def run_triage(args: argparse.Namespace) -> ExitCode:
    # Everything is read first, so that a mistake costs nothing.
    settings = load_settings("triage", Thresholds, args, config=args.config)
    claims, known = read_claims(args.findings), KnownIssues(args.sonar)
    change = change_since(args.base, settings.root)
    waivers = read_waivers(settings, claims, change)
    if args.dry_run:
        report_dry_run(plan_triage(claims, known), args, as_json=args.format == "json")
        return ExitCode.PASSED

    with make_client(args) as jev, progress_bar("Judging") as progress:
        outcomes = triage(jev, claims, known, settings.table, progress)
    outcomes, report = waive(settings, outcomes, waivers, change)

    emit(
        args.format,
        report,
        document={
            "outcomes": outcomes,
            "duplicate_check": known.given,
            "known_issues": {"held": known.held, "total": known.total, "caveat": known.caveat},
            "thresholds": settings.table,
            "usage": jev.usage,
        },
        show=lambda: show(outcomes, report, jev.usage, caveat=known.caveat, dropped=args.show_dropped),
    )
    if known.caveat and args.format in ("sarif", "github"):
        print_note(known.caveat)

    verdicts = {one.verdict for one in outcomes if not one.waiver}
    if Verdict.ESCALATE in verdicts:
        return ExitCode.NOT_JUDGED
    return ExitCode.FINDING if Verdict.COMMENT in verdicts else ExitCode.PASSED
