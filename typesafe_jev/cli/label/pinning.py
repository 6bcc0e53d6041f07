"""Keeping a sheet on the version of Jev that first answered for it.

Which rows a person is asked to label depends on the readings. An alias such as `jev-latest` can move to a new
version, and the answers that are cached for it expire. A run on another day could then get other readings,
and want other rows labelled. So the first run finds out which version the alias stands for, and writes that
to a hidden file beside the sheet. That file is the *pin*, and later runs ask the version that it names.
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
    """The version to ask about the pool, or None to leave the model to the client.

    Args:
        sheet: The file of labels, beside which the pin is kept.
        named: The client's own model. Only an alias of Jev needs a pin.
        ask_one_row: Sends one request, whose response shows which version the alias stands for.
    """
    if named is None or not is_alias_of_jev(named):
        return None
    pin = read_pin(sheet)
    if pin is None or pin.mock:
        response = ask_one_row()
        # A pin from the mock says nothing about a real host, so the first real answer replaces it.
        if pin is None or not response.mock:
            return keep_pin(sheet, response.model, mock=response.mock)
    print_note(f"Asking {pin.model}, which answered for {sheet} before. --model names another version.")
    return pin.model


def keep_pin(sheet: Path, model: str, *, mock: bool) -> str | None:
    """Save the model that answered as the pin, and return its version.

    If the model's name is not that of a version of Jev, nothing is saved and None is returned.
    """
    version = service_name_of(model)
    if is_alias_of_jev(version) or not version.startswith("jev-"):
        return None
    earlier = read_pin(sheet)
    pin = Pin(model=version, mock=mock)
    would_replace_real = mock and earlier is not None and not earlier.mock
    if pin != earlier and not would_replace_real:
        write_whole(beside(sheet, "model"), json.dumps(pin.model_dump()) + "\n", NotSaved)
    return version
