"""The hierarchical model: reading = text + wording or layout + call.

Each source adds an independent effect, and the fit finds the variance of each. The effects are integrated
out, so the data enter as mean squares, as in an analysis of variance by unweighted means:

    mean square of            has the expected value
    a text's calls            call
    its layouts' means        layout + a share of call
    its wordings' means       wording + a share of call
    the texts' plain means    text + wording + layout + a share of call

With normal effects, a mean square is its expected value times a chi-squared over its degrees of freedom. With
heavy tails, each text also has a sensitivity of its own to calls, to layout and to wording, which multiplies
the expected value. Sensitivities are inverse-gamma, so the effects are Student's t, a mean square follows an
F distribution, and the variances describe a typical text. How heavy each tail is, is fitted too.

So at any size of study the unknowns are a row of four standard deviations and, with heavy tails, three tail
weights. They are sampled by seeded Metropolis chains, so the same readings give the same report. A `Fit`
whose chains disagree holds no figures at all.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, Self, TypeAlias

import numpy as np
from scipy.special import betaln, fdtri, gammainc

from . import scatter
from .readings import Sample
from .scatter import Array

Source: TypeAlias = Literal["call", "layout", "wording", "text"]
Tails: TypeAlias = Literal["normal", "heavy"]
SOURCES: tuple[Source, ...] = ("call", "layout", "wording", "text")
CALL, LAYOUT, WORDING, TEXT = range(4)

MIN_TEXTS = 3
MIN_DEGREES_OF_FREEDOM = 3
MAX_R_HAT = 1.05
STEPS = 900
"""For each chain. The first third tunes the size of a step, and is thrown away."""

_CHAINS = 16
_SIMULATIONS = 2000
_PRIOR_SCALE = 0.5
"""Of the half-normal prior on each unknown."""
_ROUNDING = 0.01**2 / 12
"""The variance of rounding to two decimals, as the service does. Nothing smaller can be seen."""
_FAR_MORE_SENSITIVE = 4
"""In variance, so twice the spread."""


@dataclass(frozen=True)
class Interval:
    """A figure with its 95% interval."""

    value: float
    low: float
    high: float


@dataclass(frozen=True)
class Check:
    """A figure of the data, beside the level that 99.5% of studies simulated from the fit stay under."""

    source: Source
    figure: Literal["spread", "widest text over median text"]
    observed: float
    limit: float
    passed: bool


@dataclass(frozen=True)
class Sensitive:
    text: str
    source: Source
    times: float
    """Its spread over that of a typical text."""


@dataclass(frozen=True)
class Fit:
    tails: Tails
    converged: bool
    r_hat: float
    variances: dict[Source, Interval | None] = field(default_factory=dict)
    checks: list[Check] = field(default_factory=list)
    sensitive: list[Sensitive] = field(default_factory=list)

    @property
    def matches_the_data(self) -> bool:
        return self.converged and all(check.passed for check in self.checks)


@dataclass(frozen=True)
class MeanSquares:
    """A study, reduced to what the model needs. Arrays are in the order of `SOURCES`."""

    texts: Sequence[str]
    of_each_text: Array
    """A row for each of call, layout and wording, and a column for each text."""
    among_texts: float
    freedom: Array
    """Of one mean square."""
    mixture: Array
    """Row by row, how much of each variance a mean square is expected to hold."""

    @classmethod
    def of(cls, samples: Sequence[Sample]) -> Self:
        by_text = [
            (
                scatter.within(sample.cells),
                scatter.between(sample.compared_for("irrelevant change")),
                scatter.between(sample.compared_for("paraphrase")),
            )
            for sample in samples
        ]
        among = scatter.about_their_mean(np.array([scatter.centre(sample.repeats) for sample in samples]))
        first = samples[0]  # Every text is sent in the same ways.
        freedom = np.array([one.freedom for one in (*by_text[0], among)], dtype=float)
        mixture = np.array(
            [
                [1, 0, 0, 0],
                [scatter.call_share(first.compared_for("irrelevant change")), 1, 0, 0],
                [scatter.call_share(first.compared_for("paraphrase")), 0, 1, 0],
                # With one wording, its effect is part of the text's.
                [1 / len(first.repeats), 1, freedom[WORDING] > 0, 1],
            ]
        )
        return cls(
            [sample.text for sample in samples],
            np.maximum([[one.variance for one in row] for row in by_text], _ROUNDING).T,
            max(among.variance, _ROUNDING),
            freedom,
            mixture,
        )

    @property
    def varied(self) -> list[int]:
        """The sources that the study varied within a text."""
        return [source for source in (CALL, LAYOUT, WORDING) if self.freedom[source]]

    def expected(self, unknowns: Array) -> Array:
        """The mean squares that each row of unknowns implies."""
        return unknowns[:, : len(SOURCES)] ** 2 @ self.mixture.T + _ROUNDING


def _tail_freedom(unknowns: Array) -> Array:
    """Student's degrees of freedom for call, layout and wording. A tail weight of 0 is all but normal."""
    return 1 / (unknowns[:, len(SOURCES) :] + 0.001)


