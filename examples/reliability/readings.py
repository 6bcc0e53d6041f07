"""Sending the study's requests, and turning each answer into numbers from 0 to 1."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from typesafe_jev import Answer, ChoiceAnswer, JevClient, NoulAnswer, ScoreAnswer

from .study import Kind, Study, variants


class Reading(NamedTuple):
    values: tuple[float, ...]
    """A Noul's probability, a Score scaled to 1, or the probability of each of a Choice's options."""
    decision: str
    confidence: float
    answerability: float | None


class Cell(NamedTuple):
    """The calls that sent one text in one way."""

    kind: Kind
    variant: str
    sha256: str
    readings: list[Reading]


@dataclass(frozen=True)
class Sample:
    """Every reading of one text. The first cell is the plain request."""

    text: str
    cells: list[Cell]

    @property
    def repeats(self) -> list[Reading]:
        return self.cells[0].readings

    def of_kind(self, kind: Kind) -> list[Reading]:
        return [reading for cell in self.cells if cell.kind == kind for reading in cell.readings]

    def compared_for(self, kind: Kind) -> Sequence[Cell]:
        """The plain request is one of the wordings, and one of the layouts."""
        return [cell for cell in self.cells if cell.kind in ("repeat", kind)]


def collect(jev: JevClient, study: Study, progress: Callable[[int, int | None], None]) -> list[Sample]:
    samples = [Sample(text, []) for text in study.texts]
    ways = variants(study)
    for variant in ways:
        for sample, digest in zip(samples, variant.digests(), strict=True):
            sample.cells.append(Cell(variant.kind, variant.name, digest, []))

    # The variants take turns, so that a service that shifts during the run is not read as their effect.
    turns = sorted((call, index) for index, variant in enumerate(ways) for call in range(variant.calls))
    for done, (_, index) in enumerate(turns, 1):
        responses = jev.ask_many(ways[index].states, ways[index].questions, model=study.model, cached=False)
        for sample, response in zip(samples, responses, strict=True):
            answerability = response.nouls["answerable"].noul if study.answerability else None
            sample.cells[index].readings.append(_read(study, response.answers["judged"], answerability))
        progress(done, len(turns))
    return samples


def _read(study: Study, answer: Answer, answerability: float | None) -> Reading:
    if isinstance(answer, ChoiceAnswer):
        values = tuple(answer.probabilities[option] for option in study.options or ())
        return Reading(values, answer.choice, answer.confidence, answerability)
    if isinstance(answer, ScoreAnswer):
        value, confidence = answer.score / (len(answer.legend) - 1), answer.confidence
    else:
        assert isinstance(answer, NoulAnswer)
        # A Noul has no confidence, so it gets that of a Choice between yes and no.
        value, confidence = answer.noul, round(abs(2 * answer.noul - 1), 12)
    return Reading((value,), "yes" if value >= study.threshold else "no", confidence, answerability)
