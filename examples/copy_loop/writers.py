"""Where drafts come from. A writer takes a prompt, and gives a draft or None when it has no more."""

import re
import shlex
import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import TypeAlias

from typesafe_jev import Text
from typesafe_jev.console.command import InputError

Writer: TypeAlias = Callable[[str], str | None]

_SECONDS = 600


def from_command(command: str) -> Writer:
    """The prompt goes to the command's standard input. No shell is involved."""

    def write(prompt: str) -> str:
        try:
            done = subprocess.run(
                shlex.split(command),
                input=prompt.encode(),
                stdout=subprocess.PIPE,
                timeout=_SECONDS,
                check=True,
            )
        except (subprocess.SubprocessError, ValueError, IndexError) as error:
            raise InputError(f"The writer failed: {error}") from None
        return Text(done.stdout).text

    return write


def from_folder(folder: Path) -> Writer:
    """The files in order of name, with 2 before 10."""
    paths = [path for path in folder.iterdir() if path.is_file() and not path.name.startswith(".")]
    if not paths:
        raise InputError(f"{folder} holds no drafts.")
    paths.sort(key=lambda path: re.sub(r"\d+", lambda digits: digits[0].zfill(9), path.name.lower()))
    drafts = (Text.read(path).text for path in paths)
    return lambda prompt: next(drafts, None)
