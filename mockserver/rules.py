"""Rules: which questions they match, and what they do then."""

import difflib
import math
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from enum import Enum
from functools import cached_property
from typing import Any, TypeAlias

from . import faults
from .errors import MockError
from .faults import Fault
from .service.assets import strings
from .service.messages import compact, shortened
from .service.readings import draws, fingerprint
from .values import reading_for

Match: TypeAlias = str | re.Pattern[str] | Callable[[Any], object]

MAX_RULES = 10_000
_TYPES = ("noul", "choice", "score", "box")


class StateView:
    """A request's state, with its searchable text worked out once for all questions and rules."""

    def __init__(self, value: Any) -> None:
        self.value = value

    @cached_property
    def texts(self) -> list[str]:
        return _texts(self.value)


def _texts(value: Any) -> list[str]:
    """Each string as it was written, then the whole as JSON, which brings in keys and numbers."""
    return [value] if isinstance(value, str) else [] if value is None else [*strings(value), compact(value)]


@dataclass(slots=True)
class Asked:
    """One question of one request, as a rule's function sees it."""

    id: str
    type: str
    instructions: Any
    criteria: Any
    model: str
    _view: StateView = field(repr=False)

    @property
    def state(self) -> Any:
        """The request's state."""
        return self._view.value

    @property
    def text(self) -> str:
        """The instructions, as JSON if they are not text."""
        return "".join(_texts(self.instructions)[-1:])


def _is(wanted: Any, actual: Any) -> bool:
    if isinstance(wanted, re.Pattern):
        return isinstance(actual, str) and bool(wanted.search(actual))
    return bool(wanted(actual)) if callable(wanted) else bool(wanted == actual)


def _holds(wanted: Any, texts: Iterable[str]) -> bool:
    return any(wanted in text if isinstance(wanted, str) else wanted.search(text) for text in texts)


def _has_field(state: Any, path: str, wanted: Any) -> bool:
    for step in [path] if isinstance(state, dict) and path in state else path.split("."):
        try:
            state = state[int(step)] if isinstance(state, list) else state[step]
        except (LookupError, TypeError, ValueError):
            return False
    return _is(wanted, state)


def _state_matches(wanted: Any, asked: Asked) -> bool:
    if isinstance(wanted, Mapping):
        return all(_has_field(asked.state, path, value) for path, value in wanted.items())
    return bool(wanted(asked.state)) if callable(wanted) else _holds(wanted, asked._view.texts)


_TESTS: dict[str, Callable[[Any, Asked], object]] = {
    "question": lambda wanted, asked: _is(wanted, asked.id),
    "type": lambda wanted, asked: _is(wanted, asked.type),
    "model": lambda wanted, asked: _is(wanted, asked.model),
    "text": lambda wanted, asked: (
        wanted(asked.text) if callable(wanted) else _holds(wanted, _texts(asked.instructions))
    ),
    "state": _state_matches,
    "where": lambda wanted, asked: wanted(asked),
}


