"""One change under one settings file, from its diff to its verdict."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from ...answers import Usage
from ...errors import TooLargeError
from ...limits import Limits
from ...split.diff import Diff
from ...split.hunks import DiffFile
from ...split.planner import plan
from ...split.protocol import Skipped
from ...split.results import Plan
from ...support.wording import listed
from ..baseline import Entry
from ..findings import Missed, Report
from ..gate import Service, Split
from ..settings import GateSettings
from ..sources import ChangeSet
from .candidates import Survey, is_worth_reading, survey
from .changes import Change, entry_for
from .policy import RuleSettings, worst
from .questions import Files, rounds
from .readings import Result, line_readings, whole_readings
from .reformatting import without_reformatting
from .review import Review, file_verdicts, grouped
from .revived import (
    removed_entries,
    with_unchanged_files,
    with_uncommented_lines,
    with_unlisted_lines,
    with_unwaived_lines,
)
from .rulebook import Rulebook
from .rules import Pattern
from .scope import Scope
from .screening import NO_RULE, screen
from .stored_anchors import StoredAnchors
from .syntax import language_of
from .table import Row, rows_of
from .waived import apply_waivers


class Inspection:
    """The constructor reads the change and prepares its questions. It sends nothing."""

    def __init__(
        self,
        scope: Scope,
        source: ChangeSet,
        limits: Limits,
        *,
        is_patch: bool = False,
        packages: Sequence[GateSettings[RuleSettings]] = (),
        unjudged: Sequence[Missed] = (),
        caveats: Sequence[str] = (),
    ) -> None:
        """Read the change.

        Args:
            scope: The rules, and the files that they apply to.
            source: The change.
            limits: The size of a request to the provider that will be asked.
            is_patch: Whether the change was read from a patch, and not from git.
            packages: The settings in subfolders. Their baselines count for a rule that both have.
            unjudged: What is already known not to be judged, for the report.
            caveats: What is already known about the settings, for the report.
        """
        rulebook = scope.rulebook
        self.scope = scope
        self._settings = replace(scope.settings, borrowed=_shared_entries(rulebook, packages))
        self._rulebook = rulebook
        self._known_caveats = caveats
        unlisted: dict[str, list[Entry]] = {}
        for settings in () if source.is_existing_code else (scope.settings, *packages):
            for path, removed in removed_entries(settings, source).items():
                unlisted.setdefault(path, []).extend(removed)
        self._source, self._screened = screen(with_unchanged_files(source, unlisted), scope)
        self.unreadable = [Missed(one.path, one.reason) for one in self._screened.unjudged]
        self.unreadable += unjudged
        self.skipped = list(self._screened.skipped)
        surveys: dict[str, Survey] = {}
        entries: list[DiffFile] = []
        for path, change in self._screened.changes.items():
            patterns = rulebook.for_file(path, change.old_path)
            if not patterns:
                self.skipped.append(Skipped(path, NO_RULE))
                continue
            try:
                wanted = rulebook.wanted(change, patterns)
                to_judge = without_reformatting(change) if is_worth_reading(change, wanted) else change
                to_judge = self._with_revived_lines(to_judge, patterns, unlisted.get(path, ()))
                if to_judge is not change:
                    wanted = rulebook.wanted(to_judge, patterns)
                surveys[path] = survey(to_judge, wanted)
            except TooLargeError as error:
                self.unreadable.append(Missed(path, f"{error} If it is generated, exclude it."))
                continue
            written = self._screened.entries[path]
            entries += written if to_judge.rows == change.rows else [entry_for(to_judge, written[0])]
        self.files = Files(surveys, rulebook, limits)
        patch = self._screened.entries if is_patch else {}
        self._stored_anchors = StoredAnchors(surveys, self._screened.changes, patch)
        self.unreadable += self.files.not_judged
        self._rounds = rounds(entries, self.files)

    def _with_revived_lines(
        self, change: Change, patterns: Mapping[str, Pattern], unlisted: Sequence[Entry]
    ) -> Change:
        """The change with the old lines that it brings under a rule."""
        change = with_uncommented_lines(change)
        change = with_unwaived_lines(change, self._settings.gate, patterns)
        return with_unlisted_lines(change, unlisted, patterns)

    @property
    def left_out(self) -> list[Skipped]:
        """The skipped files that a person should look at, if nothing else was judged."""
        return [] if self._settings.table.allow_all_skipped else self._screened.left_out

    def plans(self, limits: Limits) -> Iterator[Plan[Diff]]:
        # No request holds two files. Planning each alone keeps only one file's questions in memory.
        for each in self._rounds:
            for file in each.diff.files:
                yield plan(Diff((file,)), each.questions, state=each.state, per="file", limits=limits)

    def splits(self) -> list[Split]:
        """What to ask. No split depends on another's answers."""
        # A rule is broken if any part breaks it, however its question is worded.
        return [Split(each.diff, each.questions, each.state, "max", per="file") for each in self._rounds]

    def table_rows(self, results: Sequence[Result], commit: str = "") -> Iterator[Row]:
        """The rows of the table of readings, for the results of `splits`."""
        return rows_of(zip(self._rounds, results, strict=True), self._rulebook, commit)

    def review(self, service: Service, results: Sequence[Result]) -> tuple[Review, Report]:
        """What the results of `splits` come to."""
        rulebook = self._rulebook
        files = self.files
        settings = self._settings.for_readings(mock=service.mock)
        unjudged = self.unreadable + _unanswered(service, results)
        lines = line_readings(results, files, rulebook)
        parts = whole_readings(results, lines, files, rulebook)
        readings, whole, report = apply_waivers(
            settings, self._source, files, rulebook, self._stored_anchors, lines, parts, unjudged
        )
        findings, others = grouped(files, readings, whole, rulebook)

        failed = {missed.path for missed in self.unreadable} - files.surveys.keys()
        paths = [path for path in self._screened.changes if path not in failed]
        verdicts = file_verdicts(paths, findings, unjudged)
        review = Review(
            verdict=worst(verdicts.values()),
            files=verdicts,
            findings=findings,
            other_patterns=others,
            readings=readings,
            whole=whole,
            not_asked=rulebook.not_asked,
            unjudged=[Skipped(missed.path, missed.reason) for missed in unjudged],
            skipped=self.skipped,
            read_from_hunks=[path for path, one in files.surveys.items() if _is_partly_read(one)],
            thresholds=settings.table.thresholds,
            usage=sum((result.usage for result in results), Usage()),
        )
        return review, replace(report, skipped=self.skipped, caveats=self._caveats(review))

    def _caveats(self, review: Review) -> list[str]:
        settings = self._settings
        caveats = [f"Not asked: {name} ({reason})" for name, reason in review.not_asked.items()]
        caveats += self._known_caveats
        for name, candidates in self.files.lacking.items():
            lines = dict.fromkeys(candidate.line for candidate in candidates)
            places = [f"{line.path}:{line.new_number or line.old_number}" for line in lines]
            caveats.append(
                f"Not asked: {name}, where it needs code that is in no changed file: {listed(places)}"
            )
        if review.read_from_hunks:
            caveats.append(
                f"Read from hunks alone, which can hide a candidate: {listed(review.read_from_hunks)}"
            )
        if outside := [path for path in self.files.surveys if not settings.covers(path)]:
            caveats.append(f"Outside {settings.prefix}, so not judged by its settings: {listed(outside)}")
        return caveats


def _shared_entries(rulebook: Rulebook, packages: Sequence[GateSettings[RuleSettings]]) -> list[Entry]:
    """The packages' entries for the rules that are the same in a package and in this rulebook."""
    entries = []
    for package in packages:
        shared = {
            name
            for name, pattern in package.table.all_patterns().items()
            if name in rulebook.patterns and pattern.asks_the_same_as(rulebook.patterns[name])
        }
        entries += [entry for entry in package.entries if entry.rule in shared and package.covers(entry.path)]
    return entries


def _unanswered(service: Service, results: Sequence[Result]) -> list[Missed]:
    """A file is named once. Any other cause wins over an outage, which --on-outage could excuse."""
    by_path: dict[str, Missed] = {}
    for result in results:
        for missed in result.unjudged:
            path = missed.part.files[0].path
            if path not in by_path or by_path[path].outage:
                by_path[path] = Missed(path, service.explain(missed.error), missed.error)
    return list(by_path.values())


def _is_partly_read(found: Survey) -> bool:
    return bool(language_of(found.change.path) and found.change.rows and not found.change.whole)
