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

GOOD, MILD, BAD, ASK, QUIET = "green", "yellow", "red", "magenta", "dim"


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
    """Exit with `main`'s code, or with one line and code 2."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # A pipe may not be UTF-8.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        code = main()
        sys.stdout.flush()
    except BrokenPipeError:  # As after `| head`. Python's last flush would meet it again.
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
    """Read, parse and check a file."""
    try:
        text = webencodings.decode(path.read_bytes(), "utf-8", errors="strict")[0]
        return TypeAdapter(kind).validate_python(parse(text.replace("\r\n", "\n").replace("\r", "\n")))
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except ValidationError as error:
        # A misspelt key is also a missing one, and the misspelling is the cause.
        first = min(error.errors(), key=lambda entry: entry["type"] != "extra_forbidden")
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: {error}") from None
    problem = first["msg"].removeprefix("Value error, ")
    if first["type"] == "extra_forbidden":
        problem = "unknown key"
    where = ".".join(str(step + 1 if isinstance(step, int) else step) for step in first["loc"])
    raise InputError(f"{path}: {where}: {problem}" if where else f"{path}: {problem}")


def visible(text: str) -> str:
    """Text that cannot move the cursor, change colours or reorder itself."""
    spaced = text.replace("\t", " ").replace("\xa0", " ")
    return "".join(one if one.isprintable() else ascii(one)[1:-1] for one in spaced)


def print_note(message: str) -> None:
    print(visible(message), file=sys.stderr)


def print_json(document: object) -> None:
    print(json.dumps(TypeAdapter[Any](Any).dump_python(document, mode="json"), indent=2))


# The rest draws with rich. Nothing given to it is read as markup.


def styled(text: str, style: str = "") -> "Text":
    from rich.text import Text

    return Text(visible(text), style)


def say(text: str = "", style: str = "") -> None:
    from rich.console import Console

    Console().print(styled(text, style))


def say_usage(usage: Usage) -> None:
    billed = f"Input tokens: {usage.input_tokens:,}. Cost: ${usage.cost:.4f}."
    if usage.unreported:
        billed = "The cost is unknown, because some replies gave no token count."
    say(f"Requests: {usage.requests:,}. {billed}", QUIET)


def table(headers: Sequence[str], rows: Iterable[Sequence["str | Text"]]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table

    columns = [Column(styled(name), overflow="fold") for name in headers]
    grid = Table(*columns, box=box.SIMPLE_HEAD, pad_edge=False)
    for row in rows:
        grid.add_row(*(styled(cell) if isinstance(cell, str) else cell for cell in row))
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
