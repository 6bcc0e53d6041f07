"""Data frames as rows. Iterating a frame gives its columns, which is never what a batch means."""

import sys
from collections.abc import Callable, Iterator
from typing import Any, Protocol, TypeVar

from .errors import InvalidRequestError

T = TypeVar("T")
Row_co = TypeVar("Row_co", covariant=True)

_ROWS_AT_ONCE = 1000


class Frame(Protocol[Row_co]):
    """A pandas or Polars frame, for the type checker.

    Nothing determines the parameter. That stops it from taking a frame's items for what iterating it
    gives, the columns, and leaves them as `Any`.
    """

    @property
    def columns(self) -> Any: ...


class Rows:
    """A frame's rows as dicts, made a few at a time."""

    def __init__(self, count: int, rows: Callable[[], Iterator[dict[str, Any]]]) -> None:
        self._count, self._rows = count, rows

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[dict[str, Any]]:
        return self._rows()


def rows_of(items: T) -> T | Rows:
    """The rows of a frame, with None for missing values, and anything else as it is."""
    frame: Any = items
    # Whoever holds a frame has imported its library, so neither is imported here.
    if (pandas := sys.modules.get("pandas")) and isinstance(frame, pandas.DataFrame):
        if not frame.columns.is_unique:
            repeated = frame.columns[frame.columns.duplicated()][0]
            raise InvalidRequestError(f"The frame has two columns named {repeated!r}. Rename one.")
        return Rows(len(frame), lambda: _pandas_rows(frame))
    if (polars := sys.modules.get("polars")) and isinstance(frame, polars.DataFrame | polars.LazyFrame):
        frame = frame.collect() if isinstance(frame, polars.LazyFrame) else frame
        return Rows(len(frame), lambda: frame.iter_rows(named=True))
    return items


def _pandas_rows(frame: Any) -> Iterator[dict[str, Any]]:
    for start in range(0, len(frame), _ROWS_AT_ONCE):
        rows = frame.iloc[start : start + _ROWS_AT_ONCE]
        # pandas marks a missing value with NaN, NaT or NA, by the type of the column.
        values = rows.astype(object).where(rows.notna(), None).to_numpy().tolist()
        yield from (dict(zip(frame.columns, row, strict=True)) for row in values)
