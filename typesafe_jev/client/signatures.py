"""The types in the signatures of both clients."""

from collections.abc import AsyncIterable, Callable, Hashable, Iterable
from typing import Any, TypeAlias

from typing_extensions import TypeVar

from ..frames import Frame
from ..wire.request import AnswerT, KeyT, QuestionMap, SetT, Typed

ItemT = TypeVar("ItemT", default=Any)
IdT = TypeVar("IdT", bound=Hashable)
PartT = TypeVar("PartT")

Source: TypeAlias = Frame[ItemT] | Iterable[ItemT]
AsyncSource: TypeAlias = Frame[ItemT] | Iterable[ItemT] | AsyncIterable[ItemT]
SetQuestions: TypeAlias = Typed[SetT] | Callable[[ItemT], Typed[SetT]]
MappedQuestions: TypeAlias = QuestionMap[KeyT, AnswerT] | Callable[[ItemT], QuestionMap[KeyT, AnswerT]]
