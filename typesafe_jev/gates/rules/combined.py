"""The gate itself: an inspection for each settings file that a change reaches, and one report for them all.

Outside a monorepo there is only one inspection.
"""

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from itertools import islice
from pathlib import Path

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
from .table import Row
from .widening import widened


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
        self._tracked = cache(partial(tracked_files, packages.root.settings.root))
        paths = source.paths
        if source.edits_attributes and not source.is_existing_code:
            paths |= packages.settings_files  # The edit may bring any package's files under its rules.
        scopes = packages.scopes_for(paths)
        self.inputs: Sequence[str | Path | None] = [patch]
        self.results: Sequence[Result] = ()
        """What `judge` was answered."""
        self.inspections = []
        for scope in scopes:
            unjudged, caveats = self._check_settings(scope) if checks_settings else ([], [])
            if scope is packages.root:
                unjudged += packages.not_judged(source.paths)
            inner = [other.settings for other in scopes if scope.rulebook in other.rulebook.outer]
            share = _share(scope, source)
            inspection = Inspection(
                scope,
                share,
                limits,
                is_patch=patch is not None,
                packages=inner,
                unjudged=unjudged,
                caveats=caveats,
            )
            self.inspections.append(inspection)

    def _check_settings(self, scope: Scope) -> tuple[list[Missed], list[str]]:
        unjudged: list[Missed] = []
        caveats: list[str] = []
        if not self._source.is_existing_code:
            unjudged, caveats = widened(scope, self._source, self._packages.excluded)
        # Outside a repository there is only a patch, which says nothing of the files that it leaves alone.
        if scope.rulebook.has_paths and self._tracked():
            try:
                caveats += scope.rulebook.check_paths({*self._tracked(), *self._source.paths})
            except InputError as error:
                if scope.outer is None or scope.settings.file is None:
                    raise
                unjudged.append(Missed(scope.settings.relative(scope.settings.file), str(error)))
        return unjudged, caveats

    def unplanned(self) -> list[str]:
        unreadable = dict.fromkeys(missed for each in self.inspections for missed in each.unreadable)
        return [f"Would not be judged: {missed.path}. {missed.reason}" for missed in unreadable]

    def plans(self, limits: Limits) -> Iterator[Plan[Diff]]:
        for inspection in self.inspections:
            yield from inspection.plans(limits)

    def start(self, service: Service) -> Asking:
        return service.start([split for inspection in self.inspections for split in inspection.splits()])

    def judge(self, service: Service) -> Conclusion[Review]:
        self.results = self.start(service).results("Judging")
        review, report = self.review(service, self.results)
        judged = file_verdicts(review.files, review.findings, unjudged=())
        return Conclusion(
            report=report,
            document=vars(review),
            details=review,
            usage=review.usage,
            decision=worst(judged.values()).decision,
        )

    def table_rows(self, results: Sequence[Result], commit: str = "") -> Iterator[Row]:
        """The rows of the table of readings, for the results of `start`."""
        for inspection, own_results in divided(self.inspections, results):
            folder = inspection.scope.settings.prefix
            taken = {name for above in inspection.scope.rulebook.outer for name in above.patterns}
            for row in inspection.table_rows(own_results, commit):
                # Two rules of one name can be asked about one line, and a row's key must be its own.
                yield row._replace(key=f"{row.key}-{folder}") if row.rule in taken else row

    def review(self, service: Service, results: Sequence[Result]) -> tuple[Review, Report]:
        """What the results of `start` come to."""
        outcomes = [each.review(service, own) for each, own in divided(self.inspections, results)]
        review, report = outcomes[0]
        if len(outcomes) > 1:
            skipped = self._skipped()
            review = _joined_review([review for review, _ in outcomes], skipped)
            report = _joined_report(self.inspections, [report for _, report in outcomes], skipped)
        left_out = dict.fromkeys(file for each in self.inspections for file in each.left_out)
        if left_out and not review.files:
            # The formats that hold only findings have no verdict, and must not look like a pass.
            unjudged = [Missed(file.path, f"Skipped: {file.reason}") for file in left_out]
            return replace(review, verdict=Verdict.HUMAN), replace(report, unjudged=unjudged)
        return review, report

    def _skipped(self) -> list[Skipped]:
        """A file that one package's rules were asked about is not skipped, whatever the others did."""
        under_a_rule = {path for each in self.inspections for path in each.files.surveys}
        under_a_rule.update(missed.path for each in self.inspections for missed in each.unreadable)
        skipped: dict[str, Skipped] = {}
        for inspection in self.inspections:
            for file in inspection.skipped:
                is_in_part = file.path in inspection.files.surveys  # As with a notebook's outputs.
                if file.path in under_a_rule and not is_in_part:
                    continue
                if file.path not in skipped or skipped[file.path].reason == NO_RULE:
                    skipped[file.path] = file
        return list(skipped.values())


