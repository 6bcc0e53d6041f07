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

Table = tuple[list[str], list[list[str]]]  # The header, and the rows.


class Section(NamedTuple):
    title: str
    tables: list[Table]
    remarks: list[str]


def short(text: str, length: int = 60) -> str:
    return visible(text if len(text) <= length else text[: length - 1] + "…")


def sections(figures: Figures) -> list[Section]:
    fits = [_fit(fit) for fit in figures.fits]
    if not fits:
        remark = f"Not fitted: {_TOO_LITTLE}. It needs {MIN_TEXTS} texts."
        fits = [Section("Sources of variance", [], [remark])]
    return [_overall(figures), *fits, _by_text(figures)]


def _interval(figure: Interval | None, decimals: int = 3) -> str:
    if figure is None:
        return _TOO_LITTLE
    return f"{figure.value:.{decimals}f} ({figure.low:.{decimals}f} to {figure.high:.{decimals}f})"


def _share(share: float | None) -> str:
    return _TOO_LITTLE if share is None else f"{share:.0%}"


def _overall(figures: Figures) -> Section:
    rows = [[kind, _interval(figures.spreads[kind]), _share(figures.flip_rates[kind])] for kind in KINDS]
    ties = _TOO_LITTLE if figures.ties is None else figures.ties
    remarks = [f"Pairs of texts that tie: {ties}"]
    for block in figures.tied_blocks or ():
        remarks.append("Tied: " + ", ".join(f'"{short(text)}"' for text in block))
    remarks.append(f"Pairs too close to separate: {_share(figures.too_close)}")
    for text in figures.texts:
        if text.overconfident:
            remarks.append(f'Confident, though hardly answerable: "{short(text.text)}"')
    for text in figures.texts:
        if text.hesitant:
            remarks.append(f'Answerable, but of low confidence: "{short(text.text)}"')
    return Section("Overall", [(["Kind", "Spread (95% interval)", "Decision flips"], rows)], remarks)


def _fit(fit: Fit) -> Section:
    title = f"Sources of variance, with {fit.tails} tails"
    if not fit.converged:
        return Section(title, [], [f"Did not converge (R-hat {fit.r_hat} is over {MAX_R_HAT}): no figures."])

    variances = []
    for source, variance in fit.variances.items():
        spread = _root(variance) if variance else None
        variances.append([source, _interval(variance, decimals=5), _interval(spread)])
    checks = []
    for check in fit.checks:
        name = f"{check.source}: {check.figure}"
        result = "ok" if check.passed else "FAILS"
        checks.append([name, f"{check.observed:.3f}", f"{check.limit:.3f}", result])

    if fit.matches_the_data:
        verdict = "Studies simulated from this fit look like the data."
    else:
        verdict = "Studies simulated from this fit do not look like the data, so do not rely on its figures."
    remarks = [verdict]
    for sensitive in fit.sensitive:
        how_much = f"{sensitive.times:.1f} times a typical text"
        remarks.append(f'Far more sensitive to {sensitive.source} ({how_much}): "{short(sensitive.text)}"')
    tables = [
        (["Source", "Variance (95% interval)", "As a spread"], variances),
        (["Check", "Data", "Simulated, up to", ""], checks),
    ]
    return Section(title, tables, remarks)


def _root(variance: Interval) -> Interval:
    return Interval(math.sqrt(variance.value), math.sqrt(variance.low), math.sqrt(variance.high))


def _mean(text: TextFigures) -> str:
    """The mean of the plain repeats. For a Choice, it is that of the option that was usually chosen."""
    if not text.options:
        return f"{text.mean:.2f}"
    usual = next(iter(text.decisions))
    mean = statistics.fmean(text.options[usual]["repeat"])
    return f"{mean:.2f} {usual}"


def _by_text(figures: Figures) -> Section:
    repeats = []
    spreads = []
    for text in figures.texts:
        name = short(text.text)
        decisions = ", ".join(f"{count} {decision}" for decision, count in text.decisions.items())
        lowest, highest = text.confidence_range
        confidence = f"{lowest:.2f} to {highest:.2f}"
        repeats.append([name, _mean(text), str(text.distinct_answers), decisions, confidence])

        intervals = [_interval(text.spreads[kind]) for kind in KINDS]
        flips = sum(text.flips.values())
        spreads.append([name, *intervals, str(flips)])
    tables = [
        (["Text", "Mean", "Distinct answers", "Decisions", "Confidence"], repeats),
        (["Text", *(kind.capitalize() for kind in KINDS), "Flips"], spreads),
    ]
    return Section("By text", tables, [])
