"""A report as GitLab's Code Quality artifact, which shows on a merge request."""

from ..findings import Finding, Level, Report

_SEVERITIES: dict[Level, str] = {"error": "critical", "warning": "minor", "note": "info"}


def code_quality(report: Report) -> list[dict[str, object]]:
    """The format cannot mark a finding as waived, so those are left out."""
    return [_issue(report, finding) for finding in (*report.active, *report.remarks(), *report.omissions())]


def _issue(report: Report, finding: Finding) -> dict[str, object]:
    rule = finding.rule
    description = f"{rule.title}. {finding.message}"
    if rule.fix:
        description += f" Fix: {rule.fix}"
    return {
        "check_name": f"jev-{report.gate}/{rule.id}",
        "description": description,
        "fingerprint": finding.fingerprint,
        "severity": _SEVERITIES[finding.level],
        "location": {"path": report.file_of(finding) or ".", "lines": {"begin": finding.line or 1}},
    }
