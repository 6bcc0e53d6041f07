"""The study's input, and the requests that it makes of each text."""

import hashlib
import re
from typing import Literal, NamedTuple, Self, TypeAlias

from pydantic import Field, model_validator
from pydantic_core import to_json

from examples.shared import InputError, Strict
from typesafe_jev import Choice, Noul, NoulCriteria, Score

Kind: TypeAlias = Literal["repeat", "irrelevant change", "paraphrase"]
KINDS: tuple[Kind, ...] = ("repeat", "irrelevant change", "paraphrase")

Asked: TypeAlias = "Noul | Choice[str] | Score"


class Study(Strict):
    model: str
    question: str
    options: list[str] | None = None
    levels: list[str] | None = None
    paraphrases: list[str] = Field(default=[], max_length=100)
    texts: list[str] = Field(min_length=1, max_length=1000)
    context: str = "A text to judge."
    answerability: str | None = None
    answerable: str = "The text itself holds what is needed to answer, whichever way the answer goes."
    unanswerable: str = "The text is empty, off the subject or too slight, so any answer would be a guess."
    threshold: float = Field(default=0.5, gt=0, lt=1)
    repeats: int = Field(default=5, ge=1, le=100)
    variant_repeats: int = Field(default=2, ge=2, le=100)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not re.search(r"\d+[.-]\d+[.-]\d+$", self.model):
            raise ValueError("model must be a pinned version such as jev-1.14.0, since an alias can move")
        if self.options and self.levels:
            raise ValueError("give options for a Choice or levels for a Score, not both")
        return self

    def worded(self, wording: str) -> Asked:
        if self.options:
            return Choice(wording, self.options)
        return Score(wording, self.levels) if self.levels else Noul(wording)


class Variant(NamedTuple):
    """One way to ask about every text."""

    kind: Kind
    name: str
    calls: int
    questions: dict[str, Asked]
    states: list[dict[str, str]]

    def digests(self) -> list[str]:
        """For each text, the SHA-256 of the state and the questions, in the order and form that are sent."""
        questions = {key: question.model_dump(exclude_none=True) for key, question in self.questions.items()}
        return [
            hashlib.sha256(to_json({"state": state, "questions": questions})).hexdigest()
            for state in self.states
        ]


def variants(study: Study) -> list[Variant]:
    """The plain request comes first. Each of the others differs from it in one way only."""
    criteria = NoulCriteria(study.answerable, study.unanswerable)
    answerable = {"answerable": Noul(study.answerability, criteria)} if study.answerability else {}

    def asking(wording: str) -> dict[str, Asked]:
        return {"judged": study.worded(wording), **answerable}

    plain = [{"context": study.context, "text": text} for text in study.texts]
    layouts = {
        "trailing spaces": [{**state, "text": state["text"] + "  "} for state in plain],
        "an unused field": [{**state, "batch": "7"} for state in plain],
        "field order": [dict(reversed(state.items())) for state in plain],
    }
    calls = study.variant_repeats
    return [
        Variant("repeat", "the plain request", max(study.repeats, 2), asking(study.question), plain),
        *(
            Variant("irrelevant change", name, calls, asking(study.question), states)
            for name, states in layouts.items()
        ),
        *(
            Variant("paraphrase", f"paraphrase {number}", calls, asking(wording), plain)
            for number, wording in enumerate(study.paraphrases, 1)
        ),
    ]


def refuse_identical(study: Study) -> None:
    """Two equal bodies would pass plain repeats off as something else, and understate that spread."""
    seen: dict[str, str] = {}
    for variant in variants(study):
        for number, digest in enumerate(variant.digests(), 1):
            name = f"{variant.name} for text {number}"
            if seen.setdefault(digest, name) != name:
                raise InputError(f"{seen[digest]} and {name} are identical. Remove or change one.")
