"""Running the user's command, so that it ends when `jev-mock` is told to."""

import os
import shutil
import signal
import subprocess
from collections.abc import Callable, Mapping
from typing import Protocol

_PASSED_ON = ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGUSR1", "SIGUSR2", "SIGBREAK")
_FROM_KEYBOARD = ("SIGINT", "SIGQUIT", "SIGBREAK")


class Child(Protocol):
    def send_signal(self, number: int, /) -> None: ...

    def wait(self) -> int: ...


def start_process(command: list[str], environment: Mapping[str, str]) -> Child:
    # Windows finds scripts such as npm.cmd only by their full name.
    program = (shutil.which(command[0]) if os.name == "nt" else None) or command[0]
    return subprocess.Popen([program, *command[1:]], env=environment)


def _child_has_it_too(number: int) -> bool:
    """A terminal sends Ctrl-C to the child itself, and a second one would cut its clean-up short."""
    if signal.Signals(number).name not in _FROM_KEYBOARD:
        return False
    if os.name == "nt":
        return True
    for descriptor in range(3):
        try:
            return os.tcgetpgrp(descriptor) == os.getpgrp()
        except OSError:
            continue
    return False


def run_child(
    command: list[str], environment: Mapping[str, str], start: Callable[[list[str], Mapping[str, str]], Child]
) -> int:
    """The command's exit code, as a shell would give it. Raises OSError if it cannot start."""
    child: Child | None = None
    early: list[int] = []

    def pass_on(number: int, _: object) -> None:
        if child is None:
            early.append(number)
        elif not _child_has_it_too(number):
            child.send_signal(number)

    # A signal that is being ignored, as under nohup, stays ignored, and the child inherits that.
    numbers = [getattr(signal, name) for name in _PASSED_ON if hasattr(signal, name)]
    earlier = {n: signal.signal(n, pass_on) for n in numbers if signal.getsignal(n) != signal.SIG_IGN}
    try:
        child = start(command, environment)
        for number in early:
            child.send_signal(signal.SIGTERM if os.name == "nt" else number)
        code = child.wait()
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)
    return code if code >= 0 else 128 - code
