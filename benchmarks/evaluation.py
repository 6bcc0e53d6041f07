"""Evaluating: its speed and its choice of labels on simulated readings, and its statistics on real ones.

    python -m benchmarks.evaluation [FOLDER] [--draws N] [--pools N]

The real readings are not in this repository. They are from Jevals (jevals.com, release 2026-09-18,
CC BY 4.0), with labels from PubMedQA (Jin et al. 2019) and HelpSteer2 (Wang et al. 2024). FOLDER holds them
as two files, each with 300 items asked five times:

    pubmedqa.csv      id,run,label,noul
    helpsteer2.csv    id,run,label,p0,p1,p2,p3,p4
"""

import argparse
import csv
import json
import os
import subprocess
import sys
import tempfile
import time
import timeit
from collections.abc import Callable, Iterator
from functools import partial
from itertools import combinations
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import logit
from scipy.stats import norm

from mockserver import MockJev
from typesafe_jev import Answer, Choice, ChoiceAnswer, JevClient, Noul, NoulAnswer, Score, ScoreAnswer
from typesafe_jev.evaluate import NoThresholdError, Scorecard, compare, evaluate, find_threshold
from typesafe_jev.evaluate.choosing import sequence
from typesafe_jev.policy.rules import likeliest

from .tools import compile_sources, table, verdict

# Accuracy, ECE and loss, over all 1,500 rows. A Noul's loss is twice its Brier score, and a Score's is RPS.
PUBLISHED = {"pubmedqa": (0.9127, 0.0504, 0.1459), "helpsteer2": (0.4127, 0.1966, 0.1489)}
TARGETS = [("precision", 0.90), ("precision", 0.95), ("accuracy", 0.95), ("recall", 0.90)]
KEPT = {"precision": "recall", "accuracy": "coverage", "recall": "precision"}
SAMPLE, POOL = 300, 20_000
CUTS = np.arange(101)

# Runs `jev` in a new interpreter. Its last line gives the exit code, the CPU seconds and the peak bytes.
MEASURED_COMMAND = """
import sys, time
from benchmarks.tools import peak_bytes
from typesafe_jev.cli.main import main
code = main(sys.argv[1:])
print(code, time.process_time(), peak_bytes())
"""
THREE_QUESTIONS: dict[str, Any] = {
    "urgent": Noul("Is it urgent?"),
    "team": Choice("Who answers?", ["billing", "platform", "sales"]),
    "mood": Score("How upset?", ["calm", "cross", "furious"]),
}


class Row(NamedTuple):
    key: str
    run: int
    label: str
    answer: Answer


def read_rows(path: Path) -> list[Row]:
    with path.open(encoding="utf-8-sig", newline="") as file:
        return [Row(row["id"], int(row["run"]), row["label"], _answer(row)) for row in csv.DictReader(file)]


def _answer(row: dict[str, str]) -> Answer:
    if "noul" in row:
        return NoulAnswer(noul=float(row["noul"]))
    return _score([float(row[f"p{level}"]) for level in range(5)])


def _score(probabilities: list[float]) -> ScoreAnswer:
    levels = dict(enumerate(probabilities))
    expected = sum(level * p for level, p in levels.items())
    return ScoreAnswer(score=expected, confidence=0, legend={n: n for n in levels}, probabilities=levels)


def _scorecard(rows: list[Row], *, keyed: bool) -> Scorecard:
    keys = [row.key for row in rows] if keyed else None
    return Scorecard([row.answer for row in rows], [row.label for row in rows], keys)


def published(folder: Path) -> Iterator[list[str]]:
    for name, figures in PUBLISHED.items():
        card = _scorecard(read_rows(folder / f"{name}.csv"), keyed=False)
        ours = (card.accuracy.value, card.ece, 2 * card.brier if card.rps is None else card.rps)
        for figure, theirs, mine in zip(("accuracy", "ECE", "loss"), figures, ours, strict=True):
            yield [name, figure, f"{theirs:.4f}", f"{mine:.4f}", verdict(round(mine, 4) == theirs)]


