"""The two charts. No user's text is drawn in them, since Matplotlib would read some of it as mathematics."""

import io
from collections.abc import Mapping, Sequence

import numpy as np

from ..choosing.sequence import STEPS, accepted_by_threshold, in_hundredths
from ..extra import needs_the_extra
from ..metrics import CalibrationBin, wilson
from ..scoring.readings import Readings, reading_for_threshold
from ..threshold import Threshold, hundredths_of, positive_position_of
from .blocks import Chart

with needs_the_extra():
    from matplotlib import rc_context
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_BLUE = "#0b6bb3"
_ORANGE = "#c2610a"
_GREY = "#8a93a0"
_INK = "#1c2430"


def reliability(bins_by_answer: Mapping[str, Sequence[CalibrationBin]]) -> Chart:
    """A chart of how often the answers were right, against how sure they were.

    A Noul's yes and no are drawn as two series, because it can be overconfident in just one of them.
    """
    axes = _axes("Reliability", "Top probability", "Share that was right")
    axes.plot([0, 1], [0, 1], color=_GREY, linestyle="--", linewidth=1, label="calibrated")
    for series, (answer, bins) in enumerate(bins_by_answer.items()):
        name = f"answered {answer}" if answer else "these answers"
        colour = (_BLUE, _ORANGE)[series]
        marker = ("o", "s")[series]  # Circles or squares.
        probabilities = [bin_.probability for bin_ in bins]
        accuracies = [bin_.accuracy.value for bin_ in bins]
        lows = [bin_.accuracy.low for bin_ in bins]
        highs = [bin_.accuracy.high for bin_ in bins]
        axes.vlines(probabilities, lows, highs, color=colour, alpha=0.45, linewidth=2)
        axes.plot(probabilities, accuracies, marker, color=colour, label=name)
        # Each bin's number of cases is written under the axis, with a line for each series.
        height = -0.06 - 0.05 * series
        for bin_ in bins:
            middle = (bin_.low + bin_.high) / 2
            axes.text(middle, height, f"{bin_.cases:,}", ha="center", fontsize=8, color=colour)
    lowest = min(bins[0].low for bins in bins_by_answer.values() if bins)
    axes.set_xlim(lowest - 0.02, 1.02)
    axes.set_ylim(-0.13, 1.03)
    return _chart(
        axes,
        "Points under the dashed line are overconfident. Bars are 95% intervals. Cases are counted below.",
    )


def trade_off(readings: Readings, thresholds: Sequence[Threshold]) -> Chart:
    """A chart of precision and recall at every threshold.

    If no outcome counts as yes, it shows accuracy and coverage in their place.
    """
    scale = readings.scale
    positive = positive_position_of(thresholds[0], scale) if thresholds else scale.default_positive
    hundredths = in_hundredths(reading_for_threshold(readings.probabilities, scale, positive))
    should_accept = readings.should_accept(positive)
    accepted = accepted_by_threshold(hundredths)
    hits = accepted_by_threshold(hundredths[should_accept])

    # The first rate is how good the accepted cases are, and the second is how many are accepted.
    first_rates = hits / np.where(accepted, accepted, np.nan)
    if positive is None:
        first_name = "accuracy"
        second_name = "coverage"
        second_rates = accepted / len(hundredths)
        across = "Threshold on the top probability"
    else:
        first_name = "precision"
        second_name = "recall"
        second_rates = hits / max(1, should_accept.sum())
        across = "Threshold on the reading"

    axes = _axes(f"{first_name.title()} and {second_name}", across, "Rate on these cases")
    values = np.arange(STEPS + 1) / STEPS
    intervals = list(map(wilson, hits, accepted))
    lows = [interval.low for interval in intervals]
    highs = [interval.high for interval in intervals]
    has_cases = (accepted > 0).tolist()
    axes.fill_between(values, lows, highs, where=has_cases, color=_BLUE, alpha=0.15, linewidth=0)
    # The threshold 1.01, which sends everything to a second judge, has no point on the curves.
    marked = [step for step in map(hundredths_of, thresholds) if step <= STEPS]
    for name, rates, colour in [(first_name, first_rates, _BLUE), (second_name, second_rates, _ORANGE)]:
        axes.plot(values, rates, color=colour, label=name)
        axes.plot(values[marked], rates[marked], "o", color=colour, zorder=3)

    caption = (
        f"What each threshold would do to {first_name} and {second_name} on these cases. "
        f"The band is the 95% interval of {first_name}."
    )
    for threshold in thresholds:
        axes.axvline(threshold.value, color=_INK, linewidth=1, label=f"threshold {threshold.value:.2f}")
        label = "target" if threshold is thresholds[0] else None  # The legend needs it only once.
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
    figure = axes.figure
    assert isinstance(figure, Figure)
    figure.legend(loc="outside lower center", ncols=4, frameon=False, fontsize=9, columnspacing=1.2)
    svg = io.BytesIO()
    # With a fixed salt and no date, the same run gives the same file.
    with rc_context({"svg.hashsalt": "typesafe-jev"}):
        figure.savefig(svg, format="svg", metadata={"Date": None})
    return Chart(svg.getvalue(), caption)
