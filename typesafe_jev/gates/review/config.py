"""The settings, the units to review, and the findings that have been accepted."""

from pathlib import Path
from typing import Annotated, Self

from pydantic import Field, StrictStr, StringConstraints, field_validator, model_validator

from ...split.text import Text
from ...support.failures import InputError
from ...support.loading import Strict
from .policy import CONTRADICTION, FIXED_IDS, CheckThresholds

OTHER_NAMES: dict[str | int, str] = {"contradicts_spec": CONTRADICTION}
"""Other spellings that an `accept` entry may use for a check."""


class ReviewSettings(CheckThresholds):
    """The keys of `[tool.jev.review]`."""

    config: Path = Path("jev-review.toml")


class Acceptance(Strict):
    """An entry of a unit's `accept` list: a flag that a person has decided to let stand."""

    finding: StrictStr | int
    """The check's name. A number is let through here only so that `Unit` can explain why it is refused."""
    note: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]

    @field_validator("finding")
    @classmethod
    def _by_its_id(cls, finding: str | int) -> str | int:
        return OTHER_NAMES.get(finding, finding)


class Unit(Strict):
    name: str
    spec: Path | None = None
    section: str | None = None
    implementation: list[Path] = Field(min_length=1)
    tests: list[Path] = Field(min_length=1)
    behaviours: list[str] = Field(min_length=1)
    accept: tuple[Acceptance, ...] = ()

    @model_validator(mode="after")
    def _check(self) -> Self:
        check_names = [*self.behaviours, *FIXED_IDS]
        if len(set(check_names)) < len(check_names):
            raise ValueError(f"no two behaviours may be the same, nor any one of {', '.join(FIXED_IDS)}")
        for accepted in self.accept:
            if accepted.finding not in check_names:
                raise ValueError(
                    f"accept names {accepted.finding!r}. Give a behaviour's exact text, or one of "
                    f"{', '.join(FIXED_IDS)}. A position is refused, since it shifts when the list changes"
                )
        return self


class Config(Strict):
    spec: Path | None = None
    unit: list[Unit] = Field(min_length=1)


def read_section(folder: Path, config: Config, unit: Unit) -> str:
    """The unit's section, or its whole spec if it names none."""
    name = unit.spec or config.spec
    if name is None:
        raise InputError(f"Unit {unit.name!r} has no spec, and there is no shared one.")
    spec = Text.read(folder / name)
    if unit.section is not None:
        wanted = unit.section.strip().casefold()
        sections = [section for title, section in spec.sections if title.casefold() == wanted]
        if len(sections) != 1:
            raise InputError(
                f"{name} has {len(sections) or 'no'} sections titled {unit.section!r}; it needs one."
            )
        (spec,) = sections
    if not spec.text.strip():
        raise InputError(f"{name} is empty.")
    return spec.text
