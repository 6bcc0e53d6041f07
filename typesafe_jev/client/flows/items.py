"""Turning the caller's items into requests."""

from collections.abc import (
    AsyncIterable,
    AsyncIterator,
    Callable,
    Hashable,
    Iterable,
    Iterator,
    Mapping,
    Sequence,
    Sized,
)
from functools import partial
from typing import Any, TypeAlias

from typing_extensions import TypeIs

from ...errors import InvalidRequestError
from ...support.frames import Rows, rows_of
from ...support.picking import NOTHING_TO_JUDGE, ColumnPicker, StateOf, UnusableItem, state_function
from ...wire.request import (
    Decider,
    EncodedQuestions,
    Payload,
    QuestionEncoder,
    Questions,
    encode,
    encode_questions,
)
from ..results import Origin, blank_rows_of, unjudged_cells_of

QuestionsOf: TypeAlias = Questions | Callable[[Any], Questions]
QuestionsOrPolicy: TypeAlias = QuestionsOf | Decider[Any]


class Items:
    """A batch's source of items, with the functions that give each item's state, key and questions."""

    def __init__(
        self,
        items: object,
        questions: QuestionsOrPolicy,
        state: StateOf[Any] | None = None,
        key: Callable[[Any], Hashable] | None = None,
        *,
        prefer_async: bool = False,
    ) -> None:
        items = rows_of(items)
        if isinstance(items, str | bytes | Mapping):
            raise InvalidRequestError(f"A batch takes an iterable of states, not one {type(items).__name__}.")
        if key is not None and not callable(key):
            raise InvalidRequestError('key is a function of the item, such as `lambda row: row["id"]`.')
        self._state_of = state_function(state, items)
        self._picker = self._state_of if isinstance(self._state_of, ColumnPicker) else None
        # An iterator can be read only once, so only a frame or a sequence is checked in advance.
        self._items_in_memory = items if isinstance(items, Rows | Sequence) else ()
        self._key_of = key
        self.keyed = key is not None
        self._encoded_for = _encoding(questions)
        self.fixed_questions = None if is_function(questions) else self._encoded_for(None)
        """The questions, if every item has the same ones."""
        self.policy = questions if isinstance(questions, Decider) else None
        self._positions: dict[Hashable, int] = {}
        self.total = len(items) if isinstance(items, Sized) else None
        self.is_frame = isinstance(items, Rows)
        lazy_rows = items if isinstance(items, Rows) and items.is_lazy else None
        self.origin = Origin(
            partial(blank_rows_of, self.fixed_questions),
            key,
            self.total,
            lazy_rows,
            unjudged_cells_of(self.fixed_questions),
        )
        self.latest_questions: EncodedQuestions | None = None
        """The questions of the item that was last given to `payload`, even if its state was refused."""
        self.iterator: Iterator[object] | AsyncIterator[object]
        if isinstance(items, AsyncIterable) and (prefer_async or not isinstance(items, Iterable)):
            self.iterator = aiter(items)
        else:
            iterable: Iterable[object] = items  # type: ignore[assignment]
            self.iterator = iter(iterable)

    def is_empty(self, item: object) -> bool:
        """True if `state` names columns, and the item has nothing in any of them."""
        return self._picker is not None and self._picker.is_empty(item)

    def require_none_empty(self) -> None:
        """Raise if a row is empty. It would stop the batch halfway, after some items had been paid for."""
        if self._picker is None:
            return
        for position, item in enumerate(self._items_in_memory):
            try:
                is_empty = self.is_empty(item)
            except UnusableItem as problem:
                raise InvalidRequestError(f"Item {position}: {problem}") from None
            if is_empty:
                raise InvalidRequestError(
                    f"Item {position}: {NOTHING_TO_JUDGE} Leave such rows out, or pass return_errors=True."
                )

    def key(self, item: object, position: int) -> Hashable:
        """Return the item's key, or its position if the batch has no keys. A repeated key is an error."""
        if self._key_of is None:
            return position
        key = self._key_of(item)
        first = self._positions.setdefault(key, position)
        if first != position:
            raise UnusableItem(f"Items {first} and {position} have the same key, {repr(key)[:60]}.")
        return key

    def payload(self, item: object) -> Payload:
        """Encode the item's state and questions. The caller may then change or reuse the item."""
        self.latest_questions = None
        questions = self._encoded_for(item)
        self.latest_questions = questions
        state = self._state_of(item) if self._state_of else item
        return encode(state, questions)


def is_function(questions: object) -> TypeIs[Callable[[Any], Questions]]:
    """Return True for a function that gives an item's questions. A `QuestionSet` class is callable too."""
    return callable(questions) and not isinstance(questions, type)


def _encoding(questions: QuestionsOrPolicy) -> Callable[[Any], EncodedQuestions]:
    """Return a function from an item to its encoded questions.

    Questions that are the same for every item are checked here, before any item is taken.
    """
    if is_function(questions):
        encoder = QuestionEncoder()
        return lambda item: encoder.encode(questions(item))
    fixed = encode_questions(questions)
    return lambda _: fixed
