"""Saying on standard error why a run is waiting.

The client logs a warning for some waits, such as for a host that is down. Each is printed as it comes, unless
it repeats the one before. Other waits cause no warning. For those, a thread watches the client's events, and
prints a note when requests are running and no answer has come for a while.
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
        self._failure: Event | None = None
        """The latest failed attempt, unless an answer has come since."""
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
        # If there is no fallback, a fatal error ends the run. The run's last line will then report the error,
        # so the warning would only say it twice.
        is_ending = not self.has_fallback and self._failure is not None and _is_fatal(self._failure)
        is_repeat = warning == self._last_warning  # A full cache, for one, warns again for every answer.
        if not is_repeat and not is_ending:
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
        answers_seen = 0
        quiet_since = time.monotonic()
        speak_after = _SECONDS_BEFORE_SPEAKING
        while not self._finished.wait(_SECONDS_BETWEEN_LOOKS):
            failure = self._failure
            # When the service asks the client to slow down, the run waits even though no request is running.
            is_held_back = failure is not None and failure.status in _SLOW_DOWN_STATUSES
            is_waiting = bool(self._open_calls) or is_held_back
            if self._answers != answers_seen or not is_waiting:
                answers_seen = self._answers
                quiet_since = time.monotonic()
                speak_after = _SECONDS_BEFORE_SPEAKING
            elif time.monotonic() - quiet_since >= speak_after:
                print_note(
                    f"Waiting: no answer for {speak_after:g} s. {_reason(failure)} "
                    f"The limit is {self._give_up_after:g} s (--give-up-after)."
                )
                speak_after += _SECONDS_BETWEEN_REMINDERS


def _is_fatal(failure: Event) -> bool:
    error_class = getattr(errors, failure.error or "", errors.JevError)  # An event has only the class's name.
    # The error for an unknown model is fatal, although its class, `InvalidRequestError`, usually is not.
    return error_class.fatal or error_class is errors.InvalidRequestError


def _reason(failure: Event | None) -> str:
    if failure is None:
        return "The service has not replied."
    if failure.status is None:
        return f"The last attempt gave {failure.error}."
    return f"The last attempt gave {failure.error} (HTTP {failure.status})."
