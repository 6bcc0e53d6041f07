"""When a fault begins and ends, and which runs of requests it affects. `Rule.fail` explains the arguments.

A schedule counts every request that its rule matches, even a request that another rule's fault then affects.
So the schedules of several rules do not shift each other, and together they can describe one bad day.

The clock starts at the first request that reaches the mock after the rule is added, whether or not the rule
matches that request. So rules that were added together share a start, and a program that is slow to start
uses up none of an outage. With `after`, the clock starts at the first matching request past that number.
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
        self._after = after
        self._after_seconds = after_seconds
        self._for_seconds = math.inf if for_seconds is None else for_seconds
        self._run_length = run_length
        self._rate = rate
        self._lock = threading.Lock()
        self.rewind()

    def rewind(self) -> None:
        self._matched_count = 0
        self._begins_at: float | None = None

    def fresh_copy(self) -> "Schedule":
        schedule = copy.copy(self)
        schedule._lock = threading.Lock()
        schedule.rewind()
        return schedule

    def is_due(self, matches: bool, seed_key: bytes) -> bool:
        """Count a request, and say whether the fault is due to affect it.

        Args:
            matches: Whether the request meets the rule's conditions.
            seed_key: Seeds the choice of runs.
        """
        with self._lock:
            now = time.monotonic()
            # The position is 0 for the first request that the fault may affect, and negative before it.
            position = self._matched_count - self._after
            if matches:
                self._matched_count += 1
            starts_the_clock = not self._after or (matches and position == 0)
            if self._begins_at is None and starts_the_clock:
                self._begins_at = now + self._after_seconds
            is_on = (
                self._begins_at is not None and self._begins_at <= now < self._begins_at + self._for_seconds
            )
        if not (matches and is_on):
            return False
        if self._run_length is None:
            return True
        # All the requests in a run share one draw, so the share of requests that fail is still the rate.
        run_number = position // self._run_length
        return draws(b"%b%d" % (seed_key, run_number), 1)[0] < self._rate
