"""A report as GitHub Actions workflow commands, which show as annotations on a pull request."""

from ...wording import visible
from .findings import Finding, Level, Report

_COMMANDS: dict[Level, str] = {"error": "error", "warning": "warning", "note": "notice"}
_IN_MESSAGE = str.maketrans({"%": "%25", "\r": "%0D", "\n": "%0A"})
_IN_PROPERTY = _IN_MESSAGE | str.maketrans({":": "%3A", ",": "%2C"})


def annotations(report: Report) -> list[str]:
    """One line for each finding that is not waived. The worst come first, as GitHub shows only a few."""
    findings = sorted([*report.active, *report.remarks()], key=lambda one: list(_COMMANDS).index(one.level))
    return [_annotation(report.gate, finding) for finding in findings]


def _annotation(gate: str, finding: Finding) -> str:
    rule = finding.rule
    properties = {"file": finding.path, "line": finding.line, "title": f"{rule.title} ({gate}: {rule.id})"}
    listed = ",".join(
        f"{name}={visible(str(value).translate(_IN_PROPERTY))}" for name, value in properties.items() if value
    )
    message = f"{finding.message}\nFix: {rule.fix}" if rule.fix else finding.message
    return f"::{_COMMANDS[finding.level]} {listed}::{visible(message.translate(_IN_MESSAGE))}"