def fit_all(samples: Sequence[Sample]) -> list[Fit]:
    """The normal fit and, if that does not match the data, the heavy-tailed one. None with too few texts."""
    if len(samples) < MIN_TEXTS:
        return []
    data = MeanSquares.of(samples)
    normal = fit(data, "normal")
    return [normal] if normal.matches_the_data else [normal, fit(data, "heavy")]


def fit(data: MeanSquares, tails: Tails) -> Fit:
    random = np.random.default_rng(0)
    chains = _sample(data, tails, random)
    r_hat = round(_r_hat(chains), 3)
    if not r_hat <= MAX_R_HAT:
        return Fit(tails, converged=False, r_hat=r_hat)

    draws = np.concatenate(chains)
    evidence = data.freedom * [len(data.texts), len(data.texts), len(data.texts), 1]
    variances: dict[Source, Interval | None] = dict.fromkeys(SOURCES)
    for index, source in enumerate(SOURCES):
        if evidence[index] >= MIN_DEGREES_OF_FREEDOM:
            variances[source] = Interval(*np.quantile(draws[:, index] ** 2, [0.5, 0.025, 0.975]).tolist())
    some = random.choice(draws, _SIMULATIONS)
    checks = [check for source in data.varied for check in _checks(data, source, some, tails, random)]
    sensitive = _sensitive(data, some[:200]) if tails == "heavy" else []
    return Fit(tails, True, r_hat, variances, checks, sensitive)


def _log_posterior(data: MeanSquares, tails: Tails, unknowns: Array) -> Array:
    """For each row of unknowns, up to a constant."""
    expected = data.expected(unknowns)
    counts = np.array([len(data.texts)] * TEXT + [1])
    deviance = (unknowns**2).sum(axis=1) / _PRIOR_SCALE**2 + np.log(expected) @ (counts * data.freedom)
    deviance += data.freedom[TEXT] * data.among_texts / expected[:, TEXT]
    freedom = data.freedom[:TEXT]
    if tails == "normal":
        deviance += (data.of_each_text.sum(axis=1) / expected[:, :TEXT]) @ freedom
    else:
        tail = _tail_freedom(unknowns)
        surprise = np.log1p(data.of_each_text * (freedom / tail / expected[:, :TEXT])[..., None]).sum(axis=2)
        normaliser = freedom * np.log(tail) + 2 * betaln(np.maximum(freedom, 1) / 2, tail / 2)
        deviance += (surprise * (freedom + tail) + len(data.texts) * normaliser)[:, data.varied].sum(axis=1)
    log_density: Array = -deviance / 2
    return log_density


