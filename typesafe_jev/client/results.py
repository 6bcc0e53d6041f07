"""What a batch leaves with its results, so that `with_answers` can join them to a frame.

The results are a list or a dict in every way that a caller can tell, and they pickle as plain ones.
"""

from collections.abc import Callable, Hashable
from typing import Any, NamedTuple, TypeAlias

from ..answers import Cell
from ..columns import blank_row
from ..errors import InvalidRequestError, JevError
from ..support.frames import Rows
from ..wire.request import EncodedQuestions

BlankRows: TypeAlias = dict[bool, dict[str, Cell]]
"""A blank `row()` without probabilities, under False, and one with them, under True."""


class Origin(NamedTuple):
    """How the batch was asked."""

    blank_rows: Callable[[], BlankRows]
    """Gives the columns of the questions, if every item had the same ones."""
    key_of: Callable[[Any], Hashable] | None
    total: int | None
    """How many items there were, if the source could tell."""
    lazy_rows: Rows | None
    """The rows that were asked about, if the source was a lazy frame."""


class ResultList(list[Any]):
    origin: Origin | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (list(self),)


class ResultDict(dict[Any, Any]):
    origin: Origin | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)


def blank_rows_of(questions: EncodedQuestions | None) -> BlankRows:
    if questions is None:
        return {}
    try:
        return {kind: blank_row(questions.questions, probabilities=kind) for kind in (False, True)}
    except InvalidRequestError:  # Two questions would fill one column, which only matters to `row()`.
        return {}


def note_columns(error: JevError, blank_rows: BlankRows) -> None:
    """Record on an item's error the columns that its answer would have had."""
    # When a batch gives up, one error stands for several items, whose questions may differ.
    earlier = columns_noted_on(error)
    if earlier and earlier is not blank_rows:
        blank_rows = {kind: row | blank_rows.get(kind, {}) for kind, row in earlier.items()}
    vars(error)["_blank_rows"] = blank_rows


def columns_noted_on(error: JevError) -> BlankRows:
    noted: BlankRows = vars(error).get("_blank_rows", {})
    return noted
