"""The gate behind `jev check` and `jev slopcheck`. It takes a change, and gives one report and one verdict.

An `Inspection` judges a change under one settings file, and most repositories need only one. In a monorepo, a
subfolder may have settings of its own, and is then called a *package*. The gate makes one inspection for the
root, and one for each package that the change touches. It sends all their questions together, hands each
inspection its own results, and joins their outcomes.

An outcome has two forms. A `Review` holds the readings and the verdicts, for the text and the JSON. A
`Report` holds the findings and the waivers, in the form that every gate shares.
"""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from itertools import chain, islice
from pathlib import Path
from typing import TypeVar

from ...answers import Usage
from ...limits import Limits
from ...split.diff import Diff
from ...split.protocol import Skipped
from ...split.results import Plan
from ...support.failures import InputError
from ..baseline import Entry
from ..findings import Finding, Missed, Report
from ..gate import Asking, Conclusion, Service
from ..sources import THE_REST, ChangeSet, tracked_files
from .inspection import Inspection
from .packages import Packages
from .policy import Verdict, worst
from .readings import Result
from .review import Review, Summary, file_verdicts
from .scope import Scope
from .screening import NO_RULE
from .table import TableRow
from .widening import widened

_Item = TypeVar("_Item")


class RulesGate:
    """The constructor reads the change and prepares its questions. Only `start` and `judge` send them.

    Args:
        limits: The size of a request to the provider that will be asked.
        patch: The file that the change was read from, if there is one.
        checks_settings: Whether to compare the settings with the repository's files, and with their version
            before the change. That makes no sense for a past commit.
    """

    def __init__(
        self,
        packages: Packages,
        source: ChangeSet,
        limits: Limits,
        *,
        patch: str | None = None,
        checks_settings: bool = True,
    ) -> None:
        self._packages = packages
        self._source = source
        self._tracked_files = cache(partial(tracked_files, packages.root.settings.root))
        paths = source.paths
        if source.edits_attributes and not source.is_existing_code:
            # An edit of .gitattributes can stop files anywhere from counting as generated. Their packages'
            # rules then apply to them, so every package is inspected.
            paths |= packages.settings_files
        scopes = packages.scopes_for(paths)
        self.inputs: Sequence[str | Path | None] = [patch]
        self.results: Sequence[Result] = ()
        """The results that `judge` received."""
        self.inspections = []
        for scope in scopes:
            unjudged, caveats = self._check_settings(scope) if checks_settings else ([], [])
            if scope is packages.root:
                unjudged += packages.not_judged(source.paths)
            packages_below = [other.settings for other in scopes if scope.rulebook in other.rulebook.outer]
            inspection = Inspection(
                scope,
                _change_within(scope, source),
                limits,
                is_patch=patch is not None,
                packages=packages_below,
                unjudged=unjudged,
                caveats=caveats,
            )
            self.inspections.append(inspection)

    def _check_settings(self, scope: Scope) -> tuple[list[Missed], list[str]]:
        """Check one settings file against the repository. Return what is not judged, and the caveats."""
        unjudged: list[Missed] = []
        caveats: list[str] = []
        if not self._source.is_existing_code:
            unjudged, caveats = widened(scope, self._source, self._packages.excluded)
        # A rule's `paths` can be checked only in a repository, where git can list the files.
        if scope.rulebook.has_paths and self._tracked_files():
            try:
                caveats += scope.rulebook.check_paths({*self._tracked_files(), *self._source.paths})
            except InputError as error:
                # A mistake in the root's settings stops the gate. A package's mistake is only reported.
                if scope.outer is None or scope.settings.file is None:
                    raise
                unjudged.append(Missed(scope.settings.relative(scope.settings.file), str(error)))
        return unjudged, caveats

    def unplanned(self) -> list[str]:
        """For a dry run, a sentence about each file that would not be judged."""
        unreadable: list[Missed] = []
        for inspection in self.inspections:
            unreadable += inspection.unreadable
        return [
            f"Would not be judged: {missed.path}. {missed.reason}" for missed in dict.fromkeys(unreadable)
        ]

    def plans(self, limits: Limits) -> Iterator[Plan[Diff]]:
        for inspection in self.inspections:
            yield from inspection.plans(limits)

    def start(self, service: Service) -> Asking:
        """Start sending the questions, without waiting for the answers."""
        return start_asking(self.inspections, service)

    def judge(self, service: Service) -> Conclusion[Review]:
        self.results = self.start(service).results("Judging")
        review, report = self.review(service, self.results)
        # The decision rests on the findings alone. The caller weighs the files that were not judged, since
        # --on-outage may excuse them.
        verdicts = file_verdicts(review.files, review.findings, unjudged=())
        return Conclusion(
            report=report,
            document=vars(review),
            details=review,
            usage=review.usage,
            decision=worst(verdicts.values()).decision,
        )

    def table_rows(self, results: Sequence[Result], commit: str = "") -> Iterator[TableRow]:
        """The rows of the table of readings, given the results of `start`."""
        for inspection, own_results in with_own_results(self.inspections, results):
            folder = inspection.scope.settings.prefix
            outer_rules: set[str] = set()
            for above in inspection.scope.rulebook.outer:
                outer_rules.update(above.rules)
            for row in inspection.table_rows(own_results, commit):
                # A folder above may ask a rule of the same name about the same line, and keys must be unique.
                if row.rule in outer_rules:
                    row = row._replace(key=f"{row.key}-{folder}")
                yield row

    def review(self, service: Service, results: Sequence[Result]) -> tuple[Review, Report]:
        """The outcome of the whole change, given the results of `start`."""
        reviews = []
        reports = []
        need_a_look: list[Skipped] = []
        for inspection, own_results in with_own_results(self.inspections, results):
            review, report = inspection.review(service, own_results)
            reviews.append(review)
            reports.append(report)
            need_a_look += inspection.skipped_needing_a_look

        if len(self.inspections) == 1:
            review = reviews[0]
            report = reports[0]
        else:
            skipped = self._skipped()
            review = _joined_review(reviews, skipped)
            report = _joined_report(self.inspections, reports, skipped)

        read_any_file = any(inspection.read_any_file for inspection in self.inspections)
        if need_a_look and not read_any_file and not review.files:
            # Every file was skipped, so a person has to look. Formats such as SARIF show no verdict, so the
            # files are also listed as not judged. Otherwise an empty list of findings would look like a pass.
            unjudged = [Missed(file.path, f"Skipped: {file.reason}") for file in dict.fromkeys(need_a_look)]
            return replace(review, verdict=Verdict.HUMAN), replace(report, unjudged=unjudged)
        return review, report

    def _skipped(self) -> list[Skipped]:
        """The files to report as skipped, when there are several inspections.

        One inspection may skip a file that another one judges, and such a file is not reported as skipped.
        """
        under_a_rule: set[str] = set()
        for inspection in self.inspections:
            under_a_rule.update(inspection.files.surveys)
            under_a_rule.update(missed.path for missed in inspection.unreadable)
        skipped: dict[str, Skipped] = {}
        for inspection in self.inspections:
            for file in inspection.skipped:
                # The same inspection can both skip a file and judge it. That happens to a notebook, whose
                # outputs are skipped. The report should still say so.
                is_partly_skipped = file.path in inspection.files.surveys
                if file.path in under_a_rule and not is_partly_skipped:
                    continue
                # NO_RULE is the least informative reason, so another inspection's reason replaces it.
                if file.path not in skipped or skipped[file.path].reason == NO_RULE:
                    skipped[file.path] = file
        return list(skipped.values())


