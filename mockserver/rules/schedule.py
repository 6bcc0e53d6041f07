"""When a fault begins and ends, and how it comes in runs.

A schedule counts every request that its rule matches, even one that another fault then strikes, so the
schedules of several rules describe one day. For the same reason they share a start: the clock runs from the
first request that reaches the mock once the rule is there, whichever provider that request is for. A slow
start-up therefore uses up none of an outage.
"""

import copy
import math
import threading
import time

from ..service.readings import draws


class Schedule:
    def __init__(
        self, after: int, after_seconds: float, for_seconds: float | None, run_length: int | None, rate: float
    ) -> None:
        self._after, self._after_seconds = after, after_seconds
        self._for_seconds = math.inf if for_seconds is None else for_seconds
        self._run_length, self._rate = run_length, rate
        self._lock = threading.Lock()
        self.rewind()

    def rewind(self) -> None:
        self._matched = 0
        self._begins: float | None = None

    def fresh_copy(self) -> "Schedule":
        schedule = copy.copy(self)
        schedule._lock = threading.Lock()
        schedule.rewind()
        return schedule

    def is_due(self, matches: bool, seed_key: bytes) -> bool:
        """Note that a request arrived, and say whether the fault is on for it."""
        with self._lock:
            now = time.monotonic()
            position = self._matched - self._after
            self._matched += matches
            is_first = matches and position == 0
            if self._begins is None and (is_first or not self._after):
                self._begins = now + self._after_seconds
            is_on = self._begins is not None and self._begins <= now < self._begins + self._for_seconds
        if not (matches and is_on):
            return False
        if self._run_length is None:
            return True
        # Neighbouring requests share one draw, so the share that fails is still the rate.
        run = position // self._run_length
        return draws(b"%b%d" % (seed_key, run), 1)[0] < self._rate
