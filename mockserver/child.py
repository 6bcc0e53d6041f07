"""Running the user's command as a child process, and passing on to it the signals that `jev-mock` gets."""

import os
import shutil
import signal
import subprocess
from collections.abc import Callable, Mapping
from typing import Protocol

_FORWARDED_SIGNALS = ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGUSR1", "SIGUSR2", "SIGBREAK")
_KEYBOARD_SIGNALS = ("SIGINT", "SIGQUIT", "SIGBREAK")


class Child(Protocol):
    """A running command: a `subprocess.Popen`, or a command in a network namespace."""

    def send_signal(self, number: int, /) -> None: ...

    def wait(self) -> int: ...


def start_process(command: list[str], environment: Mapping[str, str]) -> Child:
    program = command[0]
    if os.name == "nt":  # Windows finds a script such as npm.cmd only by its full name.
        program = shutil.which(program) or program
    return subprocess.Popen([program, *command[1:]], env=environment)


def _terminal_signalled_child(number: int) -> bool:
    """Whether the child has had this signal already. A second Ctrl-C would cut its clean-up short."""
    if signal.Signals(number).name not in _KEYBOARD_SIGNALS:
        return False
    if os.name == "nt":
        return True
    # A terminal signals every process of its foreground group. Any standard stream may be that terminal.
    for descriptor in range(3):
        try:
            return os.tcgetpgrp(descriptor) == os.getpgrp()
        except OSError:
            continue
    return False


def run_child(
    command: list[str], environment: Mapping[str, str], start: Callable[[list[str], Mapping[str, str]], Child]
) -> int:
    """Run the command, and return its exit code as a shell would. Raises OSError if it cannot start."""
    child: Child | None = None
    early_signals: list[int] = []  # These arrived while the child was still starting.

    def pass_on(number: int, _: object) -> None:
        if child is None:
            early_signals.append(number)
        elif not _terminal_signalled_child(number):
            child.send_signal(number)

    numbers = [getattr(signal, name) for name in _FORWARDED_SIGNALS if hasattr(signal, name)]
    earlier_handlers = {}
    for number in numbers:
        # A signal that is being ignored, as under nohup, stays ignored, and the child inherits that.
        if signal.getsignal(number) != signal.SIG_IGN:
            earlier_handlers[number] = signal.signal(number, pass_on)
    try:
        child = start(command, environment)
        for number in early_signals:
            child.send_signal(signal.SIGTERM if os.name == "nt" else number)
        code = child.wait()
    finally:
        for number, handler in earlier_handlers.items():
            signal.signal(number, handler)
    # Python gives -N for a process that signal N ended, and a shell gives 128 + N.
    return code if code >= 0 else 128 - code
