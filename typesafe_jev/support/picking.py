"""`state=[columns]`: sending only the named columns of each row."""

import difflib
import math
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence, Set
from typing import Any, TypeAlias, TypeVar

from ..errors import InvalidRequestError
from .frames import Rows, is_missing
from .wording import listed

ItemT = TypeVar("ItemT")

StateOf: TypeAlias = Callable[[ItemT], object] | Sequence[Hashable]
"""What `state=` takes: a function of the item, or the names of its columns."""

NOTHING_TO_JUDGE = "There is nothing to judge: every column to send is empty."

_COLUMNS_SHOWN = 12


class UnusableItem(Exception):
    """An item lacks the named columns, so the batch must stop.

    It has its own class so that it is not mistaken for an error in the caller's own `state` function.
    """


def state_function(state: StateOf[Any] | None, items: object) -> Callable[[Any], object] | None:
    """The function that `state=` stands for. Names are checked against the items, if those are at hand."""
    if state is None or callable(state):
        return state
    picker = ColumnPicker(_names(state))
    try:
        if isinstance(items, Rows):
            picker.require_columns(items.columns)
        elif isinstance(items, Sequence) and items:
            picker.require_in_some_row(items)
    except UnusableItem as problem:
        raise InvalidRequestError(str(problem)) from None
    return picker


def _names(state: object) -> list[Hashable]:
    if isinstance(state, str):
        raise InvalidRequestError(f"state takes a list of columns. Write state=[{state!r}].")
    # A set has another order in each process, and the order of fields changes both answers and cache keys.
    if isinstance(state, Set | Mapping | bytes) or not isinstance(state, Iterable):
        raise InvalidRequestError(
            f"state is a list of column names or a function of the item, not a {type(state).__name__}."
        )
    names = list(state)
    if not names:
        raise InvalidRequestError("state names no columns, so there would be nothing to judge.")
    for name in names:
        if not isinstance(name, Hashable):
            raise InvalidRequestError(f"state is a list of column names, but holds a {type(name).__name__}.")
    return names


class ColumnPicker:
    """Gives the named cells of a row, in the order of the names. A missing value is None."""

    def __init__(self, names: list[Hashable]) -> None:
        self._names = names
        self._is_checked = False

    def require_columns(self, columns: Collection[Hashable]) -> None:
        for name in self._names:
            if name not in columns:
                raise UnusableItem(_no_such_column(name, columns))
        self._is_checked = True

    def require_in_some_row(self, rows: Iterable[object]) -> None:
        """Rows of JSON often leave out an empty field, so a name is a mistake only if no row has it."""
        columns: dict[Hashable, None] = {}
        for row in rows:
            columns.update(dict.fromkeys(_cells(row)))
            if all(name in columns for name in self._names):
                break
        self.require_columns(columns)

    def __call__(self, row: object) -> dict[Hashable, object]:
        state = self._picked(row)
        if _is_empty(state):  # Any answer about an empty state would be made up.
            raise InvalidRequestError(NOTHING_TO_JUDGE)
        return state

    def is_empty(self, row: object) -> bool:
        return _is_empty(self._picked(row))

    def _picked(self, row: object) -> dict[Hashable, object]:
        cells = _cells(row)
        if not self._is_checked:
            # The rows come from an iterator and could not be checked beforehand, so the first one is checked.
            self.require_columns(cells)
        return {name: _without_nan(cells.get(name)) for name in self._names}


def _is_empty(state: Mapping[Hashable, object]) -> bool:
    for value in state.values():
        is_empty_text = isinstance(value, str) and (not value or value.isspace())
        if not (value is None or is_empty_text or is_missing(value)):
            return False
    return True


def _cells(row: Any) -> Mapping[Hashable, object]:
    if isinstance(row, Mapping):
        return row
    if hasattr(row, "keys"):  # Such as a `sqlite3.Row`.
        return dict(row)
    raise UnusableItem(
        f"state names columns, but an item is a {type(row).__name__}, which has none. "
        "Pass a function of the item as state."
    )


def _without_nan(value: object) -> object:
    """Dicts that were made from a frame mark a missing value with NaN, which JSON cannot hold."""
    if isinstance(value, float) and math.isnan(value):
        return None
    return value


def _no_such_column(name: Hashable, columns: Collection[Hashable]) -> str:
    sentences = [f"state names the column {name!r}, which the rows do not have."]
    by_spelling = {str(column).casefold(): column for column in columns}
    if alike := difflib.get_close_matches(str(name).casefold(), by_spelling, n=1):
        sentences.append(f"Did you mean {by_spelling[alike[0]]!r}?")
    if columns:
        shown = listed((repr(column)[:40] for column in columns), _COLUMNS_SHOWN)
        sentences.append(f"The columns are {shown}.")
    return " ".join(sentences)
