"""One run of any gate: read the settings, plan or ask, print the report, and choose the exit code.

Everything is read, and every output is checked, before the first request, so that a mistake costs nothing.
Once an answer has arrived the report is printed, whatever goes wrong afterwards.
"""

import argparse
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, TypeVar

from ...gates.baseline import update_baseline
from ...gates.gate import Conclusion, Decision, Gate
from ...gates.settings import GateSettings, Keys, RunOptions, load_settings
from ...limits import Limits
from ...split.results import Plan
from ..shared.files import printing_to, require_writable
from ..shared.flags import replace_flags
from ..shared.service import planning_limits, report_dry_run
from ..shared.stops import ExitCode, Tally, print_note
from .printing import emit, log_failures
from .service import open_service

Details = TypeVar("Details")

EXIT_CODES: dict[Decision, ExitCode] = {
    "pass": ExitCode.PASSED,
    "fail": ExitCode.FINDING,
    "escalate": ExitCode.NOT_JUDGED,
}


def read_settings(
    gate: str, keys: type[Keys], args: argparse.Namespace, *, config: Path | None = None
) -> tuple[GateSettings[Keys], argparse.Namespace]:
    """Load the gate's settings. Also return a copy of the flags, with the project's defaults filled in."""
    options = RunOptions(
        config=config,
        baseline=args.baseline,
        update_baseline=args.update_baseline,
        settings_from=args.settings_from,
        cache=args.cache,
        output=args.output,
    )
    settings = load_settings(gate, keys, options)
    defaults = {}
    for flag, value in asdict(settings.service).items():
        if getattr(args, flag) is None:
            defaults[flag] = value
    return settings, replace_flags(args, **defaults)


def dry_run(plans: Callable[[Limits], Iterable[Plan[Any]]], args: argparse.Namespace) -> ExitCode:
    report_dry_run(plans(planning_limits(args)), args, as_json=args.format == "json")
    return ExitCode.PASSED


def check_outputs(
    args: argparse.Namespace, settings: GateSettings[Any], inputs: Sequence[str | Path | None] = ()
) -> None:
    """Refuse an output or a baseline that cannot be written, or that would replace an input."""
    files_read = [*inputs, settings.file, settings.config, args.cache]
    require_writable(args.output, inputs=[*files_read, settings.baseline])
    if settings.update_reason:
        require_writable(settings.baseline, inputs=files_read)


def run_gate(
    gate: Gate[Details],
    settings: GateSettings[Any],
    args: argparse.Namespace,
    show: Callable[[Conclusion[Details]], None],
    *,
    save: Callable[[Tally], None] = lambda tally: None,
) -> ExitCode:
    """Run a gate that has read its input, and return the exit code.

    Args:
        gate: The gate.
        settings: Its settings, which also name the baseline.
        args: The flags.
        show: Prints the gate's own text report.
        save: Writes any further file. It is called after the report and the baseline have been written.
    """
    if args.dry_run:
        for sentence in gate.unplanned():
            print_note(sentence)
        return dry_run(gate.plans, args)
    check_outputs(args, settings, gate.inputs)
    with open_service(args) as service:
        conclusion = gate.judge(service)

    report = conclusion.report
    if args.on_outage == "warn" and any(missed.outage for missed in report.unjudged):
        report = replace(report, outage_passes=True)
        print_note(
            "WARNING: the service gave no answer, and some of this run was NOT JUDGED. With --on-outage warn "
            "that does not fail the gate. Run it again when the service is back."
        )
    with printing_to(args.output, service.tally):
        emit(args.format, report, document=conclusion.document, show=lambda: show(conclusion))
    if report.new_baseline is not None:
        update_baseline(settings.baseline, settings.gate, report.new_baseline)
        for baseline, entries in report.package_baselines.items():
            update_baseline(baseline, settings.gate, entries)
    elif settings.update_reason:
        print_note(f"{settings.baseline} is left as it was, because this run is incomplete.")
    save(service.tally)
    exit_code = EXIT_CODES[conclusion.decision]
    if any(report.fails_on(missed) for missed in report.unjudged):
        exit_code = ExitCode.NOT_JUDGED
    # A job's log should show why the gate failed. The report is not in the log if it went to a file, and a
    # report in a format for programs is usually redirected to one.
    is_out_of_sight = args.output or args.format in ("json", "sarif", "gitlab")
    if exit_code != ExitCode.PASSED and is_out_of_sight:
        log_failures(report)
    return exit_code
