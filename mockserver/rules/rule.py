"""One rule: its conditions, and the answer or fault that follows."""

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
from .conditions import TESTS, Asked, is_wanted, may_be_slow
from .faults import Fault
from .own_reply import OwnReply
from .schedule import Schedule
from .values import reading_for

_TYPES = ("noul", "choice", "score", "box")
_PROVIDERS = (*PROVIDERS, "other")
# What a condition may be besides a function, where that is not just a text or a regex.
_KINDS: dict[str, tuple[type, ...]] = {"where": (), "state": (str, re.Pattern, Mapping)}
MAX_SECONDS = 86_400
_numbers = itertools.count(1)  # For the whole process, so that an id from one mock means nothing to another.
_counting = threading.Lock()  # Held only to count a hit, never while a user's function runs.


class Rule:
    """Conditions with an answer or a fault. `MockJev.when` starts one.

    Example:
        ```python
        rule = mock.when(question="urgent", state="refund").answer(0.93)
        ...
        assert rule.hits == 1
        ```
    """

    hits: int
    """How many times it has been applied."""

    def __init__(self, conditions: dict[str, Any], register: Callable[["Rule"], None]) -> None:
        self._conditions = {name: wanted for name, wanted in conditions.items() if wanted is not None}
        for name, wanted in self._conditions.items():
            if not (callable(wanted) or isinstance(wanted, _KINDS.get(name, (str, re.Pattern)))):
                raise MockError(f"{name} cannot be matched against {wanted!r}.")
        if isinstance(kind := conditions.get("type"), str) and kind not in _TYPES:
            raise MockError(f"type is one of {', '.join(_TYPES)}, not {kind!r}.")
        if isinstance(provider := conditions.get("provider"), str):
            self._conditions["provider"] = provider.strip().lower()
            if self._conditions["provider"] not in _PROVIDERS:
                raise MockError(f"provider is one of {', '.join(_PROVIDERS)}, not {provider!r}.")
        self._register = register
        self._values: tuple[Any, ...] = ()
        self._fault: Fault | None = None
        self._times: int | None = None
        self._id = ""
        self._conditions_key: Hashable = None
        """Equal for two rules that have the same conditions."""
        self._may_be_slow = False
        self._entry: dict[str, Any] | None = None
        """The JSON or TOML that made it."""
        self._original: Rule | None = None
        """For an instance's copy of a rule, the server's own."""
        self._was_used = False
        """Unlike `hits`, this outlasts a reset by the control API, and counts a use in any instance."""
        self.hits = 0

    def answer(self, *values: Any, times: int | None = None) -> "Rule":
        """Answer matching questions. Several values are given in turn, and the last one repeats.

        Args:
            values: For a Noul, a probability or a bool. For a Choice, an option. For a Score, a level's
                number or text, or an expected score. For either, a distribution: a list, or a mapping whose
                missing outcomes share the rest. For a Box, a mapping of its edges. Or a function from
                `Asked` to any of these.
            times: Stop matching after this many questions.
        """
        for value in values or [None]:
            if not (callable(value) or isinstance(value, str | int | float | Enum | Mapping | list | tuple)):
                raise MockError(
                    f"answer takes a number, an option, a level or a distribution, not {value!r}."
                )
        return self._finished(values, None, times)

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
        """Disturb every request that holds a matching question.

        Args:
            fault: Its name, such as `"overloaded"` or `"latency"`.
            status: In place of a name, the status of a reply of your own.
            body: That reply's body. Text and bytes are sent as they are, and any other value as JSON.
            headers: That reply's headers.
            times: Only the next so many requests.
            rate: Only this share of them, picked by the seed.
            seconds: For `latency` and `stall`, the delay. For `drip`, the pause after every 10 bytes.
            retry_after: Seconds to ask for in the retry headers of an error.
            after: Begin once so many matching requests have arrived.
            after_seconds: Begin so long after the next request that reaches the mock.
            for_seconds: End so long after beginning.
            run_length: With `rate`, strike so many requests in a row each time.
        """
        own_reply = None
        if fault is None and status is not None:
            own_reply = _checked_reply(status, body, headers)
            fault = faults.OWN_REPLY
        elif fault is None or fault not in faults.NAMES:
            raise MockError(f"fail is one of {', '.join(faults.NAMES)}, or a status; not {fault!r}.")
        elif (status, body, headers) != (None, None, None):
            raise MockError("Give a fault's name, or a status with its body and headers, not both.")
        _check_number("rate", rate, 1)
        _check_number("seconds", seconds, MAX_SECONDS)
        _check_number("retry_after", retry_after, MAX_SECONDS)
        _check_number("after_seconds", after_seconds, MAX_SECONDS)
        _check_number("for_seconds", for_seconds, MAX_SECONDS)
        _check_count("after", after, 0)
        _check_count("run_length", run_length, 1)
        if seconds is not None and not faults.DELIVERY.get(fault):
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
        # With runs, the schedule picks the requests by their order of arrival, and not by their content.
        rate_by_content = None if run_length else rate
        return self._finished(
            (), Fault(fault, rate_by_content, seconds, retry_after, schedule, own_reply), times
        )

    def _finished(self, values: tuple[Any, ...], fault: Fault | None, times: int | None) -> "Rule":
        _check_count("times", times, 1)
        rule = Rule(self._conditions, self._register)
        rule._values, rule._fault, rule._times = values, fault, times
        rule._id = f"rule-{next(_numbers)}"
        rule._conditions_key = _hashable(self._conditions)
        rule._may_be_slow = any(map(may_be_slow, (*self._conditions.values(), *values)))
        self._register(rule)
        return rule

    def _fresh_copy(self) -> "Rule":
        """The same rule for an instance, with hits and a schedule of its own."""
        rule = object.__new__(Rule)  # Several times as fast as `copy.copy`, and a scenario may be large.
        vars(rule).update(vars(self))
        rule._original = self
        rule.hits = 0
        if self._fault and self._fault.schedule:
            rule._fault = replace(self._fault, schedule=self._fault.schedule.fresh_copy())
        return rule

    def _note_use(self) -> None:
        (self._original or self)._was_used = True

    def _covers_provider(self, provider: str) -> bool:
        wanted = self._conditions.get("provider", provider)
        return bool(self._guarded(is_wanted, wanted, provider))

    def _unmet(self, asked: Asked) -> Iterable[str]:
        for name, wanted in self._conditions.items():
            if not self._guarded(TESTS[name], wanted, asked):
                yield name

    def _matches(self, asked: Asked) -> bool:
        return not any(self._unmet(asked))

    def _guarded(self, function: Callable[..., Any], *arguments: object) -> Any:
        try:
            return function(*arguments)
        except MockError:
            raise
        except Exception as error:
            raise MockError(f"A function in {self} raised {error!r}.") from error

    @property
    def _spent(self) -> bool:
        return self.hits >= (self._times or math.inf)

    @property
    def _gives_answers(self) -> bool:
        """Whether a client may take what this rule sends for an answer, and keep it in its cache."""
        own_reply = self._fault and self._fault.own_reply
        return bool(self._values or (own_reply and own_reply.status < 300))

    def _rewind(self) -> None:
        self.hits = 0
        if self._fault and self._fault.schedule:
            self._fault.schedule.rewind()

    def _take_turn(self) -> int | None:
        """Count a hit, and give the number of earlier ones. None if another request took the last."""
        with _counting:
            if self._spent:
                return None
            self.hits += 1
            return self.hits - 1

    def _reading(self, asked: Asked, question: dict[str, Any]) -> list[float] | None:
        if (turn := self._take_turn()) is None:
            return None
        try:
            return self._fitted(self._values[min(turn, len(self._values) - 1)], asked, question)
        except MockError:
            with _counting:  # A rule that gave no answer was not applied.
                self.hits -= 1
            raise

    def _fitted(self, value: Any, asked: Asked, question: dict[str, Any]) -> list[float]:
        value = self._guarded(value, asked) if callable(value) else value
        try:
            return reading_for(value, question)
        except MockError as error:
            raise MockError(f"{self} does not fit question {asked.id!r}. {error}.") from None

    def _identity(self) -> Any:
        """Plain data that is equal for two rules only if they answer alike."""
        if self._fault:
            return os.urandom(16).hex()  # When a fault strikes may depend on the clock.
        return _comparable([self._conditions, self._values, self._times])

    def __repr__(self) -> str:
        def show(value: Any) -> str:
            return shortened(getattr(value, "__name__", None) or repr(value), 60)

        conditions = ", ".join(f"{name}={show(wanted)}" for name, wanted in self._conditions.items())
        if self._fault and self._fault.own_reply:
            method, arguments = "fail", f"status={self._fault.own_reply.status}"
        elif self._fault:
            method, arguments = "fail", repr(self._fault.name)
        else:
            method, arguments = "answer", ", ".join(map(show, self._values))
        if self._times:
            arguments += f", times={self._times}"
        return f"when({conditions}).{method}({arguments})"


