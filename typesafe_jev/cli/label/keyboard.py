"""Labelling on a terminal, with one key for each row. Each label is on disk before the next row is shown."""

import importlib
import json
import os
import string
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

from rich.console import Console

from ...evaluate import LabelError
from ...evaluate.pool import Pool, outcome_of
from ...evaluate.search import UNLABELLED
from ..shared.terminal import ASK, GOOD, QUIET, styled
from .sheet import Sheet

_UNDO, _QUIT, _CANNOT_TELL = "u", "q", "?"
_OUTCOME_KEYS = "123456789" + "".join(key for key in string.ascii_lowercase if key not in (_UNDO, _QUIT))


def label_rows(pool: Pool, sheet: Sheet, states: Mapping[str, Mapping[str, Any]], asked: str) -> None:
    """Go on until the person stops, or more labels could gain nothing."""
    labels = _labels_by_key(pool)
    given: list[str] = []
    with _key_presses(whole_lines=not labels) as presses, suppress(KeyboardInterrupt):
        while wanted := pool.wanted(1):
            key = str(wanted[0])
            _show(pool, key, states[key], asked, labels)
            pressed = next(presses, _QUIT)
            if pressed == _QUIT:
                return
            if pressed == _UNDO and given:
                undone = given.pop()
                sheet.set_label(undone, "")
                pool.set_labels({undone: UNLABELLED})
            elif pressed in (*labels, _CANNOT_TELL) or (not labels and _is_label(pool, pressed)):
                label = labels.get(pressed, pressed)
                sheet.set_label(key, label)
                pool.set_labels({key: outcome_of(label, pool.scale)})
                given.append(key)


def _labels_by_key(pool: Pool) -> dict[str, str]:
    """Empty if there are too many options for one key each. Their names are then typed."""
    scale = pool.scale
    if scale.kind == "noul":
        return {"y": "yes", "n": "no"}
    if len(scale.labels) > len(_OUTCOME_KEYS):
        return {}
    return dict(zip(_OUTCOME_KEYS, scale.spellings_to_store, strict=False))


def _is_label(pool: Pool, text: str) -> bool:
    try:
        outcome_of(text, pool.scale)
    except LabelError:
        return False
    return True


def _show(pool: Pool, key: str, state: Mapping[str, Any], asked: str, labels: Mapping[str, str]) -> None:
    console = Console()
    with console:  # One write, so that the screen does not flicker.
        console.clear()
        console.print(styled(f"Row {key}", "bold"))
        for field, value in state.items():
            text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
            console.print()
            console.print(styled(field, QUIET))
            for line in text.splitlines():
                console.print(styled(line.expandtabs(4)))
        console.print()
        for line in pool.report():
            console.print(styled(line, GOOD if line.startswith("Accept") else QUIET))
        console.print()
        console.print(styled(asked, ASK))
        choices = [f"[{pressed}] {label}" for pressed, label in labels.items()]
        choices = choices or [f"Type one of {', '.join(pool.scale.titles)}, and press Enter."]
        console.print(styled("  ".join([*choices, "[?] cannot tell", "[u] undo", "[q] stop"])))


@contextmanager
def _key_presses(*, whole_lines: bool) -> Iterator[Iterator[str]]:
    if whole_lines:
        yield map(str.strip, sys.stdin)
    elif sys.platform == "win32":
        yield _windows_keys()
    else:
        import termios
        import tty

        terminal = sys.stdin.fileno()
        earlier = termios.tcgetattr(terminal)
        try:
            tty.setcbreak(terminal, termios.TCSAFLUSH)  # What was typed during the judging is no label.
            yield _posix_keys(terminal)
        finally:
            termios.tcsetattr(terminal, termios.TCSAFLUSH, earlier)


def _posix_keys(terminal: int) -> Iterator[str]:
    while (typed := os.read(terminal, 64).decode(errors="replace")) not in ("", "\x04"):
        yield from typed.partition("\x1b")[0].lower()  # An arrow key's escape ends in a letter.


def _windows_keys() -> Iterator[str]:
    msvcrt = importlib.import_module("msvcrt")
    while (pressed := msvcrt.getwch()) != "\x03":
        if pressed in "\x00\xe0":  # An arrow or function key, whose second half looks like a letter.
            msvcrt.getwch()
        else:
            yield pressed.lower()
