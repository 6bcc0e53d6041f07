"""What each report says. The short one is for a terminal or a notebook, and the full one for a page."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from typing import TYPE_CHECKING

from ...support.wording import counted, dollars, listed
from ..metrics import wilson
from .blocks import Block, Heading, Note, TableBlock

if TYPE_CHECKING:
    from ..comparison import Comparison, RunComparison
    from ..run import Run
    from ..scorecard import Scorecard
    from ..threshold import Threshold

# How many entries a list shows in the short report and in the full one.
_SHORT_LIST, _FULL_LIST = 5, 1000
_LISTED_FLIPS = 20
# With more outcomes than this, a confusion table is mostly zeros and too wide to read.
_SHORT_GRID, _FULL_GRID = 6, 20
_WIDEST_HEADER = 50  # Past this, its columns are numbered in place of named.


def _rest(entries: Sequence[object], shown: int) -> list[Block]:
    return [Note(f"And {len(entries) - shown:,} more.", "quiet")] if len(entries) > shown else []


def _keys(keys: Sequence[Hashable], shown: int = _SHORT_LIST) -> str:
    return listed(map(str, keys), shown)


def copies_note(run: Run) -> str:
    opening = f"{run._contents.copies:,} of {len(run.cases):,} cases repeat the state of an earlier one."
    if run._contents.copy_of:
        return f"{opening} Those with the same label are scored as one case."
    return f"{opening} The run's file does not say which, so the intervals here are too narrow."


def of_run(
    run: Run, thresholds: Mapping[str, Sequence[Threshold]], refusals: Mapping[str, str], *, full: bool
) -> list[Block]:
    repeats = f", each the mean of {run.repeats} repeats" if run.repeats > 1 else ""
    summary = f"{counted(len(run.cases), 'case')}{repeats}. Model: {run.model or 'none answered'}."
    cost = dollars(run.usage.cost)
    if run.usage.unreported:
        cost = f"at least {cost}" if run.usage.cost else "unknown"
    blocks: list[Block] = [Note(f"{summary} Cost: {cost}.")]
    if run.mock:
        blocks.append(Note("These readings are the mock's, and mean nothing.", "warning"))
    if run._contents.copies:
        blocks.append(Note(copies_note(run), "warning"))
    if len(run.models) > 1:
        blocks.append(
            Note("More than one model answered, so these figures mix them. Pin the model.", "warning")
        )
    blocks += _unanswered(run, _FULL_LIST if full else _SHORT_LIST)
    blocks += _about_groups(run, _FULL_LIST if full else _SHORT_LIST)
    for name, card in run.items():
        blocks.append(Heading(name))
        if full and (asked := run.questions[name]._encoded.fields.get("instructions")):
            blocks.append(Note(asked if isinstance(asked, str) else json.dumps(asked, ensure_ascii=False)))
        if name in refusals:
            blocks.append(Note(f"No threshold. {refusals[name]}", "warning"))
        blocks += _scores(card, thresholds.get(name, []), full)
    return blocks


def _about_groups(run: Run, shown: int) -> list[Block]:
    blocks: list[Block] = []
    for group, right in run._groups.top_option_hits(run.cases).items():
        accuracy = wilson(right, len(run.cases))
        blocks.append(Note(f"{group}: the likeliest option is the labelled one for {accuracy} of the cases."))
    if run._unscored:
        names = _keys(run._unscored, shown)
        blocks.append(Note(f"Not scored, as every case has the same label: {names}.", "warning"))
    return blocks


def _unanswered(run: Run, shown: int) -> list[Block]:
    lacking = [case for case in run.cases if len(case.answers) < run.repeats]
    if not lacking:
        return []
    failed = len(run.failed)
    sentences = [f"{counted(failed, 'case')} failed, counting against accuracy and recall."] if failed else []
    if partial := len(lacking) - failed:
        sentences.append(f"{counted(partial, 'case')} had only some repeats answered.")
    rows = [
        [str(case.key), ", ".join(dict.fromkeys(case.errors)), f"{len(case.answers)} of {run.repeats}"]
        for case in lacking[:shown]
    ]
    return [
        Note(" ".join(sentences), "warning"),
        TableBlock(["case", "cause", "answered"], rows, 2),
        *_rest(lacking, shown),
    ]


def of_scorecard(card: Scorecard, thresholds: Sequence[Threshold], *, full: bool) -> list[Block]:
    blocks: list[Block] = [Note(f"{counted(card.total, 'case')}.")]
    if card.failed:
        keys = _keys(card.failed, _FULL_LIST if full else _SHORT_LIST)
        blocks.append(
            Note(f"{len(card.failed):,} failed, counting against accuracy and recall: {keys}.", "warning")
        )
    return blocks + _scores(card, thresholds, full)


def _scores(card: Scorecard, thresholds: Sequence[Threshold], full: bool) -> list[Block]:
    if len(card.failed) == card.total:
        return [Note("No case was answered, so there is nothing to score.", "warning")]
    blocks: list[Block] = []
    for threshold in thresholds:
        blocks += [Note(str(threshold).replace("\n", " "), "promise"), *_at_threshold(card, threshold)]
    blocks += _figures(card)
    if full:
        from . import charts  # Matplotlib takes a while to load, and only a page needs it.

        blocks += [charts.trade_off(card._readings, thresholds), charts.reliability(card)]
    blocks += _confusion(card, full)
    if full:
        blocks += _by_label(card) + _bins(card)
    return blocks + _mistakes(card, _FULL_LIST if full else _SHORT_LIST)


def _at_threshold(card: Scorecard, threshold: Threshold) -> list[Block]:
    """Counted on this scorecard, which need not be the one that chose the threshold."""
    readings = card._readings
    target = threshold._target_on(readings.scale)
    accepted, good = target.steps(readings) >= threshold._cut, target.good(readings)
    hits = int((accepted & good).sum())
    shares = {"accuracy of the accepted": (hits, accepted.sum())}
    if target.position is not None:
        shares = {"precision": (hits, accepted.sum()), "recall": (hits, good.sum())}
    shares["accepted"] = (accepted.sum(), card.total)
    rows = []
    for name, (count, among) in shares.items():
        rate = wilson(count, among)
        rows.append(
            [name, f"{count:,} of {among:,}", f"{rate.value:.3f}", f"{rate.low:.3f} to {rate.high:.3f}"]
        )
    return [
        TableBlock([f"at the threshold of {threshold.value:.2f}", "cases", "value", "95% interval"], rows),
        Note(
            "An interval is two-sided and the promise one-sided, so one may start under the target.", "quiet"
        ),
    ]


def _figures(card: Scorecard) -> list[Block]:
    is_noul = card._readings.scale.kind == "noul"
    of = "of yes" if is_noul else "(mean over labels)"
    rates = {
        "accuracy": card.accuracy,
        f"precision {of}": card.precision,
        f"recall {of}": card.recall,
        f"F1 {of}": card.f1,
    }
    rows = [[name, f"{one.value:.3f}", f"{one.low:.3f} to {one.high:.3f}"] for name, one in rates.items()]
    losses = {"Brier": card.brier, "RPS": card.rps, "AUC": card.auc}
    figures = "".join(f"{name} {value:.3f}. " for name, value in losses.items() if value is not None)
    return [
        TableBlock(["yes is above 0.5" if is_noul else "likeliest answer", "value", "95% interval"], rows),
        Note(f"{figures}ECE {card.ece:.3f}, where perfect calibration would show {card.ece_floor:.3f}."),
    ]


def _confusion(card: Scorecard, full: bool) -> list[Block]:
    readings, labels = card._readings, list(card.by_label)
    title = readings.scale.title
    if len(labels) > (_FULL_GRID if full else _SHORT_GRID):
        pairs = Counter((mistake.label, mistake.answer) for mistake in card.mistakes).most_common()
        shown = _FULL_LIST if full else _SHORT_LIST
        rows = [[title(label), title(answer), f"{count:,}"] for (label, answer), count in pairs[:shown]]
        table = TableBlock(["label", "answer", "cases"], rows, 2)
        return [Heading("Most confused", 3), table, *_rest(pairs, shown)] if pairs else []
    down = across = [title(label) for label in labels]
    if readings.scale.kind == "score":
        across = [str(label) for label in labels]
    elif len("  ".join(down)) > _WIDEST_HEADER:
        across = [f"({number})" for number in range(1, len(labels) + 1)]
        down = [f"{number} {name}" for number, name in zip(across, down, strict=True)]
    rows = []
    for label, name in zip(labels, down, strict=True):
        counts = [card.confusion[label][answer] for answer in labels]
        failed = [card.by_label[label].cases - sum(counts)] if card.failed else []
        rows.append([name, *(f"{count:,}" for count in counts + failed)])
    header = ["label \\ answer", *across, *(["(failed)"] if card.failed else [])]
    return [Heading("Confusion", 3), TableBlock(header, rows, is_confusion=True)]


def _by_label(card: Scorecard) -> list[Block]:
    title = card._readings.scale.title
    rows = [
        [title(label), f"{one.cases:,}", str(one.precision), str(one.recall), str(one.f1)]
        for label, one in card.by_label.items()
    ]
    return [Heading("By label", 3), TableBlock(["label", "cases", "precision", "recall", "F1"], rows)]


def _bins(card: Scorecard) -> list[Block]:
    series = {"": card.calibration}
    if card._readings.scale.kind == "noul":
        series = {f"{title}, ": bins for title, bins in card._calibration_by_answer.items()}
    rows = [
        [
            f"{name}{one.low:.1f} to {one.high:.1f}",
            f"{one.cases:,}",
            f"{one.probability:.3f}",
            str(one.accuracy),
        ]
        for name, bins in series.items()
        for one in bins
    ]
    return [Heading("Calibration", 3), TableBlock(["top probability", "cases", "mean", "accuracy"], rows)]


def _mistakes(card: Scorecard, shown: int) -> list[Block]:
    if not card.mistakes:
        return [Note("No answer was wrong.")]
    title = card._readings.scale.title
    rows = [
        [str(one.key), title(one.label), title(one.answer), f"{one.probability:.2f}"]
        for one in card.mistakes[:shown]
    ]
    return [
        Heading(f"{counted(len(card.mistakes), 'mistake')}, most confident first", 3),
        TableBlock(["case", "label", "answer", "its probability"], rows, 3),
        *_rest(card.mistakes, shown),
    ]


def of_comparison(change: Comparison) -> list[Block]:
    verdict = "No evidence of a change" if change.verdict == "no evidence" else change.verdict.title()
    at = "" if change._cut is None else f" at a threshold of {change._cut:g}"
    p_value = "p < 0.001" if change.p_value < 0.001 else f"p = {change.p_value:.3f}"
    blocks: list[Block] = [
        Note(
            f"{verdict}{at}: {len(change.broken):,} broken and {len(change.fixed):,} fixed, of "
            f"{counted(change.paired, 'case')} ({p_value}).",
            "warning" if change.verdict == "worse" else "plain",
        ),
        *(Note(str(check), "warning" if check.missed else "plain") for check in change._checks),
        Note(f"Accuracy went from {change.accuracy_before} to {change.accuracy_after}."),
        Note(f"Brier changed by {change.brier_change}; lower is better."),
        *_gaps(
            {
                "without an answer in one run or both": change.failed,
                "only in the old run": change.only_before,
                "only in the new run": change.only_after,
            },
            "case",
        ),
    ]
    rows = [
        [
            str(flip.key),
            change._scale.title(flip.label),
            "fixed" if flip.fixed else "broken",
            f"{flip.before:.2f}",
            "failed" if flip.after is None else f"{flip.after:.2f}",
        ]
        for flip in change.flips[:_LISTED_FLIPS]
    ]
    if rows:
        blocks.append(TableBlock(["case", "label", "change", "before", "after"], rows, 3))
    return blocks + _rest(change.flips, _LISTED_FLIPS)


def of_run_comparison(changes: RunComparison) -> list[Block]:
    old, new = changes._models
    incomplete = "" if changes.complete else ", and incomplete"
    blocks: list[Block] = [Note(f"From {old} to {new}: {changes.verdict}{incomplete}.")]
    if len(changes) > 1:
        blocks.append(Note(f"The p-values are corrected for {len(changes)} questions.", "quiet"))
    lone = {"only in the old run": changes.only_before, "only in the new run": changes.only_after}
    blocks += _gaps(lone, "question")
    for name, change in changes.items():
        blocks += [Heading(name), *of_comparison(change)]
    return blocks


def _gaps(groups: Mapping[str, Sequence[Hashable]], noun: str) -> list[Block]:
    return [
        Note(f"Incomplete: {counted(len(keys), noun)} {where}: {_keys(keys)}.", "warning")
        for where, keys in groups.items()
        if keys
    ]
