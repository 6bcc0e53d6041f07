"""Racing a slow attempt against one copy of it.

The race runs in a `Group`, so whichever attempt is still under way when it ends is broken off.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import TypeVar

from .. import clock
from ..admission.retry import is_about_host
from .attempts import Attempt
from .state import Call
from .steps import Flow, Start
from .waiting import Condition, Deadline

T = TypeVar("T")

_SECONDS_BETWEEN_LOOKS = 0.05  # A copy that may not go now may be allowed soon.


def race(
    call: Call, first: Attempt[T], deadline: Deadline, copy_of: Callable[[Attempt[T]], Attempt[T] | None]
) -> Flow[list[Attempt[T]]]:
    """The attempts that were made, once one is answered or none is left worth waiting for."""
    changes = Condition(call.queues.new_signal)
    ended: dict[Attempt[T], BaseException | None] = {}

    def report(attempt: Attempt[T], crash: BaseException | None) -> None:
        ended[attempt] = crash
        changes.announce()

    call.client.hedges.earn()
    delay = first.host.latencies.hedge_delay(deadline.remaining())
    attempts = [first]
    yield Start(first.run(), partial(report, first))
    while True:
        seen = changes.count
        if _is_over(attempts, ended.copy()):
            return attempts
        wait = math.inf
        if len(attempts) == 1:
            wait = _seconds_until_slow(first, delay)
            if wait <= 0 and (copy := copy_of(first)):
                attempts.append(copy)
                yield Start(copy.run(), partial(report, copy))
        yield from changes.wait(seen, wait if wait > 0 else _SECONDS_BETWEEN_LOOKS)


def _is_over(attempts: list[Attempt[T]], ended: dict[Attempt[T], BaseException | None]) -> bool:
    if any(attempt.result is not None for attempt in ended):
        return True
    for crash in ended.values():
        if crash is not None:
            raise crash
    first = attempts[0]
    was_sent_and_ended = first in ended and first.sent_at is not None
    if was_sent_and_ended and first.error is not None and not is_about_host(first.error):
        return True  # The copy would meet the same refusal.
    return len(ended) == len(attempts)


def _seconds_until_slow(attempt: Attempt[T], delay: float) -> float:
    if attempt.sent_at is not None:
        return attempt.sent_at + delay - clock.now()
    # Time in our own queue does not count as slow, unless the host has closed and its slots hold stalls.
    if not attempt.host.health.available and not attempt.insists:
        return 0.0
    return delay
