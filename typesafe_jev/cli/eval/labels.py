"""The labelled table of `jev eval` and its targets, all checked before anything is paid for."""

import argparse
from collections.abc import Hashable, Mapping
from typing import Any

from ...evaluate import EvaluationError, LabelError
from ...evaluate.choosing.target import targets_of
from ...evaluate.running.cases import check
from ...evaluate.running.groups import Groups, OpenedQuestions
from ...evaluate.scoring.scale import Scale
from ...questions import Question, encoded_of
from ...support.failures import InputError
from ..shared.marks import is_audit, mark_column, options_hash, read_mark
from ..shared.questions import QuestionsByName
from ..shared.rows import RowsToJudge
from ..shared.stops import print_note
from ..tables.reading import Row, Table
from ..tables.writing import unguarded
from .targets import METRICS, Targets, by_question, named_targets


class LabelledRows:
    """The table's rows with their labels, and the targets for which thresholds are to be found.

    Raises:
        InputError: A flag, a column or a label is wrong, or the rows are not a random sample.
    """

    def __init__(self, args: argparse.Namespace, questions: OpenedQuestions) -> None:
        groups = Groups.of_layout(questions.layout)
        label_columns = by_question("--label", args.label, [*groups.members, *questions])
        second_judge_columns = by_question("--escalate-to", args.escalate_to, label_columns)
        targets = _targets(args, questions, groups, list(label_columns))

        withheld = [*label_columns.values(), *second_judge_columns.values()]
        self.rows = RowsToJudge(args, withheld, questions=questions)
        table = self.rows.table
        # A table that has this column is a sheet, which `jev label` or `jev audit` wrote.
        self._mark_column = mark_column(table)
        if self._mark_column is not None:
            labelled_questions = [questions[name] for name in label_columns if name in questions]
            _check_sheet(table, self._mark_column, labelled_questions)

        self._label_columns = {name: table.column(column) for name, column in label_columns.items()}
        self.key = None if self.rows.key_column is None else self._key_of
        # A row without a key is easier to find by its line than by its position.
        name_of_row = self.key or (lambda row: f"line {row.line}")
        cases = check(table, questions, self.labels_of, name_of_row).cases

        # A target for a group, such as an `Each`, becomes a target for each member that can be scored.
        unscored = set(groups.unscored_tags(cases))
        scored = cases[0].labels.keys() - unscored
        self.targets = {name: dict(target) for name, target in groups.for_members(targets, scored).items()}
        for name, target in self.targets.items():
            if name in unscored or name not in questions:
                raise InputError(f"There is a target for {name!r}, whose labels are all alike.")
            check_target(name, questions, target)
        for name, column in second_judge_columns.items():
            self._add_second_judge(name, column)

    def _add_second_judge(self, name: str, column_name: str) -> None:
        """Add the answers in a column to the target of the question `name`."""
        if "accuracy" not in self.targets.get(name, {}):
            raise InputError(f"--escalate-to needs a target of accuracy, as in --target {name}:accuracy=0.9.")
        column = self.rows.table.column(column_name)
        self.targets[name]["escalate_to"] = [self.rows.cell(row, column) for row in self.rows.table]

    def labels_of(self, row: Row) -> dict[str, object]:
        return {name: self.rows.cell(row, column) for name, column in self._label_columns.items()}

    def _key_of(self, row: Row) -> Hashable:
        key: Hashable = self.rows.cell(row, self.rows.key_column or "")
        return key

    def state(self, row: Row) -> dict[str, Any]:
        state = self.rows.state(row)
        if self._mark_column is None:
            return state
        # A sheet has marks, and an apostrophe before each cell that looks like a formula. Neither is sent.
        return {field: unguarded(value) for field, value in state.items() if field != self._mark_column}


def _check_sheet(table: Table, column: str, labelled_questions: list[Question[Any]]) -> None:
    """Refuse a sheet whose labels would give wrong scores. `column` holds the mark of each row."""
    marks = {row.line: read_mark(str(row.cells.get(column))) for row in table}
    if any(mark is not None and is_audit(mark.purpose) for mark in marks.values()):
        raise InputError(
            f"`jev audit` chose the rows of {table.name} by their decisions. They are no "
            "random sample, so any score from them would be wrong. Label a random sample."
        )

    # A mark records which options the person chose among.
    current_options = {options_hash([question]) for question in labelled_questions}
    for line, mark in marks.items():
        if mark is not None and mark.options is not None and mark.options not in current_options:
            raise InputError(
                f"{table.name}, line {line}: this row was labelled when the question had "
                "other options or descriptions. Label it again with `jev label`, and delete the old row."
            )

    # For a target of precision, `jev label` asks about rows with high readings. For other targets it asks
    # about a random sample.
    if any("precision" in str(row.cells.get(column)) for row in table):
        raise InputError(
            f"`jev label` chose the rows of {table.name} by their readings. They are no random sample, "
            "so any score from them would be wrong. Use `jev label` again, or label a random sample."
        )
    print_note(
        f"{table.name} is from `jev label`. If you stopped labelling because it had found a threshold, "
        "trust that threshold, and not one from `jev eval`."
    )


def check_target(name: str, questions: QuestionsByName, target: Mapping[str, Any]) -> None:
    """Refuse a target that does not suit its question, with a message that names the command's flags."""
    scale = Scale.of_question(questions[name])
    if scale is None:
        raise InputError(f"{name!r} is a Box, which has no threshold.")
    positive = target.get("positive")
    if "accuracy" in target and positive is not None:
        raise InputError("--positive goes with precision or recall.")
    if "accuracy" not in target and positive is None and scale.kind != "noul":
        raise InputError(f"Precision or recall for a {scale.kind.title()} needs --positive {name}=OUTCOME.")
    try:
        if positive is not None:
            scale.position(positive)
        targets_of(scale, **target)
    except LabelError as problem:
        raise InputError(f"--positive {problem}") from None
    except EvaluationError as problem:
        raise InputError(f"--target for {name!r}: {problem}") from None


def _targets(
    args: argparse.Namespace, questions: QuestionsByName, groups: Groups, labelled: list[str]
) -> Targets:
    """The targets that the flags ask for. `labelled` has the questions and groups that `--label` names."""
    # These are the rates from `--precision`, `--recall` and `--accuracy`, which name no question.
    rates = {metric: getattr(args, metric) for metric in METRICS if getattr(args, metric) is not None}
    if args.target and rates:
        raise InputError(f"--target is not allowed with --{min(rates)}.")
    if args.target:
        # A target may also be for one member of a labelled group.
        targeted = {name for name, _ in args.target}
        members: list[str] = []
        for group in labelled:
            members += [name for name in groups.members.get(group, ()) if name in targeted]
        return named_targets(args, [*labelled, *members])
    if args.save_policy and not rates:
        raise InputError(f"--save-policy needs a target, as in --target {labelled[0]}:precision=0.9.")

    positives = by_question("--positive", args.positive, labelled)
    if positives and (not rates or "accuracy" in rates):
        raise InputError("--positive goes with --precision or --recall.")
    if not rates:
        return {}
    if "accuracy" in rates:
        return {name: dict(rates) for name in labelled}

    # Precision and recall need an outcome that counts as yes. A Noul has one, and `--positive` names one.
    targets = {}
    for name in labelled:
        is_group = name not in questions
        if name in positives or is_group or encoded_of(questions[name]).kind == "noul":
            targets[name] = rates | {"positive": positives.get(name)}
    if not targets:
        raise InputError(f"--{min(rates)} for a Choice or a Score needs --positive {labelled[0]}=OUTCOME.")
    return targets
