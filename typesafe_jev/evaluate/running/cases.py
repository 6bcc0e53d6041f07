"""Labelled cases: their keys and labels, checked before anything is paid for."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from datetime import date
from enum import Enum
from itertools import islice
from pathlib import PurePath
from typing import Any, NamedTuple, TypeAlias
from uuid import UUID

import numpy as np
from pydantic import BaseModel

from ...answers import spelling
from ...groups.layout import Layout
from ...questions import Question, option_name
from ...support.frames import Frame, rows_of
from ...wire.request import EncodedQuestions, Questions
from ..cases import Case
from ..errors import EvaluationError, LabelError, quoted
from ..scoring.scale import BLANKS, Label, Scale
from .groups import GroupLabels, Groups, OpenedQuestions

Cases: TypeAlias = Iterable[Any] | Frame[Any]
LabelsOf: TypeAlias = Callable[[Any], object]
KeyOf: TypeAlias = Callable[[Any], Hashable]

MAX_CASES = 1_000_000


class Checked(NamedTuple):
    items: list[Any]
    """The cases as the caller gave them."""
    cases: list[Case]
    """The key and the labels of each item. They have no answers yet."""
    questions: dict[str, Question[Any]]
    """The plain questions by name. Each member of an `Each` or `Fields` is a question of its own here."""
    groups: Groups


def check_labels(cases: Cases, questions: Questions, *, labels: LabelsOf, key: KeyOf | None = None) -> int:
    """Check the labels and keys, and return the number of cases. It needs no client, and sends nothing.

    `evaluate` makes the same checks before its first request.

    Args:
        cases: Any iterable, or a pandas or Polars frame.
        questions: The questions that the labels are for.
        labels: A function that returns a case's labels, as for `evaluate`.
        key: A function that returns a case's name. The default is its position.

    Raises:
        LabelError: A label is missing or fits no outcome, a question's labels are all alike, or there are
            no cases.
        EvaluationError: A key is missing or repeated.

    Example:
        ```python
        check_labels(rows, Triage, labels=lambda row: {"urgent": row["urgent"]})
        ```
    """
    return len(check(cases, questions, labels, key).cases)


def check(cases: Cases, questions: Questions, labels: LabelsOf, key: KeyOf | None) -> Checked:
    """Read every case's key and labels. It raises at the first thing that could not be scored."""
    encoded = EncodedQuestions(questions)
    asked = _by_name(encoded)
    items = listed_cases(cases)
    keys = list(range(len(items))) if key is None else _keys(items, key)
    groups = Groups.of_layout(_layout_of(questions, encoded))

    # Users label the questions as they declared them, so an `Each` gets one label. Each such label is turned
    # into a label for each of the group's plain questions.
    declared_names = [spelling(name) for name in getattr(encoded.shape, "declared", asked)]
    group_labels = GroupLabels(asked, groups)
    labels_by_case = []
    labelled_names: set[str] = set()
    for item, case_key in zip(items, keys, strict=True):
        as_declared = _labels_of(item, case_key, labels, declared_names)
        by_plain_name = _by_plain_name(as_declared, case_key, group_labels, asked)
        labels_by_case.append(by_plain_name)
        labelled_names.update(by_plain_name)
    labelled_names -= group_labels.unscorable
    if not labelled_names:
        raise LabelError(f"Case {quoted(keys[0])} has no labels, and nor has any other.")

    labelled = {name: question for name, question in asked.items() if name in labelled_names}
    columns = _label_columns(labelled, keys, labels_by_case, groups.all_tags())
    checked_cases = []
    for case_key, row in zip(keys, zip(*columns.values(), strict=True), strict=True):
        checked_cases.append(Case(case_key, dict(zip(columns, row, strict=True))))
    return Checked(items, checked_cases, asked, groups)


def _label_columns(
    questions: Mapping[str, Question[Any]],
    keys: Sequence[Hashable],
    labels_by_case: Sequence[Mapping[str, object]],
    tags: set[str],
) -> dict[str, list[Label]]:
    """For each question, every case's label in its standard form. There must be at least one question."""
    columns = {}
    for name, question in questions.items():
        scale = Scale.of_question(question)
        if scale is None:
            raise LabelError(f"{quoted(name)} is a Box, which cannot be scored. Give it no label.")
        typed_labels = (labels.get(name) for labels in labels_by_case)
        # A rare option of an `Each` may apply to no case. That is no error, and it is just left unscored.
        positions = scale.read_labels(keys, typed_labels, name, two_classes=name not in tags)
        columns[name] = [scale.labels[position] for position in positions]
    if all(len(set(column)) == 1 for column in columns.values()):
        # Nothing at all can be scored. This raises the usual error, about the last of the questions.
        assert scale is not None
        scale.require_two_classes(positions, name)
    return columns


