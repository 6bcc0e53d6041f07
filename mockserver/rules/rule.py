"""One rule: its conditions, and the answer or the fault that follows when they are met.

A rule is written in two steps. `mock.when(...)` gives a `Rule`, which holds conditions and does nothing yet.
Its `answer` or `fail` then makes a `ScriptedRule`, and adds that to the mock.

`Rule` has only what users may rely on. `ScriptedRule` adds what the rest of the mock needs to apply a rule.
"""

import itertools
import math
import os
import re
import threading
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import replace
from enum import Enum
from typing import Any

from pydantic import ValidationError

from ..errors import MockError, first_mistake
from ..providers.table import PROVIDERS
from ..service.messages import shortened
from . import faults
from .conditions import CONDITION_TESTS, Asked, may_be_slow, value_matches
from .faults import Fault
from .own_reply import OwnReply
from .schedule import Schedule
from .values import reading_for

MAX_SECONDS = 86_400
_QUESTION_TYPES = ("noul", "choice", "score", "box")
_PROVIDER_NAMES = (*PROVIDERS, "other")
# Any condition may be a function. Most may also be a text or a regex, and these two are the exceptions.
_CONDITION_TYPES: dict[str, tuple[type, ...]] = {"where": (), "state": (str, re.Pattern, Mapping)}
_ANSWER_TYPES = (str, int, float, Enum, Mapping, list, tuple)
# Rules are numbered across the whole process, so that an id from one mock means nothing to another.
_rule_numbers = itertools.count(1)
# This lock is held only to count a hit, and never while a user's function runs.
_hits_lock = threading.Lock()


