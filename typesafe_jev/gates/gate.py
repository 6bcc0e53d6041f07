"""What a gate is, and what it needs from whoever runs it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, Literal, NamedTuple, Protocol, TypeAlias, TypeVar

from ..answers import Response, Usage
from ..errors import JevError
from ..limits import Limits
from ..questions import Question
from ..split.merge import Merge
from ..split.results import Plan, SplitResult
from .findings import Report

Details_co = TypeVar("Details_co", covariant=True)

Request: TypeAlias = tuple[object, Mapping[str, Question[Any]]]
"""A state and its questions."""

Decision: TypeAlias = Literal["pass", "fail", "escalate"]
"""To escalate is to leave the decision to a person."""


@dataclass(frozen=True, kw_only=True)
class Conclusion(Generic[Details_co]):
    """What a gate returns when it has judged its input."""

    report: Report
    """SARIF, annotations and Code Quality are made from this alone."""
    document: Mapping[str, object]
    """The gate's own JSON."""
    details: Details_co
    """What the gate's own text report is made from."""
    usage: Usage
    decision: Decision
    """The decision about what was judged. The run can still fail because of `report.unjudged`."""


class Split(NamedTuple):
    """An input of any size with its questions. The fields are the arguments of `ask_split`."""

    source: Any
    questions: Any
    state: Any
    merge: Merge
    per: Literal["file"] | None = None


class Asking(Protocol):
    """Some splits whose requests are under way."""

    @property
    def is_done(self) -> bool:
        """True if `results` would not have to wait."""

    def results(self, title: str) -> list[SplitResult[Any, Any]]:
        """Wait for each split's result. Call it once. `title` names this step to a user who is waiting."""


class Service(Protocol):
    """Jev, for one run. Errors are returned in the results, and are not raised."""

    mock: bool
    """True once the mock has given any answer."""

    @property
    def usage(self) -> Usage:
        """What the run has paid for so far."""

    def start(self, splits: Sequence[Split]) -> Asking:
        """Begin to ask about these inputs, all at once, and return without waiting."""

    def ask_many(self, title: str, requests: Sequence[Request]) -> Sequence[Response[Any] | JevError]:
        """Each request's outcome, in order."""

    def explain(self, error: JevError) -> str:
        """The error's message for a report, with advice that the user can follow."""


class Gate(Protocol[Details_co]):
    """A gate that has read its input."""

    inputs: Sequence[str | Path | None]
    """The files that the gate reads. The command refuses to write its output over any of them."""

    def plans(self, limits: Limits) -> Iterable[Plan[Any]]:
        """The requests that `judge` would send."""

    def unplanned(self) -> Iterable[str]:
        """A sentence about each thing that `plans` leaves out, because it cannot or must not be sent."""

    def judge(self, service: Service) -> Conclusion[Details_co]:
        """Ask, and match the findings with their waivers."""
