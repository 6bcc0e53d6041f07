"""Where drafts come from. A writer takes a prompt, and gives a draft or None when it has no more."""

import re
import shlex
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TypeAlias

from examples.shared import InputError
from typesafe_jev import Text

Writer: TypeAlias = Callable[[str], str | None]

_TIMEOUT_SECONDS = 600


def from_command(command: str, role: str = "writer") -> Callable[[str], str]:
    """A function that runs the command, with no shell. It sends a prompt in, and returns what is printed."""
    try:
        words = _words(command)
    except ValueError as error:
        raise InputError(f"The {role}'s command cannot be read: {error}") from None
    # The program is looked up at once, so that a misspelt name is refused before the loop is paid for.
    program = shutil.which(words[0]) if words else None
    if not program:
        raise InputError(f"The {role}'s command was not found: {command!r}")

    def ask(prompt: str) -> str:
        try:
            done = subprocess.run(
                [program, *words[1:]],
                input=prompt.encode(),
                stdout=subprocess.PIPE,
                timeout=_TIMEOUT_SECONDS,
                check=True,
            )
        except (subprocess.SubprocessError, OSError) as error:
            raise InputError(f"The {role} failed: {error}") from None
        return Text(done.stdout).text

    return ask


def _words(command: str) -> list[str]:
    """Split a command into words, as a shell would."""
    lexer = shlex.shlex(command, posix=True)
    lexer.whitespace_split = True
    lexer.commenters = ""
    # On Windows a backslash separates folders, and escapes nothing.
    lexer.escape = "" if sys.platform == "win32" else "\\"
    return list(lexer)


def from_folder(folder: Path) -> Writer:
    """A writer that ignores its prompt, and gives the folder's files in order of name."""
    paths = [path for path in folder.iterdir() if path.is_file() and not path.name.startswith(".")]
    if not paths:
        raise InputError(f"{folder} holds no drafts.")
    paths.sort(key=_sortable_name)
    drafts = (Text.read(path).text for path in paths)
    return lambda prompt: next(drafts, None)


def _sortable_name(path: Path) -> str:
    """The name with its numbers padded with zeros, so that "draft2" sorts before "draft10"."""
    return re.sub(r"\d+", lambda digits: digits.group().zfill(9), path.name.lower())
