"""Which review findings are worth the author's time?

Exit codes: 0 nothing to act on; 1 at least one COMMENT; 2 error; 3 at least one ESCALATE.
"""

import json
from pathlib import Path

from rich.text import Text

from typesafe_jev import JevClient
from typesafe_jev.console.command import Parser, load, print_json, run
from typesafe_jev.console.terminal import (
    ASK,
    BAD,
    MILD,
    QUIET,
    progress_bar,
    say,
    say_usage,
    stacked,
    styled,
    table,
)

from .inputs import Finding, SonarExport
from .policy import Verdict
from .triage import Outcome, triage

SURVIVORS = {Verdict.COMMENT: BAD, Verdict.ESCALATE: ASK, Verdict.NOTE: MILD}


def row(outcome: Outcome) -> list[str | Text]:
    finding = outcome.finding
    notes = [
        outcome.reason,
        outcome.duplicate_of,
        outcome.possibly_older and "possibly older than this change",
    ]
    return [
        styled(outcome.verdict, SURVIVORS.get(outcome.verdict, QUIET)),
        outcome.severity or "unknown",
        stacked(
            styled(f"{finding.file}:{finding.line}", "bold"),
            styled(finding.claim),
            styled("; ".join(note for note in notes if note), QUIET),
        ),
    ]


def main() -> int:
    parser = Parser("review_triage", __doc__)
    parser.add_argument("findings", type=Path, help="a JSON list of findings")
    parser.add_argument(
        "--sonar", type=Path, metavar="FILE", help="a SonarQube issues export, to find duplicates"
    )
    parser.add_argument("--show-dropped", action="store_true", help="also show what was dropped, and why")
    args = parser.parse_args()
    findings = load(args.findings, list[Finding], json.loads)
    known = load(args.sonar, SonarExport, json.loads).issues if args.sonar else []

    with JevClient() as jev, progress_bar("Judging") as progress:
        outcomes = triage(jev, findings, known, progress)

    verdicts = [outcome.verdict for outcome in outcomes]
    if args.json:
        print_json({"outcomes": outcomes, "duplicate_check": bool(args.sonar), "usage": jev.usage})
    else:
        kept = [one for one in outcomes if one.verdict in SURVIVORS]
        dropped = [one for one in outcomes if one.verdict not in SURVIVORS and args.show_dropped]
        table(["Verdict", "Severity", "Finding"], map(row, kept + dropped))
        say(", ".join(f"{verdicts.count(verdict)} {verdict}" for verdict in Verdict), "bold")
        if not args.sonar:
            say("There was no duplicate check: give --sonar for one.", MILD)
        say_usage(jev.usage)
    return 3 if Verdict.ESCALATE in verdicts else int(Verdict.COMMENT in verdicts)


if __name__ == "__main__":
    run(main)
