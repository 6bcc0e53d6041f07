"""`plan_many`: what a batch would send and cost."""

from collections.abc import Callable, Hashable, Iterator
from typing import Any

from ..errors import InvalidRequestError
from ..split.results import Plan, PlannedRequest
from ..tokens.request import count_payload
from ..wire.request import Questions
from .flows.items import Items, RepeatedKey
from .signatures import ItemT, Source


def plan_many(
    states: Source[ItemT],
    questions: Questions | Callable[[ItemT], Questions],
    *,
    state: Callable[[ItemT], object] | None = None,
    key: Callable[[ItemT], Hashable] | None = None,
) -> Plan[ItemT]:
    """The requests that `ask_many` would send, with their tokens and cost. It uses no network.

    An item that cannot be sent, or a repeated key, raises `InvalidRequestError`. Each request's `part` is
    its item.

    Example:
        ```python
        planned = plan_many(tickets, Triage, state=lambda ticket: ticket["body"])
        print(len(planned.requests), planned.tokens, planned.cost)
        ```
    """
    items = Items(states, questions, state, key)
    if not isinstance(items.iterator, Iterator):
        raise InvalidRequestError(
            "plan_many takes a plain iterable. Collect the items of an async one first."
        )
    requests: list[PlannedRequest[Any]] = []
    for position, item in enumerate(items.iterator):
        try:
            items.key(item, position)
            payload = items.payload(item)
        except RepeatedKey as error:
            raise InvalidRequestError(str(error)) from None
        except InvalidRequestError as error:
            error.args = (f"Item {position}: {error}",)
            raise
        count = count_payload(payload)
        requests.append(
            PlannedRequest(
                part=item,
                state=payload.state,
                questions=payload.encoded_questions.questions,
                tokens=count.total,
                longest=count.longest,
            )
        )
    return Plan(requests=requests, parts=[request.part for request in requests], skipped=())
