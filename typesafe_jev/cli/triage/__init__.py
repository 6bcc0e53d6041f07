"""Sort a code reviewer's findings by whether they are worth the author's time.

examples:
  jev triage findings.json --sonar page1.json --sonar page2.json
  jev triage --print-skill        # tells a coding agent how to write findings.json

Waive a finding with a comment on its line, or on the line above. In the brackets, write defect
if the finding says that the code fails, and upkeep otherwise:
  # jev triage: ignore[defect] Only one worker runs.

Settings are read from [tool.jev.triage] in pyproject.toml, or [triage] in jev.toml.

Exit codes:
  0  there is nothing to act on
  1  a finding has the verdict COMMENT, so the author should answer it
  2  there is a mistake in the input or the set-up
  3  a finding has the verdict ESCALATE, so a person has to decide
"""

import argparse
from functools import partial
from pathlib import Path

from ..gates.flags import add_gate_flags
from ..shared.stops import ExitCode


def add_arguments(parser: argparse.ArgumentParser) -> None:
    task = parser.add_mutually_exclusive_group(required=True)
    task.add_argument("findings", nargs="?", type=Path, help="a JSON list of findings")
    task.add_argument(
        "--print-skill", action="store_true", help="print the instructions (a skill) for coding agents"
    )
    task.add_argument(
        "--install-skill",
        type=Path,
        metavar="FOLDER",
        help="write those instructions to FOLDER/jev-triage/SKILL.md",
    )
    parser.add_argument(
        "--sonar",
        type=Path,
        action="append",
        default=[],
        metavar="FILE",
        help="a SonarQube issues export, to find duplicates; repeat it for each page",
    )
    parser.add_argument(
        "--show-dropped", action="store_true", help="also show what was dropped or waived, and why"
    )
    parser.add_argument(
        "--config", type=Path, metavar="FILE", help="a TOML file of thresholds that override the project's"
    )
    parser.add_argument("--base", metavar="REF", help="mark the waivers that this branch added since REF")
    add_gate_flags(parser)


def run(args: argparse.Namespace) -> ExitCode:
    if args.findings is None:
        from .skill import install_skill, print_skill

        return print_skill() if args.print_skill else install_skill(args.install_skill)

    from ...gates.triage.gate import Triage
    from ...gates.triage.policy import TriageThresholds
    from ..gates.run import read_settings, run_gate
    from .report import show

    settings, args = read_settings("triage", TriageThresholds, args, config=args.config)
    gate = Triage(settings, args.findings, sonar=args.sonar, base=args.base)
    return run_gate(gate, settings, args, partial(show, dropped=args.show_dropped))
