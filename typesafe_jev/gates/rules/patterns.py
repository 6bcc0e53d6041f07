"""slopcheck's built-in rules, and the settings that adjust them. Users know these rules as "patterns"."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from pathlib import Path

from pydantic import Field, field_validator

from ...support.loading import Strict, load
from .policy import RuleSettings
from .rules import Example, Examples, GateRule, Severity

PATTERNS = load(Path(__file__).with_name("patterns.toml"), dict[str, GateRule])


class _BuiltInExamples(Strict):
    flags: Examples
    passes: Examples


@cache
def _examples() -> dict[str, _BuiltInExamples]:
    """The rules' examples. They have a file of their own, so that only --test spends time reading them."""
    return load(Path(__file__).with_name("examples.toml"), dict[str, _BuiltInExamples])


class SlopcheckSettings(RuleSettings):
    """The keys of `[tool.jev.slopcheck]`, and of a `--config` file."""

    patterns: dict[str, Severity] = Field(default_factory=dict)

    @field_validator("off", "patterns")
    @classmethod
    def _known(cls, names: Iterable[str]) -> Iterable[str]:
        if unknown := [name for name in names if name not in PATTERNS]:
            raise ValueError(f"there is no pattern {unknown[0]!r}. The patterns are {', '.join(PATTERNS)}")
        return names

    def all_rules(self) -> Mapping[str, GateRule]:
        rules = dict(PATTERNS)
        for name, severity in self.patterns.items():
            rules[name] = PATTERNS[name].model_copy(update=severity.model_dump(exclude_unset=True))
        return rules

    def examples_of(self, name: str) -> tuple[Sequence[Example], Sequence[Example]]:
        return _examples()[name].flags, _examples()[name].passes
