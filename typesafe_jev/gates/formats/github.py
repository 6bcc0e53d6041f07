"""A report as GitHub Actions workflow commands, which show as annotations on a pull request."""

from ...support.wording import visible
from ..findings import NOT_LOOKED_AT, Finding, Level, Report

_COMMANDS: dict[Level, str] = {"error": "error", "warning": "warning", "note": "notice"}
_IN_MESSAGE = str.maketrans({"%": "%25", "\r": "%0D", "\n": "%0A"})
_IN_PROPERTY = _IN_MESSAGE | str.maketrans({":": "%3A", ",": "%2C"})


def annotations(report: Report) -> list[str]:
    """One line for each finding that is not waived, the worst first."""
    findings = [*report.active, *report.remarks(), *report.omissions()]
    findings.sort(key=lambda one: list(_COMMANDS).index(one.level))
    return [_annotation(report, finding) for finding in findings]


def _annotation(report: Report, finding: Finding) -> str:
    rule = finding.rule
    title = f"{rule.title} ({report.gate}: {rule.id})"
    properties = {"file": report.file_of(finding), "line": finding.line, "title": title}
    listed = ",".join(
        f"{name}={visible(str(value).translate(_IN_PROPERTY))}" for name, value in properties.items() if value
    )
    message = finding.message
    if rule != NOT_LOOKED_AT:
        # The job's log shows the message alone, and GitHub shows only ten annotations elsewhere.
        message = f"{finding.place} [{rule.id}] {message}"
    if rule.fix:
        message += f"\nFix: {rule.fix}"
    return f"::{_COMMANDS[finding.level]} {listed}::{visible(message.translate(_IN_MESSAGE))}"
