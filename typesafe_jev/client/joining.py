"""`with_answers`: a batch's results as new columns of the frame that was asked about."""

import logging
from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import Any, TypeAlias, TypeVar

from ..answers import Answered, AnswerGroup, Cell, by_key, spelling
from ..columns import unused_name
from ..errors import InvalidRequestError, JevError, NotJudgedError, with_policy_cells
from ..support.frames import Column, Frame, Rows, rows_of
from ..support.wording import counted, listed
from .results import Origin, ResultDict, ResultList, columns_noted_on

FrameT = TypeVar("FrameT", bound=Frame[Any])
Result: TypeAlias = Answered[Any] | JevError

_logger = logging.getLogger("typesafe_jev")


def with_answers(
    frame: FrameT,
    results: Iterable[Result] | Mapping[Any, Result],
    *,
    key: Callable[[Any], Hashable] | None = None,
    probabilities: bool = False,
) -> FrameT:
    """A new frame of the same kind, with the columns of each result's `row()` and an `error` column.

    The index, the order of the rows and the frame's own columns are kept. If the frame has a column of the
    same name already, the new one gets the prefix `jev.`. A row that failed has missing values for its
    answers. The new columns and their types do not depend on which rows failed.

    Args:
        frame: A pandas or Polars frame.
        results: What `ask_many` gave, or the `responses` of a `BatchError`. A list is joined by position,
            and a dict by the `key` that the batch was given.
        key: Gives a row's key, for a dict that you built or stored yourself. Without it, such a dict is
            joined by position.
        probabilities: Add a column for each option and level, as in `row()`.

    Raises:
        InvalidRequestError: The results are not for this frame.

    Example:
        ```python
        results = jev.ask_many(tickets, Triage, state=["subject", "body"], return_errors=True)
        labelled = with_answers(tickets, results)
        ```
    """
    origin = results.origin if isinstance(results, ResultList | ResultDict) else None
    rows = _rows_of(frame, origin)
    table = _Table(len(rows), probabilities)
    if origin:
        table.declare(origin.blank_rows().get(probabilities, {}))
    for position, result in enumerate(_in_order_of(rows, results, key, origin)):
        table.fill(position, result)
    joined: FrameT = rows.with_columns(_named_apart(table.columns(), rows.columns))
    return joined


def _rows_of(frame: object, origin: Origin | None) -> Rows:
    # A lazy frame may give its rows in another order each time, so use the rows that were asked about.
    if origin and origin.lazy_rows is not None and origin.lazy_rows.source is frame:
        return origin.lazy_rows
    rows = rows_of(frame)
    if not isinstance(rows, Rows):
        raise InvalidRequestError(
            f"with_answers takes a pandas or Polars frame first, not a {type(frame).__name__}."
        )
    return rows


def _in_order_of(
    rows: Rows,
    results: Iterable[Result] | Mapping[Any, Result],
    key_of: Callable[[Any], Hashable] | None,
    origin: Origin | None,
) -> list[Result]:
    """Return one result for each row, in the order of the rows."""
    if not isinstance(results, Mapping):
        if key_of is not None:
            raise InvalidRequestError("key is for a dict of results. A list is joined by position.")
        return _by_position(rows, list(results))
    if key_of is None and origin:
        key_of = origin.key_of
    if key_of is not None:
        return _by_key(_keys_of(rows, key_of), results, origin)
    if origin:  # These are the `responses` of a batch that stopped. With no `key`, their keys are positions.
        _require_as_many(rows, origin.total)
        return _by_key(range(len(rows)), results, origin)
    return _by_position(rows, list(results.values()))


def _by_position(rows: Rows, results: list[Result]) -> list[Result]:
    _require_as_many(rows, len(results))
    return results


def _require_as_many(rows: Rows, asked: int | None) -> None:
    if asked is not None and asked != len(rows):
        raise InvalidRequestError(
            f"The frame has {counted(len(rows), 'row')}, but the results are for {asked:,}. "
            "Pass the frame that was asked about, or join by key."
        )


