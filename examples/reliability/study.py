"""The study's input file, and the requests that it makes about each text.

Each text is sent in several *variants*, of three kinds:

- A "repeat" is the plain request, sent again unchanged.
- An "irrelevant change" alters the state's *layout*, such as the order of its fields, but not its meaning.
- A "paraphrase" asks the question in another *wording*.
"""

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
    """An extra Noul that asks whether the text can be judged at all. The next two fields are its criteria."""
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
        """The study's question, in this wording."""
        if self.options:
            return Choice(wording, self.options)
        if self.levels:
            return Score(wording, self.levels)
        return Noul(wording)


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
        digests = []
        for state in self.states:
            body = to_json({"state": state, "questions": questions})
            digests.append(hashlib.sha256(body).hexdigest())
        return digests


def _questions(study: Study, wording: str) -> dict[str, Asked]:
    questions = {"judged": study.worded(wording)}
    if study.answerability:
        criteria = NoulCriteria(study.answerable, study.unanswerable)
        questions["answerable"] = Noul(study.answerability, criteria)
    return questions


def variants(study: Study) -> list[Variant]:
    """The plain request comes first. Each of the others differs from it in one way only."""
    plain = [{"context": study.context, "text": text} for text in study.texts]
    layouts = {
        "trailing spaces": [{**state, "text": state["text"] + "  "} for state in plain],
        "an unused field": [{**state, "batch": "7"} for state in plain],
        "field order": [dict(reversed(state.items())) for state in plain],
    }
    questions = _questions(study, study.question)
    plain_calls = max(study.repeats, 2)  # A spread needs two readings at least.
    calls = study.variant_repeats

    all_variants = [Variant("repeat", "the plain request", plain_calls, questions, plain)]
    for name, states in layouts.items():
        all_variants.append(Variant("irrelevant change", name, calls, questions, states))
    for number, wording in enumerate(study.paraphrases, 1):
        reworded = _questions(study, wording)
        all_variants.append(Variant("paraphrase", f"paraphrase {number}", calls, reworded, plain))
    return all_variants


def refuse_identical(study: Study) -> None:
    """Refuse a study in which two requests are the same.

    A variant that changes nothing is only a repeat, and would make its kind of change look harmless.
    """
    names_by_digest: dict[str, str] = {}
    for variant in variants(study):
        for number, digest in enumerate(variant.digests(), 1):
            name = f"{variant.name} for text {number}"
            if digest in names_by_digest:
                raise InputError(f"{names_by_digest[digest]} and {name} are identical. Remove or change one.")
            names_by_digest[digest] = name
