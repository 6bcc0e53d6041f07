"""One labelled case of a run, with its answers."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass

from ..answers import Answer
from .scoring.scale import Label


@dataclass(frozen=True, slots=True)
class Case:
    """One case of a `Run`."""

    key: Hashable
    labels: Mapping[str, Label]
    """The label for each question: a bool, an option's name or a level's number."""
    answers: tuple[Mapping[str, Answer], ...] = ()
    """One mapping from question to answer for each repeat that was answered."""
    errors: tuple[str, ...] = ()
    """The cause of each repeat that failed, such as `FirewallError (HTTP 403)`."""