def start_asking(inspections: Sequence[Inspection], service: Service) -> Asking:
    """Start sending the questions of all these inspections together."""
    splits = []
    for inspection in inspections:
        splits += inspection.splits()
    return service.start(splits)


def with_own_results(
    inspections: Sequence[Inspection], results: Sequence[Result]
) -> Iterator[tuple[Inspection, list[Result]]]:
    """Pair each inspection with its share of the results of `start_asking`."""
    remaining = iter(results)
    for inspection in inspections:
        yield inspection, list(islice(remaining, len(inspection.splits())))


def _change_within(scope: Scope, source: ChangeSet) -> ChangeSet:
    """The share of a change that one inspection sees. The root's inspection sees all of it."""
    if scope.outer is None:
        return source
    settings = scope.settings
    # A package's baseline can be outside its folder. THE_REST stands for files that GitHub did not list, any
    # of which may be in the package.
    also_seen = (settings.relative(settings.baseline), THE_REST)
    return source.within(lambda path: settings.covers(path) or path in also_seen)


def _joined(lists: Iterable[Iterable[_Item]]) -> list[_Item]:
    return list(chain.from_iterable(lists))


def _joined_without_repeats(lists: Iterable[Iterable[_Item]]) -> list[_Item]:
    return list(dict.fromkeys(chain.from_iterable(lists)))


