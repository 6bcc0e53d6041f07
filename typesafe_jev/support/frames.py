"""Frames as rows, and NumPy's and pandas's values as Python's own, without importing those libraries.

Iterating a frame gives its columns, which is never what a batch means.
"""

import sys
from collections.abc import Callable, Iterator
from datetime import date, timedelta
from typing import Any, Protocol, TypeVar

from ..errors import InvalidRequestError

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


class _NotLoaded:
    """No value is this, or is an instance of it."""


def _loaded(module: str, name: str) -> Any:
    return getattr(sys.modules.get(module), name, _NotLoaded)


def is_missing(value: object) -> bool:
    """True for what marks a missing value: `pandas.NA`, either library's NaT, and a masked element."""
    if "numpy" not in sys.modules:  # pandas imports it too.
        return False
    if isinstance(value, (_loaded("numpy", "datetime64"), _loaded("numpy", "timedelta64"))):
        return bool(sys.modules["numpy"].isnat(value))
    return (
        value is _loaded("pandas", "NA")
        or value is _loaded("pandas", "NaT")
        or value is _loaded("numpy.ma", "masked")
    )


def is_numpy(value: object) -> bool:
    """True for a NumPy scalar or array."""
    return isinstance(value, (_loaded("numpy", "generic"), _loaded("numpy", "ndarray")))


def from_numpy(value: Any) -> object:
    """One step from a NumPy scalar or array towards builtin types, or `NotImplemented` if there is none."""
    numpy, kind = sys.modules["numpy"], value.dtype.kind
    if value.dtype.names and value.ndim == 0:  # One record of a structured array.
        return {name: value[name] for name in value.dtype.names}
    if isinstance(value, numpy.ndarray):
        if value.ndim == 0:
            return value[()]
        if kind in "biuU" or value.dtype == numpy.float64:
            return value.tolist()
        return list(value.A if isinstance(value, numpy.matrix) else value)  # A matrix's rows are matrices.
    if kind == "f":
        # The fewest digits that tell it apart: a float32 of 0.1 would widen to 0.10000000149011612.
        return float(numpy.format_float_scientific(value, unique=True))
    if kind in "mM":
        return _time(value)
    return value.item() if kind in "biu" else NotImplemented


def _time(value: Any) -> object:
    """`item()` gives a bare count for whatever Python's types cannot hold, such as nanoseconds."""
    if isinstance(exact := value.item(), date | timedelta):
        return exact
    unit, _ = sys.modules["numpy"].datetime_data(value.dtype)
    if unit == "ns" and (coarser := value.astype(f"{value.dtype.kind}8[us]")) == value:
        return coarser.item()
    return str(value) if value.dtype.kind == "M" else NotImplemented