def _keys_of(rows: Rows, key_of: Callable[[Any], Hashable]) -> list[Hashable]:
    try:
        return [key_of(row) for row in rows]
    except (LookupError, TypeError, AttributeError) as error:
        raise InvalidRequestError(
            f"The key cannot be read from this frame's rows ({type(error).__name__}: {error}). "
            "Pass key= to with_answers, or pass list(results.values()) to join by position."
        ) from error


def _by_key(keys: Iterable[Hashable], results: Mapping[Any, Result], origin: Origin | None) -> list[Result]:
    absent = NotJudgedError("The batch has no result for this row.")
    if origin:
        with_policy_cells(absent, origin.unjudged_cells)
    matched = [results.get(key, absent) for key in keys]
    if results and matched and all(result is absent for result in matched):
        raise InvalidRequestError(
            f"No row of the frame has the key of a result, such as {repr(next(iter(results)))[:60]}. "
            "Pass the frame that was asked about."
        )
    return matched


class _Table:
    """The new columns, filled a row at a time."""

    def __init__(self, length: int, probabilities: bool) -> None:
        self._length = length
        self._probabilities = probabilities
        self._values: dict[str, list[Cell]] = {}
        self._types: dict[str, set[type]] = {}
        self._errors: list[Cell] = [None] * length
        self._has_group_types = False

    def declare(self, row: Mapping[str, Cell]) -> None:
        """Make sure that there is a column for each cell, of a type that can hold it."""
        for name, cell in row.items():
            if name not in self._values:
                self._values[name] = [None] * self._length
                self._types[name] = set()
            if cell is not None:
                self._types[name].add(type(cell))

    def fill(self, position: int, result: Result) -> None:
        if isinstance(result, JevError):
            self.declare(columns_noted_on(result).get(self._probabilities, {}))
            row = result.row()
            self._errors[position] = row.pop("error")
        elif isinstance(result, Answered):
            row = result.row(probabilities=self._probabilities)
        else:
            raise InvalidRequestError(
                f"with_answers takes responses and errors, but result {position} is a "
                f"{type(result).__name__}. Make a dict of pairs of key and result."
            )
        self.declare(row)
        if isinstance(result, Answered) and not self._has_group_types:
            self._declare_group_types(result.answers)
        for name, cell in row.items():
            self._values[name][position] = cell

    def _declare_group_types(self, answers: object) -> None:
        """Give a policy's columns their types.

        Such a column may be empty in every row, and the results of a stream have no `Origin` to take the type
        from.
        """
        if isinstance(answers, AnswerGroup):
            self.declare(answers.__blank_cells__(map(spelling, by_key(answers))))
            self._has_group_types = True

    def columns(self) -> list[Column]:
        answers = [_column(name, values, self._types[name]) for name, values in self._values.items()]
        return [*answers, Column("error", str, self._errors)]


def _column(name: str, values: list[Cell], types: set[type]) -> Column:
    if len(types) == 1:
        return Column(name, types.pop(), values)
    if types <= {int, float}:
        return Column(name, float, values)
    # Rows had questions of different kinds under one key, and only text can hold them all.
    texts: list[Cell] = []
    for value in values:
        texts.append(None if value is None else str(value))
    return Column(name, str, texts)


def _named_apart(columns: list[Column], existing: Iterable[Hashable]) -> list[Column]:
    """Rename any new column whose name the frame already has."""
    taken = set(existing)
    # A pandas frame may have several levels of column names. A new name goes on the first level.
    taken.update([name[0] for name in taken if isinstance(name, tuple) and name])
    named = []
    renamed = []
    for column in columns:
        name = unused_name(column.name, taken)
        taken.add(name)
        named.append(column._replace(name=name))
        if name != column.name:
            renamed.append(f"{column.name!r} as {name!r}")
    if renamed:
        _logger.warning("Some names of columns were taken, so with_answers added %s.", listed(renamed))
    return named
