"""The keywords of the clients' methods."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, TypedDict

from ..progress import Progress

if TYPE_CHECKING:
    from ...split.diff.per import Per
    from ...split.merge import Merge


class _CommonOptions(TypedDict, total=False):
    model: str | None
    """An alias such as `jev-latest`, or a version such as `jev-1.14.0`."""
    timeout: float | None
    """Seconds for the whole call or, in a batch, for each item."""


class CallOptions(_CommonOptions, total=False):
    """Keywords that override the client's for one call."""

    cached: bool
    """False to send every request, and neither read nor write the client's cache."""


class RepeatOptions(_CommonOptions, total=False):
    """The keywords of `ask_repeated`."""

    progress: Progress | bool | None
    """True for a bar in a terminal or a notebook. Or a function, called with how many are finished and
    the total, or None if the total is unknown."""


class BatchOptions(CallOptions, RepeatOptions, total=False):
    """The keywords of `ask_many` and `stream_many`."""

    split: bool
    """Cut an item that is too long along its longest text, and merge its parts' answers into one response."""
    merge: "Merge | None"
    """With `split`, how the parts' answers are merged. It takes the same rules as in `ask_split`."""


class SplitOptions(CallOptions, RepeatOptions, total=False):
    """The keywords of `ask_split`."""

    per: "Per | None"
    """`"file"` or `"hunk"`: ask about each file or hunk of a `Diff` by itself, and fill `by_file`."""
    merge: "Merge | None"
    """`"max"`, `"min"`, `"mean"` or a function of the parts' answers; for all questions, or by key."""
    allow_partial: bool
    """Return what was judged, with the rest in `unjudged`, instead of raising `IncompleteError`."""


_KEYWORDS = {
    "ask": CallOptions,
    "ask_many": BatchOptions,
    "stream_many": BatchOptions,
    "evaluate": BatchOptions,
    "audit": BatchOptions,
    "ask_repeated": RepeatOptions,
    "ask_split": SplitOptions,
}


def check_keywords(method: str, options: Mapping[str, object]) -> None:
    """Python's own error would name the flow that the keywords are passed on to, and not the method."""
    if unknown := options.keys() - _KEYWORDS[method].__annotations__.keys():
        raise TypeError(f"{method}() got an unexpected keyword argument {min(unknown)!r}")
