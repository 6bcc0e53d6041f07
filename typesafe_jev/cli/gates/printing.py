"""Printing a report in the format that was asked for."""

from collections.abc import Callable, Mapping

from ...gates.findings import NOT_JUDGED, Report
from ...gates.formats.github import annotations
from ...gates.formats.gitlab import code_quality
from ...gates.formats.sarif import sarif
from ..shared.json_output import print_json
from ..shared.stops import print_note
from ..shared.terminal import MILD, QUIET, say
from .flags import Format


def emit(format: Format, report: Report, *, document: Mapping[str, object], show: Callable[[], None]) -> None:
    """Print the report on standard output.

    Args:
        format: The value of `--format`.
        report: The findings. SARIF, annotations and Code Quality are made from this alone.
        document: The gate's own JSON. The keys `waivers`, `caveats`, `settings_changed` and `mock` are added.
        show: Prints the gate's own text report. It must call `say_remarks` at a suitable place.
    """
    match format:
        case "text":
            show()
        case "json":
            shared = {
                "caveats": report.caveats,
                "settings_changed": report.settings_changed,
                "mock": report.mock,
            }
            print_json({**document, **shared, "waivers": _waivers(report)})
        case "sarif":
            print_json(sarif(report))
        case "gitlab":
            print_json(code_quality(report))
        case "github":
            for line in annotations(report):
                print(line)
            print(
                f"jev {report.gate}. Findings: {len(report.active)}. "
                f"Files not judged: {len(report.unjudged)}. {_waiver_counts(report)}"
            )


def log_failures(report: Report) -> None:
    """Print on standard error a line for each finding, and for each file that was not judged."""
    for finding in report.active:
        if finding.level != "note":
            message = " ".join(finding.message.split())
            print_note(f"{finding.place} [{finding.rule.id}] {message}")
    for missed in report.unjudged:
        print_note(f"{missed.path} [{NOT_JUDGED.id}] {missed.reason}")


def say_remarks(report: Report) -> None:
    """Print what was not looked at, any edit to the settings, and each new, stale or unusable waiver."""
    for omission in report.omissions():
        say(omission.message, MILD)
    if report.used:
        say(_waiver_counts(report), QUIET)
    for remark in report.remarks():
        if remark.rule != NOT_JUDGED:
            say(f"{remark.rule.title} at {remark.place}. {remark.message}", MILD)


def _waivers_used(report: Report, source: str) -> int:
    return sum(waiver.source == source for waiver in report.used)


def _waiver_counts(report: Report) -> str:
    on_lines = _waivers_used(report, "line")
    in_baseline = _waivers_used(report, "baseline")
    return f"Waived: {on_lines} on their lines, {in_baseline} in the baseline."


def _waivers(report: Report) -> dict[str, object]:
    return {
        "on_lines": _waivers_used(report, "line"),
        "in_baseline": _waivers_used(report, "baseline"),
        "used": report.used,
        "added": report.added,
        "stale": report.stale,
        "unusable": [{"waiver": waiver, "problem": problem} for waiver, problem in report.unusable],
    }
