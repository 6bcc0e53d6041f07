"""Reading a file into a model, printing JSON, and the parser and entry point of an example."""

import json
import sys
import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn, TypeVar

from pydantic import BaseModel, ConfigDict, TypeAdapter, ValidationError

from ...split.text import Text
from ...wording import visible
from .flags import CommandParser, add_json_flag
from .stops import InputError, exit_code_of

__all__ = ["InputError", "Parser", "Strict", "load", "print_json", "run", "visible"]

T = TypeVar("T")


class Strict(BaseModel):
    """A part of an input file. A misspelt key is an error, not a silent default."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Parser(CommandParser):
    """The parser of `python -m examples.NAME`."""

    def __init__(self, name: str, description: str | None) -> None:
        super().__init__(f"python -m examples.{name}", description)
        add_json_flag(self)


def run(main: Callable[[], int | None]) -> NoReturn:
    """Exit with `main`'s code, or with one line and code 2."""
    sys.exit(int(exit_code_of(main)))


def load(path: Path, kind: type[T], parse: Callable[[str], Any] = tomllib.loads) -> T:
    try:
        return TypeAdapter(kind).validate_python(parse(Text.read(path).text))
    except ValidationError as error:
        # A misspelt key is also a missing one, and the misspelling is the cause.
        first = min(error.errors(), key=lambda entry: entry["type"] != "extra_forbidden")
        where = ".".join(str(step + 1 if isinstance(step, int) else step) for step in first["loc"])
        problem = (
            "unknown key"
            if first["type"] == "extra_forbidden"
            else first["msg"].removeprefix("Value error, ")
        )
        raise InputError(f"{path}: {where}{': ' if where else ''}{problem}") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: {error}") from None


def print_json(document: object) -> None:
    print(json.dumps(TypeAdapter[Any](Any).dump_python(document, mode="json"), indent=2))