class Rule:
    """Conditions, with the answer or the fault that the mock gives when they are met.

    `MockJev.when` starts a rule, and `answer` or `fail` finishes it and adds it to the mock.

    Example:
        ```python
        rule = mock.when(question="urgent", state="refund").answer(0.93)
        ...
        assert rule.hits == 1
        ```
    """

    hits: int
    """How many questions the rule has answered or, for a fault, how many requests it has affected."""

    def __init__(self, conditions: dict[str, Any], register: Callable[["ScriptedRule"], None]) -> None:
        self._conditions = _checked_conditions(conditions)
        self._register = register
        self.hits = 0

    def answer(self, *values: Any, times: int | None = None) -> "Rule":
        """Give this answer to each question that meets the conditions.

        What a value may be depends on the type of the question:

        - **Noul**: a probability, or a bool. `True` is 0.98, and `False` is 0.02.
        - **Choice**: an option, as its name or its enum member. It gets a probability of 0.9, and the other
          options share the rest evenly.
        - **Score**: a level, as its text or its number, counted from 0. A number such as 1.25 is divided
          between the two levels around it.
        - **Choice or Score**: a distribution. A list has one probability for each option or level. A mapping,
          such as `{"billing": 0.6}`, may leave some out, and those share the rest evenly.
        - **Box**: a mapping of `top`, `bottom`, `left` and `right`, each from 0 to 1. It may also have
          `confidence`, which is 0.9 by default.
        - **Any type**: a function that takes an `Asked` and returns one of the values above.

        A value that does not fit its question makes that request fail with status 400.

        A new answer replaces an earlier answer that has the same conditions. With `times`, it does so only
        until it is used up.

        Args:
            values: One or more answers. With several, each matching question gets the next, and the last
                answer is repeated from then on.
            times: How many questions to answer before the rule stops matching. By default there is no limit.

        Returns:
            The finished rule, whose `hits` a test can check.

        Raises:
            MockError: A value could fit no question, or the mock is recording or replaying.

        Example:
            ```python
            mock.when(question="team").answer("billing")
            mock.when(question="urgent").answer(0.2, 0.9)  # The first time 0.2, and then always 0.9.
            ```
        """
        for value in values or [None]:  # Giving no value is the same mistake as giving None.
            if not (callable(value) or isinstance(value, _ANSWER_TYPES)):
                raise MockError(
                    f"answer takes a number, an option, a level or a distribution, not {value!r}."
                )
        return self._finish(values=values, fault=None, times=times)

    def fail(
        self,
        fault: str | None = None,
        *,
        status: int | None = None,
        body: Any = None,
        headers: Mapping[str, str] | None = None,
        times: int | None = None,
        rate: float | None = None,
        seconds: float | None = None,
        retry_after: float | None = None,
        after: int | None = None,
        after_seconds: float | None = None,
        for_seconds: float | None = None,
        run_length: int | None = None,
    ) -> "Rule":
        """Make each request that has a matching question go wrong.

        Either name a fault, or give the `status` of a reply of your own. These are the names:

        - **Errors from the service**: `rate_limited` (429), `overloaded` (529), `model_unavailable` (503),
          `out_of_credit` (402), `bad_key` (401), `too_large` (400) and `server_error` (500). On a gateway's
          route, the error takes that gateway's own form.
        - **Errors on the way to the service**: `firewall` (403), `region_blocked` (451), `bad_gateway` (502),
          `no_healthy_upstream` (503) and `connection_refused`.
        - **Slow replies**: `latency` and `stall` delay the reply, and `drip` sends it 10 bytes at a time.
        - **Broken connections**: `reset` ends the connection before the reply, and `cut` ends it halfway
          through the body.
        - **Bad replies with status 200**: `missing_answer`, `wrong_type`, `out_of_range` and `refusal` spoil
          the answer to the first matching question. `web_page` sends HTML in place of the answers.

        Args:
            fault: The name of the fault.
            status: The HTTP status of your own reply, from 200 to 599. Give it in place of `fault`.
            body: The body of your own reply. Text and bytes are sent as they are, and any other value is
                sent as JSON. By default the body is empty.
            headers: The headers of your own reply.
            times: How many requests to affect before the rule stops. By default there is no limit. Each
                retry by a client counts as a request.
            rate: The share of the matching requests to affect, from 0 to 1. The seed and each request's
                content decide which, so the same requests fail in every run. A retry gets a new chance.
            seconds: For `latency`, the delay, which is 1 second by default. For `stall`, the delay, which is
                an hour by default. For `drip`, the pause after every 10 bytes, which is 0.3 by default.
            retry_after: How many seconds an error's `Retry-After` headers tell the client to wait. By default
                only `rate_limited` has these headers, and it asks for 0.1 seconds.
            after: How many matching requests to let through before the fault begins.
            after_seconds: How long to wait before the fault begins. The time is counted from the next
                request that reaches the mock. Give this or `after`, but not both.
            for_seconds: How long the fault lasts once it has begun. By default it does not end.
            run_length: How many requests in a row to affect each time, so that failures come in bursts. It
                needs `rate`, which is still the overall share. Requests are then picked by their order of
                arrival.

        Returns:
            The finished rule, whose `hits` a test can check.

        Raises:
            MockError: The name is unknown, a number is out of range, or two arguments do not go together.

        Example:
            ```python
            mock.when().fail("overloaded", times=2)
            mock.when(provider="typesafe").fail("out_of_credit", after=100, for_seconds=60)
            mock.when().fail(status=504, body="Gateway Timeout", rate=0.1)
            ```
        """
        own_reply = None
        if fault is None and status is not None:
            own_reply = _checked_reply(status, body, headers)
            fault = faults.OWN_REPLY
        elif fault is None or fault not in faults.NAMES:
            raise MockError(f"fail is one of {', '.join(faults.NAMES)}, or a status; not {fault!r}.")
        elif (status, body, headers) != (None, None, None):
            raise MockError("Give a fault's name, or a status with its body and headers, not both.")

        _check_number("rate", rate, maximum=1)
        _check_number("seconds", seconds, maximum=MAX_SECONDS)
        _check_number("retry_after", retry_after, maximum=MAX_SECONDS)
        _check_number("after_seconds", after_seconds, maximum=MAX_SECONDS)
        _check_number("for_seconds", for_seconds, maximum=MAX_SECONDS)
        _check_count("after", after, minimum=0)
        _check_count("run_length", run_length, minimum=1)
        if seconds is not None and fault not in faults.DEFAULT_SECONDS:
            raise MockError(
                f"seconds goes with latency, stall or drip, not with {fault}. To end it, give for_seconds."
            )
        if retry_after is not None and fault not in faults.WITH_STATUS:
            raise MockError(f"retry_after goes with an error status, not with {fault}.")
        if after is not None and after_seconds is not None:
            raise MockError("Give after or after_seconds, not both.")
        if run_length is not None and rate is None:
            raise MockError("run_length goes with rate. For a single run, give after and times.")

        schedule = None
        if after or after_seconds or for_seconds is not None or run_length:
            schedule = Schedule(after or 0, after_seconds or 0, for_seconds, run_length, rate or 0)
        # With `run_length`, it is the schedule that applies the rate, by the requests' order of arrival.
        rate_by_content = None if run_length else rate
        planned_fault = Fault(fault, rate_by_content, seconds, retry_after, schedule, own_reply)
        return self._finish(values=(), fault=planned_fault, times=times)

    def _finish(self, values: tuple[Any, ...], fault: Fault | None, times: int | None) -> "Rule":
        # The result is a new object, so that one `when(...)` can be finished more than once.
        _check_count("times", times, minimum=1)
        rule = ScriptedRule(self._conditions, self._register, values, fault, times)
        self._register(rule)
        return rule

    def __repr__(self) -> str:
        conditions = ", ".join(f"{name}={_show(wanted)}" for name, wanted in self._conditions.items())
        return f"when({conditions})"


