"""What is asked about one unit, and its checks."""

from collections.abc import Hashable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from ...answers import Answer
from ...questions import Question
from ...split.merge import Rule
from ...split.results import SplitResult
from ..secrets import holds_secret, is_secret_file
from . import policy, questions
from .config import Config, Unit, read_section
from .policy import Check, CheckThresholds
from .sources import Sources


@dataclass(frozen=True)
class Subject:
    """A unit with its files read. Its members are the arguments of `ask_split` and `plan`."""

    unit: Unit
    spec: str
    sources: Sources
    secret_files: list[str]
    """The files that must not be sent. If there are any, the unit is not judged at all.

    Judging it without them would give readings about something other than the unit.
    """

    @classmethod
    def read(cls, folder: Path, config: Config, unit: Unit) -> Self:
        spec = read_section(folder, config, unit)
        sources = Sources.read(folder, unit)
        texts = [(str(unit.spec or config.spec), spec)]
        texts += [(file.path, file.content.text) for file in sources.files]
        secret_files = []
        for name, text in texts:
            target = (folder / name).resolve()  # The file may be a link to a file of secrets.
            if is_secret_file(name) or is_secret_file(str(target)) or holds_secret(text):
                secret_files.append(name)
        return cls(unit, spec, sources, secret_files)

    def state(self, part: Sources) -> dict[str, object]:
        """What is sent for one part of the unit. Every part has the whole of the spec's section."""
        state: dict[str, object] = {"spec": self.spec}
        for role in ("implementation", "tests"):
            texts = part.of(role)
            if texts:
                state[role] = texts
        return state

    def questions(self, part: Sources) -> dict[Hashable, Question[Answer]]:
        """The questions that one part can answer. A part with no tests is asked nothing about tests."""
        asked: dict[Hashable, Question[Answer]] = {}
        if part.of("implementation"):
            asked["contradiction"] = questions.CONTRADICTION
        if part.of("tests"):
            for behaviour in self.unit.behaviours:
                asked["behaviour", behaviour] = questions.coverage(behaviour)
            asked["thoroughness"] = questions.THOROUGHNESS
            asked["weakest"] = questions.WEAKEST
        return asked

    def merge_rules(self) -> dict[Hashable, Rule]:
        """A behaviour is covered, or the spec is contradicted, if any one part says so.

        The rules are given explicitly, since a behaviour's text may have a word such as "every" in it.
        Without a rule, `ask_split` would refuse to merge such a question.
        """
        rules: dict[Hashable, Rule] = {("behaviour", text): "max" for text in self.unit.behaviours}
        rules.update(contradiction="max", thoroughness="max", weakest="mean")
        return rules


@dataclass(frozen=True)
class UnitReview:
    name: str
    checks: list[Check]
    weakest: str
    tokens: int
    parts: int


def review(result: SplitResult[Any, Sources], unit: Unit, thresholds: CheckThresholds) -> UnitReview:
    weakest = result.choices["weakest"]
    readings = {text: result.nouls["behaviour", text].noul for text in unit.behaviours}
    readings |= {
        policy.CONTRADICTION: result.nouls["contradiction"].noul,
        policy.THOROUGHNESS: result.scores["thoroughness"].score,
        policy.WEAKEST_AREA: 0.0 if weakest.choice == questions.NO_WEAK_AREA else weakest.confidence,
    }
    notes = {accepted.finding: accepted.note for accepted in unit.accept}
    checks = [policy.check(name, reading, notes.get(name), thresholds) for name, reading in readings.items()]
    return UnitReview(unit.name, checks, weakest.choice, result.usage.input_tokens, len(result.parts))
