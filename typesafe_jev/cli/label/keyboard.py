"""Labelling on a terminal, with one key for each row. Each label is on disk before the next row is shown."""

import json
import os
import string
import sys
from collections.abc import Generator, Mapping
from contextlib import closing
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
    with closing(_keystrokes() if labels else _typed_lines()) as presses:
        try:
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
                elif (
                    pressed in labels or pressed == _CANNOT_TELL or (not labels and _is_label(pool, pressed))
                ):
                    label = labels.get(pressed, pressed)
                    sheet.set_label(key, label)
                    pool.set_labels({key: outcome_of(label, pool.scale)})
                    given.append(key)
        except KeyboardInterrupt:
            return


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
            console.print(styled(f"\n{field}", QUIET))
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


def _typed_lines() -> Generator[str, None, None]:
    for line in sys.stdin:
        yield line.strip()


def _keystrokes() -> Generator[str, None, None]:
    if sys.platform == "win32":
        import msvcrt

        while (pressed := msvcrt.getwch()) != "\x03":
            if pressed in "\x00\xe0":  # An arrow or function key, whose second half looks like a letter.
                msvcrt.getwch()
            else:
                yield pressed.lower()
    else:
        import termios
        import tty

        terminal = sys.stdin.fileno()
        earlier = termios.tcgetattr(terminal)
        try:
            tty.setcbreak(terminal, termios.TCSANOW)
            while (typed := os.read(terminal, 64).decode(errors="replace")) not in ("", "\x04"):
                yield from typed.partition("\x1b")[0].lower()  # An arrow key's escape ends in a letter.
        finally:
            termios.tcsetattr(terminal, termios.TCSAFLUSH, earlier)
