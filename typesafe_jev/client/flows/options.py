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
    """The seconds allowed for the whole call. In a batch, the seconds allowed for each item."""


class CallOptions(_CommonOptions, total=False):
    """Keywords that override the client's for one call."""

    cached: bool
    """Pass False to send every request. The call then neither reads nor stores answers in the cache."""


class RepeatOptions(_CommonOptions, total=False):
    """The keywords of `ask_repeated`."""

    progress: Progress | bool | None
    """Pass True for a progress bar in a terminal or a notebook.

    Or pass a function. It is called with the number finished and the total, which is None if it is unknown.
    """


class BatchOptions(CallOptions, RepeatOptions, total=False):
    """The keywords of `ask_many` and `stream_many`."""

    split: bool
    """Pass True to split an item that is too long for one request.

    The item is split along its longest text, and the answers for its parts are merged into one response.
    """
    merge: "Merge | None"
    """With `split`, how the parts' answers are merged. It takes the same rules as in `ask_split`."""


class SplitOptions(CallOptions, RepeatOptions, total=False):
    """The keywords of `ask_split`."""

    per: "Per | None"
    """Pass `"file"` or `"hunk"` to ask about each file or hunk of a `Diff` by itself.

    The result then has each file's answers in `by_file`.
    """
    merge: "Merge | None"
    """How the parts' answers are merged: `"max"`, `"min"`, `"mean"` or a function of those answers.

    Give one rule for all the questions, or a mapping from a question's key to its rule.
    """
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
    """Raise `TypeError` for a keyword that the method does not take.

    Python's own error would name the internal function that the keywords are passed on to.
    """
    if unknown := options.keys() - _KEYWORDS[method].__annotations__.keys():
        raise TypeError(f"{method}() got an unexpected keyword argument {min(unknown)!r}")
