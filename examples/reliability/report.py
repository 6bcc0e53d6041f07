"""The figures as titled tables and remarks, which the terminal and the HTML page both show."""

import math
import statistics
from typing import NamedTuple

from examples.shared import visible

from .analysis import Figures, TextFigures
from .model import MAX_R_HAT, MIN_TEXTS, Fit, Interval
from .study import KINDS

CAVEAT = "This measures consistency, not correctness."
_TOO_LITTLE = "too little data"

Table = tuple[list[str], list[list[str]]]


class Section(NamedTuple):
    title: str
    tables: list[Table]
    remarks: list[str]


def short(text: str, length: int = 60) -> str:
    return visible(text if len(text) <= length else text[: length - 1] + "…")


def sections(figures: Figures) -> list[Section]:
    fits = [_fit(fit) for fit in figures.fits]
    no_fit = Section("Sources of variance", [], [f"Not fitted: {_TOO_LITTLE}. It needs {MIN_TEXTS} texts."])
    return [_overall(figures), *(fits or [no_fit]), _by_text(figures)]


def _interval(figure: Interval | None, decimals: int = 3) -> str:
    if figure is None:
        return _TOO_LITTLE
    return f"{figure.value:.{decimals}f} ({figure.low:.{decimals}f} to {figure.high:.{decimals}f})"


def _share(share: float | None) -> str:
    return _TOO_LITTLE if share is None else f"{share:.0%}"


def _overall(figures: Figures) -> Section:
    rows = [[kind, _interval(figures.spreads[kind]), _share(figures.flip_rates[kind])] for kind in KINDS]
    remarks = [
        f"Pairs of texts that tie: {_TOO_LITTLE if figures.ties is None else figures.ties}",
        *("Tied: " + ", ".join(f'"{short(text)}"' for text in block) for block in figures.tied_blocks or ()),
        f"Pairs too close to separate: {_share(figures.too_close)}",
        *(
            f'Confident, though hardly answerable: "{short(one.text)}"'
            for one in figures.texts
            if one.overconfident
        ),
        *(f'Answerable, but of low confidence: "{short(one.text)}"' for one in figures.texts if one.hesitant),
    ]
    return Section("Overall", [(["Kind", "Spread (95% interval)", "Decision flips"], rows)], remarks)


def _fit(fit: Fit) -> Section:
    title = f"Sources of variance, with {fit.tails} tails"
    if not fit.converged:
        return Section(title, [], [f"Did not converge (R-hat {fit.r_hat} is over {MAX_R_HAT}): no figures."])
    variances = [
        [source, _interval(variance, 5), _interval(variance and _root(variance))]
        for source, variance in fit.variances.items()
    ]
    checks = [
        [
            f"{one.source}: {one.figure}",
            f"{one.observed:.3f}",
            f"{one.limit:.3f}",
            "ok" if one.passed else "FAILS",
        ]
        for one in fit.checks
    ]
    verdict = "Studies simulated from this fit look like the data."
    if not fit.matches_the_data:
        verdict = "Studies simulated from this fit do not look like the data, so do not rely on its figures."
    remarks = [
        verdict,
        *(
            f'Far more sensitive to {one.source} ({one.times:.1f} times a typical text): "{short(one.text)}"'
            for one in fit.sensitive
        ),
    ]
    tables = [
        (["Source", "Variance (95% interval)", "As a spread"], variances),
        (["Check", "Data", "Simulated, up to", ""], checks),
    ]
    return Section(title, tables, remarks)


def _root(variance: Interval) -> Interval:
    return Interval(math.sqrt(variance.value), math.sqrt(variance.low), math.sqrt(variance.high))


def _mean(one: TextFigures) -> str:
    if not one.options:
        return f"{one.mean:.2f}"
    usual = next(iter(one.decisions))
    return f"{statistics.fmean(one.options[usual]['repeat']):.2f} {usual}"


def _by_text(figures: Figures) -> Section:
    repeats = [
        [
            short(one.text),
            _mean(one),
            str(one.distinct_answers),
            ", ".join(f"{count} {decision}" for decision, count in one.decisions.items()),
            "{:.2f} to {:.2f}".format(*one.confidence_range),
        ]
        for one in figures.texts
    ]
    spreads = [
        [short(one.text), *(_interval(one.spreads[kind]) for kind in KINDS), str(sum(one.flips.values()))]
        for one in figures.texts
    ]
    tables = [
        (["Text", "Mean", "Distinct answers", "Decisions", "Confidence"], repeats),
        (["Text", *(kind.capitalize() for kind in KINDS), "Flips"], spreads),
    ]
    return Section("By text", tables, [])
