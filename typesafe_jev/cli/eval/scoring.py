"""Joins a command's table and flags to `typesafe_jev.evaluate`, for `jev eval` and `jev compare`."""

import argparse
from collections.abc import Hashable, Mapping
from pathlib import Path
from typing import Any

from ...client.blocking import JevClient
from ...evaluate import (
    LabelError,
    NoThresholdError,
    Run,
    RunComparison,
    StoppedError,
    Threshold,
    check_labels,
    evaluate,
)
from ...evaluate.scale import Scale
from ...wording import visible
from ..shared.loading import print_json
from ..shared.questions import QuestionsByName
from ..shared.rows import RowsToJudge
from ..shared.stops import ExitCode, InputError, is_mistake, print_error
from ..shared.tables.reading import Row
from ..shared.terminal import progress_bar
from .labels import by_question, threshold_targets

_FIGURES = ("accuracy", "brier", "ece", "rps", "mistakes")
_CHANGES = ("verdict", "p_value", "accuracy_before", "accuracy_after", "broken", "fixed", "complete")


class LabelledRows:
    """A table with its labels and threshold targets, all checked before anything is paid for."""

    def __init__(self, args: argparse.Namespace, questions: QuestionsByName) -> None:
        self._questions = questions
        columns = by_question("--label", args.label, questions)
        self.targets = threshold_targets(args, questions, columns)
        self.rows = RowsToJudge(args, columns.values())
        self._columns = {name: self.rows.table.column(column) for name, column in columns.items()}
        self._key = None if self.rows.key_column is None else self._key_of
        # A row without a key is easier to find by its line than by its position.
        named_by = self._key or (lambda row: f"line {row.line}")
        check_labels(self.rows.table, questions, labels=self._labels_of, key=named_by)
        for name, outcome in args.positive:
            try:
                if scale := Scale.of_question(questions[name]):
                    scale.position(outcome)
            except LabelError as problem:
                raise InputError(f"--positive {problem}") from None

    def _labels_of(self, row: Row) -> dict[str, object]:
        return {name: row.cells.get(column) for name, column in self._columns.items()}

    def _key_of(self, row: Row) -> Hashable:
        return row.cells.get(self.rows.key_column or "")

    def evaluate(self, jev: JevClient, save: Path | None) -> Run:
        """The run, which is incomplete if something stopped it."""
        try:
            with progress_bar("Judging") as progress:
                return evaluate(
                    jev,
                    self.rows.table,
                    self._questions,
                    state=self.rows.state,
                    labels=self._labels_of,
                    key=self._key,
                    save=save,
                    progress=progress,
                )
        except StoppedError as stop:
            if is_mistake(stop.error) and not stop.responses:
                raise stop.error from None
            print_error(str(stop))
            return stop.run


def report_run(
    run: Run, targets: Mapping[str, Mapping[str, Any]], *, page: Path | None, as_json: bool
) -> ExitCode:
    """Print the scorecards, and for each target its threshold or what is lacking."""
    if not run.models:
        cause = next(iter(run.errors.values()))
        print_error(f"No row was judged. The first error: {cause}")
        return ExitCode.NOT_JUDGED
    found: dict[str, Threshold] = {}
    refused: dict[str, str] = {}
    for name, target in targets.items():
        try:
            found[name] = run[name].threshold(**target)
        except (NoThresholdError, LabelError) as refusal:
            refused[name] = str(refusal)
    if as_json:
        print_json(
            {
                "questions": {name: _fields(card, _FIGURES) for name, card in run.items()},
                "thresholds": found,
                "no_threshold": refused,
                **_fields(run, ("complete", "failed", "models", "usage")),
            }
        )
    else:
        print(run)
        for name in targets:
            if name in found:
                print(f"\nThreshold for {visible(name)}\n{found[name]}")
            else:
                print(f"\nNo threshold for {visible(name)}\n{refused[name]}")
    if page is not None:
        run._save_report(page, {name: [one] for name, one in found.items()}, refused)
    if not run.complete:
        return ExitCode.NOT_JUDGED
    return ExitCode.FINDING if refused else ExitCode.PASSED


def report_comparison(change: RunComparison, *, as_json: bool) -> ExitCode:
    if as_json:
        questions = {name: _fields(one, _CHANGES) for name, one in change.items()}
        print_json({"verdict": change.verdict, "complete": change.complete, "questions": questions})
    else:
        print(change)
    if change.verdict == "worse":
        return ExitCode.FINDING
    return ExitCode.PASSED if change.complete else ExitCode.NOT_JUDGED


def _fields(source: object, names: tuple[str, ...]) -> dict[str, object]:
    return {name: getattr(source, name) for name in names}