def _layout_of(questions: Questions, encoded: EncodedQuestions) -> Layout | None:
    if isinstance(questions, OpenedQuestions):
        return questions.layout
    return encoded.shape if isinstance(encoded.shape, Layout) else None


def _by_name(encoded: EncodedQuestions) -> dict[str, Question[Any]]:
    by_key = encoded.questions
    by_name = {spelling(key): question for key, question in by_key.items()}
    if len(by_name) < len(by_key):
        raise EvaluationError("Two questions have the same key once it is written as text. Rename one.")
    return by_name


def listed_cases(cases: Cases) -> list[Any]:
    rows = rows_of(cases)
    if isinstance(rows, str | bytes | Mapping) or not isinstance(rows, Iterable):
        raise EvaluationError(f"cases is an iterable of cases or a frame, not a {type(rows).__name__}.")
    items = list(islice(rows, MAX_CASES + 1))
    if len(items) > MAX_CASES:
        raise EvaluationError(f"There are more cases than the limit of {MAX_CASES:,}. Take a sample.")
    if not items:
        raise LabelError("There are no cases.")
    return items


def _keys(items: list[Any], key_of: KeyOf) -> list[Hashable]:
    positions: dict[Hashable, int] = {}
    for position, item in enumerate(items):
        try:
            key = storable_key(key_of(item))
        except KeyError as missing:
            raise EvaluationError(f"The case at position {position} has no {missing} for its key.") from None
        except EvaluationError as problem:
            raise EvaluationError(f"The case at position {position}: {problem}") from None
        if positions.setdefault(key, position) != position:
            raise EvaluationError(
                f"The cases at positions {positions[key]} and {position} both have the key {quoted(key)}. "
                "Keep one; to ask about each case several times, use repeats."
            )
    return list(positions)


def is_missing(key: object) -> bool:
    """True for None, a blank text, or a missing value of NumPy or pandas. The text "nan" is a valid key."""
    if isinstance(key, str):
        return not key.strip()
    return key is None or str(key).lower() in BLANKS


def storable_key(key: object) -> Hashable:
    """A key as it will come back from a run file, so that a new run pairs with a loaded one."""
    if isinstance(key, np.generic):
        key = key.item()
    if is_missing(key):
        raise EvaluationError("its key is missing.")
    if isinstance(key, Enum):
        return option_name(key)
    if isinstance(key, str | int | float):
        return key
    if isinstance(key, tuple | list):
        return tuple(map(storable_key, key))
    if isinstance(key, PurePath):
        return key.as_posix()
    if isinstance(key, UUID | date):
        return str(key)
    raise EvaluationError(f"its key is a {type(key).__name__}. Use text, a number or a tuple of them.")


def _labels_of(
    item: object, key: Hashable, labels: LabelsOf, declared: list[str]
) -> Mapping[Any, object] | BaseModel:
    """Call the user's `labels` function. If it returns a single label, put that under the only question."""
    try:
        given = labels(item)
    except KeyError as missing:
        raise LabelError(f"Case {quoted(key)}: a label is missing, as the case has no {missing}.") from None
    if isinstance(given, Mapping):
        return given
    # A model holds the labels of several questions if it has a field that is named like one of them.
    if isinstance(given, BaseModel) and any(name.partition(".")[0] in vars(given) for name in declared):
        return given
    if len(declared) > 1:
        raise LabelError(
            f"Case {quoted(key)}: with several questions, labels must give a mapping from question to "
            f"label, not {quoted(given)}."
        )
    return {declared[0]: given}


def _by_plain_name(
    given: Mapping[Any, object] | BaseModel, key: Hashable, groups: GroupLabels, asked: Mapping[str, object]
) -> dict[str, object]:
    try:
        by_name = dict(groups.opened(given))
    except LabelError as problem:
        raise LabelError(f"Case {quoted(key)}: {problem}") from None
    unknown = [name for name in by_name if name not in asked]
    if unknown:
        raise LabelError(
            f"Case {quoted(key)} has a label for {quoted(unknown[0])}, but the questions are "
            f"{quoted(list(asked))}."
        )
    return by_name
