"""Sending the study's requests, and turning each answer into numbers from 0 to 1."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from typesafe_jev import Answer, ChoiceAnswer, JevClient, NoulAnswer, ScoreAnswer

from .study import Kind, Study, Variant, variants


class Reading(NamedTuple):
    """The result of one call."""

    values: tuple[float, ...]
    """A Noul's probability, a Score scaled to 1, or the probability of each of a Choice's options."""
    decision: str
    confidence: float
    answerability: float | None


class Cell(NamedTuple):
    """The readings of one text under one variant of the request."""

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
        readings = []
        for cell in self.cells:
            if cell.kind == kind:
                readings += cell.readings
        return readings

    def compared_for(self, kind: Kind) -> Sequence[Cell]:
        """The cells of this kind, together with the plain request that they are variations of."""
        return [cell for cell in self.cells if cell.kind in ("repeat", kind)]


def collect(jev: JevClient, study: Study, progress: Callable[[int, int | None], None]) -> list[Sample]:
    samples = [Sample(text, []) for text in study.texts]
    all_variants = variants(study)
    for variant in all_variants:
        for sample, digest in zip(samples, variant.digests(), strict=True):
            sample.cells.append(Cell(variant.kind, variant.name, digest, []))

    turns = _turns(all_variants)
    for done, index in enumerate(turns, 1):
        variant = all_variants[index]
        responses = jev.ask_many(variant.states, variant.questions, model=study.model, cached=False)
        for sample, response in zip(samples, responses, strict=True):
            answerability = response.nouls["answerable"].noul if study.answerability else None
            reading = _read(study, response.answers["judged"], answerability)
            sample.cells[index].readings.append(reading)
        progress(done, len(turns))
    return samples


def _turns(all_variants: Sequence[Variant]) -> list[int]:
    """The order in which to send the variants, by index: each one's first call, then each one's second.

    If the service drifts during the run, the drift then affects every variant alike. Otherwise it would look
    like a difference between the variants.
    """
    turns = []
    most_calls = max(variant.calls for variant in all_variants)
    for call in range(most_calls):
        for index, variant in enumerate(all_variants):
            if call < variant.calls:
                turns.append(index)
    return turns


def _read(study: Study, answer: Answer, answerability: float | None) -> Reading:
    if isinstance(answer, ChoiceAnswer):
        values = tuple(answer.probabilities[option] for option in study.options or ())
        return Reading(values, answer.choice, answer.confidence, answerability)
    if isinstance(answer, ScoreAnswer):
        top_level = len(answer.legend) - 1
        value = answer.score / top_level
        confidence = answer.confidence
    else:
        assert isinstance(answer, NoulAnswer)
        value = answer.noul
        # A Noul has no confidence, so this is the one that a Choice between yes and no would have.
        confidence = round(abs(2 * answer.noul - 1), 12)
    decision = "yes" if value >= study.threshold else "no"
    return Reading((value,), decision, confidence, answerability)
