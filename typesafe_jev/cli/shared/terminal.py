"""What the tools' reports share. Nothing given to these functions is read as markup."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

from rich import box
from rich.console import Console
from rich.progress import Progress
from rich.table import Column, Table
from rich.text import Text

from ...answers import Usage
from ...support.wording import visible
from .stops import usage_line

GOOD, MILD, BAD, ASK, QUIET = "green", "yellow", "red", "magenta", "dim"


def styled(text: str, style: str = "") -> Text:
    return Text(visible(text), style)


def say(text: str = "", style: str = "") -> None:
    Console().print(styled(text, style))


def table(headers: Sequence[str], rows: Iterable[Sequence[str | Text]]) -> None:
    grid = Table(
        *(Column(styled(name), overflow="fold") for name in headers), box=box.SIMPLE_HEAD, pad_edge=False
    )
    for row in rows:
        grid.add_row(*(cell if isinstance(cell, Text) else styled(cell) for cell in row))
    if grid.rows:
        Console().print(grid)


def stacked(*lines: Text) -> Text:
    return Text("\n").join(lines)


def say_usage(usage: Usage) -> None:
    say(usage_line(usage), QUIET)


@contextmanager
def progress_bar(title: str, *, hidden: bool = False) -> Iterator[Callable[[int, int | None], None]]:
    """A callback for the SDK's `progress`. It draws on a terminal's standard error, and nowhere else."""
    console = Console(stderr=True)
    if hidden or not console.is_terminal:
        yield lambda done, total: None
        return
    with Progress(console=console, transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(title, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)
