"""mypy must accept the right uses, and reject exactly the lines marked with an error code."""

import re
import subprocess
import sys

from tests.support import ROOT

PROGRAM = """
from collections.abc import Mapping
from enum import StrEnum
from typing import Literal, assert_type
import polars
from pydantic import BaseModel
from typesafe_jev import *

class Team(StrEnum):
    BILLING = "billing"
    PLATFORM = "platform"

class Triage(QuestionSet):
    urgent = Noul("?")
    team = Choice("?", Team)
    tone = Choice[Literal["calm", "angry"]]("?")
    word = Choice("?", ["a", "b"])
    described = Choice("?", {Team.BILLING: "Money"})
    severity = Score("?", ["low", "high"])

def blocking(jev: JevClient, diff: Diff) -> None:
    answers = jev.ask("x", Triage).answers
    assert_type(Triage.urgent, Noul)
    assert_type(answers.urgent.noul, float)
    assert_type(answers.team.choice, Team)
    assert_type(answers.described.choice, Team)
    assert_type(answers.tone.choice, Literal["calm", "angry"])
    assert_type(answers.word.choice, str)
    assert_type(jev.ask("x", {("a", 1): Noul("?")}).answers, Mapping[tuple[str, int], NoulAnswer])
    assert_type(jev.ask("x", {"a": Noul("?"), "b": Score("?", ["a", "b"])}).scores["b"], ScoreAnswer)
    jev.ask("x", {"a": {"type": "noul", "instructions": "?"}})
    assert_type(jev.ask_many(["x"], Triage), list[Response[Triage]])
    assert_type(jev.ask_many(["x"], Triage, return_errors=True), list[Response[Triage] | JevError])
    split = jev.ask_split(diff, Triage, state=lambda part: part.numbered)
    assert_type(split.answers.severity, ScoreAnswer)
    assert_type(split.parts[0].part, Diff)
    assert_type(jev.ask_split(diff, Triage, per="file").by_file["a.py"].answers.urgent, NoulAnswer)
    by_line = jev.ask_split(diff, lambda part: {line: Noul("?") for line in part.lines})
    assert_type(by_line.answers, Mapping[DiffLine, NoulAnswer])

    answers.urgnet  # attr-defined
    answers.urgent.choice  # attr-defined
    answers.severity.noul  # attr-defined
    answers.team.choice is Team.BILING  # attr-defined
    answers.tone.choice == "clam"  # comparison-overlap
    answers.tone.probabilities["clam"]  # index
    Choice[Literal["calm"]]("?", ["clam"])  # list-item
    jev.ask("x", {"a": Noul("?")}).answers["a"].score  # attr-defined
    JevClient(timeuot=1)  # call-arg
    answers.team == "billing"  # comparison-overlap
    answers.word.choice == "any text passes where the options were a plain list"
    if answers.urgent:
        answers.urgnet  # attr-defined
    assert_type(jev.ask("x", Triage).row(), dict[str, str | int | float | None])

def data_jobs(jev: JevClient, lines: list[DiffLine], frame: polars.DataFrame) -> None:
    by_path = jev.ask_many(lines, Triage, state=lambda line: line.text, key=lambda line: line.path)
    assert_type(by_path, dict[str, Response[Triage]])
    own = jev.ask_many(lines, lambda line: {"q": Noul(line.text)})
    assert_type(own, list[Response[Mapping[str, NoulAnswer]]])
    with jev.stream_many(frame, Triage, key=lambda row: int(row["id"]), return_errors=True) as results:
        assert_type(next(results), tuple[int, Response[Triage] | JevError])
    jev.ask_many(lines, Triage, state=lambda line: line.txet)  # attr-defined

class Invoice(BaseModel):
    paid: bool

class Mail(QuestionSet):
    teams = Each("?", Team)
    tones = Each[Literal["calm", "angry"]]("?")
    invoice = Fields(Invoice)

def groups(jev: JevClient, passages: dict[int, str], frame: polars.DataFrame) -> None:
    answers = jev.ask("x", Mail).answers
    assert_type(answers.teams[Team.BILLING].noul, float)
    assert_type(answers.teams.above(0.8), list[Team])
    assert_type(answers.invoice.value, Invoice)
    hits = jev.ask_split("x", {"hits": Each("?", passages)}).answers["hits"]
    best: list[int] = hits.top(10)
    assert_type(hits.top(10).tied[0], int)
    assert_type(Each("?", ["a"]), Each[str])
    assert_type(Choice("?", frame), Choice[str])
    filled = jev.ask("x", Fields(Invoice)).answers
    assert_type(filled.value.paid, bool)
    filled["paid"].noul
    assert_type(jev.ask_many(["x"], Fields(Invoice), split=True)[0].answers.value, Invoice)
    assert_type(jev.ask_split("x", Fields(Invoice)).answers.value, Invoice)
    [result.row() for result in jev.ask_many(["x"], Mail, return_errors=True)]

    answers.teams[Team.BILING]  # attr-defined
    answers.teams["billing"]  # index
    answers.tones["clam"]  # index
    answers.teams.noul  # attr-defined
    filled.value.piad  # attr-defined
    Fields(Mail)  # type-var

def deciding(jev: JevClient, policy: Policy, lines: list[DiffLine]) -> None:
    decided = jev.ask("x", policy).answers
    assert_type(decided, Decision)
    assert_type(decided[Triage.urgent], bool)
    assert_type(decided[Triage.team], Team)
    assert_type(decided[Triage.tone], Literal["calm", "angry"])
    assert_type(decided[Triage.word], str)
    assert_type(decided[Triage.severity], int)
    results = jev.ask_many(lines, policy, key=lambda line: line.path, return_errors=True)
    assert_type(results, dict[str, Response[Decision] | JevError])
    assert_type(policy.shifts(results), list[Shift])
    with jev.stream_many(lines, policy) as stream:
        assert_type(next(stream).answers[Triage.team], Team)
    assert_type(plan_many(lines, policy).parts[0], DiffLine)
    count_tokens("x", policy)

    decided[Triage.tone] == "clam"  # comparison-overlap
    jev.ask_repeated("x", policy)  # call-overload

async def concurrent(jev: AsyncJevClient, policy: Policy) -> None:
    assert_type((await jev.ask("x", policy)).answers[Triage.team], Team)
    assert_type(await jev.ask_many(["x"], policy), list[Response[Decision]])
    assert_type((await jev.ask("x", Triage)).answers.team.choice, Team)
    assert_type((await jev.ask("x", Fields(Invoice))).answers.value, Invoice)
    async with jev.stream_many(["x"], Triage) as results:
        async for response in results:
            assert_type(response.answers.urgent, NoulAnswer)
    (await jev.ask("x", Triage)).answers.urgnet  # attr-defined
"""


def test_mistakes_fail_mypy_and_nothing_else_does(tmp_path):
    (tmp_path / "program.py").write_text(PROGRAM)
    command = [
        sys.executable,
        "-m",
        "mypy",
        "--strict",
        "--follow-imports=silent",
        str(tmp_path / "program.py"),
    ]
    output = subprocess.run(command, cwd=ROOT, capture_output=True, text=True).stdout
    found = [(int(line), code) for line, code in re.findall(r":(\d+): error: .*\[([a-z-]+)\]", output)]
    marked = [
        (n, line.partition("  # ")[2]) for n, line in enumerate(PROGRAM.split("\n"), 1) if "  # " in line
    ]
    assert found == marked, output
