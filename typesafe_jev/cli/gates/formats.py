"""Printing a report in the format that was asked for."""

from collections.abc import Callable, Mapping

from ..shared.loading import print_json
from ..shared.terminal import MILD, QUIET, say
from .findings import NOT_JUDGED, Report
from .github import annotations
from .options import Format
from .sarif import sarif


def emit(format: Format, report: Report, *, document: Mapping[str, object], show: Callable[[], None]) -> None:
    """Print to standard output.

    Args:
        format: From --format.
        report: From `settle`. SARIF and annotations are made from this alone.
        document: The gate's own JSON, which gains the key `waivers`.
        show: Prints the gate's own text, and calls `say_waivers` where that belongs.
    """
    match format:
        case "text":
            show()
        case "json":
            print_json({**document, "waivers": _waivers(report)})
        case "sarif":
            print_json(sarif(report))
        case "github":
            for line in annotations(report):
                print(line)
            print(
                f"jev {report.gate}. Findings: {len(report.active)}. "
                f"Files not judged: {len(report.unjudged)}. {_counts(report)}"
            )


def say_waivers(report: Report) -> None:
    """Count the waived findings, and name each waiver that is new, stale or unusable."""
    if report.used:
        say(_counts(report), QUIET)
    for remark in report.remarks():
        if remark.rule != NOT_JUDGED:
            where = f"{remark.path}:{remark.line}" if remark.line else remark.path
            say(f"{remark.rule.title} at {where}. {remark.message}", MILD)


def _count(report: Report, source: str) -> int:
    return sum(waiver.source == source for waiver in report.used)


def _counts(report: Report) -> str:
    return f"Waived: {_count(report, 'line')} on their lines, {_count(report, 'baseline')} in the baseline."


def _waivers(report: Report) -> dict[str, object]:
    return {
        "on_lines": _count(report, "line"),
        "in_baseline": _count(report, "baseline"),
        "used": report.used,
        "added": report.added,
        "stale": report.stale,
        "unusable": [{"waiver": waiver, "problem": problem} for waiver, problem in report.unusable],
    }
