"""The tables about one question."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from ..metrics import CalibrationBin, Estimate, Rates, wilson
from ..scoring.readings import Readings
from ..scoring.scale import Label, Scale
from ..threshold import Threshold, hundredths_of, target_of
from .blocks import Block, Heading, Note, TableBlock
from .lists import note_of_the_rest

_WIDEST_HEADER = 50  # Past this, the columns of a confusion table are numbered in place of named.


def promise_text(threshold: Threshold) -> str:
    return str(threshold).replace("\n", " ")


def at_threshold(readings: Readings, threshold: Threshold) -> list[Block]:
    """The threshold's promise, and its rates on these readings. It may have been chosen on other readings."""
    target = target_of(threshold, readings.scale)
    is_accepted = target.hundredths(readings) >= hundredths_of(threshold)
    should_accept = target.should_accept(readings)
    accepted = is_accepted.sum()
    hits = int((is_accepted & should_accept).sum())

    # The numerator and the denominator of each rate.
    if target.positive_position is None:
        fractions = {"accuracy of the accepted": (hits, accepted)}
    else:
        fractions = {"precision": (hits, accepted), "recall": (hits, should_accept.sum())}
    fractions["accepted"] = (accepted, len(readings.keys))
    rows = []
    for name, (count, total) in fractions.items():
        rows.append([name, f"{count:,} of {total:,}", *_value_and_interval(wilson(count, total))])
    return [
        Note(promise_text(threshold), "promise"),
        TableBlock([f"at the threshold of {threshold.value:.2f}", "cases", "value", "95% interval"], rows),
        Note(
            "An interval is two-sided and the promise one-sided, so one may start under the target.", "quiet"
        ),
    ]


def _value_and_interval(rate: Estimate) -> list[str]:
    return [f"{rate.value:.3f}", f"{rate.low:.3f} to {rate.high:.3f}"]


def overall_rates(scale: Scale, accuracy: Estimate, overall: Rates) -> Block:
    is_noul = scale.kind == "noul"
    suffix = "of yes" if is_noul else "(mean over labels)"
    rates = {
        "accuracy": accuracy,
        f"precision {suffix}": overall.precision,
        f"recall {suffix}": overall.recall,
        f"F1 {suffix}": overall.f1,
    }
    rows = [[name, *_value_and_interval(rate)] for name, rate in rates.items()]
    return TableBlock(["yes is above 0.5" if is_noul else "likeliest answer", "value", "95% interval"], rows)


def most_confused(scale: Scale, labels_and_answers: Iterable[tuple[Label, Label]], shown: int) -> list[Block]:
    pairs = Counter(labels_and_answers).most_common()
    if not pairs:
        return []
    rows = [
        [scale.title(label), scale.title(answer), f"{count:,}"] for (label, answer), count in pairs[:shown]
    ]
    table = TableBlock(["label", "answer", "cases"], rows, 2)
    return [Heading("Most confused", 3), table, *note_of_the_rest(pairs, shown)]


def confusion(
    scale: Scale,
    counts: Mapping[Label, Mapping[Label, int]],
    rates: Mapping[Label, Rates],
    *,
    any_failed: bool,
) -> list[Block]:
    """The confusion table, with a row and a column for each outcome in `rates`."""
    labels = list(rates)
    row_names = [scale.title(label) for label in labels]
    if scale.kind == "score":
        column_names = [str(label) for label in labels]
    elif len("  ".join(row_names)) > _WIDEST_HEADER:
        column_names = [f"({number})" for number in range(1, len(labels) + 1)]
        row_names = [f"{number} {name}" for number, name in zip(column_names, row_names, strict=True)]
    else:
        column_names = row_names
    rows = []
    for label, name in zip(labels, row_names, strict=True):
        cells = [counts[label][answer] for answer in labels]
        if any_failed:
            cells.append(rates[label].cases - sum(cells))
        rows.append([name, *(f"{count:,}" for count in cells)])
    header = ["label \\ answer", *column_names]
    if any_failed:
        header.append("(failed)")
    return [Heading("Confusion", 3), TableBlock(header, rows, is_confusion=True)]


def by_label(scale: Scale, rates_by_label: Mapping[Label, Rates]) -> list[Block]:
    rows = [
        [scale.title(label), f"{rates.cases:,}", str(rates.precision), str(rates.recall), str(rates.f1)]
        for label, rates in rates_by_label.items()
    ]
    return [Heading("By label", 3), TableBlock(["label", "cases", "precision", "recall", "F1"], rows)]


def calibration(bins_by_answer: Mapping[str, Sequence[CalibrationBin]]) -> list[Block]:
    """The calibration table. A Noul has bins under "yes" and "no". Other questions use an empty key."""
    rows = []
    for answer, bins in bins_by_answer.items():
        for bin_ in bins:
            span = f"{bin_.low:.1f} to {bin_.high:.1f}"
            name = f"{answer}, {span}" if answer else span
            rows.append([name, f"{bin_.cases:,}", f"{bin_.probability:.3f}", str(bin_.accuracy)])
    return [Heading("Calibration", 3), TableBlock(["top probability", "cases", "mean", "accuracy"], rows)]
