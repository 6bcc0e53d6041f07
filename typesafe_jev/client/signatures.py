"""The types in the signatures of both clients."""

from collections.abc import AsyncIterable, Callable, Hashable, Iterable
from typing import Any, Generic, Literal, Required, TypeAlias

from typing_extensions import TypeVar

from ..support.frames import Frame
from ..support.picking import StateOf
from ..wire.request import AnswerT, Decider, KeyT, QuestionMap, SetT, Typed
from .flows.options import BatchOptions

ItemT = TypeVar("ItemT", default=Any)
IdT = TypeVar("IdT", bound=Hashable, default=Any)
PartT = TypeVar("PartT")

Source: TypeAlias = Frame[ItemT] | Iterable[ItemT]
AsyncSource: TypeAlias = Frame[ItemT] | Iterable[ItemT] | AsyncIterable[ItemT]
SetQuestions: TypeAlias = Typed[SetT] | Decider[SetT] | Callable[[ItemT], Typed[SetT]]
MappedQuestions: TypeAlias = QuestionMap[KeyT, AnswerT] | Callable[[ItemT], QuestionMap[KeyT, AnswerT]]


# The keywords of `ask_many` and `stream_many`. `key` and `return_errors` each change the type of the result,
# so each of their four combinations has a class, and an overload that takes it.


class _BatchKeywords(BatchOptions, Generic[ItemT], total=False):
    state: StateOf[ItemT] | None


class Ordered(_BatchKeywords[ItemT], total=False):
    key: None
    return_errors: Literal[False]


class OrderedWithErrors(_BatchKeywords[ItemT], total=False):
    key: None
    return_errors: Required[bool]


class Keyed(_BatchKeywords[ItemT], Generic[ItemT, IdT], total=False):
    key: Required[Callable[[ItemT], IdT]]
    return_errors: Literal[False]


class KeyedWithErrors(_BatchKeywords[ItemT], Generic[ItemT, IdT], total=False):
    key: Required[Callable[[ItemT], IdT]]
    return_errors: Required[bool]