def _joined_review(reviews: Sequence[Review], skipped: Sequence[Skipped]) -> Review:
    """One review for them all. A file that several inspections judged gets the worst of its verdicts."""
    verdicts: dict[str, Verdict] = {}
    other_rules: dict[str, dict[str, Summary]] = defaultdict(dict)
    for review in reviews:
        for path, verdict in review.files.items():
            verdicts[path] = worst([verdict, verdicts.get(path, verdict)])
        for path, summaries in review.other_patterns.items():
            other_rules[path] |= summaries
    return replace(
        reviews[0],
        verdict=worst(review.verdict for review in reviews),
        files=verdicts,
        findings=_joined(review.findings for review in reviews),
        other_patterns=dict(other_rules),
        readings=_joined(review.readings for review in reviews),
        whole=_joined(review.whole for review in reviews),
        unjudged=_joined_without_repeats(review.unjudged for review in reviews),
        skipped=skipped,
        read_from_hunks=_joined_without_repeats(review.read_from_hunks for review in reviews),
        usage=sum((review.usage for review in reviews), Usage()),
    )


def _joined_report(
    inspections: Sequence[Inspection], reports: Sequence[Report], skipped: Sequence[Skipped]
) -> Report:
    """One report for them all. The first inspection and the first report are the root's."""
    # Two rules of the same name give a line the same fingerprint, and GitHub's code scanning shows one alert
    # for each fingerprint. So only the more important of two such findings is kept.
    findings: dict[str, Finding] = {}
    for report in reports:
        for finding in report.findings:
            earlier = findings.get(finding.fingerprint, finding)
            findings[finding.fingerprint] = max(earlier, finding, key=_importance)

    caveats = list(reports[0].caveats)
    for inspection, report in zip(inspections[1:], reports[1:], strict=True):
        caveats += [f"{inspection.scope.settings.prefix}: {caveat}" for caveat in report.caveats]

    # A waiver that one inspection had no use for is not stale if another inspection used it.
    used = set(_joined(report.used for report in reports))
    stale = _joined_without_repeats(report.stale for report in reports)
    all_unjudged = _joined(report.unjudged for report in reports)
    unjudged = {(missed.path, missed.reason): missed for missed in all_unjudged}
    baselines = _new_baselines(inspections, reports)
    root_baseline = baselines.pop(_baseline_of(inspections[0]), None)
    return replace(
        reports[0],
        findings=list(findings.values()),
        stale=[waiver for waiver in stale if waiver not in used],
        idle=_joined(report.idle for report in reports),
        unusable=_joined_without_repeats(report.unusable for report in reports),
        unjudged=list(unjudged.values()),
        skipped=skipped,
        caveats=caveats,
        new_baseline=root_baseline,
        # A package is not given a new baseline file that would be empty.
        package_baselines={file: entries for file, entries in baselines.items() if entries or file.exists()},
    )


def _importance(finding: Finding) -> tuple[bool, bool]:
    """A finding that is not waived outranks a waived one. After that, an error outranks a warning."""
    return finding.waiver is None, finding.level == "error"


def _baseline_of(inspection: Inspection) -> Path:
    return Path(os.path.abspath(inspection.scope.settings.baseline))


def _new_baselines(inspections: Sequence[Inspection], reports: Sequence[Report]) -> dict[Path, list[Entry]]:
    """By baseline file, the entries that --update-baseline writes.

    Several settings files may name the same baseline. An entry that one inspection drops as stale is then
    dropped from the file, unless another inspection has a finding for it.
    """
    entries_by_file: dict[Path, dict[str, Entry]] = defaultdict(dict)
    dropped_by_file: dict[Path, set[str]] = defaultdict(set)
    still_found: set[str] = set()
    for inspection, report in zip(inspections, reports, strict=True):
        if report.new_baseline is None:  # No update was asked for, or some questions went unanswered.
            return {}
        file = _baseline_of(inspection)
        kept = {entry.fingerprint: entry for entry in report.new_baseline}
        before = {entry.fingerprint for entry in inspection.scope.settings.entries}
        entries_by_file[file] |= kept
        dropped_by_file[file] |= before - kept.keys()
        still_found.update(finding.fingerprint for finding in report.findings)

    baselines = {}
    for file, entries in entries_by_file.items():
        dropped = dropped_by_file[file] - still_found
        baselines[file] = [entry for entry in entries.values() if entry.fingerprint not in dropped]
    return baselines
