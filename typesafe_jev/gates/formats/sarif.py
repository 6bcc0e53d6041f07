"""A report as SARIF 2.1.0, which code-scanning services and editors read."""

from urllib.parse import quote

from ...version import __version__
from ..findings import Finding, Report, ReportedRule

_SCHEMA = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"


def sarif(report: Report) -> dict[str, object]:
    findings = [*report.findings, *report.remarks()]
    rules = {finding.rule.id: finding.rule for finding in findings}
    driver = {
        "name": f"jev {report.gate}",
        "version": __version__,
        "rules": [_rule(rule) for _, rule in sorted(rules.items())],
    }
    # What was left out is reported as notifications. As results, they would be alerts that nobody can close.
    notes = [{"level": "note", "message": {"text": _escaped(note.message)}} for note in report.omissions()]
    invocation: dict[str, object] = {"executionSuccessful": not report.unjudged}
    if notes:
        invocation["toolExecutionNotifications"] = notes
    run = {
        "tool": {"driver": driver},
        "invocations": [invocation],
        "results": [_result(report, finding) for finding in findings],
    }
    return {"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}


def _rule(rule: ReportedRule) -> dict[str, object]:
    return {
        "id": rule.id,
        "shortDescription": {"text": rule.title},
        "fullDescription": {"text": rule.meaning},
        "help": {"text": rule.fix or rule.meaning},
    }


def _result(report: Report, finding: Finding) -> dict[str, object]:
    uri = quote(report.file_of(finding) or ".", errors="replace")  # Code scanning needs some location.
    message = finding.message
    if finding.waiver:  # Code scanning ignores suppressions, and shows the message.
        message = f"Waived ({finding.waiver.reason}). {message}"
    location = {
        "artifactLocation": {"uri": uri, "uriBaseId": "%SRCROOT%"},
        "region": {"startLine": finding.line or 1},
    }
    result: dict[str, object] = {
        "ruleId": finding.rule.id,
        # A reader that ignores suppressions must still not fail a build on a waived finding.
        "level": "note" if finding.waiver else finding.level,
        "message": {"text": _escaped(message)},
        "locations": [{"physicalLocation": location}],
        "partialFingerprints": {"jev/v1": finding.fingerprint},
    }
    waiver = finding.waiver
    if waiver:
        kind = "inSource" if waiver.source == "line" else "external"
        result["suppressions"] = [
            {"kind": kind, "justification": waiver.reason, "properties": {"addedByChange": waiver.added}}
        ]
    return result


def _escaped(message: str) -> str:
    """Escape a message, since SARIF reads `[text](target)` as a link and `{0}` as a placeholder."""
    return message.translate(str.maketrans({"\\": "\\\\", "[": "\\[", "]": "\\]", "{": "{{", "}": "}}"}))
