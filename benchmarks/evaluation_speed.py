"""The CPU time of scoring answers, of labelling, of applying a policy, and of the commands that evaluate.

Every answer here is simulated, or comes from the mock.
"""

import json
import tempfile
import time
import timeit
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from mockserver import MockJev
from typesafe_jev import Answer, Choice, ChoiceAnswer, JevClient, Noul, NoulAnswer, Score
from typesafe_jev.evaluate import Scorecard, evaluate, find_threshold
from typesafe_jev.policy.rules import likeliest

from .chosen_labels import Population, readings_by_key
from .real_readings import score_answer
from .tools import Cost, compile_sources, cost_of_jev, cpu_seconds_of, goal, print_table

ANSWER_COUNTS = (10_000, 100_000)
POOL_SIZE = 1_000_000
ROWS_TO_COMPARE = 100_000
EACH_OPTIONS = 500

TEAMS = ["billing", "platform", "sales"]
MOODS = ["calm", "cross", "furious"]
THREE_QUESTIONS: dict[str, Any] = {
    "urgent": Noul("Is it urgent?"),
    "team": Choice("Who answers?", TEAMS),
    "mood": Score("How upset?", MOODS),
}


# Scoring


def _likeliest_option(probabilities: Mapping[str, float]) -> str:
    return max(probabilities, key=lambda option: probabilities[option])


def _simulated_answers(question_type: str, count: int) -> tuple[list[Answer], list[object]]:
    """Return random answers and their labels. Each label is drawn with its answer's probabilities."""
    options = "abcde"
    outcome_count = 2 if question_type == "Noul" else len(options)
    generator = np.random.default_rng(0)
    exact_probabilities = generator.dirichlet([0.2] * outcome_count, count)
    # A uniform number picks an outcome, by how many of the cumulative probabilities it exceeds.
    boundaries = exact_probabilities.cumsum(axis=1)[:, :-1]
    true_outcomes = (generator.random((count, 1)) > boundaries).sum(axis=1).tolist()
    readings = exact_probabilities.round(2).tolist()

    if question_type == "Noul":
        return [NoulAnswer(noul=yes) for _, yes in readings], true_outcomes
    if question_type == "Score":
        return [score_answer(probabilities) for probabilities in readings], true_outcomes
    answers: list[Answer] = []
    for probabilities in readings:
        by_option = dict(zip(options, probabilities, strict=True))
        answers.append(
            ChoiceAnswer(choice=_likeliest_option(by_option), confidence=0, probabilities=by_option)
        )
    return answers, [options[index] for index in true_outcomes]


def _score_fully(answers: list[Answer], labels: list[object]) -> None:
    scorecard = Scorecard(answers, labels, keys=range(len(answers)))
    str(scorecard)  # Writing the report works out every score.
    scorecard.threshold(accuracy=0.9)


def _scoring_row(question_type: str) -> list[str]:
    times = []
    for count in ANSWER_COUNTS:
        answers, labels = _simulated_answers(question_type, count)
        score = partial(_score_fully, answers, labels)
        times.append(min(cpu_seconds_of(score) for _ in range(3)))
    return [question_type, *(f"{seconds:.2f} s" for seconds in times), goal("Under 5 s", times[-1] < 5)]


# Labelling and deciding


def _longest_choice_of_a_row() -> float:
    """Return the most CPU time that `find_threshold` takes between one label and its next request."""
    readings, is_yes = Population(share_of_yes=0.02).draw(POOL_SIZE, seed=0)
    label_times = []

    def label(key: int) -> bool:
        label_times.append(time.process_time())
        return bool(is_yes[key])

    find_threshold(readings_by_key(readings), label, precision=0.9)
    return float(np.diff(label_times).max())


def _seconds_on_this_thread(work: Callable[[], object]) -> float:
    """The mock server has threads of its own, so this clock leaves out the server's work."""
    repeats = 200
    return min(timeit.repeat(work, timer=time.thread_time, number=repeats)) / repeats


def _seconds_to_decide_and_to_ask() -> tuple[float, float]:
    """Return the CPU time for a policy to decide three questions, and the CPU time to ask them."""
    cases = range(200)
    with MockJev().client() as jev:
        # Each label is the mock's own answer, so that every target can be met.
        labels = []
        for response in jev.ask_many(map(str, cases), THREE_QUESTIONS):
            labels.append({name: likeliest(answer) for name, answer in response.answers.items()})
        run = evaluate(jev, cases, THREE_QUESTIONS, state=str, labels=lambda case: labels[case])
    policy = run.policy({name: {"accuracy": 0.9} for name in THREE_QUESTIONS})

    with MockJev().serve() as url, JevClient(api_key="none", base_url=url, rate_limit=None) as jev:
        response = jev.ask("0", THREE_QUESTIONS)
        seconds_to_decide = _seconds_on_this_thread(partial(policy.decide, response))
        seconds_to_ask = _seconds_on_this_thread(partial(jev.ask, "0", THREE_QUESTIONS))
    return seconds_to_decide, seconds_to_ask


def _labelling_and_deciding_rows() -> Iterator[list[str]]:
    seconds = _longest_choice_of_a_row()
    yield [
        f"Choosing the next row to label among {POOL_SIZE:,}, at worst",
        f"{seconds * 1e3:.1f} ms",
        goal("Under 50 ms", seconds < 0.05),
    ]
    seconds_to_decide, seconds_to_ask = _seconds_to_decide_and_to_ask()
    share = seconds_to_decide / seconds_to_ask
    yield [
        "Applying a policy to three answers, with `policy.decide`",
        f"{seconds_to_decide * 1e6:.1f} µs ({share:.1%} of a call's CPU time)",
        goal("Under 5% of a call", share < 0.05),
    ]