class ScriptedRule(Rule):
    """A finished rule. An answer rule has `values`, and a fault rule has a `fault`."""

    def __init__(
        self,
        conditions: dict[str, Any],
        register: Callable[["ScriptedRule"], None],
        values: tuple[Any, ...],
        fault: Fault | None,
        times: int | None,
    ) -> None:
        super().__init__(conditions, register)
        self.id = f"rule-{next(_rule_numbers)}"
        self.conditions = self._conditions
        self.values = values
        self.fault = fault
        self.times = times
        self.conditions_key = _hashable(conditions)
        """This is equal for two rules that have the same conditions."""
        self.may_be_slow = any(map(may_be_slow, (*conditions.values(), *values)))
        self.entry: dict[str, Any] | None = None
        """The JSON or TOML that the rule was read from. It is None for a rule written in Python."""
        self.was_used = False
        """Unlike `hits`, this outlasts a reset by the control API, and counts a use in any instance."""
        self._original: ScriptedRule | None = None
        """If this is an instance's copy of a rule, the server's own rule."""

    def fresh_copy(self) -> "ScriptedRule":
        """The same rule for an instance, with hits and a schedule of its own."""
        # This is several times as fast as `copy.copy`, and each instance copies every rule of the scenario.
        rule = object.__new__(ScriptedRule)
        vars(rule).update(vars(self))
        rule._original = self
        rule.hits = 0
        if self.fault and self.fault.schedule:
            rule.fault = replace(self.fault, schedule=self.fault.schedule.fresh_copy())
        return rule

    def rewind(self) -> None:
        """Start again, as if no request had arrived."""
        self.hits = 0
        if self.fault and self.fault.schedule:
            self.fault.schedule.rewind()

    def note_use(self) -> None:
        (self._original or self).was_used = True

    def covers_provider(self, provider: str) -> bool:
        wanted = self.conditions.get("provider", provider)
        return bool(self._call_user_code(value_matches, wanted, provider))

    def unmet_conditions(self, asked: Asked) -> Iterable[str]:
        for name, wanted in self.conditions.items():
            if not self._call_user_code(CONDITION_TESTS[name], wanted, asked):
                yield name

    def matches(self, asked: Asked) -> bool:
        return not any(self.unmet_conditions(asked))

    def _call_user_code(self, function: Callable[..., Any], *arguments: object) -> Any:
        """Call a function that may run the user's own, and blame this rule for any exception."""
        try:
            return function(*arguments)
        except MockError:
            raise
        except Exception as error:
            raise MockError(f"A function in {self} raised {error!r}.") from error

    @property
    def is_used_up(self) -> bool:
        return self.hits >= (self.times or math.inf)

    @property
    def gives_answers(self) -> bool:
        """Whether a client may take what this rule sends for an answer, and keep it in its cache."""
        own_reply = self.fault and self.fault.own_reply
        return bool(self.values or (own_reply and own_reply.status < 300))

    def take_turn(self) -> int | None:
        """Count a hit, and return the number of earlier hits.

        Returns None if another thread's request has just used the rule up.
        """
        with _hits_lock:
            if self.is_used_up:
                return None
            self.hits += 1
            return self.hits - 1

    def next_reading(self, asked: Asked, question: dict[str, Any]) -> list[float] | None:
        """The rule's next value, as a reading for this question. Returns None if the rule is used up."""
        turn = self.take_turn()
        if turn is None:
            return None
        value = self.values[min(turn, len(self.values) - 1)]
        try:
            return self._fit_to_question(value, asked, question)
        except MockError:
            with _hits_lock:  # A rule that gave no answer was not applied.
                self.hits -= 1
            raise

    def _fit_to_question(self, value: Any, asked: Asked, question: dict[str, Any]) -> list[float]:
        if callable(value):
            value = self._call_user_code(value, asked)
        try:
            return reading_for(value, question)
        except MockError as error:
            raise MockError(f"{self} does not fit question {asked.id!r}. {error}.") from None

    def identity(self) -> Any:
        """Plain data that is equal for two rules only if they answer alike. The cache's scope uses it."""
        if self.fault:
            return os.urandom(16).hex()  # Whether a fault applies may depend on the clock.
        return _comparable([self.conditions, self.values, self.times])

    def __repr__(self) -> str:
        if self.fault is None:
            arguments = ", ".join(map(_show, self.values))
        elif self.fault.own_reply:
            arguments = f"status={self.fault.own_reply.status}"
        else:
            arguments = repr(self.fault.name)
        if self.times:
            arguments += f", times={self.times}"
        method = "fail" if self.fault else "answer"
        return f"{super().__repr__()}.{method}({arguments})"


