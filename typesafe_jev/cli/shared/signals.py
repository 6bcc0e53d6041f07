"""Treating SIGTERM and a closed terminal as Ctrl-C, so that a command saves its work before it ends."""

import os
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

_HANG_UP = getattr(signal, "SIGHUP", None)  # Windows has none.
_STDOUT_AND_STDERR = (1, 2)


class Terminated(KeyboardInterrupt):
    """A signal asked the command to stop.

    It is a `KeyboardInterrupt`, so that the code which saves work after Ctrl-C handles it too.
    """

    def __init__(self, signal_number: int) -> None:
        super().__init__()
        self.exit_code = 128 + signal_number  # This is how a shell reports a signal.


@contextmanager
def signals_as_interrupts() -> Iterator[None]:
    """Inside the block, the first SIGTERM or SIGHUP raises `Terminated`."""
    # `isatty` is false for a terminal that has closed, so it has to be asked before any signal comes.
    terminals = [descriptor for descriptor in _STDOUT_AND_STDERR if os.isatty(descriptor)]
    is_stopping = False

    def stop(signal_number: int, frame: FrameType | None) -> None:
        nonlocal is_stopping
        if signal_number == _HANG_UP:
            # Writing to the closed terminal would raise an error in the middle of saving.
            for descriptor in terminals:
                discard_writes_to(descriptor)
        # `timeout` and a closing shell send their signal twice. The second must not interrupt the saving.
        if not is_stopping:
            is_stopping = True
            raise Terminated(signal_number)

    handled = _signals_to_handle()
    for signal_number in handled:
        signal.signal(signal_number, stop)
    try:
        yield
    finally:
        for signal_number in handled:
            signal.signal(signal_number, signal.SIG_DFL)


def _signals_to_handle() -> list[int]:
    """The signals that would kill the process. One that is ignored, as under `nohup`, stays ignored."""
    if threading.current_thread() is not threading.main_thread():  # Only that thread may set a handler.
        return []
    known = [number for number in (signal.SIGTERM, _HANG_UP) if number is not None]
    return [number for number in known if signal.getsignal(number) == signal.SIG_DFL]


def discard_writes_to(descriptor: int) -> None:
    with open(os.devnull, "wb") as nowhere:
        os.dup2(nowhere.fileno(), descriptor)
