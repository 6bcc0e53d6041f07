"""`--explain`: why each rule does or does not ask about one line, and what it would send.

The line goes through the gate as a change that adds it. What is asked is read off the planned requests, so
it cannot differ from a real run. Nothing of a file is quoted unless it is in one of those requests.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from ...limits import Limits
from ...split.diff import Diff
from ...split.results import PlannedRequest
from ...support.failures import InputError
from ..sources import from_line
from .candidates import Candidate, Survey, survey_file
from .combined import RulesGate
from .inspection import Inspection
from .packages import Packages
from .rulebook import OTHER_KIND, Rulebook
from .rules import GateRule
from .screening import NO_RULE
from .sweep import path_from_root

_NEEDS_OTHER_CODE = "it needs the code that this calls or is called by, which is in no changed file"


@dataclass(frozen=True)
class RuleExplained:
    """The fields are keys of the JSON report."""

    rule: str
    settings: str | None
    """The file that the rule's settings are in."""
    asks: bool
    reason: str
    lines: Sequence[int | None] = ()
    """Where each candidate that it asks about starts."""


@dataclass(frozen=True)
class Explanation:
    path: str
    line: int
    rules: list[RuleExplained] = field(default_factory=list)
    requests: list[PlannedRequest[Diff]] = field(default_factory=list)
    not_judged: list[str] = field(default_factory=list)


def explain(packages: Packages, name: str, line: int, limits: Limits) -> Explanation:
    root = packages.root.settings.root
    path = path_from_root(root, name)
    if not (root / path).exists():
        raise InputError(f"There is no file {name}.")
    gate = RulesGate(packages, from_line(root, path, line), limits, checks_settings=False)
    explanation = Explanation(path, line, not_judged=gate.unplanned())
    for inspection in gate.inspections:
        requests: list[PlannedRequest[Diff]] = []
        for plan in inspection.plans(limits):
            requests += plan.requests
        explanation.requests.extend(requests)
        explanation.rules.extend(_rules_explained(inspection, path, requests))
    return explanation


def _rules_explained(
    inspection: Inspection, path: str, requests: Sequence[PlannedRequest[Diff]]
) -> Iterator[RuleExplained]:
    settings = inspection.scope.settings
    file = settings.relative(settings.file) if settings.file else None
    keys: set[object] = set()
    for request in requests:
        keys.update(request.questions)
    for name in inspection.scope.rulebook.rules_at(path):
        asked = [
            candidate
            for candidate, names in inspection.files.asked.items()
            if name in names and (name, "line", candidate.line) in keys
        ]
        if asked:
            subjects = map(_described, asked)
            lines = [candidate.line.new_number for candidate in asked]
            yield RuleExplained(name, file, True, f"about {' and '.join(subjects)}", lines)
            continue
        reason = why_not_asked(inspection, path, name)
        if (name, "whole", None) in keys:
            yield RuleExplained(name, file, True, f"only about the whole diff, as {reason}")
        else:
            yield RuleExplained(name, file, False, reason)


def _described(candidate: Candidate) -> str:
    line = f"line {candidate.line.new_number}"
    return line if candidate.kind == "line" else f"the {candidate.kind} on {line}"


def why_not_asked(inspection: Inspection, path: str, name: str) -> str:
    """The reason that a rule has no question about any line of a file's change."""
    rulebook = inspection.scope.rulebook
    if reason := rulebook.why_not_in_file(name, path):
        return reason
    survey = inspection.files.surveys.get(path)
    if survey is None:
        for file in inspection.skipped:
            if file.path == path and file.reason != NO_RULE:
                return f"the file is skipped ({file.reason})"
        return "the file is not judged"
    if name in inspection.files.lacking:
        return _NEEDS_OTHER_CODE
    return _why_no_candidate(rulebook, name, inspection.files.rules[path][name], survey)


def _why_no_candidate(rulebook: Rulebook, name: str, rule: GateRule, survey: Survey) -> str:
    # A real run skips parsing once it knows that nothing will be asked, and so does not learn why.
    survey = survey_file(survey.change, replace(survey.wanted, only_matches=False))
    reasons = [rulebook.why_not_about(name, rule, survey, candidate) for candidate in survey.candidates]
    if None in reasons:  # The rule applies to a candidate, so only its size can have stopped the question.
        return "the code cannot be shown whole"
    if specific := [reason for reason in reasons if reason and reason != OTHER_KIND]:
        return "; ".join(dict.fromkeys(specific))
    if rule.pattern:
        return f"no code here fits its `pattern`: {', '.join(rule.pattern)}"
    if rule.on == ("assertion",):
        return "it asks about an assertion only when one is edited or removed"
    return f"there is no {' or '.join(rule.on)} here"
