"""Keeping a sheet on the version of Jev that first answered for it.

The rows that a person is asked about depend on the readings. An alias such as `jev-latest` moves, and its
cached answers expire, so the next day would bring other readings and other rows. The first run therefore asks
which version the alias stands for, and writes that beside the sheet.
"""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from ...answers import Response
from ...support.failures import InputError, NotSaved
from ...support.files import read_text, write_whole
from ...wire.model_names import is_alias_of_jev
from ...wire.providers import service_name_of
from ..shared.stops import print_note
from .sheetfile import beside


class Pin(BaseModel):
    """The file `.labels.csv.model`, which is JSON."""

    model: str
    mock: bool


def read_pin(sheet: Path) -> Pin | None:
    path = beside(sheet, "model")
    if not path.exists():
        return None
    try:
        return Pin.model_validate_json(read_text(path, InputError))
    except ValidationError:
        raise InputError(f"{path} is damaged. Delete it, and name the version with --model.") from None


def model_to_ask(sheet: Path, named: str | None, ask_one_row: Callable[[], Response[Any]]) -> str | None:
    """The version to ask about the pool. None if the client's own model, which is `named`, will do."""
    if named is None or not is_alias_of_jev(named):
        return None
    pin = read_pin(sheet)
    # A trial with the mock says nothing of which version a real host serves, so that pin is checked.
    if pin is None or pin.mock:
        answered = ask_one_row()
        if pin is None or not answered.mock:
            return keep_pin(sheet, answered.model, mock=answered.mock)
    print_note(f"Asking {pin.model}, which answered for {sheet} before. --model names another version.")
    return pin.model


def keep_pin(sheet: Path, model: str, *, mock: bool) -> str | None:
    """Write down the version that answered, and give its name. None if it is no known version of Jev."""
    version = service_name_of(model)
    if is_alias_of_jev(version) or not version.startswith("jev-"):
        return None
    earlier = read_pin(sheet)
    pin = Pin(model=version, mock=mock)
    would_replace_real = mock and earlier is not None and not earlier.mock
    if pin != earlier and not would_replace_real:
        write_whole(beside(sheet, "model"), json.dumps(pin.model_dump()) + "\n", NotSaved)
    return version