# Whole commands


def _cost_of(url: str, *arguments: object) -> Cost:
    # Exit codes 1 and 3 are results, such as "no threshold" and "more labels are needed".
    return cost_of_jev(url, *arguments, exit_codes=(0, 1, 3))


def _command_row(title: str, cost: Cost, goal_cell: str = "") -> list[str]:
    return [title, f"{cost.cpu_seconds:.2f} s", f"{cost.peak_bytes / 1e6:,.0f} MB", goal_cell]


def _small_table_rows(folder: Path, url: str) -> Iterator[list[str]]:
    """Run each command on 40 rows, where nearly all of the time goes to starting up."""
    table = folder / "rows.csv"
    lines = [f"{number},Ticket {number},{number % 2}\n" for number in range(40)]
    table.write_text("id,text,urgent\n" + "".join(lines))
    run_file = folder / "run.jsonl"
    shared_arguments = [table, "--noul", "urgent", "--key", "id", "--state", "text"]
    commands: dict[str, list[object]] = {
        "eval": [*shared_arguments, "--label", "urgent=urgent", "--precision", "0.7", "-o", run_file],
        "label": [*shared_arguments, "--target", "precision=0.7", "--labels", folder / "labels.csv"],
        "compare": [run_file, run_file],
    }
    for name, arguments in commands.items():
        quickest = min(_cost_of(url, name, *arguments) for _ in range(5))
        yield _command_row(f"`jev {name}` on 40 rows", quickest)


def _write_large_run(path: Path, seed: int) -> None:
    """Write a run file of three questions. Its readings are drawn here, as the mock would take minutes."""
    header = {
        "format": "typesafe-jev-run",
        "version": 1,
        "models": ["jev-1.14.0"],
        "questions": {
            "urgent": {"type": "noul", "instructions": "Is it urgent?"},
            "team": {"type": "choice", "instructions": "Who answers?", "criteria": dict.fromkeys(TEAMS)},
            "mood": {"type": "score", "instructions": "How upset?", "criteria": MOODS},
        },
        "cases": ROWS_TO_COMPARE,
        "repeats": 1,
        "usage": {},
        "mock": True,
    }
    readings = np.random.default_rng(seed).multinomial(100, [0.5, 0.3, 0.2], ROWS_TO_COMPARE)
    with path.open("w") as file:
        print(json.dumps(header), file=file)
        for number, hundredths in enumerate(readings):
            # Rotating the probabilities makes the rows favour each outcome in turn.
            rotation = number
            if number % 10 == 0:
                rotation += seed  # So one row in ten favours a different outcome in each run.
            probabilities = (np.roll(hundredths, rotation) / 100).tolist()
            by_team = dict(zip(TEAMS, probabilities, strict=True))
            team = _likeliest_option(by_team)
            answers = {
                "urgent": {"type": "noul", "noul": probabilities[0]},
                "team": {"type": "choice", "choice": team, "confidence": 0.5, "probabilities": by_team},
                "mood": score_answer(probabilities).model_dump(exclude={"legend"}),
            }
            labels = {"urgent": number % 3 == 0, "team": TEAMS[number % 3], "mood": number % 3}
            print(json.dumps({"key": f"T-{number}", "labels": labels, "answers": [answers]}), file=file)


def _large_comparison_row(folder: Path, url: str) -> list[str]:
    before = folder / "before.jsonl"
    after = folder / "after.jsonl"
    _write_large_run(before, seed=0)
    _write_large_run(after, seed=1)
    cost = _cost_of(url, "compare", before, after)
    return _command_row(f"`jev compare` on {ROWS_TO_COMPARE:,} rows of three questions", cost)


def _many_options_rows(folder: Path, url: str) -> Iterator[list[str]]:
    options = [f"topic {number}" for number in range(EACH_OPTIONS)]
    questions = folder / "topics.toml"
    questions.write_text(
        'version = 1\n[questions.topics]\ntype = "each"\n'
        f'instructions = "Is it about this?"\ncriteria = {json.dumps(options)}\n'
    )
    table = folder / "topics.csv"
    lines = [f"Ticket {number},{option}\n" for number, option in enumerate(options)]
    table.write_text("text,topics\n" + "".join(lines))
    command = ["eval", table, "-q", questions, "--label", "topics=topics"]

    without_report = _cost_of(url, *command)
    title = f"`jev eval` of an `Each` with {len(options)} options, on {len(lines)} rows"
    yield _command_row(title, without_report)

    report = folder / "report.html"
    with_report = _cost_of(url, *command, "--report", report)
    title = f"The same with `--report`, which writes {report.stat().st_size / 1e6:.1f} MB"
    extra_seconds = with_report.cpu_seconds - without_report.cpu_seconds
    yield _command_row(title, with_report, goal("Under 5 s more", extra_seconds < 5))


def _command_rows() -> Iterator[list[str]]:
    """The mock runs in this process and each command runs in another, so the mock's work is not counted."""
    compile_sources()
    with tempfile.TemporaryDirectory() as folder, MockJev().serve() as url:
        yield from _small_table_rows(Path(folder), url)
        yield _large_comparison_row(Path(folder), url)
        yield from _many_options_rows(Path(folder), url)


def main() -> None:
    sizes = [f"CPU time for {count:,} answers" for count in ANSWER_COUNTS]
    print_table(["Question", *sizes, "Goal"], map(_scoring_row, ("Noul", "Choice", "Score")))
    print_table(["Work", "CPU time", "Goal"], _labelling_and_deciding_rows())
    print_table(["Command", "CPU time", "Peak memory", "Goal"], _command_rows())


if __name__ == "__main__":
    main()