def _show(value: Any) -> str:
    """A short text for a condition or an answer. A function is shown by its name."""
    return shortened(getattr(value, "__name__", None) or repr(value), 60)


def _checked_conditions(given: dict[str, Any]) -> dict[str, Any]:
    """The conditions that are not None, with a provider's name in lower case."""
    conditions = {name: wanted for name, wanted in given.items() if wanted is not None}
    for name, wanted in conditions.items():
        allowed_types = _CONDITION_TYPES.get(name, (str, re.Pattern))
        if not (callable(wanted) or isinstance(wanted, allowed_types)):
            raise MockError(f"{name} cannot be matched against {wanted!r}.")
    question_type = conditions.get("type")
    if isinstance(question_type, str) and question_type not in _QUESTION_TYPES:
        raise MockError(f"type is one of {', '.join(_QUESTION_TYPES)}, not {question_type!r}.")
    provider = conditions.get("provider")
    if isinstance(provider, str):
        conditions["provider"] = provider.strip().lower()
        if conditions["provider"] not in _PROVIDER_NAMES:
            raise MockError(f"provider is one of {', '.join(_PROVIDER_NAMES)}, not {provider!r}.")
    return conditions


def _checked_reply(status: int, body: Any, headers: Mapping[str, str] | None) -> OwnReply:
    if isinstance(headers, Mapping):
        headers = dict(headers)  # The model is strict, and takes no other kind of mapping.
    try:
        return OwnReply.model_validate({"status": status, "body": body, "headers": headers})
    except ValidationError as error:
        raise MockError(first_mistake(error)) from None


def _check_number(name: str, value: Any, maximum: float) -> None:
    # The type is compared exactly, because a bool is an int too.
    if value is not None and (type(value) not in (int, float) or not 0 <= value <= maximum):
        raise MockError(f"{name} is a number from 0 to {maximum}, not {value!r}.")


def _check_count(name: str, value: Any, minimum: int) -> None:
    if value is not None and (type(value) is not int or value < minimum):
        raise MockError(f"{name} is a whole number of {minimum} or more, not {value!r}.")


def _hashable(value: Any) -> Hashable:
    """A value that can be a dict's key, and is equal for equal conditions."""
    if isinstance(value, Mapping):
        return frozenset((key, _hashable(item)) for key, item in value.items())
    if isinstance(value, list):
        return (list, *map(_hashable, value))
    try:
        hash(value)
    except TypeError:  # Such an object counts as equal only to itself.
        return (object, id(value))
    return (value,)


def _comparable(value: Any) -> Any:
    """A value as plain data that is the same in every process."""
    if isinstance(value, re.Pattern):
        return {"regex": [ascii(value.pattern), value.flags]}
    if isinstance(value, Enum):
        return {"member": [value.name, _comparable(value.value)]}
    if isinstance(value, Mapping):
        return {"mapping": [_comparable(item) for item in value.items()]}
    if isinstance(value, list | tuple):
        return {type(value).__name__: [_comparable(item) for item in value]}
    if type(value) in (str, int, float, bool, type(None)):
        return ascii(value)
    # Nothing tells whether two functions, or two objects of the user's, behave alike. So none equals another.
    return os.urandom(16).hex()
