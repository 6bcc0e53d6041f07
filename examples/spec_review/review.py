"""Asking about one unit."""

from dataclasses import dataclass
from typing import Any

from typesafe_jev import Choice, JevClient, Noul, Question, Score

from .config import Unit
from .policy import Check, check
from .sources import Sources

CONTRADICTION = Noul("Does the implementation do something that the spec rules out?")
THOROUGHNESS = Score(
    "How thoroughly do the tests check what the spec describes?",
    [
        "They check nothing that it describes.",
        "They check the usual case only.",
        "They check the usual case and the main failures.",
        "They check the usual case, the failures and the boundaries.",
    ],
)
WEAKEST = Choice(
    "Which area of the spec do the tests check least?",
    ["validation", "error mapping", "retry", "decoding", "encoding", "logging", "none"],
)


@dataclass(frozen=True)
class UnitReview:
    name: str
    checks: list[Check]
    weakest: str
    tokens: int
    parts: int


def review(jev: JevClient, unit: Unit, spec: str, sources: Sources) -> UnitReview:
    coverage = {
        ("behaviour", text): Noul(
            {"question": "Would one of the tests fail if this broke?", "behaviour": text}
        )
        for text in unit.behaviours
    }

    def state(part: Sources) -> dict[str, object]:
        return {"spec": spec} | {
            role: files for role in ("implementation", "tests") if (files := part.of(role))
        }

    def questions(part: Sources) -> dict[Any, Question[Any]]:
        asked: dict[Any, Question[Any]] = (
            {"contradiction": CONTRADICTION} if part.of("implementation") else {}
        )
        if part.of("tests"):
            asked |= coverage
            asked |= {"thoroughness": THOROUGHNESS, "weakest": WEAKEST}
        return asked

    # The default merge suits these: a behaviour is covered, or the spec contradicted, if any part says so.
    result = jev.ask_split(sources, questions, state=state)
    readings = {text: result.nouls["behaviour", text].noul for text in unit.behaviours}
    readings |= {
        "contradiction": result.nouls["contradiction"].noul,
        "thoroughness": result.scores["thoroughness"].score,
    }
    notes = {accepted.finding: accepted.note for accepted in unit.accept}
    checks = [check(name, reading, notes.get(name)) for name, reading in readings.items()]
    return UnitReview(
        unit.name, checks, result.choices["weakest"].choice, result.usage.input_tokens, len(result.parts)
    )
