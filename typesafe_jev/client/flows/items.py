"""From the caller's items to requests: the source, and the functions that give state, key and questions."""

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
        self._at_hand = items if isinstance(items, Rows | Sequence) else ()
        self._key_of = key
        self.keyed = key is not None
        self._encoded_for = _encoding(questions)
        varies = callable(questions) and not isinstance(questions, type)
        self.fixed_questions = None if varies else self._encoded_for(None)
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
        """The questions of the latest `payload`, even if its state was refused."""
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
        """An empty row would stop the batch halfway, so look for one before anything is paid for."""
        if self._picker is None:
            return
        for position, item in enumerate(self._at_hand):
            try:
                is_empty = self.is_empty(item)
            except UnusableItem as problem:
                raise InvalidRequestError(f"Item {position}: {problem}") from None
            if is_empty:
                raise InvalidRequestError(
                    f"Item {position}: {NOTHING_TO_JUDGE} Leave such rows out, or pass return_errors=True."
                )

    def key(self, item: object, position: int) -> Hashable:
        """The item's key, which no earlier item has, or else its position."""
        if self._key_of is None:
            return position
        key = self._key_of(item)
        if (first := self._positions.setdefault(key, position)) != position:
            raise UnusableItem(f"Items {first} and {position} have the same key, {repr(key)[:60]}.")
        return key

    def payload(self, item: object) -> Payload:
        """A copy of all that is sent, so that the caller may change or reuse the item."""
        self.latest_questions = None
        encoded = self.latest_questions = self._encoded_for(item)
        return encode(self._state_of(item) if self._state_of else item, encoded)


def _encoding(questions: QuestionsOrPolicy) -> Callable[[Any], EncodedQuestions]:
    """A function from an item to its encoded questions. Fixed ones are checked before any item is taken."""
    if callable(questions) and not isinstance(questions, type):
        encoder = QuestionEncoder()
        return lambda item: encoder.encode(questions(item))
    fixed = encode_questions(questions)
    return lambda _: fixed
