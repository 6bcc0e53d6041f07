"""A Bayesian hierarchical model that says where the variation in the readings comes from.

It treats a reading as the sum of independent effects from four *sources*: the text, the question's wording,
the state's layout, and the noise of the single call. Fitting the model estimates the variance of each source.

The individual effects are integrated out. So the model needs only the data's *mean squares* (its sample
variances), as in an analysis of variance by unweighted means:

    the mean square of        has the expected value
    a text's calls            call
    its layouts' means        layout + a share of call
    its wordings' means       wording + a share of call
    the texts' plain means    text + wording + layout + a share of call

There are two versions of the model:

- With *normal tails*, every text is equally sensitive to each source. A mean square is then its expected
  value times a chi-squared variable divided by its degrees of freedom.
- With *heavy tails*, each text has its own *sensitivity* to calls, to layout and to wording, which multiplies
  the expected value. The sensitivities are inverse-gamma. That makes the effects Student's t, and a mean
  square F-distributed. The variances then describe a typical text.

However large the study, there are few *unknowns*: four standard deviations, and for heavy tails three more
numbers that say how heavy each tail is. They are sampled by Metropolis chains. The chains are seeded, so the
same readings give the same report. If the chains disagree, the `Fit` holds no figures at all.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, Self, TypeAlias

import numpy as np
from scipy.special import betaln, fdtri, gammainc

from . import scatter
from .readings import Sample
from .scatter import Array, Scatter

SourceName: TypeAlias = Literal["call", "layout", "wording", "text"]
Tails: TypeAlias = Literal["normal", "heavy"]
SOURCES: tuple[SourceName, ...] = ("call", "layout", "wording", "text")
CALL, LAYOUT, WORDING, TEXT = range(4)  # The position of each source in an array.

MIN_TEXTS = 3
MIN_DEGREES_OF_FREEDOM = 3
MAX_R_HAT = 1.05
STEPS = 900
"""The length of each chain. The first third only tunes the size of a step, and is thrown away."""

_CHAINS = 16
_SIMULATIONS = 2000
_PRIOR_SCALE = 0.5
"""The scale of the half-normal prior on each unknown."""
_ROUNDING = 0.01**2 / 12
"""The variance of rounding to two decimals, as the service does. Nothing smaller can be seen."""
_FAR_MORE_SENSITIVE = 4
"""A text is named if it has this many times the typical variance, which is twice the typical spread."""


@dataclass(frozen=True)
class Interval:
    """A figure with its 95% interval."""

    value: float
    low: float
    high: float


@dataclass(frozen=True)
class Check:
    """A posterior predictive check, which asks whether the fit could have produced the data.

    Many studies are simulated from the fit. In 99.5% of them, the figure stays under `limit`. The check
    passes if the real study's figure does too.
    """

    source: SourceName
    figure: Literal["spread", "widest text over median text"]
    observed: float
    limit: float
    passed: bool


@dataclass(frozen=True)
class Sensitive:
    """A text that varies far more with one source than a typical text does."""

    text: str
    source: SourceName
    times: float
    """How many times the spread of a typical text it has."""


@dataclass(frozen=True)
class Fit:
    tails: Tails
    converged: bool
    r_hat: float
    variances: dict[SourceName, Interval | None] = field(default_factory=dict)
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
    """The mean squares within texts: a row for each of call, layout and wording, a column for each text."""
    among_texts: float
    """The mean square of the texts' plain means."""
    freedom: Array
    """For each source, the degrees of freedom of one of its mean squares."""
    mixture: Array
    """The table at the top of this file, with a row for each mean square and a column for each variance."""

    @classmethod
    def of(cls, samples: Sequence[Sample]) -> Self:
        variances = []
        for sample in samples:
            variances.append([part.variance for part in _scatters_within(sample)])
        centres = np.array([scatter.centre(sample.repeats) for sample in samples])
        among_texts = scatter.about_their_mean(centres)

        first = samples[0]  # Every text is sent in the same ways, so the first stands for all.
        freedom = np.array([part.freedom for part in (*_scatters_within(first), among_texts)], dtype=float)
        mixture = np.array(
            [
                [1, 0, 0, 0],
                [scatter.call_share(first.compared_for("irrelevant change")), 1, 0, 0],
                [scatter.call_share(first.compared_for("paraphrase")), 0, 1, 0],
                # If there are no paraphrases, the wording's effect cannot be told from the text's.
                [1 / len(first.repeats), 1, freedom[WORDING] > 0, 1],
            ]
        )
        return cls(
            texts=[sample.text for sample in samples],
            of_each_text=np.maximum(variances, _ROUNDING).T,
            among_texts=max(among_texts.variance, _ROUNDING),
            freedom=freedom,
            mixture=mixture,
        )

    @property
    def varied(self) -> list[int]:
        """The sources that the study varied within a text."""
        return [source for source in (CALL, LAYOUT, WORDING) if self.freedom[source]]

    def expected(self, unknowns: Array) -> Array:
        """The mean squares that each row of unknowns implies."""
        variances = unknowns[:, : len(SOURCES)] ** 2
        return variances @ self.mixture.T + _ROUNDING


