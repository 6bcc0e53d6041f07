"""Batches with `split=True`. An item is sent whole if it fits, and otherwise becomes a split of its own."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from ...answers import Response, Usage
from ...errors import IncompleteError, JevError, TooLargeError, detailed, reworded
from ...split.long_item import fits, plainly_fits, planner_for, require_valid_rules
from ...split.merge import Merge, for_item
from ...split.results import SplitResult
from ...split.run import SplitRun
from ...wire.request import EncodedQuestions, Payload, shaped
from .splits import Parts
from .state import Call
from .steps import Flow, Group, Step, Work

# Every item under way may be long, and on the blocking client each of its requests takes a thread.
_PARTS_AT_ONCE = 8


class LongItems:
    def __init__(
        self,
        call: Call,
        seconds: float,
        cached: bool,
        merge: Merge | None,
        fixed_questions: EncodedQuestions | None,
    ) -> None:
        require_valid_rules(merge, fixed_questions)
        self._merge = merge
        self._call = call
        self._seconds = seconds
        self._cached = cached
        self._limits = call.hosts[0].settings.limits(call.model)

    def ask(
        self,
        whole: Flow[Response[Any]],
        payload: Payload,
        keep: Callable[[Response[Any]], None],
        before_waiting: Iterable[Step],
    ) -> Flow[Response[Any]]:
        """Get one item answered, whole or in parts.

        `whole` is the flow that would send the item without `split`. If that flow runs, it yields the steps
        of `before_waiting` itself.
        """
        if not payload.encoded_questions.questions:  # Nothing is sent, so the state may be of any length.
            return (yield from whole)
        billed = Usage()
        # The first check is quick. The second counts every token, so it runs off the event loop.
        if plainly_fits(payload, self._limits) or (yield Work(partial(fits, payload, self._limits))):
            try:
                return (yield from whole)
            except TooLargeError as refusal:  # The server has a lower limit than we know of.
                billed = refusal.usage or billed
        else:
            yield from before_waiting
        result = yield from self._in_parts(payload)
        response = _as_one_response(result, payload, billed)
        keep(response)
        return response

    def _in_parts(self, payload: Payload) -> Flow[SplitResult[Any, Any]]:
        def plan() -> SplitRun:
            asked = payload.encoded_questions
            merge = for_item(self._merge, asked.questions, asked.shape)
            return SplitRun(planner_for(payload, self._limits), self._limits, merge, allow_partial=False)

        width = min(_PARTS_AT_ONCE, self._call.settings.batch_width)
        parts = Parts(self._call, plan, self._seconds, width=width, cached=self._cached)
        try:
            result: SplitResult[Any, Any] = yield Group(parts.run())
        except IncompleteError as error:
            raise _error_for_item(error) from error.__cause__
        return result


def _error_for_item(error: IncompleteError) -> JevError:
    """Return the error for an item of which a part failed.

    It has the same class as it would have without `split`. The parts that were answered are in its `result`.
    """
    cause = error.__cause__
    assert isinstance(cause, JevError)
    failed = reworded(cause, str(cause))
    return detailed(failed, result=error.result, usage=error.usage)


def _as_one_response(result: SplitResult[Any, Any], payload: Payload, billed: Usage) -> Response[Any]:
    responses: list[Response[Any]] = []
    for part in result.parts:
        responses.extend(part.responses)
    hosts = dict.fromkeys(response.host for response in responses if response.host)
    return Response(
        answers=shaped(result.answers, payload.encoded_questions.shape),
        usage=result.usage + billed,
        # If several models answered, the joined name matches none, and so a policy refuses the response.
        model=", ".join(result.models),
        cached=all(response.cached for response in responses),
        host=", ".join(hosts) or None,
        mock=result.mock,
    )
