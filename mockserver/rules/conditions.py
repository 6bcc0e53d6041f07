"""What a rule can look at in a question, and how each of its conditions is tested.

Throughout, `wanted` is the value that the user gave for a condition: a text, a regex or a function, or for
the state also a mapping of fields.

There are two tables of tests. `CONDITION_TESTS` decides whether a rule applies. `NEAR_MATCH_TESTS` forgives a
typo, and serves only to tell the user that a rule which never applied looks misspelt.
"""

import re
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from typing import TYPE_CHECKING, Any, TypeAlias

from typesafe_jev.support.locks import fork_safe_property

from ..errors import MockError
from ..service.assets import strings
from ..service.messages import compact, shortened
from .spelling import contains_with_typo, is_typo_for

if TYPE_CHECKING:
    import regex

Match: TypeAlias = str | re.Pattern[str] | Callable[[Any], object]

_SEARCH_SECONDS = 2
_FLAGS = ("ASCII", "IGNORECASE", "MULTILINE", "DOTALL", "VERBOSE")
# This finds each escape, and each brace that does not start a count such as `{2,5}`.
_ESCAPE_OR_BRACE = re.compile(r"\\N\{|\\.|\{(?!\d*,?\d*\})", re.DOTALL)


class StateView:
    """A request's state, with its searchable text worked out once for all questions and rules."""

    def __init__(self, value: Any) -> None:
        self.value = value

    @fork_safe_property
    def texts(self) -> list[str]:
        return _searchable_texts(self.value)


def _searchable_texts(value: Any) -> list[str]:
    """The texts that a condition searches: each string in the value, and last the whole value as JSON.

    The JSON lets a condition find keys and numbers. The strings let it find text that JSON would escape.
    """
    if value is None:
        return []
    if isinstance(value, str):
        return [value]
    return [*strings(value), compact(value)]


@dataclass(slots=True)
class Asked:
    """One question of one request, as a rule's function sees it.

    Example:
        ```python
        mock.when(question="urgent").answer(lambda asked: 0.9 if "down" in asked.state else 0.1)
        ```
    """

    id: str
    """The question's id, which is its key in the request's questions."""
    type: str
    """The question's type: `"noul"`, `"choice"`, `"score"` or `"box"`."""
    instructions: Any
    """The instructions as they were sent, or None if the question has none."""
    criteria: Any
    """A Choice's options, a Score's levels or a Noul's criteria, as they were sent. It may be None."""
    model: str
    """The model, as the request named it."""
    _view: StateView = field(repr=False)
    _provider: str = field(default="typesafe", repr=False)

    @property
    def state(self) -> Any:
        """The request's state."""
        return self._view.value

    @property
    def text(self) -> str:
        """The instructions as text. Structured instructions are given as JSON."""
        texts = _searchable_texts(self.instructions)
        return texts[-1] if texts else ""


def asked_from_wire(
    question_id: str, fields: Mapping[str, Any], model: str, view: StateView, provider: str
) -> Asked:
    """Make an `Asked` from a question's JSON, and from the details of the request that it came in."""
    return Asked(
        question_id, fields["type"], fields.get("instructions"), fields.get("criteria"), model, view, provider
    )


@lru_cache(maxsize=1024)
def _interruptible(pattern: re.Pattern[str]) -> "regex.Pattern[str]":
    """The same pattern for the `regex` package, whose searches let other threads run and take a timeout."""
    import regex

    # To `re`, a brace that starts no count is plain text. To `regex` it may be syntax, so it is escaped.
    source = _ESCAPE_OR_BRACE.sub(lambda match: r"\{" if match[0] == "{" else match[0], pattern.pattern)
    flags = 0
    for name in _FLAGS:  # The two packages give some flags different numbers.
        if pattern.flags & getattr(re, name):
            flags |= getattr(regex, name)
    return regex.compile(source, flags)


def _regex_finds(pattern: re.Pattern[str], text: str) -> bool:
    search = _interruptible(pattern).search
    # Releasing the GIL costs far more than most searches take, so a short first try keeps it.
    with suppress(TimeoutError):
        return bool(search(text, concurrent=False, timeout=0.01))
    try:
        return bool(search(text, concurrent=True, timeout=_SEARCH_SECONDS))
    except TimeoutError:
        raise MockError(
            f"The regex {shortened(pattern.pattern, 60)!r} searched for over {_SEARCH_SECONDS} s. "
            "It backtracks too much: take out a repeat that is inside another."
        ) from None


