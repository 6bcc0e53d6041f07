"""The study's input, the requests that it makes of each text, and what is read from their answers."""

import hashlib
import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, Self, TypeAlias

from pydantic import Field, model_validator

from typesafe_jev import Choice, ChoiceAnswer, JevClient, Noul, Score, ScoreAnswer
from typesafe_jev.console.command import InputError, Strict

Kind: TypeAlias = Literal["repeat", "irrelevant change", "paraphrase"]
KINDS: tuple[Kind, ...] = ("repeat", "irrelevant change", "paraphrase")


class Study(Strict):
    model: str
    question: str
    options: list[str] | None = None
    levels: list[str] | None = None
    paraphrases: list[str] = Field(default=[], max_length=100)
    texts: list[str] = Field(min_length=1, max_length=1000)
    context: str = "A text to judge."
    answerability: str | None = None
    threshold: float = Field(default=0.5, gt=0, lt=1)
    repeats: int = Field(default=5, ge=1, le=100)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not re.search(r"\d+[.-]\d+[.-]\d+$", self.model):
            raise ValueError("model must be a pinned version such as jev-1.14.0, since an alias can move")
        if self.options and self.levels:
            raise ValueError("give options for a Choice or levels for a Score, not both")
        return self

    def worded(self, wording: str) -> "Noul | Choice[str] | Score":
        if self.options:
            return Choice(wording, self.options)
        return Score(wording, self.levels) if self.levels else Noul(wording)


class Variant(NamedTuple):
    kind: Kind
    name: str
    wording: str
    state: dict[str, str]


def variants(study: Study, text: str) -> list[Variant]:
    plain = {"context": study.context, "text": text}
    changes = {
        "trailing spaces": {**plain, "text": text + "  "},
        "an unused field": {**plain, "batch": "7"},
        "field order": dict(reversed(plain.items())),
    }
    return [
        Variant("repeat", "the plain request", study.question, plain),
        *(Variant("irrelevant change", name, study.question, state) for name, state in changes.items()),
        *(Variant("paraphrase", f"paraphrase {n}", one, plain) for n, one in enumerate(study.paraphrases, 1)),
    ]


def refuse_identical(study: Study) -> None:
    """Two equal bodies would pass plain repeats off as something else, and understate that spread."""
    seen: dict[bytes, str] = {}
    for number, text in enumerate(study.texts, 1):
        for variant in variants(study, text):
            digest = hashlib.sha256(
                json.dumps([variant.state, study.worded(variant.wording).model_dump()]).encode()
            ).digest()
            name = f"{variant.name} for text {number}"
            if seen.setdefault(digest, name) != name:
                raise InputError(f"{seen[digest]} and {name} are identical. Remove or change one.")


@dataclass(frozen=True)
class Sample:
    """Every reading of one text, on a scale from 0 to 1."""

    text: str
    values: dict[Kind, list[float]]
    decisions: dict[Kind, list[str]]
    confidence: float
    answerability: float | None


def collect(jev: JevClient, study: Study, progress: Callable[[int, int | None], None]) -> list[Sample]:
    gate = {"answerable": Noul(study.answerability)} if study.answerability else {}
    answers: list[dict[Kind, list[Any]]] = [{kind: [] for kind in KINDS} for _ in study.texts]
    answerability: list[float | None] = []
    # One batch for each variant: the same question about every text.
    columns = list(zip(*(variants(study, text) for text in study.texts), strict=True))
    batches = [columns[0]] * study.repeats + columns[1:]
    for done, column in enumerate(batches):
        questions = {"judged": study.worded(column[0].wording), **({} if done else gate)}
        responses = jev.ask_many([variant.state for variant in column], questions, model=study.model)
        for of_text, response in zip(answers, responses, strict=True):
            of_text[column[0].kind].append(response.answers["judged"])
            if not done:
                answerability.append(response.nouls["answerable"].noul if gate else None)
        progress(done + 1, len(batches))
    return [_sample(study, *row) for row in zip(study.texts, answers, answerability, strict=True)]


def _sample(study: Study, text: str, answers: dict[Kind, list[Any]], answerability: float | None) -> Sample:
    def value(answer: Any) -> float:
        if isinstance(answer, ChoiceAnswer):  # The first option, so that texts can be compared.
            return answer.probabilities[next(iter(answer.probabilities))]
        return (
            answer.score / (len(answer.legend) - 1) if isinstance(answer, ScoreAnswer) else float(answer.noul)
        )

    def decision(answer: Any) -> str:
        return (
            str(answer.choice)
            if isinstance(answer, ChoiceAnswer)
            else "yes"
            if value(answer) >= study.threshold
            else "no"
        )

    # A Noul has no confidence, so it gets that of a Choice between yes and no.
    confidences = [getattr(one, "confidence", abs(2 * value(one) - 1)) for one in answers["repeat"]]
    return Sample(
        text,
        {kind: list(map(value, of_kind)) for kind, of_kind in answers.items()},
        {kind: list(map(decision, of_kind)) for kind, of_kind in answers.items()},
        round(sum(confidences) / len(confidences), 12),
        answerability,
    )