class Rule:
    """Conditions with an answer or a fault. `MockJev.when` starts one."""

    hits: int
    """How many times it has been applied."""

    def __init__(self, conditions: dict[str, Any], register: Callable[["Rule"], None]) -> None:
        self._conditions = {name: wanted for name, wanted in conditions.items() if wanted is not None}
        for name, wanted in self._conditions.items():
            kinds = (
                ()
                if name == "where"
                else (str, re.Pattern, Mapping)
                if name == "state"
                else (str, re.Pattern)
            )
            if not (callable(wanted) or isinstance(wanted, kinds)):
                raise MockError(f"{name} cannot be matched against {wanted!r}.")
        if isinstance(kind := conditions.get("type"), str) and kind not in _TYPES:
            raise MockError(f"type is one of {', '.join(_TYPES)}, not {kind!r}.")
        self._register = register
        self._values: tuple[Any, ...] = ()
        self._fault: Fault | None = None
        self._times: int | None = None
        self._chances = self.hits = 0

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
        fault: str,
        *,
        times: int | None = None,
        rate: float | None = None,
        seconds: float | None = None,
        retry_after: float | None = None,
    ) -> "Rule":
        """Disturb every request that holds a matching question.

        Args:
            fault: Its name, such as `"overloaded"` or `"latency"`.
            times: Only the next so many requests.
            rate: Only this share of them, picked by the seed.
            seconds: For `latency` and `stall`, the delay. For `drip`, the pause after every 10 bytes.
            retry_after: Seconds to ask for in the retry headers of an error.
        """
        if fault not in faults.NAMES:
            raise MockError(f"fail is one of {', '.join(faults.NAMES)}; not {fault!r}.")
        for name, value, top in (
            ("rate", rate, 1),
            ("seconds", seconds, 86_400),
            ("retry_after", retry_after, 86_400),
        ):
            if value is not None and (type(value) not in (int, float) or not 0 <= value <= top):
                raise MockError(f"{name} is a number from 0 to {top}, not {value!r}.")
        if seconds is not None and not faults.DELIVERY.get(fault):
            raise MockError(f"seconds goes with latency, stall or drip, not with {fault}.")
        if retry_after is not None and fault not in faults.EDGE | faults.REFUSALS:
            raise MockError(f"retry_after goes with an error status, not with {fault}.")
        return self._finished((), Fault(fault, rate, seconds, retry_after), times)

    def _finished(self, values: tuple[Any, ...], fault: Fault | None, times: int | None) -> "Rule":
        if times is not None and (type(times) is not int or times < 1):
            raise MockError(f"times is a whole number above 0, not {times!r}.")
        rule = Rule(self._conditions, self._register)
        rule._values, rule._fault, rule._times = values, fault, times
        self._register(rule)
        return rule

    def _unmet(self, asked: Asked) -> Iterable[str]:
        for name, wanted in self._conditions.items():
            if not self._guarded(_TESTS[name], wanted, asked):
                yield name

    def _matches(self, asked: Asked) -> bool:
        return not any(self._unmet(asked))

    def _guarded(self, function: Callable[..., Any], *arguments: object) -> Any:
        try:
            return function(*arguments)
        except Exception as error:
            raise MockError(f"A function in {self} raised {error!r}.") from error

    @property
    def _spent(self) -> bool:
        return self.hits >= (self._times or math.inf)

    def _reading(self, asked: Asked, question: dict[str, Any]) -> list[float]:
        value = self._values[min(self.hits, len(self._values) - 1)]
        value = self._guarded(value, asked) if callable(value) else value
        try:
            reading = reading_for(value, question)
        except MockError as error:
            raise MockError(f"{self} does not fit question {asked.id!r}. {error}.") from None
        self.hits += 1
        return reading

    def __repr__(self) -> str:
        def show(value: Any) -> str:
            return shortened(getattr(value, "__name__", None) or repr(value), 60)

        conditions = ", ".join(f"{name}={show(wanted)}" for name, wanted in self._conditions.items())
        action = (
            f"fail({self._fault.name!r}" if self._fault else f"answer({', '.join(map(show, self._values))}"
        )
        return f"when({conditions}).{action}{f', times={self._times}' if self._times else ''})"


class Script:
    """The rules of one mock, in order. The first that matches gives the answer."""

    def __init__(self) -> None:
        self.rules: list[Rule] = []

    def add(self, rule: Rule) -> None:
        """An answer replaces an earlier one with the same conditions, which would otherwise hide it."""
        for index, earlier in enumerate(self.rules):
            if (
                rule._values
                and earlier._values
                and not earlier._times
                and earlier._conditions == rule._conditions
            ):
                self.rules[index : index + 1] = [rule, earlier] if rule._times else [rule]
                return
        if len(self.rules) >= MAX_RULES:
            raise MockError(f"A mock takes at most {MAX_RULES:,} rules.")
        self.rules.append(rule)

    def reading(self, asked: Asked, question: dict[str, Any], *, strict: bool) -> list[float] | None:
        for rule in self.rules:
            if rule._values and not rule._spent and rule._matches(asked):
                return rule._reading(asked, question)
        if strict:
            raise MockError(
                f"No rule answers {asked.type} question {shortened(asked.id, 60)!r} in strict mode. "
                f"{self._nearest(asked)}"
            )
        return None

    def _nearest(self, asked: Asked) -> str:
        def distance(rule: Rule) -> tuple[int, float]:
            wanted = str(rule._conditions.get("question") or rule._conditions.get("text"))
            actual = asked.id if "question" in rule._conditions else asked.text
            return len(list(rule._unmet(asked))), -difflib.SequenceMatcher(
                None, wanted[:200], actual[:200]
            ).ratio()

        nearest = min((rule for rule in self.rules if rule._values), key=distance, default=None)
        if nearest is None:
            return "There are no answer rules."
        unmet = " and ".join(nearest._unmet(asked))
        return f"The nearest is {nearest}, {f'whose {unmet} did not match' if unmet else 'which is used up'}."

    def fault(
        self, names: Iterable[str], questions: Callable[[], list[Asked]], seed: int
    ) -> tuple[Fault, str] | None:
        """The first of these faults that fires, with the id of the question that set it off, if any did."""
        for index, rule in enumerate(self.rules):
            if not (fault := rule._fault) or fault.name not in names or rule._spent:
                continue
            needs_question = rule._conditions or fault.name in faults.MALFORMED
            culprit = (
                next((one.id for one in questions() if rule._matches(one)), None) if needs_question else ""
            )
            if culprit is None:
                continue
            rule._chances += 1
            if fault.rate is None or draws(fingerprint(seed, index, rule._chances), 1)[0] < fault.rate:
                rule.hits += 1
                return fault, culprit
        return None