def divided(
    inspections: Sequence[Inspection], results: Sequence[Result]
) -> Iterator[tuple[Inspection, list[Result]]]:
    """Each inspection with its own results, given the results of all their splits in order."""
    remaining = iter(results)
    for inspection in inspections:
        yield inspection, list(islice(remaining, len(inspection.splits())))


def _share(scope: Scope, source: ChangeSet) -> ChangeSet:
    """What one scope sees of a change. A package's baseline can be outside its folder."""
    if scope.outer is None:
        return source
    settings = scope.settings
    others = (THE_REST, settings.relative(settings.baseline))
    return source.within(lambda path: settings.covers(path) or path in others)


def _joined_review(reviews: Sequence[Review], skipped: Sequence[Skipped]) -> Review:
    files: dict[str, Verdict] = {}
    others: dict[str, dict[str, Summary]] = defaultdict(dict)
    for review in reviews:
        for path, verdict in review.files.items():
            files[path] = worst([verdict, files.get(path, verdict)])
        for path, summaries in review.other_patterns.items():
            others[path] |= summaries
    return replace(
        reviews[0],
        verdict=worst(files.values()),
        files=files,
        findings=[group for review in reviews for group in review.findings],
        other_patterns=dict(others),
        readings=[reading for review in reviews for reading in review.readings],
        whole=[reading for review in reviews for reading in review.whole],
        unjudged=list(dict.fromkeys(file for review in reviews for file in review.unjudged)),
        skipped=skipped,
        read_from_hunks=list(dict.fromkeys(path for review in reviews for path in review.read_from_hunks)),
        usage=sum((review.usage for review in reviews), Usage()),
    )


def _joined_report(
    inspections: Sequence[Inspection], reports: Sequence[Report], skipped: Sequence[Skipped]
) -> Report:
    # Rules of one name give a line one fingerprint, which code scanning takes for one alert.
    findings: dict[str, Finding] = {}
    for report in reports:
        for finding in report.findings:
            earlier = findings.get(finding.fingerprint, finding)
            findings[finding.fingerprint] = max(earlier, finding, key=_weight)

    caveats = list(reports[0].caveats)
    for inspection, report in zip(inspections[1:], reports[1:], strict=True):
        caveats += [f"{inspection.scope.settings.prefix}: {caveat}" for caveat in report.caveats]

    used = {waiver for report in reports for waiver in report.used}
    unjudged = {(missed.path, missed.reason): missed for report in reports for missed in report.unjudged}
    baselines = _new_baselines(inspections, reports)
    return replace(
        reports[0],
        findings=list(findings.values()),
        stale=list(dict.fromkeys(each for report in reports for each in report.stale if each not in used)),
        idle=[waiver for report in reports for waiver in report.idle],
        unusable=list(dict.fromkeys(pair for report in reports for pair in report.unusable)),
        unjudged=list(unjudged.values()),
        skipped=skipped,
        caveats=caveats,
        new_baseline=baselines.pop(_baseline_of(inspections[0]), None),
        package_baselines={file: entries for file, entries in baselines.items() if entries or file.exists()},
    )


def _weight(finding: Finding) -> tuple[bool, bool]:
    return finding.waiver is None, finding.level == "error"


def _baseline_of(inspection: Inspection) -> Path:
    return Path(os.path.abspath(inspection.scope.settings.baseline))


def _new_baselines(inspections: Sequence[Inspection], reports: Sequence[Report]) -> dict[Path, list[Entry]]:
    """By file, the entries to write. Settings that name the same file each add and drop their own."""
    baselines: dict[Path, dict[str, Entry]] = defaultdict(dict)
    dropped: dict[Path, set[str]] = defaultdict(set)
    for inspection, report in zip(inspections, reports, strict=True):
        if report.new_baseline is None:  # No update was asked for, or the run is incomplete.
            return {}
        file = _baseline_of(inspection)
        kept = {entry.fingerprint: entry for entry in report.new_baseline}
        baselines[file] |= kept
        dropped[file] |= {entry.fingerprint for entry in inspection.scope.settings.entries} - kept.keys()
    found = {finding.fingerprint for report in reports for finding in report.findings}
    return {
        file: [entry for key, entry in entries.items() if key in found or key not in dropped[file]]
        for file, entries in baselines.items()
    }
