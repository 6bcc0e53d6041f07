"""What a rule is. `TeamRule` has the keys that a team writes, and `GateRule` adds those of built-in rules."""

import math
import re
from typing import Annotated, Literal, Self, TypeAlias, get_args

import regex
from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    StringConstraints,
    ValidatorFunctionWrapHandler,
    field_validator,
    model_validator,
)

from ...errors import DiffError
from ...split.diff.globs import Globs, expand_braces
from ...support.loading import Strict
from ..findings import RESERVED_IDS, ReportedRule
from .categories import FileCategory
from .syntax.constructs import INTERNAL_KINDS, Kind
from .syntax.languages import SUFFIXES
from .syntax.search import parses_in

# The regex library expands each counted repeat, such as x{1000}, when it compiles, and has no timeout there.
_MOST_REPEATS = 100_000
_KINDS = [kind for kind in get_args(Kind) if kind not in INTERNAL_KINDS]
_PLACES = [kind for kind in _KINDS if kind not in ("line", "hunk", "error_check")]
_OTHER_SPELLINGS = {"c#": "csharp", "c++": "cpp"}


def _check_regex(text: str) -> str:
    # A repeat of a group, as in `(x{10}){20}`, multiplies the repeats inside it. So the estimate is the
    # product of all such counts and the largest other count. Nine digits of a count are enough to refuse it.
    group_counts = [int(count[:9]) or 1 for count in re.findall(r"[)}]\{(\d+)", text)]
    other_counts = [int(count[:9]) for count in re.findall(r"(?<![)}])\{(\d+)", text)]
    if math.prod(group_counts) * max([1, *other_counts]) > _MOST_REPEATS:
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


def _check_language(written: str) -> str:
    name = _OTHER_SPELLINGS.get(written.lower(), written.lower())
    if name not in SUFFIXES:
        raise ValueError(f"there is no language {written!r}. The languages are {', '.join(SUFFIXES)}")
    return name


def _check_place(text: str) -> str:
    if not text.isidentifier():  # It is an ast-grep pattern.
        return text
    if text.lower() not in _PLACES:
        raise ValueError(f"{text!r} is no kind that code can be inside. Those are {', '.join(_PLACES)}")
    return text.lower()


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
LanguageName: TypeAlias = Annotated[str, AfterValidator(_check_language)]
PlaceName: TypeAlias = Annotated[Words, AfterValidator(_check_place)]
RuleName: TypeAlias = Annotated[str, AfterValidator(_check_name)]
Needs: TypeAlias = Literal["guarded_code", "callers_or_callees"]


class Severity(Strict):
    """When a rule fires, and whether that fails the gate. A team can set these for a built-in rule too."""

    found: float | None = Field(default=None, ge=0, le=1, strict=True)
    """The threshold from which a reading is a finding. With None, the gate's threshold is used."""
    level: Literal["block", "warn"] = "block"

    @field_validator("level", mode="before")
    @classmethod
    def _in_lower_case(cls, value: object) -> object:
        return value.lower() if isinstance(value, str) else value


class Example(Strict):
    """Code that a rule must flag, or must pass. In the settings, a string is short for `{code = ...}`."""

    code: str
    path: Words | None = None
    """The file that the code is in, from the folder of the settings."""
    before: str | None = None
    """The code that it replaces. Without this, it is a new file."""
    goal: Words | None = None

    @model_validator(mode="before")
    @classmethod
    def _code_alone(cls, value: object) -> object:
        return {"code": value} if isinstance(value, str) else value

    @model_validator(mode="after")
    def _is_a_change(self) -> Self:
        if self.code.strip() == (self.before or "").strip():
            raise ValueError("an example needs `code`, which must differ from any `before`")
        return self


def _as_list(value: object) -> object:
    return [value] if isinstance(value, str | dict) else value


Examples: TypeAlias = Annotated[tuple[Example, ...], BeforeValidator(_as_list)]


class TeamRule(Severity):
    """The keys of `[tool.jev.rules.NAME]`."""

    ask: Words
    yes: Words | None = None
    no: Words | None = None
    on: tuple[Kind, ...] = Field(default=("line",), min_length=1)
    language: tuple[LanguageName, ...] = ()
    pattern: tuple[Words, ...] = ()
    inside: tuple[PlaceName, ...] = ()
    not_inside: tuple[PlaceName, ...] = ()
    matching: Regex | None = None
    paths: tuple[Glob, ...] | None = Field(default=None, min_length=1)
    fix: str = ""
    flags: Examples = ()
    passes: Examples = ()

    @field_validator("on", "language", "pattern", "inside", "not_inside", "paths", mode="before")
    @classmethod
    def _one_or_several(cls, value: object) -> object:
        return [value] if isinstance(value, str) else value

    @field_validator("on", mode="wrap")
    @classmethod
    def _known_kinds(cls, value: object, parse: ValidatorFunctionWrapHandler) -> object:
        kinds = value if isinstance(value, list | tuple) else [value]
        for kind in kinds:
            if str(kind).lower() not in _KINDS:
                raise ValueError(f"there is no kind {kind!r}. The kinds are {', '.join(_KINDS)}")
        return parse([str(kind).lower() for kind in kinds])

    @model_validator(mode="after")
    def _patterns_parse(self) -> Self:
        if self.pattern and "on" in self.model_fields_set:
            raise ValueError("`pattern` takes the place of `on`, so give only one of them")
        # A place is either the name of a kind, such as "test", or an ast-grep pattern.
        place_patterns = [place for place in self.inside + self.not_inside if place not in _PLACES]
        for pattern in (*self.pattern, *place_patterns):
            if not self.language:
                raise ValueError(f"the pattern {pattern!r} needs a `language`: {', '.join(SUFFIXES)}")
            for name in self.language:
                if not parses_in(pattern, name):
                    raise ValueError(
                        f"the pattern {pattern!r} does not parse as {name}. It must be one whole expression, "
                        "statement or declaration, with $NAME for any one piece and $$$ for any number"
                    )
        return self


class GateRule(TeamRule):
    """A rule as the engine runs it, whether built in or a team's. `patterns.toml` explains each field."""

    title: str
    meaning: str
    files: tuple[FileCategory, ...] = ("code",)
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
    asks_about_uses: bool = False
    needs: Needs | None = None

    @classmethod
    def of(cls, name: str, team_rule: TeamRule) -> Self:
        """A team's rule applies to every category of file, and to any hunk that does not parse."""
        meaning = f'Jev answers yes to "{team_rule.ask}"'
        keys = team_rule.model_dump(exclude_unset=True)
        rule = cls(**keys, title=name, meaning=meaning, files=get_args(FileCategory), else_hunks=".")
        if team_rule.pattern:
            # This is set afterwards, because validation refuses the internal kind "match".
            return rule.model_copy(update={"on": ("match",)})
        return rule

    @property
    def blocking(self) -> bool:
        return self.level == "block"

    def asks_the_same_as(self, other: "GateRule") -> bool:
        """True if the two would send the same questions about a file that both apply to."""
        unsent = {"found", "level", "paths", "fix", "flags", "passes"}
        return self.model_dump(exclude=unsent) == other.model_dump(exclude=unsent)

    @property
    def reads_references(self) -> bool:
        """True if a question of this rule is sent with lines from outside the diff, for either reason."""
        return self.asks_about_uses or self.needs is not None

    def described(self, name: str) -> ReportedRule:
        return ReportedRule(name, self.title, self.meaning, self.fix)
