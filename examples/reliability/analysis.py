"""Statistics over the readings. A figure is None where there is too little data for it."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

from scipy.special import chdtri

from .study import KINDS, Kind, Sample

MIN_DEGREES_OF_FREEDOM = 3
MIN_TEXTS_FOR_PAIRS = 3


@dataclass(frozen=True)
class Spread:
    """A standard deviation with its 95% interval, which assumes normal noise."""

    value: float
    low: float
    high: float


@dataclass(frozen=True)
class TextFigures:
    text: str
    mean: float
    spreads: dict[Kind, Spread | None]
    flips: dict[Kind, int]
    overconfident: bool
    values: dict[Kind, list[float]]


@dataclass(frozen=True)
class Figures:
    spreads: dict[Kind, Spread | None]
    flip_rates: dict[Kind, float | None]
    ties: int | None
    too_close: float | None
    texts: list[TextFigures]


def spread(groups: Sequence[Sequence[float]]) -> Spread | None:
    """Pooled over the groups, each about its own mean."""
    freedom = sum(len(group) - 1 for group in groups)
    if freedom < MIN_DEGREES_OF_FREEDOM:
        return None
    squares = sum(statistics.pvariance(group) * len(group) for group in groups)
    return Spread(
        *(math.sqrt(squares / by) for by in (freedom, chdtri(freedom, 0.025), chdtri(freedom, 0.975)))
    )


def too_close(one: float, other: float, paraphrase_spread: float) -> bool:
    return abs(one - other) < 1.96 * math.sqrt(2) * paraphrase_spread


def overconfident(confidence: float, answerability: float | None) -> bool:
    return answerability is not None and confidence >= 0.8 and answerability <= 0.5


def _group(sample: Sample, kind: Kind) -> list[float]:
    """The plain request is one of the wordings, and one of the layouts."""
    return sample.values[kind] + sample.values["repeat"][: kind != "repeat"]


def _of_text(sample: Sample) -> TextFigures:
    usual = statistics.mode(sample.decisions["repeat"])
    return TextFigures(
        sample.text,
        statistics.fmean(sample.values["repeat"]),
        {kind: spread([_group(sample, kind)]) for kind in KINDS},
        {kind: sum(decision != usual for decision in sample.decisions[kind]) for kind in KINDS},
        overconfident(sample.confidence, sample.answerability),
        sample.values,
    )


def analyse(samples: Sequence[Sample]) -> Figures:
    texts = [_of_text(sample) for sample in samples]
    spreads = {kind: spread([_group(sample, kind) for sample in samples]) for kind in KINDS}
    flip_rates = {
        kind: None
        if spreads[kind] is None
        else sum(one.flips[kind] for one in texts) / sum(len(one.values[kind]) for one in texts)
        for kind in KINDS
    }
    pairs = list(combinations([one.mean for one in texts], 2)) if len(texts) >= MIN_TEXTS_FOR_PAIRS else []
    ties = sum(round(one, 2) == round(other, 2) for one, other in pairs) if pairs else None
    noise = spreads["paraphrase"]
    close = statistics.fmean(too_close(*pair, noise.value) for pair in pairs) if pairs and noise else None
    return Figures(spreads, flip_rates, ties, close, texts)
