"""Asking with a policy in place of questions. `ask` and the batches both go through `Deciding`."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from ...answers import Repeated, Response, Usage
from ...errors import JevError, detailed, reworded
from ...wire.request import Decider
from . import repeats
from .state import Call
from .steps import Flow, Group, Start
from .waiting import Condition

# A policy refuses an answer from the wrong model. One such answer may be a stray. After this many in a row,
# the error becomes fatal, because the rest of a batch would be paid for in vain.
_MOST_REFUSALS_IN_A_ROW = 20


class Deciding:
    """One call's use of a policy. The constructor also chooses the call's model, which the policy names."""

    def __init__(self, call: Call, policy: Decider[Any], model: str | None) -> None:
        self._call = call
        self._policy = policy
        self._refusals_in_a_row = 0
        call.choose_model(policy.__model_to_ask__(model, call.settings.model), only_that_model=True)

    @property
    def repeats(self) -> int:
        """How many requests each state takes. Repeats must skip the cache, which holds only one answer."""
        return self._policy.repeats

    def keeping(self, keep: Callable[[Response[Any]], None]) -> Callable[[Response[Any]], None]:
        """Wrap `keep`, so that the answer it receives has the policy's decision.

        A request calls `keep` the moment it reads an answer. If the call is interrupted just then, the answer
        that the caller finds in `responses` has still been decided.
        """

        def decide_and_keep(response: Response[Any]) -> None:
            keep(self._policy.__decided_or_unsure__(response))

        if self.repeats > 1:
            return lambda _: None  # No decision can be made until all the repeats have been answered.
        return decide_and_keep

    def ask(
        self,
        requests: Sequence[Flow[Response[Any]]],
        keep: Callable[[Response[Any]], None] | None = None,
    ) -> Flow[Response[Any]]:
        """Run one state's requests, of which there is one for each repeat, and decide on their answers."""
        answered: Response[Any] | Repeated[Any]
        if len(requests) == 1:
            answered = yield from requests[0]
        else:
            responses = yield Group(self._together(requests))
            answered = repeats.summary(responses, self._policy.__questions_to_ask__)
        try:
            decided = self._policy.__decided__(answered)
        except JevError as refusal:
            if keep:
                keep(self._policy.__decided_or_unsure__(answered))
            self._refusals_in_a_row += 1
            if self._refusals_in_a_row >= _MOST_REFUSALS_IN_A_ROW:
                refusal.fatal = True
            raise
        self._refusals_in_a_row = 0
        return decided

    def _together(self, requests: Sequence[Flow[Response[Any]]]) -> Flow[list[Response[Any]]]:
        """Run the requests concurrently. If one fails, still wait for the others, which are billed."""
        changes = Condition(self._call.queues.new_signal)
        outcomes: dict[int, Response[Any] | BaseException] = {}

        def report(position: int, outcome: Response[Any] | BaseException) -> None:
            outcomes[position] = outcome
            changes.announce()

        for position, request in enumerate(requests):
            yield Start(request, partial(report, position))
        # Each request announces once, so the count is the number that have ended.
        while (seen := changes.count) < len(requests):
            yield from changes.wait(seen)

        in_order = [outcomes[position] for position in range(len(requests))]
        responses = [outcome for outcome in in_order if isinstance(outcome, Response)]
        failures = [outcome for outcome in in_order if isinstance(outcome, BaseException)]
        if failures:
            raise _failure_of_repeats(failures, responses)
        return responses


def _failure_of_repeats(failures: list[BaseException], responses: list[Response[Any]]) -> BaseException:
    """Return the most serious of the failures, with the answers that did arrive as its `responses`."""
    for failure in failures:
        if not isinstance(failure, JevError):  # It comes from the caller's code, such as a transport.
            return failure
    errors = [failure for failure in failures if isinstance(failure, JevError)]
    cause = max(errors, key=lambda error: error.fatal)
    if not responses:
        return cause
    usages = [response.usage for response in responses]
    usages += [error.usage for error in errors if error.usage]
    return detailed(reworded(cause, str(cause)), responses=responses, usage=sum(usages, Usage()))
