"""Several readings of one request, as their mean and spread."""

from collections.abc import Sequence
from typing import Any

from ...answers import Repeated, Response, Usage, by_key
from ...errors import InvalidRequestError
from ...limits import require_number
from ...wire.request import Decider, Questions, collect, shaped
from .items import Items


def copies(state: object, questions: Questions, times: int) -> Items:
    if isinstance(questions, Decider):
        raise InvalidRequestError("A policy has its own number of repeats, so pass it to ask.")
    require_number("times", times, whole=True)
    if times < 2:
        raise InvalidRequestError("A spread needs at least 2 readings.")
    return Items([state] * times, questions)


def summary(responses: Sequence[Response[Any]], questions: Questions) -> Repeated[Any]:
    from ...split.merge import deviation, mean

    plain = [by_key(one.answers) for one in responses]
    readings = {key: [answers[key] for answers in plain] for key in plain[0]}
    is_function = callable(questions) and not isinstance(questions, type)
    means = {key: mean(answers, [1] * len(responses)) for key, answers in readings.items()}
    return Repeated(
        answers=shaped(means, None if is_function else collect(questions)[1]),
        usage=sum((one.usage for one in responses), Usage()),
        spread={key: deviation(answers, means[key]) for key, answers in readings.items()},
        responses=responses,
    )
