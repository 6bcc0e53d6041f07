"""Frames as rows, and NumPy's and pandas's values as Python's own, without importing those libraries.

A *frame* is a DataFrame of pandas or Polars. Iterating over one gives its columns, but a batch always means
its rows, so `rows_of` wraps it.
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

    The type parameter is unused on purpose. In an overload that takes a `Frame[Item]`, the type checker then
    leaves `Item` as `Any`. Otherwise it would infer `Item` from iterating the frame, which gives columns.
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
            # pandas marks a missing value with NaN, NaT or NA, depending on the column. Each becomes None.
            rows = rows.astype(object).where(rows.notna(), None)
            for values in rows.to_numpy().tolist():
                yield dict(zip(self.columns, values, strict=True))

    def with_columns(self, columns: Sequence[Column]) -> Any:
        pandas = sys.modules["pandas"]
        frame = self._frame
        # Each of these types can hold a missing value, so a failed row does not change a column's type.
        types = {float: "float64", int: "Int64", bool: "boolean", str: "string"}
        added = pandas.DataFrame(
            {column.name: pandas.Series(column.values, dtype=types[column.kind]) for column in columns}
        )
        added.index = frame.index  # With the very same index, `concat` accepts repeated labels.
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
        # In Polars, NaN is not a missing value. It becomes None anyway, as it does for pandas: JSON has no
        # NaN.
        rows: Iterator[dict[Any, Any]] = self._frame.fill_nan(None).iter_rows(named=True)
        return rows

    def with_columns(self, columns: Sequence[Column]) -> Any:
        polars = sys.modules["polars"]
        types = {float: polars.Float64, int: polars.Int64, bool: polars.Boolean, str: polars.String}
        added = [polars.Series(column.name, column.values, dtype=types[column.kind]) for column in columns]
        joined = self._frame.hstack(added)
        return joined.lazy() if self.is_lazy else joined


class _NotLoaded:
    """Stands in for a name from a library that is not imported, so that `is` and `isinstance` give False."""


def _loaded(module: str, name: str) -> Any:
    """The attribute of the module if the program has imported that module, and otherwise `_NotLoaded`."""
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
    numpy = sys.modules["numpy"]
    # The kinds are b: bool, i: int, u: unsigned int, f: float, U: text, m: timedelta and M: datetime.
    kind = value.dtype.kind
    if value.dtype.names and value.ndim == 0:  # One record of a structured array.
        return {name: value[name] for name in value.dtype.names}
    if isinstance(value, numpy.ndarray):
        if value.ndim == 0:
            return value[()]  # This is the one scalar that the array holds.
        if kind in "biuU" or value.dtype == numpy.float64:
            return value.tolist()
        if isinstance(value, numpy.matrix):  # Its rows are matrices again, so the steps would never end.
            return list(value.A)
        return list(value)
    if kind == "f":
        # Use the fewest digits that identify the value.
        # A plain `float(value)` would turn a float32 of 0.1 into 0.10000000149011612.
        return float(numpy.format_float_scientific(value, unique=True))
    if kind in "mM":
        return _time(value)
    return value.item() if kind in "biu" else NotImplemented


def _time(value: Any) -> object:
    """A NumPy datetime or timedelta as Python's own if that loses nothing. A finer datetime becomes text."""
    # `item` returns a bare number if Python's types cannot hold the unit, as they cannot hold nanoseconds.
    item = value.item()
    if isinstance(item, date | timedelta):
        return item
    unit, _ = sys.modules["numpy"].datetime_data(value.dtype)
    if unit == "ns":
        in_microseconds = value.astype(f"{value.dtype.kind}8[us]")
        if in_microseconds == value:
            return in_microseconds.item()
    return str(value) if value.dtype.kind == "M" else NotImplemented
