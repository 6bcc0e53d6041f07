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
# By Pydantic's name for an error, where its own message is in Python's terms.
_IN_A_FILES_TERMS = {"extra_forbidden": "unknown key", "tuple_type": "give a list, in square brackets"}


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
    """The document as a `kind`, or else its first fault. `under` is its key in the file, as "tool.jev"."""
    try:
        return TypeAdapter(kind).validate_python(document)
    except ValidationError as error:
        # A misspelt key is also a missing one, and the misspelling is the cause.
        first = min(error.errors(), key=lambda entry: entry["type"] != "extra_forbidden")
    problem = _IN_A_FILES_TERMS.get(first["type"]) or first["msg"].removeprefix("Value error, ")
    # Pydantic counts items from 0, and adds the step "[key]" where a name is at fault.
    steps = [str(step + 1 if isinstance(step, int) else step) for step in first["loc"] if step != "[key]"]
    where = ".".join([under, *steps] if under else steps)
    raise InputError(f"{source}: {where}: {problem}" if where else f"{source}: {problem}")


def load(path: Path, kind: type[T], parse: Callable[[str], Any] = tomllib.loads) -> T:
    """Read, parse and check a file."""
    return checked(parse_file(path, parse), kind, path)
