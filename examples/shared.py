"""What `copy_loop` and `reliability` share: errors in one line, checked input files, and printing.

None of it is about Jev. If you copy one of those tools, copy this file with it. The recipes do not use it.
"""

import argparse
import io
import json
import os
import sys
import tomllib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn, TypeVar

import webencodings
from pydantic import BaseModel, ConfigDict, TypeAdapter, ValidationError

from typesafe_jev import JevError, Usage

if TYPE_CHECKING:
    from rich.text import Text

T = TypeVar("T")

# The styles of printed text, as rich names them.
GOOD = "green"
MILD = "yellow"
BAD = "red"
ASK = "magenta"
QUIET = "dim"


class InputError(Exception):
    """A mistake in what the user gave."""


class Parser(argparse.ArgumentParser):
    """The parser of `python -m examples.NAME`."""

    def __init__(self, name: str, description: str | None) -> None:
        layout = argparse.RawDescriptionHelpFormatter
        super().__init__(f"python -m examples.{name}", description=description, formatter_class=layout)
        self.add_argument("--json", action="store_true", help="print JSON in place of the report")

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}. See --help.")


def run(main: Callable[[], int | None]) -> NoReturn:
    """Call `main`, and exit with its code. An expected error is printed as one line, and gives code 2."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # A pipe may not be UTF-8.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        code = main()
        sys.stdout.flush()
    except BrokenPipeError:
        # The reader has gone, as after `| head`. Python flushes once more on exit, and would get the same
        # error, so the output is sent to the null device.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        code = 141
    except (InputError, JevError, OSError) as error:
        print_note(f"error: {error}")
        code = 2
    except KeyboardInterrupt:
        code = 130
    sys.exit(code or 0)


class Strict(BaseModel):
    """A part of an input file. A misspelt key is an error, not a silent default."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


def load(path: Path, kind: type[T], parse: Callable[[str], Any] = tomllib.loads) -> T:
    """Read a file, `parse` its text, and check that the result is a valid `kind`."""
    try:
        text, _ = webencodings.decode(path.read_bytes(), "utf-8", errors="strict")
        text = text.replace("\r\n", "\n").replace("\r", "\n")
        return TypeAdapter(kind).validate_python(parse(text))
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except ValidationError as error:
        raise InputError(f"{path}: {_main_problem(error)}") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: {error}") from None


def _main_problem(error: ValidationError) -> str:
    """One of Pydantic's errors as a line, such as "thresholds.cliche: unknown key"."""
    problems = error.errors()
    # A misspelt key gives two errors: one key is unknown, and one is missing. The unknown key is the cause.
    unknown_keys = [problem for problem in problems if problem["type"] == "extra_forbidden"]
    if unknown_keys:
        location = unknown_keys[0]["loc"]
        message = "unknown key"
    else:
        location = problems[0]["loc"]
        message = problems[0]["msg"].removeprefix("Value error, ")

    steps = []
    for step in location:
        if isinstance(step, int):
            step += 1  # People count the items of a list from 1.
        steps.append(str(step))
    where = ".".join(steps)
    return f"{where}: {message}" if where else message


def visible(text: str) -> str:
    """Escape the characters that could move a terminal's cursor, change its colours or reorder the text."""
    spaced = text.replace("\t", " ").replace("\xa0", " ")
    characters = []
    for character in spaced:
        if not character.isprintable():
            character = ascii(character)[1:-1]  # The escape sequence, without its quotes.
        characters.append(character)
    return "".join(characters)


def print_note(message: str) -> None:
    print(visible(message), file=sys.stderr)


def print_json(document: object) -> None:
    plain = TypeAdapter[Any](Any).dump_python(document, mode="json")  # This turns dataclasses into dicts.
    print(json.dumps(plain, indent=2))


# The functions below draw with rich. They wrap every string in a `Text`, so none is read as rich's markup.


def styled(text: str, style: str = "") -> "Text":
    from rich.text import Text

    return Text(visible(text), style)


def say(text: str = "", style: str = "") -> None:
    from rich.console import Console

    Console().print(styled(text, style))


def say_usage(usage: Usage) -> None:
    if usage.unreported:
        billed = "The cost is unknown, because some replies gave no token count."
    else:
        billed = f"Input tokens: {usage.input_tokens:,}. Cost: ${usage.cost:.4f}."
    say(f"Requests: {usage.requests:,}. {billed}", QUIET)


def table(headers: Sequence[str], rows: Iterable[Sequence["str | Text"]]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table

    columns = [Column(styled(name), overflow="fold") for name in headers]
    grid = Table(*columns, box=box.SIMPLE_HEAD, pad_edge=False)
    for row in rows:
        cells = []
        for cell in row:
            cells.append(styled(cell) if isinstance(cell, str) else cell)
        grid.add_row(*cells)
    if grid.rows:
        Console().print(grid)


@contextmanager
def progress_bar(title: str) -> Iterator[Callable[[int, int | None], None]]:
    """A callback for the SDK's `progress`. It draws on a terminal's standard error, and nowhere else."""
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True)
    console.quiet = not console.is_terminal
    with Progress(console=console, transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(title, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)
