"""NumPy's and pandas's values in a state."""

import json
import subprocess
import sys
import warnings
from datetime import datetime
from typing import Any

import numpy as np
import pandas as pd
import pytest
from pydantic import BaseModel

from mockserver import MockJev
from tests.support import ONE, ROOT
from typesafe_jev import InvalidRequestError


class Holder(BaseModel):
    value: Any


class Ticket(BaseModel):
    closed: datetime


def sent(state):
    mock = MockJev()
    with mock.client() as jev:
        jev.ask(state, ONE)
    return mock.requests[0].state


with warnings.catch_warnings(action="ignore"):
    MATRIX = np.matrix([[0.5, 2]], "float32")


@pytest.mark.parametrize("holder", [dict, Holder])
@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (np.int8(-3), -3),
        (np.uint64(2**64 - 1), 2**64 - 1),
        (np.bool_(True), True),
        (np.float16(0.1), 0.1),
        (np.float32(0.1), 0.1),
        (np.float64(0.1), 0.1),
        (np.longdouble(0.5), 0.5),
        (np.str_("é"), "é"),
        (np.array(3), 3),
        (np.array([[1, 2], [3, 4]]), [[1, 2], [3, 4]]),
        (np.array([0.1], "float32"), [0.1]),
        (np.array([], "float32"), []),
        (np.array(["a", {"b": np.int64(1)}], object), ["a", {"b": 1}]),
        (MATRIX, [[0.5, 2.0]]),
        (np.array([(1, 0.1)], [("id", "i4"), ("share", "f4")]), [{"id": 1, "share": 0.1}]),
        (np.datetime64("2026-01-02"), "2026-01-02"),
        (np.datetime64("2026-01-02T03:04:05", "ns"), "2026-01-02T03:04:05"),
        (np.datetime64("2026-01-02T03:04:05.000000001"), "2026-01-02T03:04:05.000000001"),
        (np.array(["2026-01-02", "NaT"], "datetime64[ns]"), ["2026-01-02T00:00:00", None]),
        (np.timedelta64(90, "s"), "PT1M30S"),
        (np.timedelta64(90 * 10**9, "ns"), "PT1M30S"),
        (pd.Timestamp("2026-01-02T03:04:05Z"), "2026-01-02T03:04:05Z"),
        (pd.NA, None),
        (np.datetime64("NaT", "s"), None),
        (np.timedelta64("NaT", "s"), None),
        (np.ma.masked, None),
        (np.ma.array(7, mask=True), None),
        (np.ma.array([1, 7], mask=[0, 1]), [1, None]),
        (np.ma.masked_invalid(np.array([[0.1, np.nan]], "float32")), [[0.1, None]]),
        (np.ma.array([(1, 7)], mask=[(0, 1)], dtype=[("a", "i4"), ("b", "i4")]), [{"a": 1, "b": None}]),
    ],
    ids=lambda value: type(value).__name__,
)
def test_a_value_goes_as_the_json_that_it_stands_for(holder, value, expected):
    assert json.dumps(sent(holder(value=value))) == json.dumps({"value": expected})


@pytest.mark.parametrize("holder", [dict, Holder])
@pytest.mark.parametrize(
    ("value", "words"),
    [
        (np.float32("nan"), " is nan"),
        (np.array([1, np.inf]), r"\[1\] is inf"),
        (np.array([1, np.nan], "float32"), r"\[1\] is nan"),
        (np.complex64(1j), " is of type complex64"),
        (np.array([b"raw"]), r"\[0\] is bytes"),
        (np.timedelta64(3, "M"), " is of type timedelta64"),
        (np.timedelta64(1, "ns"), " is of type timedelta64"),
        (np.broadcast_to(0, (10**6, 10**6)), " has 1,000,000,000,000 elements"),
    ],
    ids=lambda value: type(value).__name__,
)
def test_what_has_no_json_is_refused_with_its_path(holder, value, words):
    with pytest.raises(InvalidRequestError, match=rf'^state\["value"\]{words}'):
        sent(holder(value=value))


def test_an_array_that_holds_itself_is_refused():
    for shape in (), (1,):
        array = np.empty(shape, object)
        array.fill(array)
        with pytest.raises(InvalidRequestError, match="contains itself"):
            sent([array])


def test_a_missing_pandas_date_never_becomes_a_date():
    assert sent({"closed": pd.NaT}) == {"closed": None}
    with pytest.raises(InvalidRequestError, match=r'^state\[0\]\["closed"\] is NaT'):
        sent([Ticket(closed=pd.NaT)])
    with pytest.raises(InvalidRequestError, match="is NaT"):
        sent(Holder(value={pd.NaT: 1}))


def test_keys():
    assert sent({np.int64(7): 1, np.datetime64("2026-01-02"): 2}) == {"7": 1, "2026-01-02": 2}
    for key in (pd.NaT, pd.NA, np.datetime64("NaT", "s"), np.float32(1), np.bool_(True)):
        with pytest.raises(InvalidRequestError, match="JSON keys are text"):
            sent({key: 1})


def test_neither_library_is_loaded_to_look_for_its_values():
    code = """
import datetime, sys
from typesafe_jev import InvalidRequestError, Noul
Noul({datetime.date.min: (1,)})
try:
    Noul([object()])
except InvalidRequestError:
    print({"numpy", "pandas", "typesafe_jev.wire.schemas"} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, text=True).strip() == "set()"
