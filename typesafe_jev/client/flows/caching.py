"""Asking through the cache, so that a request is paid for once.

When identical requests are under way together, the first of them is the *leader*. It looks in the cache,
sends the request on a miss, and stores the answer. The others wait and take the leader's answer, whether or
not it could be stored. If the leader fails or is cancelled, one of the others becomes the leader.

Before a request is sent, an unusable cache is an error. Afterwards it is only logged, because the answer has
been paid for.

A stored answer is used only for the host or the mock that gave it. See `Ask.cache_place`.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from ...answers import Response
from ...errors import CacheError
from ...wire.model_names import version_named_in
from ...wire.request import EncodedQuestions
from .. import clock
from ..admission.retry import jitter_source
from ..cache import CacheBusy, CacheStore
from ..cache_file import CachePlace, Entry
from ..events import logger
from .state import Call
from .steps import Flow, Step, Wait, Work
from .waiting import Condition, Deadline

_SECONDS_BETWEEN_TRIES = 0.05
_PATIENCE_FOR_STORING = 5.0  # An answer is not held back for longer than this by someone else's lock.


class SharedRequest:
    """Where a leader puts its answer, for the identical requests that are waiting for it."""

    def __init__(self, ended: Condition) -> None:
        self.ended = ended
        self.entry: Entry | None = None
        self.host: str | None = None


def through_cache(
    call: Call,
    cache: CacheStore,
    places: Sequence[CachePlace],
    answerers_place: Callable[[], CachePlace],
    questions: EncodedQuestions,
    deadline: Deadline,
    send: Flow[Response[Any]],
    before_waiting: Iterable[Step] = (),
) -> Flow[Response[Any]]:
    """Return a stored answer, or else run `send` and store its answer.

    Args:
        call: The call that the request belongs to.
        cache: The client's cache.
        places: Where to look for a stored answer, in order.
        answerers_place: Returns the place for the host that answered. It is called after `send` has ended.
        questions: What was asked. A stored answer holds only numbers, which the questions give names to.
        deadline: When the request must be over.
        send: The flow that sends the request.
        before_waiting: Steps to yield as soon as it is clear that the cache cannot answer at once.
    """
    # This is an iterator, so that only the first `yield from` yields the steps.
    before_waiting = iter(before_waiting)
    key = places[0].key
    under_way = call.queues.under_way
    own = SharedRequest(Condition(call.queues.new_signal))
    try:
        # Become the leader, or wait for the answer of the request that is.
        while (leader := under_way.setdefault(key, own)) is not own:
            yield from before_waiting
            start = clock.now()
            yield from leader.ended.wait(0, deadline.remaining_in_queue())
            deadline.queued_since(start)
            if leader.entry:
                return replace(cache.response_from(leader.entry, questions), host=leader.host)
            if deadline.remaining() <= 0:
                raise deadline.error()

        for place in places:
            lookup = Work(partial(cache.get, place))
            entry = yield from _when_free(lookup, deadline, deadline.seconds, before_waiting)
            if entry and not _is_from_before_a_move(call, place, entry):
                own.entry = entry
                own.host = place.host
                return replace(cache.response_from(entry, questions), host=place.host)

        yield from before_waiting
        response = yield from send
        place = answerers_place()
        own.entry = Entry.of(response)
        own.host = place.host
        if not _may_be_stored(response, place):
            return response
        _remember_version(call, place, response.model)
        try:
            store = Work(partial(cache.put, place, own.entry), even_if_cancelled=True)
            earlier = yield from _when_free(store, deadline, _PATIENCE_FOR_STORING)
            if earlier:
                # Another process stored an answer first. That answer wins, so that all callers get the same.
                stored = cache.response_from(earlier, questions)
                own.entry = earlier
                return replace(response, answers=stored.answers, model=stored.model, mock=stored.mock)
        except CacheError as error:
            logger.warning("An answer was not stored in the cache. %s", error)
            call.new_emitter()("cache", error="CacheError", request_id=response.request_id)
        return response
    finally:
        if under_way.get(key) is own:
            del under_way[key]
            own.ended.announce()


def bypassing_cache(
    call: Call,
    cache: CacheStore,
    answerers_place: Callable[[], CachePlace],
    deadline: Deadline,
    send: Flow[Response[Any]],
) -> Flow[Response[Any]]:
    """Send a request without the cache. If its reply shows that an alias has moved, tell the cache."""
    response = yield from send
    place = answerers_place()
    if _may_be_stored(response, place) and _remember_version(call, place, response.model):
        note = Work(partial(cache.note_version, place, response.model))
        try:
            yield from _when_free(note, deadline, patience=0)
        except CacheError as error:
            logger.warning("The version behind an alias was not stored in the cache. %s", error)
    return response


def _may_be_stored(response: Response[Any], place: CachePlace) -> bool:
    """Return False if a mock answered where the client expected a real host.

    The answer would be stored under that URL, where a real server may be listening tomorrow.
    """
    return place.is_mock or not response.mock


def _remember_version(call: Call, place: CachePlace, model: str) -> bool:
    """Record the version that an alias answered with. Return True if this client did not know it.

    The cache's file records the version too, for other clients. But the file may be locked or read-only, so
    the client also keeps it in memory.
    """
    version = version_named_in(model)
    versions = call.client.versions_by_alias_key
    if place.alias_key is None or version is None or versions.get(place.alias_key) == version:
        return False
    versions[place.alias_key] = version
    return True


def _is_from_before_a_move(call: Call, place: CachePlace, entry: Entry) -> bool:
    """Return True if the entry came from a version that the alias has since moved away from."""
    if place.alias_key is None:
        return False
    latest = call.client.versions_by_alias_key.get(place.alias_key)
    return latest is not None and version_named_in(entry.model) not in (None, latest)


def _when_free(
    use: Work, deadline: Deadline, patience: float, before_waiting: Iterable[Step] = ()
) -> Flow[Entry | None]:
    """Use the cache, trying again for up to `patience` seconds while another program has it locked.

    The waiting is done here because nothing could interrupt a wait inside SQLite.
    """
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
            # The client's own requests take turns at the file, so this time counts as queueing.
            deadline.queued_since(start)
            return result