def rates_by_cut(metric: str, readings: NDArray[np.float64], truth: NDArray[np.bool_]) -> NDArray[np.float64]:
    """The promised rate and the kept one at every cut, worked out here without the code under test."""
    steps, good = np.rint(readings * 100), truth
    if metric == "accuracy":
        steps, good = np.maximum(steps, 100 - steps), (steps > 50) == truth
    accepted = steps >= CUTS[:, None]
    hits, count = (accepted & good).sum(axis=1), accepted.sum(axis=1)
    purity, recall = hits / np.maximum(count, 1), hits / good.sum()
    pairs = {
        "precision": (purity, recall),
        "recall": (recall, purity),
        "accuracy": (purity, count / len(truth)),
    }
    return np.array(pairs[metric])


def our_cut(metric: str, target: float, card: Scorecard) -> int | None:
    try:
        wanted: dict[str, Any] = {metric: target}
        return round(card.threshold(**wanted).value * 100)
    except NoThresholdError:
        return None


def naive_cut(metric: str, target: float, on_sample: NDArray[np.float64]) -> int | None:
    """The cut that keeps the most while it meets the target on the sample."""
    meeting = CUTS[on_sample[0] >= target]
    return int(meeting[-1 if metric == "recall" else 0]) if len(meeting) else None


def resampled(rows: list[Row], draws: int) -> Iterator[list[str]]:
    """Choose on a resample, and judge the choice on the whole file. A refusal keeps nothing."""
    readings = np.array([row.answer.model_dump()["noul"] for row in rows])
    truth = np.array([row.label == "true" for row in rows])
    random = np.random.default_rng(0)
    cuts: dict[tuple[str, float, str], list[int | None]] = {}
    for _ in range(draws):
        picks = random.integers(len(rows), size=SAMPLE)
        card = _scorecard([rows[pick] for pick in picks], keyed=False)
        for metric, target in TARGETS:
            on_sample = rates_by_cut(metric, readings[picks], truth[picks])
            cuts.setdefault((metric, target, "ours"), []).append(our_cut(metric, target, card))
            cuts.setdefault((metric, target, "naive"), []).append(naive_cut(metric, target, on_sample))
    for (metric, target, rule), chosen in cuts.items():
        promised, kept = rates_by_cut(metric, readings, truth)[:, [cut for cut in chosen if cut is not None]]
        yield [
            f"{metric} {target:.2f}",
            rule,
            f"{(promised < target).sum() / draws:.1%}",
            f"{KEPT[metric]} {kept.sum() / draws:.3f}",
            f"{chosen.count(None) / draws:.1%}",
        ]


def false_alarms(rows: list[Row]) -> Iterator[list[str]]:
    runs = [_scorecard([row for row in rows if row.run == run], keyed=True) for run in range(5)]
    pairs = list(combinations(runs, 2))
    for name, cuts in (
        ("Yes above 0.5", [None]),
        ("Every cut from 0.05 to 0.95", (CUTS[5:96] / 100).tolist()),
    ):
        changes = [compare(*pair, threshold=cut) for pair in pairs for cut in cuts]
        alarms = sum(change.verdict != "no evidence" for change in changes)
        flips = sum(bool(change.flipped) for change in changes)
        yield [name, f"{alarms} of {len(changes)}", f"{flips} of {len(changes)}"]


def _simulated(kind: str, count: int) -> tuple[list[Answer], list[object]]:
    random = np.random.default_rng(0)
    rows = random.dirichlet([0.2] * (2 if kind == "Noul" else 5), count)
    truth = (random.random((count, 1)) > rows.cumsum(axis=1)[:, :-1]).sum(axis=1).tolist()
    readings = rows.round(2).tolist()
    if kind == "Noul":
        return [NoulAnswer(noul=row[1]) for row in readings], truth
    if kind == "Score":
        return [_score(row) for row in readings], truth
    options = [dict(zip("abcde", row, strict=True)) for row in readings]
    answers = (
        ChoiceAnswer(choice=max(one, key=one.__getitem__), confidence=0, probabilities=one) for one in options
    )
    return list(answers), ["abcde"[outcome] for outcome in truth]


def _score_fully(answers: list[Answer], labels: list[object]) -> None:
    card = Scorecard(answers, labels, keys=range(len(answers)))
    str(card), card.threshold(accuracy=0.9)  # The report reads every figure.


