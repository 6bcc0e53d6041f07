"""Saying why a run waits, on standard error.

The client's warnings, such as a host that is down, are printed as they come, each once. A thread speaks when
requests are open and no answer has come for a while, which covers the waits that raise no warning.
"""

import logging
import threading
import time
from typing import Self

from ... import errors
from ...client.events import Event, logger
from .advice import with_flags
from .stops import print_note

_SECONDS_BEFORE_SPEAKING = 5.0
_SECONDS_BETWEEN_REMINDERS = 30.0
_SECONDS_BETWEEN_LOOKS = 0.25
_SLOW_DOWN_STATUSES = (429, 503, 529)


class WaitReporter(logging.Handler):
    """Give `on_event` to the client, and use the client inside this object's `with` block."""

    def __init__(self, give_up_after: float) -> None:
        super().__init__(logging.WARNING)
        self.has_fallback = False
        self._give_up_after = give_up_after
        self._open_calls: set[int] = set()
        self._answers = 0
        self._failure: Event | None = None  # The latest, unless an answer has come since.
        self._last_warning = ""
        self._finished = threading.Event()
        self._watcher = threading.Thread(target=self._watch, daemon=True)

    def __enter__(self) -> Self:
        logger.addHandler(self)
        self._watcher.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._finished.set()
        self._watcher.join()
        logger.removeHandler(self)

    def emit(self, record: logging.LogRecord) -> None:
        warning = record.getMessage()
        for argument in record.args or ():
            if isinstance(argument, errors.JevError):
                warning = warning.replace(str(argument), with_flags(argument))
        # With no other host, such an error ends the run, whose last line will say the same.
        is_ending = not self.has_fallback and self._failure is not None and _is_fatal(self._failure)
        if warning != self._last_warning and not is_ending:  # A full cache warns of every answer.
            print_note(warning)
        self._last_warning = warning

    def on_event(self, event: Event) -> None:
        if event.kind in ("attempt", "retry"):
            self._open_calls.add(event.call)
        elif event.kind == "response":
            self._open_calls.discard(event.call)
            if event.error:
                self._failure = event
            else:
                self._failure = None
                self._answers += 1

    def _watch(self) -> None:
        answers, quiet_since, speak_after = 0, time.monotonic(), _SECONDS_BEFORE_SPEAKING
        while not self._finished.wait(_SECONDS_BETWEEN_LOOKS):
            failure = self._failure
            # After such a refusal the client holds requests back, so none need be open.
            is_held_back = failure is not None and failure.status in _SLOW_DOWN_STATUSES
            if self._answers != answers or not (self._open_calls or is_held_back):
                answers, quiet_since, speak_after = self._answers, time.monotonic(), _SECONDS_BEFORE_SPEAKING
            elif time.monotonic() - quiet_since >= speak_after:
                print_note(
                    f"Waiting: no answer for {speak_after:g} s. {_reason(failure)} "
                    f"The limit is {self._give_up_after:g} s (--give-up-after)."
                )
                speak_after += _SECONDS_BETWEEN_REMINDERS


def _is_fatal(failure: Event) -> bool:
    kind = getattr(errors, failure.error or "", errors.JevError)
    return kind.fatal or kind is errors.InvalidRequestError  # An unknown model raises this class.


def _reason(failure: Event | None) -> str:
    if failure is None:
        return "The service has not replied."
    if failure.status is None:
        return f"The last attempt gave {failure.error}."
    return f"The last attempt gave {failure.error} (HTTP {failure.status})."
