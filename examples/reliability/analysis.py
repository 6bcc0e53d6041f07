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
    """The mean of the plain repeats. For a Choice, it is the mean for the first option."""
    spreads: dict[Kind, Interval | None]
    flips: dict[Kind, int]
    """How many readings gave another decision than the usual one."""
    overconfident: bool
    values: dict[Kind, list[float]]
    """Every reading. For a Choice, these are the readings of the first option."""
    options: dict[str, dict[Kind, list[float]]]
    """For a Choice, every reading of each option."""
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
    """How many pairs of texts have the same mean reading."""
    tied_blocks: list[list[str]] | None
    too_close: float | None
    """The share of pairs of texts whose order another wording could change."""
    texts: list[TextFigures]
    fits: list[Fit]


def spread(samples: Sequence[Sample], kind: Kind) -> Interval | None:
    """The standard deviation of one reading under this kind of change, pooled over the texts."""
    groups = [sample.compared_for(kind) for sample in samples]
    calls = scatter.pooled([scatter.within(cells) for cells in groups])
    if kind == "repeat":
        return standard_deviation(calls)
    means = scatter.pooled([scatter.between(cells) for cells in groups])
    # Averaging a cell's calls removed part of the call noise. A single reading has all of it, so that part is
    # added back.
    removed_share = 1 - scatter.call_share(groups[0])
    removed_noise = Scatter(calls.squares * removed_share, calls.freedom)
    return standard_deviation(means, removed_noise)


def standard_deviation(*parts: Scatter) -> Interval | None:
    """The root of the sum of these variances, with Satterthwaite's interval, which assumes normal noise."""
    if parts[0].freedom < MIN_DEGREES_OF_FREEDOM:
        return None
    variance = sum(part.variance for part in parts)
    if not variance:
        return Interval(0.0, 0.0, 0.0)
    freedom = variance**2 / sum(part.variance**2 / part.freedom for part in parts)
    # `chdtri` gives the value that a chi-squared variable exceeds with the given chance.
    low = math.sqrt(variance * freedom / chdtri(freedom, 0.025))
    high = math.sqrt(variance * freedom / chdtri(freedom, 0.975))
    return Interval(math.sqrt(variance), low, high)


def share_too_close(centres: scatter.Array, paraphrase_spread: float) -> float:
    """The share of pairs of texts whose order another wording could change."""
    distances = []
    for index, centre in enumerate(centres):
        earlier_centres = centres[:index]
        distances.append(np.linalg.norm(earlier_centres - centre, axis=1))
    # The difference of two readings has √2 times the spread of one, and 95% of it lies within 1.96 spreads.
    noise = 1.96 * math.sqrt(2) * paraphrase_spread
    return float(np.mean(np.concatenate(distances) < noise))


def tied_blocks(samples: Sequence[Sample]) -> list[list[str]]:
    """Groups of texts whose means agree to two decimals, on every option. The largest comes first."""
    texts_by_means = defaultdict(list)
    for sample in samples:
        columns = zip(*(reading.values for reading in sample.repeats), strict=True)
        means = tuple(round(statistics.fmean(column), 2) for column in columns)
        texts_by_means[means].append(sample.text)
    blocks = [texts for texts in texts_by_means.values() if len(texts) > 1]
    return sorted(blocks, key=len, reverse=True)


def overconfident(confidence: float, answerability: float | None) -> bool:
    """True for a confident answer about a text that can hardly be judged."""
    return answerability is not None and confidence >= 0.8 and answerability <= 0.5


def hesitant(confidence: float, answerability: float | None) -> bool:
    """True for an unsure answer about a text that holds what is needed."""
    return answerability is not None and confidence <= 0.5 and answerability >= 0.8


def _values_by_kind(sample: Sample, option_index: int) -> dict[Kind, list[float]]:
    values = {}
    for kind in KINDS:
        values[kind] = [reading.values[option_index] for reading in sample.of_kind(kind)]
    return values


def _of_text(sample: Sample, options: Sequence[str]) -> TextFigures:
    values = _values_by_kind(sample, 0)
    decisions = dict(Counter(reading.decision for reading in sample.repeats).most_common())
    usual = next(iter(decisions))
    flips = {}
    for kind in KINDS:
        flips[kind] = sum(reading.decision != usual for reading in sample.of_kind(kind))

    confidences = [reading.confidence for reading in sample.repeats]
    # Rounded so that the mean of readings on a threshold stays on it.
    confidence = round(statistics.fmean(confidences), 12)
    answerable = [reading.answerability for reading in sample.repeats if reading.answerability is not None]
    answerability = round(statistics.fmean(answerable), 12) if answerable else None
    return TextFigures(
        text=sample.text,
        mean=statistics.fmean(values["repeat"]),
        spreads={kind: spread([sample], kind) for kind in KINDS},
        flips=flips,
        overconfident=overconfident(confidence, answerability),
        values=values,
        options={option: _values_by_kind(sample, index) for index, option in enumerate(options)},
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
            flips = sum(text.flips[kind] for text in texts)
            readings = sum(len(text.values[kind]) for text in texts)
            flip_rates[kind] = flips / readings

    ties = None
    blocks = None
    too_close = None
    if len(samples) >= MIN_TEXTS:
        blocks = tied_blocks(samples)
        ties = sum(math.comb(len(block), 2) for block in blocks)
        paraphrase_spread = spreads["paraphrase"]
        if paraphrase_spread:
            centres = np.array([scatter.centre(sample.repeats) for sample in samples])
            too_close = share_too_close(centres, paraphrase_spread.value)
    return Figures(spreads, flip_rates, ties, blocks, too_close, texts, fit_all(samples))
