"""What evaluating raises. Each is a `JevError`."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..errors import BatchError, JevError

# `run` imports this module, so this import is circular, and is made only for the type checker. Moving
# `StoppedError` would avoid it, but stored pickles look for that class here.
if TYPE_CHECKING:
    from .run import Run

_LONGEST_QUOTE = 80


class EvaluationError(JevError, ValueError):
    """The cases, the answers, a target or a run file cannot be used as they are."""


class LabelError(EvaluationError):
    """A label is missing or fits no outcome, the labels are all alike, or there are no cases."""


class NoThresholdError(EvaluationError):
    """The cases cannot support the target.

    Example:
        ```python
        try:
            threshold = run["urgent"].threshold(precision=0.99)
        except NoThresholdError as refusal:
            print(refusal.cases_needed, refusal.supported)
        ```
    """

    cases_needed: int | None = None
    """About how many cases in all would support it. None if more cases like these would not."""
    supported: float | None = None
    """The highest target that these cases do support, such as 0.93. None if they support none."""


class StoppedError(BatchError):
    """`evaluate` stopped at an error that every request would meet, such as a spent budget."""

    run: Run
    """A run with every answer that arrived. The other cases are in it too, and count as failed."""


def quoted(value: object) -> str:
    """A user's value in a message: on one line, and of a bounded length."""
    text = repr(value)
    return text if len(text) <= _LONGEST_QUOTE else f"{text[: _LONGEST_QUOTE - 3]}..."
