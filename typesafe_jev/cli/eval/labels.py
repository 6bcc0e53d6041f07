"""The labelled table of `jev eval` and its targets, all checked before anything is paid for."""

import argparse
from collections.abc import Hashable, Mapping
from typing import Any

from ...evaluate import EvaluationError, LabelError
from ...evaluate.choosing.target import targets_of
from ...evaluate.running.cases import check
from ...evaluate.running.groups import Groups, OpenedQuestions
from ...evaluate.scoring.scale import Scale
from ...questions import Question
from ...support.failures import InputError
from ..shared.marks import is_audit, mark_column, options_hash, read_mark
from ..shared.questions import QuestionsByName
from ..shared.rows import RowsToJudge
from ..shared.stops import print_note
from ..tables.reading import Row
from ..tables.writing import unguarded
from .targets import METRICS, Targets, by_question, named_targets


class LabelledRows:
    def __init__(self, args: argparse.Namespace, questions: OpenedQuestions) -> None:
        groups = Groups.of_layout(questions.layout)
        columns = by_question("--label", args.label, [*groups.members, *questions])
        second_columns = by_question("--escalate-to", args.escalate_to, columns)
        self.targets = _targets(args, questions, groups, list(columns))
        self.rows = RowsToJudge(args, [*columns.values(), *second_columns.values()], questions=questions)
        table = self.rows.table
        self._mark_column = mark_column(table)
        self._refuse_audit()
        self._refuse_other_options([questions[name] for name in columns if name in questions])
        self._refuse_chosen_rows()
        self._columns = {name: table.column(column) for name, column in columns.items()}
        self.key = None if self.rows.key_column is None else self._key_of
        # A row without a key is easier to find by its line than by its position.
        named_by = self.key or (lambda row: f"line {row.line}")
        cases = check(table, questions, self.labels_of, named_by).cases
        unscored = set(groups.unscored_tags(cases))
        opened = groups.for_members(self.targets, cases[0].labels.keys() - unscored)
        self.targets = {name: dict(target) for name, target in opened.items()}
        for name, target in self.targets.items():
            if name in unscored or name not in questions:
                raise InputError(f"There is a target for {name!r}, whose labels are all alike.")
            check_target(name, questions, target)
        for name, column in second_columns.items():
            if "accuracy" not in self.targets.get(name, {}):
                raise InputError(
                    f"--escalate-to needs a target of accuracy, as in --target {name}:accuracy=0.9."
                )
            second = table.column(column)
            self.targets[name]["escalate_to"] = [self.rows.cell(row, second) for row in table]

    def labels_of(self, row: Row) -> dict[str, object]:
        return {name: self.rows.cell(row, column) for name, column in self._columns.items()}

    def _key_of(self, row: Row) -> Hashable:
        key: Hashable = self.rows.cell(row, self.rows.key_column or "")
        return key

    def state(self, row: Row) -> dict[str, Any]:
        state = self.rows.state(row)
        if self._mark_column is None:
            return state
        return {field: unguarded(value) for field, value in state.items() if field != self._mark_column}

    def _refuse_audit(self) -> None:
        if self._mark_column is None:
            return
        marks = (read_mark(str(row.cells.get(self._mark_column))) for row in self.rows.table)
        if any(mark is not None and is_audit(mark.purpose) for mark in marks):
            raise InputError(
                f"`jev audit` chose the rows of {self.rows.table.name} by their decisions. They are no "
                "random sample, so any score from them would be wrong. Label a random sample."
            )

    def _refuse_other_options(self, labelled: list[Question[Any]]) -> None:
        """A sheet from `jev label` records which options the person chose among."""
        if self._mark_column is None:
            return
        current = {options_hash([question]) for question in labelled}
        for row in self.rows.table:
            mark = read_mark(str(row.cells.get(self._mark_column)))
            if mark is not None and mark.options is not None and mark.options not in current:
                raise InputError(
                    f"{self.rows.table.name}, line {row.line}: this row was labelled when the question had "
                    "other options or descriptions. Label it again with `jev label`, and delete the old row."
                )

    def _refuse_chosen_rows(self) -> None:
        if self._mark_column is None:
            return
        table = self.rows.table
        if any("precision" in str(row.cells.get(self._mark_column)) for row in table):
            raise InputError(
                f"`jev label` chose the rows of {table.name} by their readings. They are no random sample, "
                "so any score from them would be wrong. Use `jev label` again, or label a random sample."
            )
        print_note(
            f"{table.name} is from `jev label`. If you stopped labelling because it had found a threshold, "
            "trust that threshold, and not one from `jev eval`."
        )


def check_target(name: str, questions: QuestionsByName, target: Mapping[str, Any]) -> None:
    """Raise what finding the threshold would, in the command's words."""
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
    """`--precision` and `--recall` go to each Noul, and to each other question that `--positive` names."""
    target = {metric: getattr(args, metric) for metric in METRICS if getattr(args, metric) is not None}
    if args.target and target:
        raise InputError(f"--target is not allowed with --{min(target)}.")
    if args.target:
        named = {name for name, _ in args.target}
        members = [name for group in labelled for name in groups.members.get(group, ()) if name in named]
        return named_targets(args, [*labelled, *members])
    if args.save_policy and not target:
        raise InputError(f"--save-policy needs a target, as in --target {labelled[0]}:precision=0.9.")
    positives = by_question("--positive", args.positive, labelled)
    if not target or "accuracy" in target:
        if positives:
            raise InputError("--positive goes with --precision or --recall.")
        return {name: dict(target) for name in labelled if target}
    targets = {
        name: target | {"positive": positives.get(name)}
        for name in labelled
        if name in positives or name not in questions or questions[name]._encoded.kind == "noul"
    }
    if not targets:
        raise InputError(f"--{min(target)} for a Choice or a Score needs --positive {labelled[0]}=OUTCOME.")
    return targets
