"""Asking the same request several times, and summing up the answers as a mean and a spread."""

from collections.abc import Sequence
from typing import Any

from ...answers import Repeated, Response, Usage, by_key
from ...errors import InvalidRequestError
from ...limits import require_number
from ...wire.request import Decider, Questions, collect, shaped
from .items import Items, is_function


def copies(state: object, questions: Questions, times: int) -> Items:
    """Return a batch's items for asking about one state `times` times."""
    if isinstance(questions, Decider):
        raise InvalidRequestError("A policy has its own number of repeats, so pass it to ask.")
    require_number("times", times, whole=True)
    if times < 2:
        raise InvalidRequestError("A spread needs at least 2 readings.")
    return Items([state] * times, questions)


def summary(responses: Sequence[Response[Any]], questions: Questions) -> Repeated[Any]:
    """Combine the responses to one request into the mean and the spread of each answer."""
    from ...split.merge import deviation, mean

    answer_sets = [by_key(response.answers) for response in responses]
    equal_weights = [1] * len(responses)
    means = {}
    spreads = {}
    for key in answer_sets[0]:
        readings = [answers[key] for answers in answer_sets]
        means[key] = mean(readings, equal_weights)
        spreads[key] = deviation(readings, means[key])

    shape = None
    if not is_function(questions):
        _, shape = collect(questions)
    return Repeated(
        answers=shaped(means, shape),
        usage=sum((response.usage for response in responses), Usage()),
        spread=spreads,
        responses=responses,
    )
