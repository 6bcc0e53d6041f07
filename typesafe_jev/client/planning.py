"""Working out what a batch would send and cost, and which of its requests the cache could answer."""

import threading
from collections.abc import Callable, Hashable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

from ..errors import InvalidRequestError, JevError
from ..limits import Limits
from ..split.long_item import fits, plainly_fits, planner_for, require_valid_rules
from ..split.merge import Merge, for_item, require_rules
from ..split.planner import spread
from ..split.protocol import Skipped
from ..split.results import Plan, PlannedRequest
from ..support.picking import NOTHING_TO_JUDGE, StateOf, UnusableItem
from ..tokens.request import count_payload
from ..wire.request import Decider, Payload, Questions, encode
from .cache import CacheBusy
from .flows.calls import cache_places_to_search, messages_for
from .flows.items import Items
from .flows.state import Call, ClientState, Queues
from .settings import Settings
from .signatures import ItemT, Source


def plan_many(
    states: Source[ItemT],
    questions: Questions | Decider[Any] | Callable[[ItemT], Questions],
    *,
    state: StateOf[ItemT] | None = None,
    key: Callable[[ItemT], Hashable] | None = None,
    split: bool = False,
    merge: Merge | None = None,
    limits: Limits | None = None,
) -> Plan[ItemT]:
    """Return the requests that `ask_many` would send, with their tokens and cost. It uses no network.

    Each request's `part` is its item. A row that is empty in all the columns that `state` names is listed in
    `skipped`.

    Args:
        states: The items, as for `ask_many`.
        questions: As for `ask_many`. With a `Policy`, each of its repeats is a request.
        state: As for `ask_many`.
        key: As for `ask_many`.
        split: Pass True to split an item that is over `limits` into several requests.
        merge: With `split`, the rules for merging the parts' answers.
        limits: With `split`, the size to keep each request within. Pass the client's `limits`.

    Raises:
        InvalidRequestError: An item cannot be sent, a key is repeated, or a question about a split item needs
            a rule that `merge` does not give.
        PolicyError: An item's state has other fields than the policy was made for.

    Example:
        ```python
        planned = plan_many(tickets, Triage, state=["subject", "body"])
        print(len(planned.requests), planned.tokens, planned.cost)
        ```
    """
    items = Items(states, questions, state, key)
    if not isinstance(items.iterator, Iterator):
        raise InvalidRequestError(
            "plan_many takes a plain iterable. Collect the items of an async one first."
        )
    require_valid_rules(merge, items.fixed_questions)
    split_limits = None
    if split:
        split_limits = limits or Limits()
    repeats = items.policy.repeats if items.policy else 1
    requests: list[PlannedRequest[Any]] = []
    parts: list[Any] = []
    skipped: list[Skipped] = []
    for position, item in enumerate(items.iterator):
        try:
            items.key(item, position)
            if items.is_empty(item):
                skipped.append(Skipped(f"Item {position}", NOTHING_TO_JUDGE))
                continue
            requests += _requests_for(item, items.payload(item), split_limits, merge) * repeats
        except UnusableItem as error:
            raise InvalidRequestError(str(error)) from None
        except JevError as error:
            error.args = (f"Item {position}: {error}",)
            raise
        parts.append(item)
    return Plan(requests=requests, parts=parts, skipped=tuple(skipped))


def _requests_for(
    item: object, payload: Payload, split_limits: Limits | None, merge: Merge | None
) -> list[PlannedRequest[Any]]:
    if not payload.encoded_questions.questions:
        return []
    if split_limits and not (plainly_fits(payload, split_limits) or fits(payload, split_limits)):
        parts = planner_for(payload, split_limits).parts(split_limits)
        asked = payload.encoded_questions
        require_rules(for_item(merge, asked.questions, asked.shape), [part.questions for part in parts])
        requests = []
        for part in parts:
            for request in spread(part, split_limits):
                requests.append(replace(request, part=item))
        return requests
    count = count_payload(payload)
    questions = payload.encoded_questions.questions
    whole = PlannedRequest(
        part=item, state=payload.state, questions=questions, tokens=count.total, longest=count.longest
    )
    return [whole]


def stored_in_cache(settings: Settings) -> Callable[[PlannedRequest[Any]], bool]:
    """A function that tells whether a client with these settings would answer a request from its cache."""
    client = ClientState(settings)
    call = Call(client, Queues(settings, threading.Event), "plan")
    call.choose_model(None)

    def is_stored(request: PlannedRequest[Any]) -> bool:
        cache = settings.cache
        payload = encode(request.state, client.encoder.encode(request.questions))
        places = cache_places_to_search(call, messages_for(call, payload))
        with suppress(CacheBusy):  # While another run writes, the price errs on the high side.
            return cache is not None and any(cache.get(place) for place in places)
        return False

    return is_stored