def _cpu_seconds(work: Callable[[], None]) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


def speed() -> Iterator[list[str]]:
    for kind in ("Noul", "Choice", "Score"):
        jobs = (partial(_score_fully, *_simulated(kind, count)) for count in (10_000, 100_000))
        small, large = (min(_cpu_seconds(job) for _ in range(3)) for job in jobs)
        yield [kind, f"{small:.2f} s", f"{large:.2f} s", f"{large / small:.1f}", verdict(large < 5)]


def sharp(positives: float) -> NDArray[np.float64]:
    """The shares of no and of yes at each reading. Log-odds are normal around -3.5 and 2.5, with sd 1.5."""
    edges = logit(np.clip((np.arange(102) - 0.5) / 100, 0, 1))
    no, yes = (np.diff(norm.cdf(edges, centre, 1.5)) for centre in (-3.5, 2.5))
    return np.array([no * (1 - positives), yes * positives])


def _drawn(shares: NDArray[np.float64], count: int, seed: int) -> tuple[NDArray[np.int64], NDArray[np.bool_]]:
    """Each row's reading in hundredths, and its label."""
    cells = np.random.default_rng(seed).choice(shares.size, count, p=shares.ravel())
    return cells % 101, cells > 100


def _kept_and_missed(shares: NDArray[np.float64], cuts: list[int | None]) -> tuple[float, float]:
    """On the population: the mean recall, in which a refusal is 0, and how often precision is under 0.90."""
    alarms, hits = np.cumsum(shares[:, ::-1], axis=1)[:, ::-1][:, [cut for cut in cuts if cut is not None]]
    return hits.sum() / shares[1].sum() / len(cuts), np.sum(hits < 0.9 * (hits + alarms)) / len(cuts)


def _cut_from_pool(shares: NDArray[np.float64], seed: int) -> int | None:
    steps, yes = _drawn(shares, POOL, seed)
    try:
        threshold = find_threshold(
            dict(enumerate((steps / 100).tolist())), yes.__getitem__, precision=0.9, budget=100
        )
    except NoThresholdError:
        return None
    return round(threshold.value * 100)


def _random_labels_for(shares: NDArray[np.float64], recall: float, draws: int) -> int:
    """The size of a random sample that keeps as much, tried in steps of 10%."""
    size, goal = 100, sequence.Goal(0.9, 0.05)
    while True:
        samples = (_drawn(shares, size, seed) for seed in range(draws))
        cuts = [sequence.choose(sequence.among_accepted(*sample), goal) for sample in samples]
        if _kept_and_missed(shares, cuts)[0] >= recall:
            return size
        size = round(size * 1.1)


def chosen_labels(pools: int) -> Iterator[list[str]]:
    for positives, least in ((0.10, 0.85), (0.02, 0.60)):
        shares = sharp(positives)
        cuts = [_cut_from_pool(shares, seed) for seed in range(pools)]
        kept, missed = _kept_and_missed(shares, cuts)
        yield [
            f"{positives:.0%}",
            f"{kept:.3f}",
            f"{missed:.1%}",
            f"{cuts.count(None) / pools:.1%}",
            f"{_random_labels_for(shares, kept, min(pools, 300)):,}",
            f"{least:.2f}, {verdict(kept >= least and missed <= 0.05)}",
        ]


def _slowest_next_row() -> float:
    """The most CPU seconds between one label and the next row, over 300 labels."""
    steps, yes = _drawn(sharp(0.02), 1_000_000, 0)
    moments = []

    def label(key: int) -> bool:
        moments.append(time.process_time())
        return bool(yes[key])

    find_threshold(dict(enumerate((steps / 100).tolist())), label, precision=0.9)
    return float(np.diff(moments).max())


def _decision_and_call() -> tuple[float, float]:
    """CPU seconds to decide three questions, and to ask them over a loopback connection."""
    questions = THREE_QUESTIONS
    with MockJev().client() as jev:
        unlabelled = jev.ask_many(map(str, range(200)), questions)
        labels = [{name: likeliest(answer) for name, answer in one.answers.items()} for one in unlabelled]
        run = evaluate(jev, range(200), questions, state=str, labels=labels.__getitem__)
    policy = run.policy({name: {"accuracy": 0.9} for name in questions})
    with MockJev().serve() as url, JevClient(api_key="none", base_url=url, rate_limit=None) as jev:
        response = jev.ask("0", questions)
        jobs = partial(policy.decide, response), partial(jev.ask, "0", questions)
        # The server has threads of its own, so this clock leaves it out.
        decide, ask = (min(timeit.repeat(job, timer=time.thread_time, number=200)) / 200 for job in jobs)
    return decide, ask


