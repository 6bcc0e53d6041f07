"""What a rule can look at in a question, and how each condition is tested."""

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
from .spelling import holds_with_a_slip, is_slip_for

if TYPE_CHECKING:
    import regex

Match: TypeAlias = str | re.Pattern[str] | Callable[[Any], object]

_SEARCH_SECONDS = 2
_FLAGS = ("ASCII", "IGNORECASE", "MULTILINE", "DOTALL", "VERBOSE")
# An escape, or a brace that starts no count. To `re` the latter is text, and to `regex` it may be syntax.
_ESCAPE_OR_BRACE = re.compile(r"\\N\{|\\.|\{(?!\d*,?\d*\})", re.DOTALL)


class StateView:
    """A request's state, with its searchable text worked out once for all questions and rules."""

    def __init__(self, value: Any) -> None:
        self.value = value

    @fork_safe_property
    def texts(self) -> list[str]:
        return _texts(self.value)


def _texts(value: Any) -> list[str]:
    """Each string as it was written, then the whole as JSON, which brings in keys and numbers."""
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
    type: str
    instructions: Any
    criteria: Any
    model: str
    _view: StateView = field(repr=False)
    _provider: str = field(default="typesafe", repr=False)

    @classmethod
    def _from_wire(
        cls, name: str, fields: Mapping[str, Any], model: str, view: StateView, provider: str
    ) -> "Asked":
        return cls(
            name, fields["type"], fields.get("instructions"), fields.get("criteria"), model, view, provider
        )

    @property
    def state(self) -> Any:
        """The request's state."""
        return self._view.value

    @property
    def text(self) -> str:
        """The instructions, as JSON if they are not text."""
        return "".join(_texts(self.instructions)[-1:])


@lru_cache(maxsize=1024)
def _interruptible(pattern: re.Pattern[str]) -> "regex.Pattern[str]":
    """The same pattern for `regex`, whose searches let other threads run and can be given a time limit."""
    import regex

    source = _ESCAPE_OR_BRACE.sub(lambda found: r"\{" if found[0] == "{" else found[0], pattern.pattern)
    return regex.compile(
        source, sum(getattr(regex, name) for name in _FLAGS if pattern.flags & getattr(re, name))
    )


def _found(pattern: re.Pattern[str], text: str) -> bool:
    search = _interruptible(pattern).search
    # Nearly every search ends at once, and giving way to other threads would cost it far more than it takes.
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
    if isinstance(wanted, Mapping):
        return any(map(callable, wanted.values()))
    return callable(wanted)


def is_wanted(wanted: Any, actual: Any) -> bool:
    if isinstance(wanted, re.Pattern):
        return isinstance(actual, str) and _found(wanted, actual)
    return bool(wanted(actual)) if callable(wanted) else bool(wanted == actual)


def _holds(wanted: Any, texts: Iterable[str]) -> bool:
    return any(wanted in text if isinstance(wanted, str) else _found(wanted, text) for text in texts)


def _has_field(state: Any, path: str, wanted: Any) -> bool:
    is_one_key = isinstance(state, dict) and path in state  # A key may itself hold dots.
    for step in [path] if is_one_key else path.split("."):
        try:
            state = state[int(step)] if isinstance(state, list) else state[step]
        except (LookupError, TypeError, ValueError):
            return False
    return is_wanted(wanted, state)


def _state_matches(wanted: Any, asked: Asked) -> bool:
    if isinstance(wanted, Mapping):
        return all(_has_field(asked.state, path, value) for path, value in wanted.items())
    return bool(wanted(asked.state)) if callable(wanted) else _holds(wanted, asked._view.texts)


def _text_matches(wanted: Any, asked: Asked) -> object:
    return wanted(asked.text) if callable(wanted) else _holds(wanted, _texts(asked.instructions))


TESTS: dict[str, Callable[[Any, Asked], object]] = {
    "question": lambda wanted, asked: is_wanted(wanted, asked.id),
    "type": lambda wanted, asked: is_wanted(wanted, asked.type),
    "model": lambda wanted, asked: is_wanted(wanted, asked.model),
    "provider": lambda wanted, asked: is_wanted(wanted, asked._provider),
    "text": _text_matches,
    "state": _state_matches,
    "where": lambda wanted, asked: wanted(asked),
}


def _nearly_is(wanted: Any, actual: Any) -> bool:
    return isinstance(wanted, str) and isinstance(actual, str) and is_slip_for(wanted, actual)


def _nearly_holds(wanted: Any, texts: Iterable[str]) -> bool:
    return isinstance(wanted, str) and any(holds_with_a_slip(wanted, text) for text in texts)


def _nearly_has_field(value: Any, steps: list[str], wanted: Any) -> bool:
    if not steps:
        return _nearly_is(wanted, value) or is_wanted(wanted, value)
    if not isinstance(value, dict | list):
        return False
    members = value.items() if isinstance(value, dict) else enumerate(value)
    return any(
        _nearly_is(steps[0], str(key)) and _nearly_has_field(member, steps[1:], wanted)
        for key, member in members
    )


def _state_nearly_matches(wanted: Any, asked: Asked) -> bool:
    if isinstance(wanted, Mapping):
        return all(_nearly_has_field(asked.state, path.split("."), value) for path, value in wanted.items())
    return _nearly_holds(wanted, asked._view.texts)


# For each condition that can be misspelt, whether it would be met but for a slip.
NEARLY: dict[str, Callable[[Any, Asked], bool]] = {
    "question": lambda wanted, asked: _nearly_is(wanted, asked.id),
    "model": lambda wanted, asked: _nearly_is(wanted, asked.model),
    "text": lambda wanted, asked: _nearly_holds(wanted, _texts(asked.instructions)),
    "state": _state_nearly_matches,
}
