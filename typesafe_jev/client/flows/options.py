"""The keywords of the clients' methods."""

from typing import TYPE_CHECKING, TypedDict

from ..progress import Progress

if TYPE_CHECKING:
    from ...split.diff.per import Per
    from ...split.merge import Merge


class CallOptions(TypedDict, total=False):
    """Keywords that override the client's for one call."""

    model: str | None
    """An alias such as `jev-latest`, or a version such as `jev-1.14.0`."""
    timeout: float | None
    """Seconds for the whole call or, in a batch, for each item."""


class _LongCallOptions(CallOptions, total=False):
    progress: Progress | bool | None
    """True for a bar, if standard error is a terminal. Or a function, called with how many are finished and
    the total, or None if the total is unknown."""


class BatchOptions(_LongCallOptions, total=False):
    """The keywords of `ask_many` and `stream_many`."""

    cached: bool
    """False to send every request, and neither read nor write the client's cache."""


class SplitOptions(_LongCallOptions, total=False):
    """The keywords of `ask_split`."""

    per: "Per | None"
    """`"file"` or `"hunk"`: ask about each file or hunk of a `Diff` by itself, and fill `by_file`."""
    merge: "Merge | None"
    """`"max"`, `"min"`, `"mean"` or a function of the parts' answers; for all questions, or by key."""
    allow_partial: bool
    """Return what was judged, with the rest in `unjudged`, instead of raising `IncompleteError`."""
