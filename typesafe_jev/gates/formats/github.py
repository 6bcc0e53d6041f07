"""A report as GitHub Actions workflow commands, which show as annotations on a pull request."""

from ...support.wording import visible
from ..findings import NOT_LOOKED_AT, Finding, Level, Report

_COMMANDS: dict[Level, str] = {"error": "error", "warning": "warning", "note": "notice"}
# These are the escapes of GitHub's format. Without them, a user's text could start a command of its own.
_IN_MESSAGE = str.maketrans({"%": "%25", "\r": "%0D", "\n": "%0A"})
_IN_PROPERTY = _IN_MESSAGE | str.maketrans({":": "%3A", ",": "%2C"})


def annotations(report: Report) -> list[str]:
    """One line for each finding that is not waived, the worst first."""
    findings = [*report.active, *report.remarks(), *report.omissions()]
    # GitHub shows only the first few annotations, so the errors must come first.
    worst_first = list(_COMMANDS)
    findings.sort(key=lambda finding: worst_first.index(finding.level))
    return [_annotation(report, finding) for finding in findings]


def _annotation(report: Report, finding: Finding) -> str:
    rule = finding.rule
    title = f"{rule.title} ({report.gate}: {rule.id})"
    properties = {"file": report.file_of(finding), "line": finding.line, "title": title}
    written = []
    for name, value in properties.items():
        if value:
            escaped = str(value).translate(_IN_PROPERTY)
            written.append(f"{name}={visible(escaped)}")
    message = finding.message
    if rule != NOT_LOOKED_AT:
        # GitHub shows only ten annotations on the pull request. The rest are seen only in the job's log,
        # which shows nothing but the message. So the message repeats the place and the rule.
        message = f"{finding.place} [{rule.id}] {message}"
    if rule.fix:
        message += f"\nFix: {rule.fix}"
    return f"::{_COMMANDS[finding.level]} {','.join(written)}::{visible(message.translate(_IN_MESSAGE))}"
