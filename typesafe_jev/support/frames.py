"""Frames as rows, and NumPy's and pandas's values as Python's own, without importing those libraries.

Iterating a frame gives its columns, which is never what a batch means.
"""

import sys
from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterator, Sequence
from datetime import date, timedelta
from typing import Any, NamedTuple, Protocol, TypeVar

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


class Column(NamedTuple):
    """A column to add to a frame. Its `kind` is float, int, bool or str, and None is a missing value."""

    name: str
    kind: type
    values: Sequence[object]


class Rows(ABC):
    """A frame's rows as dicts, made a few at a time."""

    is_lazy = False

    def __init__(self, source: Any, frame: Any) -> None:
        self.source = source
        """The caller's frame."""
        self._frame = frame
        self.columns: list[Hashable] = list(frame.columns)

    def __len__(self) -> int:
        return len(self._frame)

    @abstractmethod
    def __iter__(self) -> Iterator[dict[Any, Any]]: ...

    @abstractmethod
    def with_columns(self, columns: Sequence[Column]) -> Any:
        """A new frame of the caller's kind, with these columns after its own."""


def rows_of(items: T) -> T | Rows:
    """The rows of a frame, with None for missing values, and anything else as it is."""
    # Whoever holds a frame has imported its library, so neither is imported here.
    if isinstance(items, _loaded("pandas", "DataFrame")):
        return _PandasRows(items)
    if isinstance(items, (_loaded("polars", "DataFrame"), _loaded("polars", "LazyFrame"))):
        return _PolarsRows(items)
    return items


class _PandasRows(Rows):
    def __init__(self, frame: Any) -> None:
        if not frame.columns.is_unique:
            repeated = frame.columns[frame.columns.duplicated()][0]
            raise InvalidRequestError(f"The frame has two columns named {repeated!r}. Rename one.")
        super().__init__(frame, frame)

    def __iter__(self) -> Iterator[dict[Any, Any]]:
        for start in range(0, len(self), _ROWS_AT_ONCE):
            rows = self._frame.iloc[start : start + _ROWS_AT_ONCE]
            # pandas marks a missing value with NaN, NaT or NA, by the type of the column.
            values = rows.astype(object).where(rows.notna(), None).to_numpy().tolist()
            yield from (dict(zip(self.columns, row, strict=True)) for row in values)

    def with_columns(self, columns: Sequence[Column]) -> Any:
        pandas = sys.modules["pandas"]
        frame = self._frame
        # Each of these types can hold a missing value, so a failed row changes none of them.
        types = {float: "float64", int: "Int64", bool: "boolean", str: "string"}
        added = pandas.DataFrame(
            {column.name: pandas.Series(column.values, dtype=types[column.kind]) for column in columns}
        )
        added.index = frame.index  # The very same index, so that repeated labels need no aligning.
        if frame.columns.nlevels > 1:
            padding = ("",) * (frame.columns.nlevels - 1)
            added.columns = pandas.MultiIndex.from_tuples([(name, *padding) for name in added.columns])
        added.columns.names = frame.columns.names
        joined = pandas.concat([frame, added], axis="columns")
        joined.attrs = frame.attrs
        return joined


class _PolarsRows(Rows):
    def __init__(self, frame: Any) -> None:
        self.is_lazy = isinstance(frame, _loaded("polars", "LazyFrame"))
        super().__init__(frame, frame.collect() if self.is_lazy else frame)

    def __iter__(self) -> Iterator[dict[Any, Any]]:
        # Polars tells NaN from a missing value, but JSON has no NaN, and pandas's NaN goes as null too.
        rows: Iterator[dict[Any, Any]] = self._frame.fill_nan(None).iter_rows(named=True)
        return rows

    def with_columns(self, columns: Sequence[Column]) -> Any:
        polars = sys.modules["polars"]
        types = {float: polars.Float64, int: polars.Int64, bool: polars.Boolean, str: polars.String}
        added = [polars.Series(column.name, column.values, dtype=types[column.kind]) for column in columns]
        joined = self._frame.hstack(added)
        return joined.lazy() if self.is_lazy else joined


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