def _checked_reply(status: int, body: Any, headers: Mapping[str, str] | None) -> OwnReply:
    given_headers = dict(headers) if isinstance(headers, Mapping) else headers
    try:
        return OwnReply.model_validate({"status": status, "body": body, "headers": given_headers})
    except ValidationError as error:
        raise MockError(first_mistake(error)) from None


def _hashable(value: Any) -> Hashable:
    """A value that can be a dict's key, and is equal for equal conditions."""
    if isinstance(value, Mapping):
        return frozenset((key, _hashable(item)) for key, item in value.items())
    if isinstance(value, list):
        return (list, *map(_hashable, value))
    try:
        hash(value)
    except TypeError:
        return (object, id(value))
    return (value,)


def _check_number(name: str, value: Any, most: float) -> None:
    if value is not None and (type(value) not in (int, float) or not 0 <= value <= most):
        raise MockError(f"{name} is a number from 0 to {most}, not {value!r}.")


def _check_count(name: str, value: Any, least: int) -> None:
    if value is not None and (type(value) is not int or value < least):
        raise MockError(f"{name} is a whole number of {least} or more, not {value!r}.")


def _comparable(value: Any) -> Any:
    """A function, or an object of the user's, cannot be compared, so it becomes a random text."""
    if isinstance(value, re.Pattern):
        return {"regex": [ascii(value.pattern), value.flags]}
    if isinstance(value, Enum):
        return {"member": [value.name, _comparable(value.value)]}
    if isinstance(value, Mapping):
        return {"mapping": [_comparable(item) for item in value.items()]}
    if isinstance(value, list | tuple):
        return {type(value).__name__: [_comparable(item) for item in value]}
    return ascii(value) if type(value) in (str, int, float, bool, type(None)) else os.urandom(16).hex()
