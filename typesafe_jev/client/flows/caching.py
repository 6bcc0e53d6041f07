"""Asking through the cache, so that a request is paid for once.

Of identical requests under way, one *leads*: it looks in the cache, sends on a miss, and stores the answer.
The others wait and take its entry, whether or not it could be stored. If the leader fails or is cancelled,
one of them leads in its place.

Before a request is sent, an unusable cache is an error. Afterwards it is only reported, because the answer
has been paid for.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from ...answers import Response
from ...errors import CacheError
from ...wire.request import EncodedQuestions
from .. import clock
from ..admission.retry import jitter_source
from ..cache import Cache, CacheBusy, Entry
from ..events import logger
from .state import Call
from .steps import Flow, Step, Wait, Work
from .waiting import Condition, Deadline

_SECONDS_BETWEEN_TRIES = 0.05
_PATIENCE_FOR_STORING = 5.0  # An answer is not held back for longer than this by someone else's lock.


class CachePlace(NamedTuple):
    """Where the cache keeps one host's answer to a request."""

    key: bytes
    model: str
    """The model as it was asked for, which decides when the answer expires."""
    host: str


class SharedRequest:
    """The leader's request, as the identical ones that wait for it see it."""

    def __init__(self, ended: Condition) -> None:
        self.ended = ended
        self.entry: Entry | None = None
        self.host: str | None = None


def through_cache(
    call: Call,
    cache: Cache,
    places: Sequence[CachePlace],
    answerers_place: Callable[[], CachePlace],
    questions: EncodedQuestions,
    deadline: Deadline,
    send: Flow[Response[Any]],
    before_waiting: Iterable[Step] = (),
) -> Flow[Response[Any]]:
    """An answer is looked for at each place. A new one is stored at the place of the host that gave it.

    The steps of `before_waiting` are yielded once, as soon as it is known that there is no hit at hand.
    """
    before_waiting = iter(before_waiting)
    key = places[0].key
    under_way, own = call.queues.under_way, SharedRequest(Condition(call.queues.new_signal))
    try:
        while (leader := under_way.setdefault(key, own)) is not own:
            yield from before_waiting
            start = clock.now()
            yield from leader.ended.wait(0, deadline.remaining_in_queue())
            deadline.queued_since(start)
            if leader.entry:
                return replace(cache._response(leader.entry, questions), host=leader.host)
            if deadline.remaining() <= 0:
                raise deadline.error()

        for place in places:
            look = Work(partial(cache._get, place.key, place.model))
            if found := (yield from _when_free(look, deadline, deadline.seconds, before_waiting)):
                own.entry, own.host = found, place.host
                return replace(cache._response(found, questions), host=place.host)
        yield from before_waiting
        response = yield from send
        place, entry = answerers_place(), Entry.of(response)
        own.entry, own.host = entry, place.host
        try:
            store = Work(partial(cache._put, place.key, place.model, entry), even_if_cancelled=True)
            if earlier := (yield from _when_free(store, deadline, _PATIENCE_FOR_STORING)):
                stored, own.entry = cache._response(earlier, questions), earlier
                return replace(response, answers=stored.answers, model=stored.model)
        except CacheError as error:
            logger.warning("An answer was not stored in the cache. %s", error)
            call.new_emitter()("cache", error="CacheError", request_id=response.request_id)
        return response
    finally:
        if under_way.get(key) is own:
            del under_way[key]
            own.ended.announce()


def _when_free(
    use: Work, deadline: Deadline, patience: float, before_waiting: Iterable[Step] = ()
) -> Flow[Entry | None]:
    """Wait for another program's lock here and not in SQLite, where nothing could interrupt it."""
    give_up = clock.now() + patience
    while True:
        start = clock.now()
        try:
            result: Entry | None = yield use
        except CacheBusy as busy:
            wait = _SECONDS_BETWEEN_TRIES * jitter_source.random()
            if wait >= min(deadline.remaining(), give_up - clock.now()):
                raise CacheError(str(busy)) from None
            yield from before_waiting
            yield Wait(wait)
        else:
            deadline.queued_since(start)  # The client's own requests take turns at the file.
            return result
