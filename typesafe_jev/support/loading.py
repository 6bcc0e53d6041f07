"""Reading a TOML or JSON file into a model."""

import json
import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, TypeAdapter, ValidationError

from .failures import InputError
from .files import read_text

T = TypeVar("T")

_NOT_VALID: dict[object, str] = {tomllib.loads: "not valid TOML: ", json.loads: "not valid JSON: "}
# Pydantic words these types of error in Python's terms, so they get wording that suits a file.
_PLAINER_MESSAGES = {"extra_forbidden": "unknown key", "tuple_type": "give a list, in square brackets"}


class Strict(BaseModel):
    """A part of an input file. A misspelt key is an error, not a silent default."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


def parse_file(path: Path, parse: Callable[[str], Any] = tomllib.loads) -> Any:
    """What `parse` makes of the file's text. Bytes that are not UTF-8 are refused."""
    return parse_text(read_text(path, InputError), path, parse)


def parse_text(text: str, source: str | Path, parse: Callable[[str], Any] = tomllib.loads) -> Any:
    try:
        return parse(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{source}: {_NOT_VALID.get(parse, '')}{error}") from None


def checked(document: object, kind: type[T], source: str | Path, *, under: str = "") -> T:
    """Validate the document as a `kind`, or raise `InputError` for its first fault.

    Args:
        source: The name of the file, for the message.
        under: The document's key in that file, such as "tool.jev", if it is not the whole file.
    """
    try:
        return TypeAdapter(kind).validate_python(document)
    except ValidationError as error:
        faults = error.errors()
    # A misspelt key is reported both as unknown and as missing. The unknown key is the cause, so it is shown.
    unknown_keys = [fault for fault in faults if fault["type"] == "extra_forbidden"]
    fault = (unknown_keys or faults)[0]
    problem = _PLAINER_MESSAGES.get(fault["type"]) or fault["msg"].removeprefix("Value error, ")

    steps = [under] if under else []
    for step in fault["loc"]:
        if isinstance(step, int):
            steps.append(str(step + 1))  # Pydantic counts items from 0, and people count from 1.
        elif step != "[key]":  # Pydantic adds this step where a key is at fault, and not its value.
            steps.append(step)
    where = ".".join(steps)
    raise InputError(f"{source}: {where}: {problem}" if where else f"{source}: {problem}")


def load(path: Path, kind: type[T], parse: Callable[[str], Any] = tomllib.loads) -> T:
    """Read, parse and check a file."""
    return checked(parse_file(path, parse), kind, path)
