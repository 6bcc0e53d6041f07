"""Labelling on a terminal, with one key for each row. Each label is on disk before the next row is shown."""

import argparse
import string
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from enum import Enum
from typing import Any

import click
from rich.console import Console

from ...evaluate import LabelError
from ...evaluate.choosing.pool import outcome_of
from ...evaluate.scoring.scale import Scale
from ...questions import Question
from ..shared.terminal import ASK, GOOD, QUIET, styled
from .prompts import as_text, instructions, meanings, scale_for_labels
from .sheet import Sheet

_CANNOT_TELL = "?"
# The keys for the options of a Choice or the levels of a Score. The keys u and q are commands.
_OUTCOME_KEYS = "123456789" + "".join(key for key in string.ascii_lowercase if key not in "uq")


def uses_keyboard(args: argparse.Namespace) -> bool:
    """False if the labels are to come through the sheet."""
    return sys.stdin.isatty() and sys.stdout.isatty() and not (args.sheet or args.json)


def label_rows(
    sheet: Sheet,
    next_question: Callable[[str | None], tuple[str, str] | None],
    progress: Callable[[], list[str]],
) -> None:
    """Show rows and save their labels, until the person stops or no more labels are wanted.

    Args:
        sheet: Where the labels are saved.
        next_question: Returns a row's key and a question's name, or None if no label is wanted. Its argument
            is the key of the row that was labelled or undone last. It must read the sheet again each time,
            because another terminal or a spreadsheet may have changed the file.
        progress: Returns the lines to show under the row.
    """
    prompts = {name: Prompt(question) for name, question in sheet.questions.items()}
    undo_stack: list[tuple[str, str]] = []
    last_key = None
    notices: list[str] = []
    with suppress(KeyboardInterrupt):
        while wanted := next_question(last_key):
            key, name = wanted
            prompts[name].show(key, sheet.states[key], [*progress(), *notices])
            notices = []
            reply = prompts[name].read()
            if reply is Command.QUIT:
                break
            if reply is Command.UNDO:
                if undo_stack:
                    last_key, last_name = undo_stack.pop()
                    sheet.take_back(last_key, last_name)
            elif sheet.set_label(key, name, reply):
                undo_stack.append(wanted)
                last_key = key
            else:
                notices = [f"Someone else gave row {key} another label meanwhile, and theirs stands."]
    sheet.restore_labels()
    print()


class Command(Enum):
    """What a person can do in place of giving a label. Each value is its key."""

    UNDO = "u"
    QUIT = "q"


class Prompt:
    """Shows a row with one question, and reads the person's reply."""

    def __init__(self, question: Question[Any]) -> None:
        self._question = question
        self._scale = scale_for_labels(question)
        self._labels = _labels_by_key(self._scale)

    def show(self, key: str, state: Mapping[str, Any], progress: Sequence[str]) -> None:
        console = Console()
        with console:  # The block is sent in one write, so that the screen does not flicker.
            console.clear()
            console.print(styled(f"Row {key}", "bold"))
            for field, value in state.items():
                console.print()
                console.print(styled(field, QUIET))
                for line in as_text(value).splitlines():
                    console.print(styled(line.expandtabs(4)))
            console.print()
            for line in progress:
                console.print(styled(line, GOOD if line.startswith("Accept") else QUIET))
            console.print()
            console.print(styled(instructions(self._question), ASK))
            for outcome, meaning in meanings(self._question).items():
                console.print(styled(f"  {outcome}: {meaning}"))
            choices = [f"[{pressed}] {label}" for pressed, label in self._labels.items()]
            if not choices:
                choices = [f"Type one of {', '.join(self._scale.titles)}, and press Enter."]
            console.print(styled("  ".join([*choices, "[?] cannot tell", "[u] undo", "[q] stop"])))

    def read(self) -> str | Command:
        """Wait for a label or a command. Anything else is ignored."""
        while True:
            try:
                typed = _read_key() if self._labels else input().strip()
            except EOFError:
                return Command.QUIT
            if typed in (Command.UNDO.value, Command.QUIT.value):
                return Command(typed)
            if typed in self._labels:
                return self._labels[typed]
            if typed == _CANNOT_TELL:
                return typed
            if not self._labels and _is_label(typed, self._scale):
                return typed


def _labels_by_key(scale: Scale) -> dict[str, str]:
    """The label that each key of the keyboard gives.

    It is empty if there are more options than keys. The person then types an option's name.
    """
    if scale.kind == "noul":
        return {"y": "yes", "n": "no"}
    if len(scale.labels) > len(_OUTCOME_KEYS):
        return {}
    return dict(zip(_OUTCOME_KEYS, scale.spellings_to_store, strict=False))


def _is_label(text: str, scale: Scale) -> bool:
    try:
        outcome_of(text, scale)
    except LabelError:
        return False
    return True


def _read_key() -> str:
    """Wait for a key. `click` discards keys that were pressed earlier, so none of them can label this row."""
    pressed = click.getchar()
    if not pressed:  # The terminal has closed.
        raise EOFError
    return pressed.lower()
