"""Asking through the cache, so that a request is paid for once.

Of identical requests under way, one *leads*: it looks in the cache, sends on a miss, and stores the answer.
The others wait and take its entry, whether or not it could be stored. If the leader fails or is cancelled,
one of them leads in its place.

Before a request is sent, an unusable cache is an error. Afterwards it is only reported, because the answer
has been paid for.

An answer goes back only to where it came from: the same host, or the same mock. See `Ask.cache_place`.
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
from ..cache import Cache, CacheBusy
from ..cache_file import CachePlace, Entry
from ..events import logger
from .state import Call
from .steps import Flow, Step, Wait, Work
from .waiting import Condition, Deadline

_SECONDS_BETWEEN_TRIES = 0.05
_PATIENCE_FOR_STORING = 5.0  # An answer is not held back for longer than this by someone else's lock.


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
            look = Work(partial(cache._get, place))
            found = yield from _when_free(look, deadline, deadline.seconds, before_waiting)
            if found and not _is_from_before_a_move(call, place, found):
                own.entry = found
                own.host = place.host
                return replace(cache._response(found, questions), host=place.host)
        yield from before_waiting
        response = yield from send
        place = answerers_place()
        own.entry = Entry.of(response)
        own.host = place.host
        if not _may_be_stored(response, place):
            return response
        _remember_version(call, place, response.model)
        try:
            store = Work(partial(cache._put, place, own.entry), even_if_cancelled=True)
            if earlier := (yield from _when_free(store, deadline, _PATIENCE_FOR_STORING)):
                stored = cache._response(earlier, questions)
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


def past_cache(
    call: Call,
    cache: Cache,
    answerers_place: Callable[[], CachePlace],
    deadline: Deadline,
    send: Flow[Response[Any]],
) -> Flow[Response[Any]]:
    """A request that skips the cache. Its reply may still show that an alias has moved."""
    response = yield from send
    place = answerers_place()
    if _may_be_stored(response, place) and _remember_version(call, place, response.model):
        note = Work(partial(cache._note_version, place, response.model))
        try:
            yield from _when_free(note, deadline, patience=0)
        except CacheError as error:
            logger.warning("The version behind an alias was not stored in the cache. %s", error)
    return response


def _may_be_stored(response: Response[Any], place: CachePlace) -> bool:
    """False for a mock that is known only by its URL, where a real server may be listening tomorrow."""
    return place.is_mock or not response.mock


def _remember_version(call: Call, place: CachePlace, model: str) -> bool:
    """Note the version that an alias answered with. Return True if this client did not know it.

    The file has this too, for other clients. But the file may be locked or read-only.
    """
    version = version_named_in(model)
    versions = call.client.versions_by_alias_key
    if place.alias_key is None or version is None or versions.get(place.alias_key) == version:
        return False
    versions[place.alias_key] = version
    return True


def _is_from_before_a_move(call: Call, place: CachePlace, entry: Entry) -> bool:
    if place.alias_key is None:
        return False
    latest = call.client.versions_by_alias_key.get(place.alias_key)
    return latest is not None and version_named_in(entry.model) not in (None, latest)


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