def in_use() -> Iterator[list[str]]:
    slowest = _slowest_next_row()
    yield [
        "The next row in a pool of a million, at worst",
        f"{slowest * 1e3:.1f} ms",
        "50 ms",
        verdict(slowest < 0.05),
    ]
    decide, ask = _decision_and_call()
    share = f"{decide * 1e6:.1f} µs, {decide / ask:.1%} of a call"
    yield ["`policy.decide` on three questions", share, "5%", verdict(decide < ask / 20)]


class Cost(NamedTuple):
    cpu_seconds: float
    peak_bytes: int

    def cells(self) -> list[str]:
        return [f"{self.cpu_seconds:.2f} s", f"{self.peak_bytes / 1e6:,.0f} MB"]


def _cost_of(environment: dict[str, str], *arguments: object) -> Cost:
    command = [sys.executable, "-c", MEASURED_COMMAND, *map(str, arguments)]
    done = subprocess.run(command, env=environment, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    done.check_returncode()
    code, seconds, peak = done.stdout.splitlines()[-1].split()
    if code == "2":
        raise RuntimeError(f"The command was refused: {done.stderr}")
    return Cost(float(seconds), int(peak))


def _starts(folder: Path, environment: dict[str, str]) -> Iterator[list[str]]:
    """Each command on 40 rows, where nearly all of the time goes to starting."""
    rows = folder / "rows.csv"
    lines = [f"{number},Ticket {number},{number % 2}\n" for number in range(40)]
    rows.write_text("id,text,urgent\n" + "".join(lines))
    run = folder / "run.jsonl"
    asked = [rows, "--noul", "urgent", "--key", "id", "--state", "text"]
    commands: dict[str, list[object]] = {
        "eval": [*asked, "--label", "urgent=urgent", "--precision", "0.7", "-o", run],
        "label": [*asked, "--target", "precision=0.7", "--labels", folder / "labels.csv"],
        "compare": [run, run],
    }
    for name, arguments in commands.items():
        quickest = min(_cost_of(environment, name, *arguments) for _ in range(5))
        yield [f"`jev {name}` on 40 rows", *quickest.cells()]


def _report_of_many_options(folder: Path, environment: dict[str, str]) -> Iterator[list[str]]:
    options = [f"topic {number}" for number in range(500)]
    questions = folder / "topics.toml"
    questions.write_text(
        'version = 1\n[questions.topics]\ntype = "each"\n'
        f'instructions = "Is it about this?"\ncriteria = {json.dumps(options)}\n'
    )
    rows = folder / "topics.csv"
    lines = [f"Ticket {number},{option}\n" for number, option in enumerate(options)]
    rows.write_text("text,topics\n" + "".join(lines))
    report = folder / "report.html"
    command = ["eval", rows, "-q", questions, "--label", "topics=topics"]
    without = _cost_of(environment, *command)
    yield ["`jev eval` of an `Each` with 500 options, on 500 rows", *without.cells()]
    reported = _cost_of(environment, *command, "--report", report)
    extra = reported.cpu_seconds - without.cpu_seconds
    outcome = f"{report.stat().st_size / 1e6:.1f} MB, {extra:.1f} s more, under 5 s: {verdict(extra < 5)}"
    yield [f"The same with `--report` ({outcome})", *reported.cells()]


def _write_large_run(path: Path, seed: int, count: int) -> None:
    """A run of a Noul, a Choice and a Score. Its readings are drawn here, as the mock would take minutes."""
    options = ["billing", "platform", "sales"]
    header = {
        "format": "typesafe-jev-run",
        "version": 1,
        "models": ["jev-1.14.0"],
        "questions": {name: question._encoded.fields for name, question in THREE_QUESTIONS.items()},
        "cases": count,
        "repeats": 1,
        "usage": {},
        "mock": True,
    }
    hundredths = np.random.default_rng(seed).multinomial(100, [0.5, 0.3, 0.2], count)
    with path.open("w") as file:
        print(json.dumps(header), file=file)
        for number, drawn in enumerate(hundredths):
            # Each row leans towards another outcome, and differently in each run.
            shares = (np.roll(drawn, number + seed * (number % 10 == 0)) / 100).tolist()
            by_option = dict(zip(options, shares, strict=True))
            chosen = max(by_option, key=by_option.__getitem__)
            answers = {
                "urgent": {"type": "noul", "noul": shares[0]},
                "team": {"type": "choice", "choice": chosen, "confidence": 0.5, "probabilities": by_option},
                "mood": _score(shares).model_dump(exclude={"legend"}),
            }
            labels = {"urgent": number % 3 == 0, "team": options[number % 3], "mood": number % 3}
            print(json.dumps({"key": f"T-{number}", "labels": labels, "answers": [answers]}), file=file)


def _large_comparison(folder: Path, environment: dict[str, str]) -> Iterator[list[str]]:
    runs = [folder / "before.jsonl", folder / "after.jsonl"]
    for seed, path in enumerate(runs):
        _write_large_run(path, seed, 100_000)
    cost = _cost_of(environment, "compare", *runs)
    yield ["`jev compare` on 100,000 rows of three questions", *cost.cells()]


def commands() -> Iterator[list[str]]:
    """Whole commands against the mock. It runs in this process, so its own work is not counted."""
    compile_sources()
    mock = MockJev()
    with tempfile.TemporaryDirectory() as folder, mock.serve() as url:
        environment = {**os.environ, **mock.environment(url)}
        for measure in (_starts, _large_comparison, _report_of_many_options):
            yield from measure(Path(folder), environment)


def escalated(rows: list[Row], draws: int) -> Iterator[list[str]]:
    """The labels stand in for the second judge, so the pair is wrong only where Jev keeps a wrong answer."""
    steps = np.rint([row.answer.model_dump()["noul"] * 100 for row in rows])
    top, wrong = np.maximum(steps, 100 - steps), (steps > 50) != [row.label == "true" for row in rows]
    kept, missed = [], 0
    for seed in range(draws):
        sample = [rows[pick] for pick in np.random.default_rng(seed).integers(len(rows), size=SAMPLE)]
        threshold = _scorecard(sample, keyed=False).threshold(
            accuracy=0.95, escalate_to=[row.label for row in sample]
        )
        by_jev = top >= round(threshold.value * 100)
        kept.append(by_jev.mean())
        missed += np.mean(by_jev & wrong) > 0.05
    yield [f"{np.mean(kept):.1%}", f"{missed / draws:.1%}", verdict(bool(np.mean(kept) >= 0.65))]


def main(folder: Path | None = None, draws: int = 5000, pools: int = 200) -> None:
    table(["Scoring (CPU)", "10,000 cases", "100,000 cases", "Ratio", "Under 5 s"], speed())
    table(["In use (CPU)", "Takes", "Limit", "Under it"], in_use())
    table(["Command, on mock or simulated answers", "CPU", "Peak memory"], commands())
    header = ["Recall kept", "Missed", "Refused", "Random labels for that recall", "Target"]
    table([f"Positives, {pools:,} pools", *header], chosen_labels(pools))
    if folder is None:
        print("\nThe figures on real readings need their folder: see python -m benchmarks.evaluation --help")
        return
    table(["Readings", "Figure", "Published", "Ours", "Equal"], published(folder))
    rows = read_rows(folder / "pubmedqa.csv")
    table(
        [f"Target, {draws:,} resamples of {SAMPLE}", "Rule", "Missed", "Kept", "Refused"],
        resampled(rows, draws),
    )
    table(["Kept by Jev at accuracy 0.95", "Missed", "At least 65%"], escalated(rows, min(draws, 2000)))
    table(["The 10 pairs of repeats", "Alarms", "With any flip"], false_alarms(rows))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path, nargs="?")
    parser.add_argument("--draws", type=int, default=5000)
    parser.add_argument("--pools", type=int, default=200)
    main(**vars(parser.parse_args()))