def _scatters_within(sample: Sample) -> tuple[Scatter, Scatter, Scatter]:
    """The scatter of one text's calls, of its layouts and of its wordings."""
    return (
        scatter.within(sample.cells),
        scatter.between(sample.compared_for("irrelevant change")),
        scatter.between(sample.compared_for("paraphrase")),
    )


def _tail_freedom(unknowns: Array) -> Array:
    """Student's degrees of freedom for call, layout and wording. A weight of 0 gives nearly normal tails."""
    return 1 / (unknowns[:, len(SOURCES) :] + 0.001)


def fit_all(samples: Sequence[Sample]) -> list[Fit]:
    """The normal fit, and also the heavy-tailed fit if the normal one does not match the data."""
    if len(samples) < MIN_TEXTS:
        return []
    data = MeanSquares.of(samples)
    normal = fit(data, "normal")
    if normal.matches_the_data:
        return [normal]
    return [normal, fit(data, "heavy")]


def fit(data: MeanSquares, tails: Tails) -> Fit:
    random = np.random.default_rng(0)
    chains = _sample(data, tails, random)
    r_hat = round(_r_hat(chains), 3)
    if not r_hat <= MAX_R_HAT:  # Written this way round, NaN fails too.
        return Fit(tails, converged=False, r_hat=r_hat)

    draws = np.concatenate(chains)
    # Each text has its own mean squares for call, layout and wording. There is only one among the texts.
    total_freedom = data.freedom * [len(data.texts), len(data.texts), len(data.texts), 1]
    variances: dict[SourceName, Interval | None] = dict.fromkeys(SOURCES)
    for index, source in enumerate(SOURCES):
        if total_freedom[index] >= MIN_DEGREES_OF_FREEDOM:
            median, low, high = np.quantile(draws[:, index] ** 2, [0.5, 0.025, 0.975]).tolist()
            variances[source] = Interval(median, low, high)

    chosen_draws = random.choice(draws, _SIMULATIONS)
    checks = []
    for index in data.varied:
        checks += _checks(data, index, chosen_draws, tails, random)
    sensitive = _sensitive(data, chosen_draws[:200]) if tails == "heavy" else []
    return Fit(tails, converged=True, r_hat=r_hat, variances=variances, checks=checks, sensitive=sensitive)


def _log_posterior(data: MeanSquares, tails: Tails, unknowns: Array) -> Array:
    """The log of the posterior density for each row of unknowns, up to a constant.

    The terms are added up as a deviance, which is -2 times the log density.
    """
    expected = data.expected(unknowns)
    prior = (unknowns**2).sum(axis=1) / _PRIOR_SCALE**2
    # In either model, each mean square has a term for the log of its expected value.
    mean_squares_per_source = np.array([len(data.texts)] * 3 + [1])
    deviance = prior + np.log(expected) @ (mean_squares_per_source * data.freedom)
    # The mean square among the texts is chi-squared in either model.
    deviance += data.freedom[TEXT] * data.among_texts / expected[:, TEXT]

    # The mean squares within the texts are those of the three sources before `TEXT`.
    freedom = data.freedom[:TEXT]
    expected_within = expected[:, :TEXT]
    if tails == "normal":
        deviance += (data.of_each_text.sum(axis=1) / expected_within) @ freedom
    else:
        # These are the remaining terms of the F distribution's log density, summed over the texts.
        tail = _tail_freedom(unknowns)
        scaled_squares = data.of_each_text * (freedom / tail / expected_within)[..., None]
        misfit = np.log1p(scaled_squares).sum(axis=2) * (freedom + tail)
        normaliser = freedom * np.log(tail) + 2 * betaln(np.maximum(freedom, 1) / 2, tail / 2)
        by_source = misfit + len(data.texts) * normaliser
        deviance += by_source[:, data.varied].sum(axis=1)
    log_density: Array = -deviance / 2
    return log_density


