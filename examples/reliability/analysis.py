"""Statistics over the readings. A figure is None where there is too little data for it."""

import math
import statistics
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import chdtri

from . import scatter
from .model import MIN_DEGREES_OF_FREEDOM, MIN_TEXTS, Fit, Interval, fit_all
from .readings import Sample
from .scatter import Scatter
from .study import KINDS, Kind, Study


@dataclass(frozen=True)
class TextFigures:
    text: str
    mean: float
    """Over plain repeats. For a Choice, this and `values` are of the first option, and `options` has all."""
    spreads: dict[Kind, Interval | None]
    flips: dict[Kind, int]
    overconfident: bool
    values: dict[Kind, list[float]]
    options: dict[str, dict[Kind, list[float]]]
    decisions: dict[str, int]
    """How many plain repeats gave each decision, the usual one first."""
    distinct_answers: int
    confidence_range: tuple[float, float]
    answerability: float | None
    hesitant: bool
    sha256: dict[str, str]


@dataclass(frozen=True)
class Figures:
    spreads: dict[Kind, Interval | None]
    flip_rates: dict[Kind, float | None]
    ties: int | None
    tied_blocks: list[list[str]] | None
    too_close: float | None
    texts: list[TextFigures]
    fits: list[Fit]


def spread(samples: Sequence[Sample], kind: Kind) -> Interval | None:
    """The standard deviation of one reading under this kind of change, pooled over the texts."""
    groups = [sample.compared_for(kind) for sample in samples]
    calls = scatter.pooled([scatter.within(cells) for cells in groups])
    if kind == "repeat":
        return standard_deviation(calls)
    means = scatter.pooled([scatter.between(cells) for cells in groups])
    # A mean of several calls has lost some call noise, which one reading would have.
    lost = Scatter(calls.squares * (1 - scatter.call_share(groups[0])), calls.freedom)
    return standard_deviation(means, lost)


def standard_deviation(*parts: Scatter) -> Interval | None:
    """The root of the sum of these variances, with Satterthwaite's interval, which assumes normal noise."""
    if parts[0].freedom < MIN_DEGREES_OF_FREEDOM:
        return None
    if not (variance := sum(part.variance for part in parts)):
        return Interval(0.0, 0.0, 0.0)
    freedom = variance**2 / sum(part.variance**2 / part.freedom for part in parts)
    divisors = (freedom, chdtri(freedom, 0.025), chdtri(freedom, 0.975))
    return Interval(*(math.sqrt(variance * freedom / divisor) for divisor in divisors))


def share_too_close(centres: scatter.Array, paraphrase_spread: float) -> float:
    """The share of pairs of texts whose order another wording could change."""
    distances = [np.linalg.norm(centres[:index] - one, axis=1) for index, one in enumerate(centres)]
    return float(np.mean(np.concatenate(distances) < 1.96 * math.sqrt(2) * paraphrase_spread))


def tied_blocks(samples: Sequence[Sample]) -> list[list[str]]:
    """Groups of texts whose means agree to two decimals, on every option. The largest comes first."""
    blocks = defaultdict(list)
    for sample in samples:
        columns = zip(*(reading.values for reading in sample.repeats), strict=True)
        blocks[tuple(round(statistics.fmean(column), 2) for column in columns)].append(sample.text)
    return sorted((block for block in blocks.values() if len(block) > 1), key=len, reverse=True)


def overconfident(confidence: float, answerability: float | None) -> bool:
    return answerability is not None and confidence >= 0.8 and answerability <= 0.5


def hesitant(confidence: float, answerability: float | None) -> bool:
    return answerability is not None and confidence <= 0.5 and answerability >= 0.8


def _of_text(sample: Sample, options: Sequence[str]) -> TextFigures:
    def values(option: int) -> dict[Kind, list[float]]:
        return {kind: [reading.values[option] for reading in sample.of_kind(kind)] for kind in KINDS}

    decisions = dict(Counter(reading.decision for reading in sample.repeats).most_common())
    usual = next(iter(decisions))
    confidences = [reading.confidence for reading in sample.repeats]
    # Rounded so that the mean of readings on a threshold stays on it.
    confidence = round(statistics.fmean(confidences), 12)
    answerable = [reading.answerability for reading in sample.repeats if reading.answerability is not None]
    answerability = round(statistics.fmean(answerable), 12) if answerable else None
    return TextFigures(
        text=sample.text,
        mean=statistics.fmean(values(0)["repeat"]),
        spreads={kind: spread([sample], kind) for kind in KINDS},
        flips={kind: sum(one.decision != usual for one in sample.of_kind(kind)) for kind in KINDS},
        overconfident=overconfident(confidence, answerability),
        values=values(0),
        options={option: values(index) for index, option in enumerate(options)},
        decisions=decisions,
        distinct_answers=len({reading.values for reading in sample.repeats}),
        confidence_range=(min(confidences), max(confidences)),
        answerability=answerability,
        hesitant=hesitant(confidence, answerability),
        sha256={cell.variant: cell.sha256 for cell in sample.cells},
    )


def analyse(samples: Sequence[Sample], study: Study) -> Figures:
    texts = [_of_text(sample, study.options or ()) for sample in samples]
    spreads = {kind: spread(samples, kind) for kind in KINDS}
    flip_rates: dict[Kind, float | None] = dict.fromkeys(KINDS)
    for kind in KINDS:
        if spreads[kind] is not None:
            flips = sum(one.flips[kind] for one in texts)
            flip_rates[kind] = flips / sum(len(one.values[kind]) for one in texts)
    ties = blocks = too_close = None
    if len(samples) >= MIN_TEXTS:
        blocks = tied_blocks(samples)
        ties = sum(math.comb(len(block), 2) for block in blocks)
        if noise := spreads["paraphrase"]:
            centres = np.array([scatter.centre(sample.repeats) for sample in samples])
            too_close = share_too_close(centres, noise.value)
    return Figures(spreads, flip_rates, ties, blocks, too_close, texts, fit_all(samples))
