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
    """A unit with its files read: what `ask_split` and `plan` are given."""

    unit: Unit
    spec: str
    sources: Sources
    secret_files: list[str]
    """If there are any, nothing is asked: readings without them would be about another unit."""

    @classmethod
    def read(cls, folder: Path, config: Config, unit: Unit) -> Self:
        spec = read_section(folder, config, unit)
        sources = Sources.read(folder, unit)
        texts = [(str(unit.spec or config.spec), spec)]
        texts += [(file.path, file.content.text) for file in sources.files]
        # A link is known by its own name and by its target's.
        secret_files = [
            name
            for name, text in texts
            if is_secret_file(name) or is_secret_file(str((folder / name).resolve())) or holds_secret(text)
        ]
        return cls(unit, spec, sources, secret_files)

    def state(self, part: Sources) -> dict[str, object]:
        files = {role: part.of(role) for role in ("implementation", "tests")}
        return {"spec": self.spec} | {role: texts for role, texts in files.items() if texts}

    def questions(self, part: Sources) -> dict[Hashable, Question[Answer]]:
        asked: dict[Hashable, Question[Answer]] = {}
        if part.of("implementation"):
            asked["contradiction"] = questions.CONTRADICTION
        if part.of("tests"):
            asked.update((("behaviour", text), questions.coverage(text)) for text in self.unit.behaviours)
            asked.update(thoroughness=questions.THOROUGHNESS, weakest=questions.WEAKEST)
        return asked

    def merge_rules(self) -> dict[Hashable, Rule]:
        """A behaviour is covered, or the spec contradicted, if any part says so, whatever the wording."""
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
