"""What a rule can look at in a question, and how each condition is tested."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeAlias

from ..service.assets import strings
from ..service.messages import compact

Match: TypeAlias = str | re.Pattern[str] | Callable[[Any], object]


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


TESTS: dict[str, Callable[[Any, Asked], object]] = {
    "question": lambda wanted, asked: _is(wanted, asked.id),
    "type": lambda wanted, asked: _is(wanted, asked.type),
    "model": lambda wanted, asked: _is(wanted, asked.model),
    "text": lambda wanted, asked: (
        wanted(asked.text) if callable(wanted) else _holds(wanted, _texts(asked.instructions))
    ),
    "state": _state_matches,
    "where": lambda wanted, asked: wanted(asked),
}
