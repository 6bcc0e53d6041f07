"""One change under one settings file, from its diff to its verdict.

Making an `Inspection` screens the files, surveys each one for candidates, and decides what to ask. The caller
sends the requests that `splits` describes. It then passes their results to `review`, which gives the verdict.
"""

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
from .candidates import Survey, is_worth_reading, survey_file
from .changes import Change, entry_for
from .policy import RuleSettings, Verdict, worst
from .questions import SurveyedFiles, rounds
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
from .rules import GateRule
from .scope import Scope
from .screening import NO_RULE, screen
from .stored_anchors import StoredAnchors
from .syntax import language_of
from .table import TableRow, rows_of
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

        # Code whose entry the change deletes from a baseline is judged again, even in an unchanged file.
        deleted_entries = _deleted_baseline_entries([scope.settings, *packages], source)
        self._source, self._screened = screen(with_unchanged_files(source, deleted_entries), scope)
        self.unreadable = [Missed(file.path, file.reason) for file in self._screened.unjudged]
        """What is known not to be judged before anything is sent."""
        self.unreadable += unjudged
        self.skipped = list(self._screened.skipped)
        surveys: dict[str, Survey] = {}
        entries: list[DiffFile] = []
        for path, change in self._screened.changes.items():
            rules = rulebook.for_file(path, change.old_path)
            if not rules:
                self.skipped.append(Skipped(path, NO_RULE))
                continue
            try:
                surveys[path] = self._survey(change, rules, deleted_entries.get(path, ()))
            except TooLargeError as error:
                self.unreadable.append(Missed(path, f"{error} If it is generated, exclude it."))
                continue
            own_entries = self._screened.entries[path]
            judged = surveys[path].change
            if judged.rows != change.rows:  # The diff that is sent must show the lines as they are judged.
                own_entries = [entry_for(judged, own_entries[0])]
            entries += own_entries
        self.files = SurveyedFiles(surveys, rulebook, limits)
        patch = self._screened.entries if is_patch else {}
        self._stored_anchors = StoredAnchors(surveys, self._screened.changes, patch)
        self.unreadable += self.files.not_judged
        self._rounds = rounds(entries, self.files)

    def _survey(
        self, written: Change, rules: Mapping[str, GateRule], deleted_entries: Sequence[Entry]
    ) -> Survey:
        """Correct git's idea of which lines of a file are new, and then find the file's candidates."""
        wanted = self._rulebook.wanted(written, rules)
        has_work = is_worth_reading(written, wanted)
        change = without_reformatting(written) if has_work else written
        change = with_uncommented_lines(change)
        change = with_unwaived_lines(change, self._settings.gate, rules)
        change = with_unlisted_lines(change, deleted_entries, rules)
        if change is not written:
            wanted = self._rulebook.wanted(change, rules)
            has_work = is_worth_reading(change, wanted)
        return survey_file(change, wanted) if has_work else Survey(change, wanted)

    @property
    def read_any_file(self) -> bool:
        """True if the change has an ordinary text file, whether or not a rule applies to it."""
        return bool(self._screened.changes)

    @property
    def skipped_needing_a_look(self) -> list[Skipped]:
        """The skipped files that a person should look at, if nothing else was judged."""
        return [] if self._settings.table.allow_all_skipped else self._screened.needing_a_look

    def plans(self, limits: Limits) -> Iterator[Plan[Diff]]:
        # No request holds two files. Planning each alone keeps only one file's questions in memory.
        for round_ in self._rounds:
            for file in round_.diff.files:
                yield plan(Diff((file,)), round_.questions, state=round_.state, per="file", limits=limits)

    def splits(self) -> list[Split]:
        """The arguments of one `ask_split` for each round. No round depends on the answers of another."""
        # The answers of a file's parts are merged with "max", since a rule is broken if any part breaks it.
        return [
            Split(round_.diff, round_.questions, round_.state, "max", per="file") for round_ in self._rounds
        ]

    def table_rows(self, results: Sequence[Result], commit: str = "") -> Iterator[TableRow]:
        """The rows of the table of readings, for the results of `splits`."""
        return rows_of(zip(self._rounds, results, strict=True), self._rulebook, commit)

    def review(self, service: Service, results: Sequence[Result]) -> tuple[Review, Report]:
        """The findings and the verdicts, given the results of `splits`."""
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

        # A file that no rule applies to has no survey. It is reported as skipped, and gets no verdict.
        verdicts = file_verdicts(files.surveys, findings, unjudged)
        best_possible = Verdict.READY if self.read_any_file else Verdict.NO_CHANGES
        review = Review(
            verdict=worst([best_possible, *verdicts.values()]),
            files=verdicts,
            findings=findings,
            other_patterns=others,
            readings=readings,
            whole=whole,
            not_asked=rulebook.not_asked,
            unjudged=[Skipped(missed.path, missed.reason) for missed in unjudged],
            skipped=self.skipped,
            read_from_hunks=[
                path for path, survey in files.surveys.items() if _is_read_from_hunks(survey.change)
            ],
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


def _deleted_baseline_entries(
    all_settings: Sequence[GateSettings[RuleSettings]], source: ChangeSet
) -> dict[str, list[Entry]]:
    """By path, the entries that the change deletes from the baseline of any of these settings."""
    deleted: dict[str, list[Entry]] = {}
    if source.is_existing_code:
        return deleted
    for settings in all_settings:
        for path, entries in removed_entries(settings, source).items():
            deleted.setdefault(path, []).extend(entries)
    return deleted


def _shared_entries(rulebook: Rulebook, packages: Sequence[GateSettings[RuleSettings]]) -> list[Entry]:
    """The entries in the packages' baselines for the rules that this rulebook has too."""
    entries = []
    for package in packages:
        shared = set()
        for name, rule in package.table.all_rules().items():
            if name in rulebook.rules and rule.asks_the_same_as(rulebook.rules[name]):
                shared.add(name)
        entries += [entry for entry in package.entries if entry.rule in shared and package.covers(entry.path)]
    return entries


def _unanswered(service: Service, results: Sequence[Result]) -> list[Missed]:
    """The files with a part that got no answer, each with one cause.

    An outage is given as the cause only if the file has no other, because --on-outage can excuse an outage.
    """
    by_path: dict[str, Missed] = {}
    for result in results:
        for missed in result.unjudged:
            path = missed.part.files[0].path
            if path not in by_path or by_path[path].outage:
                by_path[path] = Missed(path, service.explain(missed.error), missed.error)
    return list(by_path.values())


def _is_read_from_hunks(change: Change) -> bool:
    """True if a file could have been parsed whole, but only its hunks were known."""
    return bool(language_of(change.path) and change.rows and not change.whole)
