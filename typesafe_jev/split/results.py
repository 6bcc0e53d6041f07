"""What planning and `ask_split` give back."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any, Generic, TypeVar

from ..answers import Answered, Answers_co, Response
from ..errors import JevError, NotJudgedError
from ..limits import DOLLARS_PER_TOKEN
from ..questions import Question
from .protocol import Skipped

Part_co = TypeVar("Part_co", covariant=True)

_LONGEST_SHOWN = 1000


def _summary(result: Any, *, part: object = None, **counts: int) -> str:
    """A short repr of a result. Notebooks and logs keep reprs, so it shows none of the caller's data.

    Each of `counts` is shown in place of the field that has its name.
    """
    shown = [f"{name}={count}" for name, count in counts.items()]
    # The repr of a Diff, a Text or Records says only where the part lies. The repr of the caller's own class
    # could show anything, including columns that were never sent.
    if type(part).__module__.startswith(__package__):
        shown.insert(0, f"part={part!r}")
    for attribute in fields(result):
        if attribute.repr and attribute.name not in ("part", *counts):
            text = repr(getattr(result, attribute.name))
            if len(text) > _LONGEST_SHOWN:
                text = text[:_LONGEST_SHOWN] + "..."
            shown.append(f"{attribute.name}={text}")
    return f"{type(result).__name__}({', '.join(shown)})"


@dataclass(frozen=True, kw_only=True)
class PlannedRequest(Generic[Part_co]):
    """One request of a plan. A part has several when its questions do not fit in one."""

    part: Part_co
    state: Any = field(repr=False)
    questions: Mapping[Any, Question[Any]] = field(repr=False)
    tokens: int
    """The input tokens that will be billed."""
    longest: int
    """The tokens in the state plus those in the largest question."""

    def __repr__(self) -> str:
        return _summary(self, part=self.part)


@dataclass(frozen=True, kw_only=True)
class Plan(Generic[Part_co]):
    """The requests that `ask_split` or `ask_many` would send, as `plan` and `plan_many` give them."""

    requests: Sequence[PlannedRequest[Part_co]]
    parts: Sequence[Part_co]
    skipped: Sequence[Skipped]

    @property
    def tokens(self) -> int:
        """The input tokens of all the requests together."""
        return sum(request.tokens for request in self.requests)

    @property
    def cost(self) -> float:
        """The cost of all the requests in dollars, at the list price."""
        return self.tokens * DOLLARS_PER_TOKEN

    def __repr__(self) -> str:
        return _summary(
            self,
            requests=len(self.requests),
            parts=len(self.parts),
            skipped=len(self.skipped),
            tokens=self.tokens,
        )


@dataclass(frozen=True, kw_only=True)
class PartResult(Answered[Answers_co], Generic[Answers_co, Part_co]):
    """One part, with its own answers."""

    part: Part_co
    responses: Sequence[Response[Any]] = field(repr=False)

    def __repr__(self) -> str:
        return _summary(self, part=self.part)

    @property
    def mock(self) -> bool:
        """True if the mock gave any of the answers. See `Response.mock`."""
        return any(response.mock for response in self.responses)


@dataclass(frozen=True, kw_only=True)
class FileResult(Answered[Answers_co], Generic[Answers_co, Part_co]):
    """One file of which every part was judged, with the merged answers of those parts."""

    path: str
    parts: Sequence[PartResult[Answers_co, Part_co]] = field(repr=False)
    """There are several if the file is large, is in several commits, or was asked about by hunk."""
    decided_by: Mapping[Any, PartResult[Answers_co, Part_co]] = field(repr=False)
    """For each key, the part that gave the answer. For a mean, it is the part that weighed most."""
    combined: frozenset[Any]
    """The keys that several parts answered. None of those parts saw the whole file."""

    def __repr__(self) -> str:
        return _summary(self)

    @property
    def mock(self) -> bool:
        """True if the mock gave any of the answers. See `Response.mock`."""
        return any(part.mock for part in self.parts)


@dataclass(frozen=True, kw_only=True)
class Unjudged(Generic[Part_co]):
    """Questions that got no answer for a part."""

    part: Part_co
    questions: Sequence[Any] = field(repr=False)
    """The keys of those questions."""
    error: JevError

    @property
    def reason(self) -> str:
        """The error's message."""
        return str(self.error)

    def __repr__(self) -> str:
        return _summary(self, part=self.part)


@dataclass(frozen=True, kw_only=True)
class SplitResult(Answered[Answers_co], Generic[Answers_co, Part_co]):
    """The merged answers, and where they came from.

    Example:
        ```python
        result = jev.ask_split(Text.read("report.md"), {"outage": Noul("Does it report an outage?")})
        print(result.answers["outage"].noul, result.decided_by["outage"].part.first_line)
        ```
    """

    parts: Sequence[PartResult[Answers_co, Part_co]]
    skipped: Sequence[Skipped]
    unjudged: Sequence[Unjudged[Part_co]]
    """What got no answer. It is empty except with `allow_partial`, or in an `IncompleteError`."""
    decided_by: Mapping[Any, PartResult[Answers_co, Part_co]] = field(repr=False)
    """For each key, the part that gave the answer. For a mean, it is the part that weighed most."""
    combined: frozenset[Any]
    """The keys that several parts answered. None of those parts saw the whole input."""
    models: Sequence[str]
    """The models that answered. There are two if an alias such as `jev-latest` moved during the call."""
    _by_file: Mapping[str, FileResult[Answers_co, Part_co]] | None = field(default=None, repr=False)

    @property
    def by_file(self) -> Mapping[str, FileResult[Answers_co, Part_co]]:
        """Each file's own answers, by path, in the diff's order.

        This raises `NotJudgedError` unless `ask_split` was given `per`. A file has no entry if it was
        skipped, if it was asked nothing, or if any of its parts is in `unjudged`.

        Example:
            ```python
            result = jev.ask_split(diff, Review, per="file")
            leaking = [path for path, file in result.by_file.items() if file.answers.leaks.noul >= 0.8]
            ```
        """
        if self._by_file is None:
            raise NotJudgedError(
                "There are no answers by file, because a part may hold several files. "
                'Pass per="file" or per="hunk" to ask_split.'
            )
        return self._by_file

    @property
    def mock(self) -> bool:
        """True if the mock gave any of the answers. See `Response.mock`."""
        return any(part.mock for part in self.parts)

    @property
    def judged(self) -> bool:
        """False if nothing was answered, as with an empty diff."""
        return bool(self.decided_by)

    @property
    def complete(self) -> bool:
        """True if something was judged and nothing was left unjudged."""
        return self.judged and not self.unjudged

    def __repr__(self) -> str:
        return _summary(self, parts=len(self.parts), skipped=len(self.skipped), unjudged=len(self.unjudged))
