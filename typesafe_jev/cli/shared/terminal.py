"""Printing reports on a terminal, with rich. Nothing that is given to these functions is read as markup."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial

from rich import box
from rich.console import Console
from rich.progress import Progress
from rich.table import Column, Table
from rich.text import Text

from ...answers import Usage
from ...support.wording import visible
from .progress_lines import ProgressLines
from .stops import usage_line

GOOD = "green"
MILD = "yellow"
BAD = "red"
ASK = "magenta"  # This is for whatever needs a person's attention.
QUIET = "dim"


def styled(text: str, style: str = "") -> Text:
    return Text(visible(text), style)


def say(text: str = "", style: str = "") -> None:
    Console().print(styled(text, style))


def table(headers: Sequence[str], rows: Iterable[Sequence[str | Text]]) -> None:
    """Print a table, unless it has no rows."""
    columns = [Column(styled(name), overflow="fold") for name in headers]
    grid = Table(*columns, box=box.SIMPLE_HEAD, pad_edge=False)
    for row in rows:
        cells = [cell if isinstance(cell, Text) else styled(cell) for cell in row]
        grid.add_row(*cells)
    if grid.rows:
        Console().print(grid)


def stacked(*lines: Text) -> Text:
    return Text("\n").join(lines)


def say_usage(usage: Usage) -> None:
    say(usage_line(usage), QUIET)


@contextmanager
def progress_bar(
    title: str, *, hidden: bool = False, lines: ProgressLines | None = None
) -> Iterator[Callable[[int, int | None], None]]:
    """Give a callback for the SDK's `progress`. It draws a bar on a terminal, and prints lines elsewhere.

    Args:
        title: What is being done, such as "Judging".
        hidden: Draw no bar, because other output is going to the terminal.
        lines: Prints the lines. If the steps of a run share one, many short steps count as one long run.
    """
    console = Console(stderr=True)
    # CI often sets FORCE_COLOR, which makes rich take a log for a terminal, so the stream is asked too.
    if not (console.is_interactive and console.file.isatty()):
        yield partial((lines or ProgressLines()).update, title)
        return
    if hidden:
        yield lambda done, total: None
        return
    with Progress(console=console, transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(title, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)
