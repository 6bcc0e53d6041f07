"""Keeping a report's lists to a length that can be read."""

from collections.abc import Hashable, Sequence

from ...support.wording import listed
from .blocks import Block, Note

_SHORT_LIST = 5
_FULL_LIST = 1000


def most_listed(full: bool) -> int:
    """How many entries a list shows, which is more in the full report than in the short one."""
    return _FULL_LIST if full else _SHORT_LIST


def note_of_the_rest(entries: Sequence[object], shown: int) -> list[Block]:
    """A note that counts the entries that were not shown, if there are any."""
    if len(entries) <= shown:
        return []
    return [Note(f"And {len(entries) - shown:,} more.", "quiet")]


def listed_keys(keys: Sequence[Hashable], shown: int = _SHORT_LIST) -> str:
    return listed(map(str, keys), shown)