def _sample(data: MeanSquares, tails: Tails, random: np.random.Generator) -> Array:
    """Run all the Metropolis chains side by side. The result is indexed by step, chain and unknown."""
    first_guess = np.sqrt([*np.median(data.of_each_text, axis=1), data.among_texts])
    if tails == "heavy":
        first_guess = np.append(first_guess, [0.3] * 3)
    # The chains start far apart, so that their agreement means something.
    current = first_guess * random.lognormal(0, 1, (_CHAINS, len(first_guess)))
    density = _log_posterior(data, tails, current)
    step_sizes = first_guess.copy()
    warm_up = STEPS // 3
    kept = []
    for step in range(STEPS):
        for unknown in range(len(first_guess)):
            proposed = current.copy()
            # Most steps are short, and a few are long enough to reach the tails. A step below 0 is reflected.
            jump = step_sizes[unknown] * random.standard_t(2, _CHAINS)
            proposed[:, unknown] = abs(current[:, unknown] + jump)
            proposed_density = _log_posterior(data, tails, proposed)
            # This is Metropolis's rule, in logs. The log of a uniform number is minus an exponential one.
            accepted = proposed_density - density > -random.exponential(size=_CHAINS)
            current = np.where(accepted[:, None], proposed, current)
            density = np.where(accepted, proposed_density, density)
            if step < warm_up:  # Tune the step size until about 40% of the steps are accepted.
                step_sizes[unknown] *= np.exp((accepted.mean() - 0.4) / 3)
        if step >= warm_up:
            kept.append(current)
    return np.array(kept)


def _r_hat(chains: Array) -> float:
    """The worst split R-hat among the unknowns. It is near 1 if each half of each chain is like the rest."""
    length = len(chains) // 2
    halves = np.concatenate([chains[:length], chains[-length:]], axis=1)
    within = halves.var(axis=0, ddof=1).mean(axis=0)
    between = halves.mean(axis=0).var(axis=0, ddof=1)
    return float(np.sqrt((length - 1) / length + between / within).max())


def _checks(
    data: MeanSquares, source: int, draws: Array, tails: Tails, random: np.random.Generator
) -> list[Check]:
    """Simulate a study from each draw, and compare this source's mean squares with the real ones."""
    freedom = data.freedom[source]
    shape = (len(draws), len(data.texts))
    if tails == "heavy":
        noise = random.f(freedom, _tail_freedom(draws)[:, [source]], shape)
    else:
        noise = random.chisquare(freedom, shape) / freedom
    simulated = np.maximum(data.expected(draws)[:, [source]] * noise, _ROUNDING)
    # The first row is the study itself, so that its figures are worked out exactly as the others are.
    studies = np.vstack([data.of_each_text[source], simulated])

    def check(figure: Literal["spread", "widest text over median text"], variances: Array) -> Check:
        observed = float(np.sqrt(variances[0]))
        limit = float(np.sqrt(np.quantile(variances[1:], 0.995)))
        return Check(SOURCES[source], figure, observed, limit, passed=observed <= limit)

    return [
        check("spread", studies.mean(axis=1)),
        check("widest text over median text", studies.max(axis=1) / np.median(studies, axis=1)),
    ]


def _sensitive(data: MeanSquares, draws: Array) -> list[Sensitive]:
    """The texts that are 95% likely to have twice the spread of a typical one, or more."""
    sensitive_texts = []
    for source in data.varied:
        freedom = data.freedom[source]
        observed = data.of_each_text[source]
        ratios = observed / data.expected(draws)[:, [source]]
        tail = _tail_freedom(draws)[:, [source]]
        # Given the variances, a text's sensitivity is inverse-gamma, with this shape and scale.
        shape = (tail + freedom) / 2
        scale = (tail + freedom * ratios) / 2
        chance_of_far_more = gammainc(shape, scale / _FAR_MORE_SENSITIVE).mean(axis=0)
        is_sensitive = chance_of_far_more >= 0.95
        if source != CALL:
            # A text with noisy calls has noisy means too, which is no fault of the wording or the layout. So
            # an F test must also show that the means vary more than the text's own call noise explains.
            from_calls = data.mixture[source, CALL] * data.of_each_text[CALL]
            is_sensitive &= observed > from_calls * fdtri(freedom, data.freedom[CALL], 0.99)
        times = np.sqrt(np.median(ratios, axis=0))
        for index, text in enumerate(data.texts):
            if is_sensitive[index]:
                sensitive_texts.append(Sensitive(text, SOURCES[source], float(times[index])))
    return sorted(sensitive_texts, key=lambda sensitive: -sensitive.times)
