"""Labelled cases: their keys and labels, checked before anything is paid for."""

from collections.abc import Callable, Hashable, Iterable, Mapping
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
    questions: dict[str, Question[Any]]
    groups: Groups


def check_labels(cases: Cases, questions: Questions, *, labels: LabelsOf, key: KeyOf | None = None) -> int:
    """Check the labels and keys as `evaluate` does before it asks, with no client, and count the cases.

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
    encoded = EncodedQuestions(questions)
    asked, items = _by_name(encoded), listed_cases(cases)
    keys = list(range(len(items))) if key is None else _keys(items, key)
    groups = Groups.of_layout(_layout_of(questions, encoded))
    group_labels = GroupLabels(asked, groups)
    tags = groups.all_tags()
    declared = [spelling(name) for name in getattr(encoded.shape, "declared", asked)]
    given = []
    for item, case_key in zip(items, keys, strict=True):
        by_question = _labels_of(item, case_key, labels, declared)
        given.append(_by_plain_name(by_question, case_key, group_labels, asked))
    labelled = {name for one in given for name in one} - group_labels.unscorable
    if not labelled:
        raise LabelError(f"Case {quoted(keys[0])} has no labels, and nor has any other.")
    columns: dict[str, list[Label]] = {}
    for name in filter(labelled.__contains__, asked):
        if (scale := Scale.of_question(asked[name])) is None:
            raise LabelError(f"{quoted(name)} is a Box, which cannot be scored. Give it no label.")
        column = (one.get(name) for one in given)
        positions = scale.read_labels(keys, column, name, two_classes=name not in tags)
        columns[name] = [scale.labels[position] for position in positions]
    # A rare tag is left unscored, but something must be scored.
    if all(len(set(column)) == 1 for column in columns.values()):
        assert scale is not None
        scale.require_two_classes(positions, name)
    rows = (dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True))
    return Checked(items, list(map(Case, keys, rows)), asked, groups)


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
    try:
        given = labels(item)
    except KeyError as missing:
        raise LabelError(f"Case {quoted(key)}: a label is missing, as the case has no {missing}.") from None
    if isinstance(given, Mapping):
        return given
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
    if unknown := [name for name in by_name if name not in asked]:
        raise LabelError(
            f"Case {quoted(key)} has a label for {quoted(unknown[0])}, but the questions are "
            f"{quoted(list(asked))}."
        )
    return by_name