def may_be_slow(wanted: Any) -> bool:
    """Whether a condition or an answer runs the user's code or regex."""
    if isinstance(wanted, Mapping):
        return any(map(may_be_slow, wanted.values()))
    return callable(wanted) or isinstance(wanted, re.Pattern)


def runs_a_function(wanted: Any) -> bool:
    """Whether a condition runs the user's code."""
    if isinstance(wanted, Mapping):
        return any(map(callable, wanted.values()))
    return callable(wanted)


def value_matches(wanted: Any, actual: Any) -> bool:
    if isinstance(wanted, re.Pattern):
        return isinstance(actual, str) and _regex_finds(wanted, actual)
    if callable(wanted):
        return bool(wanted(actual))
    return bool(wanted == actual)


def _any_text_contains(wanted: Any, texts: Iterable[str]) -> bool:
    if isinstance(wanted, str):
        return any(wanted in text for text in texts)
    return any(_regex_finds(wanted, text) for text in texts)


def _has_field(state: Any, path: str, wanted: Any) -> bool:
    """Whether the field at a dotted path, such as `ticket.tags.0`, exists and matches."""
    is_one_key = isinstance(state, dict) and path in state  # A key may itself hold dots.
    steps = [path] if is_one_key else path.split(".")
    value = state
    for step in steps:
        try:
            value = value[int(step)] if isinstance(value, list) else value[step]
        except (LookupError, TypeError, ValueError):
            return False
    return value_matches(wanted, value)


def _state_matches(wanted: Any, asked: Asked) -> bool:
    if isinstance(wanted, Mapping):
        return all(_has_field(asked.state, path, value) for path, value in wanted.items())
    if callable(wanted):
        return bool(wanted(asked.state))
    return _any_text_contains(wanted, asked._view.texts)


def _text_matches(wanted: Any, asked: Asked) -> object:
    if callable(wanted):
        return wanted(asked.text)
    return _any_text_contains(wanted, _searchable_texts(asked.instructions))


CONDITION_TESTS: dict[str, Callable[[Any, Asked], object]] = {
    "question": lambda wanted, asked: value_matches(wanted, asked.id),
    "type": lambda wanted, asked: value_matches(wanted, asked.type),
    "model": lambda wanted, asked: value_matches(wanted, asked.model),
    "provider": lambda wanted, asked: value_matches(wanted, asked._provider),
    "text": _text_matches,
    "state": _state_matches,
    "where": lambda wanted, asked: wanted(asked),
}


def _nearly_equals(wanted: Any, actual: Any) -> bool:
    return isinstance(wanted, str) and isinstance(actual, str) and is_typo_for(wanted, actual)


def _any_text_nearly_contains(wanted: Any, texts: Iterable[str]) -> bool:
    return isinstance(wanted, str) and any(contains_with_typo(wanted, text) for text in texts)


def _nearly_has_field(value: Any, steps: list[str], wanted: Any) -> bool:
    """Like `_has_field`, but each step of the path, and the value at its end, may have a typo."""
    if not steps:
        return _nearly_equals(wanted, value) or value_matches(wanted, value)
    if not isinstance(value, dict | list):
        return False
    members = value.items() if isinstance(value, dict) else enumerate(value)
    return any(
        _nearly_equals(steps[0], str(key)) and _nearly_has_field(member, steps[1:], wanted)
        for key, member in members
    )


def _state_nearly_matches(wanted: Any, asked: Asked) -> bool:
    if isinstance(wanted, Mapping):
        return all(_nearly_has_field(asked.state, path.split("."), value) for path, value in wanted.items())
    return _any_text_nearly_contains(wanted, asked._view.texts)


# Only these conditions can be misspelt. A wrong `type` or `provider` is refused when the rule is made.
NEAR_MATCH_TESTS: dict[str, Callable[[Any, Asked], bool]] = {
    "question": lambda wanted, asked: _nearly_equals(wanted, asked.id),
    "model": lambda wanted, asked: _nearly_equals(wanted, asked.model),
    "text": lambda wanted, asked: _any_text_nearly_contains(wanted, _searchable_texts(asked.instructions)),
    "state": _state_nearly_matches,
}