def _sample(data: MeanSquares, tails: Tails, random: np.random.Generator) -> Array:
    """The unknowns, by step and chain."""
    rough = np.sqrt([*np.median(data.of_each_text, axis=1), data.among_texts])
    if tails == "heavy":
        rough = np.append(rough, [0.3] * 3)
    # The chains start far apart, so that their agreement means something.
    current = rough * random.lognormal(0, 1, (_CHAINS, len(rough)))
    density, step_sizes = _log_posterior(data, tails, current), rough.copy()
    warm_up, kept = STEPS // 3, []
    for step in range(STEPS):
        for unknown in range(len(rough)):
            proposed = current.copy()
            # Mostly short steps, and a few long ones to reach the tails. A step below 0 is reflected.
            jump = step_sizes[unknown] * random.standard_t(2, _CHAINS)
            proposed[:, unknown] = abs(current[:, unknown] + jump)
            proposed_density = _log_posterior(data, tails, proposed)
            accepted = proposed_density - density > -random.exponential(size=_CHAINS)
            current = np.where(accepted[:, None], proposed, current)
            density = np.where(accepted, proposed_density, density)
            if step < warm_up:
                step_sizes[unknown] *= np.exp((accepted.mean() - 0.4) / 3)
        if step >= warm_up:
            kept.append(current)
    return np.array(kept)


def _r_hat(chains: Array) -> float:
    """The worst split R-hat: near 1 when each half of each chain looks like all the others."""
    length = len(chains) // 2
    halves = np.concatenate([chains[:length], chains[-length:]], axis=1)
    within, between = halves.var(axis=0, ddof=1).mean(axis=0), halves.mean(axis=0).var(axis=0, ddof=1)
    return float(np.sqrt((length - 1) / length + between / within).max())


def _checks(
    data: MeanSquares, source: int, draws: Array, tails: Tails, random: np.random.Generator
) -> list[Check]:
    freedom, shape = data.freedom[source], (len(draws), len(data.texts))
    if tails == "heavy":
        noise = random.f(freedom, _tail_freedom(draws)[:, [source]], shape)
    else:
        noise = random.chisquare(freedom, shape) / freedom
    simulated = np.maximum(data.expected(draws)[:, [source]] * noise, _ROUNDING)
    # The first row is the study itself, so that its figures are worked out exactly as the others are.
    studies = np.vstack([data.of_each_text[source], simulated])

    def check(figure: Literal["spread", "widest text over median text"], variances: Array) -> Check:
        observed, limit = float(np.sqrt(variances[0])), float(np.sqrt(np.quantile(variances[1:], 0.995)))
        return Check(SOURCES[source], figure, observed, limit, observed <= limit)

    return [
        check("spread", studies.mean(axis=1)),
        check("widest text over median text", studies.max(axis=1) / np.median(studies, axis=1)),
    ]


def _sensitive(data: MeanSquares, draws: Array) -> list[Sensitive]:
    """The texts that are 95% likely to have twice the spread of a typical one, or more."""
    found = []
    for source in data.varied:
        freedom, observed = data.freedom[source], data.of_each_text[source]
        ratios, tail = observed / data.expected(draws)[:, [source]], _tail_freedom(draws)[:, [source]]
        # Given the variances, a text's sensitivity is inverse-gamma, with this shape and scale.
        shape, scale = (tail + freedom) / 2, (tail + freedom * ratios) / 2
        named = gammainc(shape, scale / _FAR_MORE_SENSITIVE).mean(axis=0) >= 0.95
        if source != CALL:
            # A text with noisy calls has noisy means too, which is no fault of the wording or the layout.
            from_calls = data.mixture[source, CALL] * data.of_each_text[CALL]
            named &= observed > from_calls * fdtri(freedom, data.freedom[CALL], 0.99)
        times = np.sqrt(np.median(ratios, axis=0))
        found += [
            Sensitive(text, SOURCES[source], float(times[index]))
            for index, text in enumerate(data.texts)
            if named[index]
        ]
    return sorted(found, key=lambda one: -one.times)
