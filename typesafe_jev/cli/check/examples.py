"""`--test`: try each rule on its examples, and report those that come out wrong."""

import argparse
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict
from itertools import chain, groupby

from rich.console import Console

from ...gates.findings import MOCK_READINGS
from ...gates.rules.examples import Outcome, Status, Trial, ask, trials_of, worth_asking
from ...gates.rules.packages import Packages
from ...limits import Limits
from ...support.failures import InputError
from ...support.wording import counted
from ..gates.run import check_outputs
from ..gates.service import open_service
from ..shared.files import printing_to
from ..shared.json_output import print_json
from ..shared.service import planning_limits, report_dry_run
from ..shared.stops import ExitCode
from ..shared.terminal import ASK, BAD, GOOD, MILD, QUIET, say, say_usage, styled

_COLOURS: dict[Status, str] = {
    "right": GOOD,
    "wrong": BAD,
    "not judged": ASK,
    "candidate": "",
    "no candidate": QUIET,
}
_IN_SUMMARY: dict[Status, str] = {"candidate": "with a candidate", "no candidate": "with no candidate"}
_LONGEST_QUOTATION = 70


def run_examples(packages: Packages, args: argparse.Namespace) -> ExitCode:
    limits = planning_limits(args)
    trials, untested = _gather(packages, args.rule, limits)
    problems = [f"{missed.path}. {missed.reason}" for missed in packages.problems(packages.settings_files)]
    if not trials and not problems:
        raise InputError("No rule that is on has examples. Give one `flags` and `passes`. See --help.")
    remarks = {"untested": untested, "unjudged": problems}

    if args.dry_run:
        outcomes = [trial.before_asking() for trial in trials]
        if args.format == "text":
            _show(outcomes, untested, problems, brief=args.brief)
        plans = chain.from_iterable(inspection.plans(limits) for inspection in worth_asking(trials))
        document = {"examples": [asdict(outcome) for outcome in outcomes], **remarks}
        report_dry_run(plans, args, as_json=args.format == "json", document=document)
    else:
        check_outputs(args, packages.root.settings)
        with open_service(args) as service:
            outcomes = ask(trials, service)
        with printing_to(args.output, service.tally):
            if args.format == "json":
                print_json({"examples": outcomes, **remarks, "mock": service.mock, "usage": service.usage})
            else:
                _show(outcomes, untested, problems, brief=args.brief)
                if service.mock:
                    say(MOCK_READINGS, MILD)
                say_usage(service.usage)

    unjudged = [outcome for outcome in outcomes if outcome.status == "not judged"]
    if problems or any(not (outcome.outage and args.on_outage == "warn") for outcome in unjudged):
        return ExitCode.NOT_JUDGED
    return ExitCode.FINDING if any(outcome.status == "wrong" for outcome in outcomes) else ExitCode.PASSED


def _gather(packages: Packages, only: Sequence[str], limits: Limits) -> tuple[list[Trial], dict[str, str]]:
    """The trials of every package's rules, and the reason for each rule that has none."""
    trials = []
    untested = {}
    for scope in packages.all_scopes():
        folder = scope.settings.prefix if scope.outer else ""
        for name in scope.rulebook.rules:
            if only and name not in only:
                continue
            if name in scope.settings.table.off:
                untested[folder + name] = "off"
            elif rule_trials := list(trials_of(scope, name, limits)):
                trials += rule_trials
            else:
                untested[folder + name] = "no examples"
    return trials, untested


def _show(
    outcomes: Sequence[Outcome], untested: dict[str, str], problems: Sequence[str], *, brief: bool
) -> None:
    shown = [outcome for outcome in outcomes if not brief or outcome.status in ("wrong", "not judged")]
    for (settings, rule), group in groupby(shown, lambda outcome: (outcome.settings, outcome.rule)):
        of_rule = list(group)
        where = f" in {settings}" if settings else ""
        say(f"{rule}{where}, threshold {of_rule[0].found:.2f}", "bold")
        for outcome in of_rule:
            _show_outcome(outcome)
    for name, reason in untested.items():
        say(f"Not tested: {name} ({reason})", MILD)
    for problem in problems:
        say(f"Not judged: {problem}", ASK)
    counts = Counter(outcome.status for outcome in outcomes)
    statuses = [status for status in _COLOURS if counts[status]]
    summary = ", ".join(f"{_IN_SUMMARY.get(status, status)}: {counts[status]:,}" for status in statuses)
    say(f"{counted(len(outcomes), 'example')}. {summary.capitalize()}.", "bold")


def _show_outcome(outcome: Outcome) -> None:
    colour = _COLOURS[outcome.status]
    reading = "" if outcome.reading is None else f"{outcome.reading:.2f}"
    code = " ".join(outcome.code.split())
    if len(code) > _LONGEST_QUOTATION:
        code = code[: _LONGEST_QUOTATION - 3] + "..."
    row = f"  {outcome.under:6} {outcome.number}  {outcome.status:12} {reading:4}  {code}"
    Console().print(styled(row, colour), soft_wrap=True)
    if outcome.reason:
        sentence = outcome.reason[0].upper() + outcome.reason[1:].removesuffix(".")
        say(f"    {sentence}. It was read as {outcome.path}.", colour)
