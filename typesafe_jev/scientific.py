"""NumPy's and pandas's values as Python's own, without importing either."""

import sys
from datetime import date, timedelta
from typing import Any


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
