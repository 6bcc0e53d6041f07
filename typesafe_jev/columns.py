"""The columns that answers add to a table, which can be told from the questions before any answer arrives."""

from collections.abc import Container, Mapping
from typing import Any

from .answers import (
    Answer,
    Answered,
    BoxAnswer,
    BoxCoordinates,
    Cell,
    ChoiceAnswer,
    NoulAnswer,
    ScoreAnswer,
    Usage,
)
from .questions import Question, encoded_of

CLASH_PREFIX = "jev."
"""Goes before a new column's name, as often as it takes, when the table has that name already."""


def unused_name(wanted: str, taken: Container[object]) -> str:
    """The name for a new column. One that is taken gets a prefix, so that no column is overwritten."""
    name = wanted
    while name in taken:
        name = CLASH_PREFIX + name
    return name


def blank_row(questions: Mapping[Any, Question[Any]], *, probabilities: bool) -> dict[str, Cell]:
    """Return a dummy `row()` for these questions. Only its column names and types mean anything."""
    answers = {key: _blank_answer(question) for key, question in questions.items()}
    return Answered(answers=answers, usage=Usage()).row(probabilities=probabilities)


def _blank_answer(question: Question[Any]) -> Answer:
    encoded = encoded_of(question)
    zeros = dict.fromkeys(encoded.outcomes.values(), 0.0)
    match encoded.kind:
        case "noul":
            return NoulAnswer(noul=0)
        case "choice":
            return ChoiceAnswer(choice=next(iter(zeros)), confidence=0, probabilities=zeros)
        case "score":
            return ScoreAnswer(score=0, confidence=0, legend={}, probabilities=zeros)
        case _:
            return BoxAnswer(box=BoxCoordinates(top=0, bottom=0, left=0, right=0), confidence=0)
