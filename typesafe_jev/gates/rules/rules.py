"""Rules: what a team writes in its settings, and what the built-in patterns add to that."""

import math
import re
from typing import Annotated, Literal, Self, TypeAlias, get_args

import regex
from pydantic import AfterValidator, Field, StringConstraints, ValidatorFunctionWrapHandler, field_validator

from ...errors import DiffError
from ...split.diff.globs import Globs, expand_braces
from ...support.loading import Strict
from ..findings import RESERVED_IDS, ReportedRule
from .sorts import Sort
from .syntax.constructs import Kind

# The regex library expands each counted repeat, such as x{1000}, when it compiles, and has no timeout there.
_MOST_REPEATS = 100_000
_KINDS = [kind for kind in get_args(Kind) if kind != "waiver"]


def _check_regex(text: str) -> str:
    of_groups = [int(count[:9]) or 1 for count in re.findall(r"[)}]\{(\d+)", text)]
    others = [int(count[:9]) for count in re.findall(r"(?<![)}])\{(\d+)", text)]
    if math.prod(of_groups) * max([1, *others]) > _MOST_REPEATS:
        raise ValueError(f"its counted repeats come to over {_MOST_REPEATS:,}. Use * or +")
    if "\b" in text:
        raise ValueError("TOML reads \\b in double quotes as a backspace. Write the regex in single quotes")
    try:
        regex.compile(text)
    except (regex.error, RecursionError) as error:
        raise ValueError(f"this is not a regular expression: {error}") from None
    return text


def _check_glob(text: str) -> str:
    try:
        Globs(expand_braces([text]))
    except DiffError as error:
        raise ValueError(str(error)) from None
    return text


def _check_name(name: str) -> str:
    if not re.fullmatch(r"[a-z][a-z0-9_-]{0,59}", name):
        raise ValueError(
            "a rule's name is up to 60 lower-case letters, digits, _ and -, starting with a letter"
        )
    if name in RESERVED_IDS:
        raise ValueError("reports use this name for something else. Choose another")
    return name


Words: TypeAlias = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
Regex: TypeAlias = Annotated[str, AfterValidator(_check_regex)]
Glob: TypeAlias = Annotated[str, AfterValidator(_check_glob)]
RuleName: TypeAlias = Annotated[str, AfterValidator(_check_name)]
Needs: TypeAlias = Literal["guarded_code", "callers_or_callees"]


class Severity(Strict):
    """When a rule fires, and what that does. A team can set these two for a built-in pattern too."""

    found: float | None = Field(default=None, ge=0, le=1, strict=True)
    """None stands for the gate's own `found`."""
    level: Literal["block", "warn"] = "block"


class TeamRule(Severity):
    """The keys of `[tool.jev.rules.NAME]`."""

    ask: Words
    yes: Words | None = None
    no: Words | None = None
    on: tuple[Kind, ...] = Field(default=("line",), min_length=1)
    matching: Regex | None = None
    paths: tuple[Glob, ...] | None = Field(default=None, min_length=1)
    fix: str = ""

    @field_validator("on", "paths", mode="before")
    @classmethod
    def _one_or_several(cls, value: object) -> object:
        return [value] if isinstance(value, str) else value

    @field_validator("on", mode="wrap")
    @classmethod
    def _known_kinds(cls, value: object, parse: ValidatorFunctionWrapHandler) -> object:
        for kind in value if isinstance(value, list | tuple) else [value]:
            if kind not in _KINDS:
                raise ValueError(f"there is no kind {kind!r}. The kinds are {', '.join(_KINDS)}")
        return parse(value)


class Pattern(TeamRule):
    """A rule as the engine runs it. The top of slopcheck's `patterns.toml` explains each field."""

    title: str
    meaning: str
    files: tuple[Sort, ...] = ("code",)
    spares_test_files: bool = False
    unless: Regex | None = None
    only_new: bool = False
    longest: int | None = None
    else_hunks: Regex | None = None
    excuse: str | None = None
    if_removed: str | None = None
    if_removed_no: str | None = None
    whole: str | None = None
    whole_yes: str | None = None
    whole_no: str | None = None
    levels: list[str] | None = None
    sees_removals: bool = False
    needs_goal: bool = False
    needs_references: bool = False
    needs: Needs | None = None

    @classmethod
    def of(cls, name: str, rule: TeamRule) -> Self:
        meaning = f'Jev answers yes to "{rule.ask}"'
        return cls(**rule.model_dump(), title=name, meaning=meaning, files=get_args(Sort), else_hunks=".")

    @property
    def blocking(self) -> bool:
        return self.level == "block"

    @property
    def reads_references(self) -> bool:
        return self.needs_references or self.needs is not None

    def described(self, name: str) -> ReportedRule:
        return ReportedRule(name, self.title, self.meaning, self.fix)
