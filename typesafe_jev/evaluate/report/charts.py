"""The two charts. No user's text is drawn in them, since Matplotlib would read some of it as mathematics."""

import io
from collections.abc import Mapping, Sequence

import numpy as np

from ..choosing.sequence import STEPS, accepted_by_cut, hundredths
from ..extra import needs_the_extra
from ..metrics import CalibrationBin, wilson
from ..scoring.readings import Readings, cut_reading
from ..threshold import Threshold
from .blocks import Chart

with needs_the_extra():
    from matplotlib import rc_context
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_BLUE, _ORANGE, _GREY, _INK = "#0b6bb3", "#c2610a", "#8a93a0", "#1c2430"


def reliability(bins_by_answer: Mapping[str, Sequence[CalibrationBin]]) -> Chart:
    """A Noul's yes and no are drawn apart, because it can be too sure of one and too shy of the other."""
    axes = _axes("Reliability", "Top probability", "Share that was right")
    axes.plot([0, 1], [0, 1], color=_GREY, linestyle="--", linewidth=1, label="calibrated")
    for row, (answer, bins) in enumerate(bins_by_answer.items()):
        name = f"answered {answer}" if answer else "these answers"
        colour = (_BLUE, _ORANGE)[row]
        probabilities = [one.probability for one in bins]
        lows, highs = [one.accuracy.low for one in bins], [one.accuracy.high for one in bins]
        axes.vlines(probabilities, lows, highs, color=colour, alpha=0.45, linewidth=2)
        axes.plot(probabilities, [one.accuracy.value for one in bins], "os"[row], color=colour, label=name)
        for one in bins:
            middle = (one.low + one.high) / 2
            axes.text(middle, -0.06 - 0.05 * row, f"{one.cases:,}", ha="center", fontsize=8, color=colour)
    lowest = min(bins[0].low for bins in bins_by_answer.values() if bins)
    axes.set_xlim(lowest - 0.02, 1.02)
    axes.set_ylim(-0.13, 1.03)
    return _chart(
        axes,
        "Points under the dashed line are overconfident. Bars are 95% intervals. Cases are counted below.",
    )


def trade_off(readings: Readings, thresholds: Sequence[Threshold]) -> Chart:
    """Precision and recall at every cut; or, where no outcome counts as yes, accuracy and coverage."""
    scale = readings.scale
    positive = 1 if scale.kind == "noul" else None
    if thresholds:
        positive = thresholds[0]._position_on(scale)
    steps = hundredths(cut_reading(readings.probabilities, scale, positive))
    good = readings.right if positive is None else readings.is_positive(positive)
    accepted, hits = accepted_by_cut(steps), accepted_by_cut(steps[good])
    purity = hits / np.where(accepted, accepted, np.nan)
    if positive is None:
        names, reading, kept = ("accuracy", "coverage"), "top probability", accepted / len(steps)
    else:
        names, reading, kept = ("precision", "recall"), "reading", hits / max(1, good.sum())

    axes = _axes(f"{names[0].title()} and {names[1]}", f"Threshold on the {reading}", "Rate on these cases")
    cuts = np.arange(STEPS + 1) / STEPS
    band = list(map(wilson, hits, accepted))
    lows, highs = [one.low for one in band], [one.high for one in band]
    axes.fill_between(cuts, lows, highs, where=(accepted > 0).tolist(), color=_BLUE, alpha=0.15, linewidth=0)
    marked = [threshold._cut for threshold in thresholds if threshold._cut <= STEPS]
    for name, rates, colour in zip(names, (purity, kept), (_BLUE, _ORANGE), strict=True):
        axes.plot(cuts, rates, color=colour, label=name)
        axes.plot(cuts[marked], rates[marked], "o", color=colour, zorder=3)
    caption = (
        f"What each threshold would do to {names[0]} and {names[1]} on these cases. "
        f"The band is the 95% interval of {names[0]}."
    )
    for threshold in thresholds:
        axes.axvline(threshold.value, color=_INK, linewidth=1, label=f"threshold {threshold.value:.2f}")
        label = "target" if threshold is thresholds[0] else None
        axes.axhline(threshold.target, color=_GREY, linestyle="--", linewidth=1, label=label)
        caption += f" An upright line is the threshold, {threshold.value:.2f}."
    axes.set_xlim(-0.02, 1.02)
    axes.set_ylim(-0.08, 1.03)
    return _chart(axes, caption)


def _axes(title: str, across: str, up: str) -> Axes:
    # A bare Figure, because pyplot would pick a backend and show the chart in a notebook.
    axes = Figure(figsize=(5, 4), layout="constrained").subplots()
    axes.set(title=title, xlabel=across, ylabel=up)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)
    return axes


def _chart(axes: Axes, caption: str) -> Chart:
    figure, svg = axes.figure, io.BytesIO()
    assert isinstance(figure, Figure)
    figure.legend(loc="outside lower center", ncols=4, frameon=False, fontsize=9, columnspacing=1.2)
    # With a fixed salt and no date, the same run gives the same file.
    with rc_context({"svg.hashsalt": "typesafe-jev"}):
        figure.savefig(svg, format="svg", metadata={"Date": None})
    return Chart(svg.getvalue(), caption)
