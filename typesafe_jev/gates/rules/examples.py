"""`--test`: whether Jev flags the examples that a rule must flag, and passes those that it must pass.

Each example is treated as a change of its own, to a file that need not exist. It goes through the same
inspection as any other change. So one example is never shown beside another, and nothing in the repository
can sway its reading.
"""

import posixpath
import textwrap
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal, TypeAlias

from ...limits import Limits
from ...split.diff.globs import expand_braces
from ..gate import Service
from ..settings import GateSettings
from ..sources import from_texts, tracked_files
from .categories import category_of
from .combined import start_asking, with_own_results
from .explaining import why_not_asked
from .inspection import Inspection
from .policy import RuleSettings
from .readings import Result
from .rulebook import Rulebook
from .rules import Example, GateRule
from .scope import Scope
from .screening import NO_RULE
from .syntax.languages import SUFFIXES

ExampleList: TypeAlias = Literal["flags", "passes"]
"""The key of the rule that an example is listed under."""
Status: TypeAlias = Literal["right", "wrong", "not judged", "candidate", "no candidate"]
"""Only a dry run gives "candidate". Under `flags`, an example that is no candidate is "wrong"."""


@dataclass(frozen=True, kw_only=True)
class Outcome:
    """How one example fared. The fields are keys of the JSON report."""

    rule: str
    settings: str | None
    under: ExampleList
    number: int
    """Its position in its list, from 1."""
    path: str
    code: str
    found: float
    """The rule's threshold."""
    status: Status = "candidate"
    reading: float | None = None
    reason: str = ""
    outage: bool = False


class _OneRule(RuleSettings):
    """The table that an example is inspected under: one rule, and no exclusions."""

    name: str
    rule: GateRule

    def all_rules(self) -> Mapping[str, GateRule]:
        return {self.name: self.rule}


class Trial:
    """One example, ready to be asked about."""

    def __init__(
        self,
        scope: Scope,
        name: str,
        under: ExampleList,
        number: int,
        example: Example,
        suffix: str,
        limits: Limits,
    ) -> None:
        settings = scope.settings
        rule = scope.rulebook.rules[name]
        path = settings.prefix + posixpath.normpath(example.path or f"example{suffix}")
        if example.path is None:  # The example then stands for any file that the rule applies to.
            rule = rule.model_copy(update={"paths": None})
        alone = _with_one_rule(settings, name, rule)
        rulebook = Rulebook(alone, example.goal or scope.rulebook.goal)
        before = None if example.before is None else _as_file(example.before, path)
        source = from_texts(path, before, _as_file(example.code, path))
        self.inspection = Inspection(Scope(alone, rulebook, ()), source, limits)
        self._outcome = Outcome(
            rule=name,
            settings=settings.relative(settings.file) if settings.file else None,
            under=under,
            number=number,
            path=path,
            code=example.code,
            found=rulebook.thresholds(path, rule).found,
        )

    def before_asking(self) -> Outcome:
        """The outcome as far as it is known without an answer. It is "candidate" if Jev has to be asked."""
        inspection = self.inspection
        outcome = self._outcome
        if inspection.unreadable:
            return replace(outcome, status="not judged", reason=inspection.unreadable[0].reason)
        if any(inspection.files.asked.values()):
            return outcome
        reason = why_not_asked(inspection, outcome.path, outcome.rule)
        if outcome.under == "flags":
            return replace(outcome, status="wrong", reason=f"It is no candidate: {reason}")
        if inspection.splits():  # The question about the whole diff can still fail it.
            return outcome
        was_skipped = any(file.reason != NO_RULE for file in inspection.skipped)
        if was_skipped or inspection.files.lacking:
            return replace(outcome, status="not judged", reason=reason)
        return replace(outcome, status="no candidate", reason=reason)

    def after_asking(self, service: Service, results: Sequence[Result]) -> Outcome:
        outcome = self.before_asking()
        if outcome.status != "candidate":
            return outcome
        review, report = self.inspection.review(service, results)
        if report.unjudged:
            missed = report.unjudged[0]
            return replace(outcome, status="not judged", reason=missed.reason, outage=missed.outage)
        values = [reading.value for reading in review.readings] or [whole.value for whole in review.whole]
        outcome = replace(outcome, reading=max(values))
        is_found = any(reading.standing == "found" for reading in review.readings)
        if outcome.under == "flags":
            return replace(outcome, status="right" if is_found else "wrong")
        if gaps := [whole.value for whole in review.whole if whole.gap]:
            return replace(outcome, status="wrong", reason=f"The whole diff reads {max(gaps):.2f}")
        return replace(outcome, status="wrong" if is_found else "right")


def trials_of(scope: Scope, name: str, limits: Limits) -> Iterator[Trial]:
    flags, passes = scope.settings.table.examples_of(name)
    lists: dict[ExampleList, Sequence[Example]] = {"flags": flags, "passes": passes}
    is_suffix_needed = any(example.path is None for example in (*flags, *passes))
    suffix = _suffix(scope, name) if is_suffix_needed else ""
    for under, examples in lists.items():
        for number, example in enumerate(examples, 1):
            yield Trial(scope, name, under, number, example, suffix, limits)


def worth_asking(trials: Sequence[Trial]) -> list[Inspection]:
    return [trial.inspection for trial in trials if trial.before_asking().status == "candidate"]


def ask(trials: Sequence[Trial], service: Service) -> list[Outcome]:
    inspections = worth_asking(trials)
    all_results = start_asking(inspections, service).results("Testing")
    results = dict(with_own_results(inspections, all_results))
    return [trial.after_asking(service, results.get(trial.inspection, ())) for trial in trials]


def _with_one_rule(
    settings: GateSettings[RuleSettings], name: str, rule: GateRule
) -> GateSettings[RuleSettings]:
    # Validation is skipped. The rule is valid already, but its internal kind "match" would now be refused.
    table = _OneRule.model_construct(name=name, rule=rule, **settings.table.thresholds.model_dump())
    return replace(settings, table=table, elsewhere=table, entries=[], update_reason=None)


def _as_file(code: str, path: str) -> str:
    code = textwrap.dedent(code).strip("\n") + "\n"
    # Outside its tag, PHP is only text.
    return f"<?php\n{code}" if path.endswith(".php") and "<?" not in code else code


def _suffix(scope: Scope, name: str) -> str:
    """The suffix for an example that names no file, which decides how it is parsed."""
    rule = scope.rulebook.rules[name]
    if rule.language:
        return SUFFIXES[rule.language[0]][0]
    for glob in expand_braces(rule.paths or ()):
        suffix = posixpath.splitext(glob)[1]
        if suffix[1:].isalnum() and not glob.startswith("!"):
            return suffix
    # Otherwise the example is taken to be like most of the code that the rule applies to.
    alone = Rulebook(scope.settings, scope.rulebook.goal, only=[name])
    suffixes: Counter[str] = Counter()
    for path in tracked_files(scope.settings.root):
        is_code_in_scope = category_of(path) == "code" and scope.settings.covers(path)
        if is_code_in_scope and alone.for_file(path) and not scope.exclusion(path):
            suffixes[posixpath.splitext(path)[1]] += 1
    return suffixes.most_common(1)[0][0] if suffixes else ""
