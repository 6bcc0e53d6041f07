"""The two charts. No user's text is drawn in them, since Matplotlib would read some of it as mathematics."""

import io
from collections.abc import Sequence

import numpy as np

from ..extra import needs_the_extra
from ..metrics import CalibrationBin
from ..readings import Readings, cut_reading
from ..sequence import STEPS, accepted_by_cut, hundredths
from ..threshold import Threshold
from .blocks import Chart

with needs_the_extra():
    from matplotlib import rc_context
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_BLUE, _ORANGE, _GREY, _INK = "#0b6bb3", "#c2610a", "#8a93a0", "#1c2430"


def reliability(bins: Sequence[CalibrationBin]) -> Chart:
    axes = _axes("Reliability", "Top probability", "Share that was right")
    axes.plot([0, 1], [0, 1], color=_GREY, linestyle="--", linewidth=1, label="calibrated")
    probabilities = [one.probability for one in bins]
    lows, highs = [one.accuracy.low for one in bins], [one.accuracy.high for one in bins]
    axes.vlines(probabilities, lows, highs, color=_BLUE, alpha=0.45, linewidth=2)
    axes.plot(probabilities, [one.accuracy.value for one in bins], "o", color=_BLUE, label="these answers")
    for one in bins:
        axes.text((one.low + one.high) / 2, -0.06, f"{one.cases:,}", ha="center", fontsize=8, color=_BLUE)
    axes.set_xlim(bins[0].low - 0.02, 1.02)
    axes.set_ylim(-0.08, 1.03)
    return _chart(
        axes,
        "Points under the dashed line are overconfident. Bars are 95% intervals. Cases are counted below.",
    )


def trade_off(readings: Readings, threshold: Threshold | None) -> Chart:
    """Precision and recall at every cut; or, where no outcome counts as yes, accuracy and coverage."""
    scale = readings.scale
    positive = threshold._position_on(scale) if threshold else 1 if scale.kind == "noul" else None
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
    for name, rates, colour in zip(names, (purity, kept), (_BLUE, _ORANGE), strict=True):
        axes.plot(cuts, rates, color=colour, label=name)
        if threshold:
            axes.plot(threshold.value, rates[round(threshold.value * STEPS)], "o", color=colour, zorder=3)
    caption = f"What each threshold would do to {names[0]} and {names[1]} on these cases."
    if threshold:
        axes.axvline(threshold.value, color=_INK, linewidth=1, label=f"threshold {threshold.value:.2f}")
        axes.axhline(threshold.target, color=_GREY, linestyle="--", linewidth=1, label="target")
        caption += f" The upright line is the threshold, {threshold.value:.2f}."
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
    with rc_context(
        {"svg.hashsalt": "typesafe-jev"}
    ):  # With no date either, the same run gives the same file.
        figure.savefig(svg, format="svg", metadata={"Date": None})
    return Chart(svg.getvalue(), caption)
