"""The settings, the units to review, and the findings that have been accepted."""

from pathlib import Path
from typing import Annotated, Self

from pydantic import Field, StrictStr, StringConstraints, field_validator, model_validator

from ...split.text import Text
from ...support.failures import InputError
from ...support.loading import Strict
from .policy import CONTRADICTION, FIXED_IDS, CheckThresholds

OTHER_NAMES: dict[str | int, str] = {"contradicts_spec": CONTRADICTION}


class ReviewSettings(CheckThresholds):
    """The keys of `[tool.jev.review]`."""

    config: Path = Path("jev-review.toml")


class Acceptance(Strict):
    finding: StrictStr | int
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
        if len({*self.behaviours, *FIXED_IDS}) < len(self.behaviours) + len(FIXED_IDS):
            raise ValueError(f"no two behaviours may be the same, nor any one of {', '.join(FIXED_IDS)}")
        for accepted in self.accept:
            if accepted.finding not in (*self.behaviours, *FIXED_IDS):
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
    if (name := unit.spec or config.spec) is None:
        raise InputError(f"Unit {unit.name!r} has no spec, and there is no shared one.")
    spec = Text.read(folder / name)
    if unit.section is not None:
        wanted = unit.section.strip().casefold()
        found = [section for title, section in spec.sections if title.casefold() == wanted]
        if len(found) != 1:
            raise InputError(
                f"{name} has {len(found) or 'no'} sections titled {unit.section!r}; it needs one."
            )
        (spec,) = found
    if not spec.text.strip():
        raise InputError(f"{name} is empty.")
    return spec.text
