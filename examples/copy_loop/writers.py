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

_SECONDS = 600


def from_command(command: str, role: str = "writer") -> Callable[[str], str]:
    """The prompt goes to the command's standard input. No shell is involved."""
    try:
        words = _words(command)
    except ValueError as error:
        raise InputError(f"The {role}'s command cannot be read: {error}") from None
    # Looked up now, so that a misspelt analyst is refused before the loop is paid for.
    if not words or not (program := shutil.which(words[0])):
        raise InputError(f"The {role}'s command was not found: {command!r}")

    def ask(prompt: str) -> str:
        try:
            done = subprocess.run(
                [program, *words[1:]],
                input=prompt.encode(),
                stdout=subprocess.PIPE,
                timeout=_SECONDS,
                check=True,
            )
        except (subprocess.SubprocessError, OSError) as error:
            raise InputError(f"The {role} failed: {error}") from None
        return Text(done.stdout).text

    return ask


def _words(command: str) -> list[str]:
    # On Windows a backslash separates folders, and escapes nothing.
    lexer = shlex.shlex(command, posix=True)
    lexer.whitespace_split, lexer.commenters = True, ""
    lexer.escape = "" if sys.platform == "win32" else "\\"
    return list(lexer)


def from_folder(folder: Path) -> Writer:
    """The files in order of name, with 2 before 10."""
    paths = [path for path in folder.iterdir() if path.is_file() and not path.name.startswith(".")]
    if not paths:
        raise InputError(f"{folder} holds no drafts.")
    paths.sort(key=lambda path: re.sub(r"\d+", lambda digits: digits[0].zfill(9), path.name.lower()))
    drafts = (Text.read(path).text for path in paths)
    return lambda prompt: next(drafts, None)
