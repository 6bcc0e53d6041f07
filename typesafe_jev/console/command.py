"""What every example's command line shares: one-line errors, and reading a file into a model."""

import argparse
import io
import json
import sys
import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn, TypeVar

from pydantic import BaseModel, ConfigDict, TypeAdapter, ValidationError

from ..errors import JevError
from ..split.text import Text

T = TypeVar("T")


class InputError(Exception):
    """A mistake in what the user gave."""


class Strict(BaseModel):
    """A part of an input file. A misspelt key is an error, not a silent default."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Parser(argparse.ArgumentParser):
    def __init__(self, name: str, description: str | None) -> None:
        super().__init__(
            f"python -m examples.{name}",
            description=description,
            formatter_class=argparse.RawDescriptionHelpFormatter,
        )
        self.add_argument("--json", action="store_true", help="print JSON in place of the report")

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}. See --help.")


def run(main: Callable[[], int | None]) -> NoReturn:
    """Exit with `main`'s code, or with one line and code 2."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # A pipe may not be UTF-8.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        sys.exit(main())
    except (InputError, JevError, OSError) as error:
        print(f"error: {visible(str(error))}", file=sys.stderr)
        sys.exit(2)
    except KeyboardInterrupt:
        sys.exit(130)


def visible(text: str) -> str:
    """Text that cannot move the cursor, change colours or reorder itself in a terminal."""
    return "".join(c if c.isprintable() else " " if c == "\t" else ascii(c)[1:-1] for c in text)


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
