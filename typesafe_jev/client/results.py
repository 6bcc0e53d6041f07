"""The list and the dict in which a batch returns its results.

Both carry an `Origin`, which `with_answers` needs in order to join the results to a frame. A long one prints
only its first few results. Otherwise they behave as a plain list and dict, and they pickle as plain ones.
"""

from collections.abc import Callable, Collection, Hashable, Iterator
from itertools import islice
from typing import Any, NamedTuple, TypeAlias

from ..answers import Cell, spelling
from ..columns import blank_row
from ..errors import InvalidRequestError, JevError
from ..support.frames import Rows
from ..support.wording import counted
from ..wire.request import EncodedQuestions

_MOST_PRINTED_WHOLE = 10
_FIRST_PRINTED = 3

BlankRows: TypeAlias = dict[bool, dict[str, Cell]]
"""The columns that `row()` would give, as a blank row for each value of its argument `probabilities`."""


class Origin(NamedTuple):
    """What `with_answers` needs to know about the batch that some results came from."""

    blank_rows: Callable[[], BlankRows]
    """Gives the columns of the questions, if every item had the same ones."""
    key_of: Callable[[Any], Hashable] | None
    total: int | None
    """How many items there were, if the source could tell."""
    lazy_rows: Rows | None
    """The rows that were asked about, if the source was a lazy frame."""
    unjudged_cells: dict[str, Cell]
    """What a policy puts in the row of an item that was not judged. Empty without a policy."""


class ResultList(list[Any]):
    origin: Origin | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (list(self),)

    def __repr__(self) -> str:
        if len(self) <= _MOST_PRINTED_WHOLE:
            return super().__repr__()
        return f"[{_abridged(map(repr, self), self)}]"


class ResultDict(dict[Any, Any]):
    origin: Origin | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)

    def __repr__(self) -> str:
        if len(self) <= _MOST_PRINTED_WHOLE:
            return super().__repr__()
        entries = (f"{key!r}: {result!r}" for key, result in self.items())
        return "{" + _abridged(entries, self.values()) + "}"


def _abridged(entries: Iterator[str], results: Collection[object]) -> str:
    """The first few entries and a count, since a notebook or a log keeps all that is printed."""
    errors = sum(isinstance(result, JevError) for result in results)
    count = f"... {counted(len(results), 'result')} in all, with {counted(errors, 'error')}"
    return ",\n ".join([*islice(entries, _FIRST_PRINTED), count])


def blank_rows_of(questions: EncodedQuestions | None) -> BlankRows:
    if questions is None:
        return {}
    try:
        return {
            False: blank_row_of(questions, probabilities=False),
            True: blank_row_of(questions, probabilities=True),
        }
    except InvalidRequestError:  # Two questions would fill one column, which only matters to `row()`.
        return {}


def blank_row_of(questions: EncodedQuestions, *, probabilities: bool) -> dict[str, Cell]:
    """The columns of a response's `row()`, with those of any policy."""
    row = blank_row(questions.questions, probabilities=probabilities)
    if questions.policy:
        row |= questions.policy.__blank_cells__(row)
    return row


def unjudged_cells_of(questions: EncodedQuestions | None) -> dict[str, Cell]:
    """Return the cells that a policy adds to the row of an item that was not judged."""
    if questions is None or questions.policy is None:
        return {}
    return questions.policy.__unjudged_cells__(map(spelling, questions.questions))


def note_columns(error: JevError, blank_rows: BlankRows) -> None:
    """Record on an item's error the columns that its answer would have had."""
    # When a batch gives up, one error stands for several items, whose questions may differ.
    earlier = columns_noted_on(error)
    if earlier and earlier is not blank_rows:
        combined = {}
        for probabilities, row in earlier.items():
            combined[probabilities] = row | blank_rows.get(probabilities, {})
        blank_rows = combined
    vars(error)["_blank_rows"] = blank_rows


def columns_noted_on(error: JevError) -> BlankRows:
    noted: BlankRows = vars(error).get("_blank_rows", {})
    return noted
