"""`Records`: a list, cut between items."""

import copy
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Generic, Self, TypeVar, overload

from pydantic_core import to_json

from ..errors import InvalidRequestError, TooLargeError
from ..limits import MAX_INPUT_BYTES
from ..support.content import as_json_value
from ..support.frames import Frame, rows_of
from .protocol import group_into_pieces

Item = TypeVar("Item")


class Records(Generic[Item]):
    """A list of anything that may stand in a state, or a part of one. An item is never cut.

    Args:
        items: Any iterable of items. A pandas or Polars frame gives its rows as dicts.

    Example:
        `jev.ask_split(Records(orders), {"fraud": Noul("Does any order look fraudulent?")})`
    """

    items: tuple[Item, ...]
    indexes: range
    """The indexes that `items` have in the original list."""

    @overload
    def __init__(self: "Records[dict[str, Any]]", items: Frame[Any]) -> None: ...
    @overload
    def __init__(self, items: Iterable[Item]) -> None: ...
    def __init__(self, items: Any) -> None:
        if isinstance(items, str | bytes | Mapping):
            raise InvalidRequestError(f"Records takes a list of items, not one {type(items).__name__}.")
        kept: list[Any] = []
        self._encoded: list[bytes] = []  # Each item as JSON.
        size = 0
        for index, item in enumerate(rows_of(items)):
            encoded = to_json(as_json_value(item, f"records[{index}]", {}, scalar_ok=True))
            size += len(encoded) + 1
            if size > MAX_INPUT_BYTES:
                raise TooLargeError(f"The records are over the limit of {MAX_INPUT_BYTES >> 20} MiB.")
            kept.append(item)
            self._encoded.append(encoded)
        self.items = tuple(kept)
        self.indexes = range(len(kept))

    @property
    def text(self) -> str:
        """The items as JSON Lines."""
        return b"\n".join(self._encoded).decode()

    @property
    def state(self) -> list[Item]:
        """The items as a list, which is what a part sends by default."""
        return list(self.items)

    @property
    def numbered(self) -> dict[int, Item]:
        """The items by their original indexes."""
        return dict(zip(self.indexes, self.items, strict=True))

    def split(self) -> Sequence[Self]:
        """Cut the list into shorter lists. See `Splittable`."""
        if len(self.items) < 2:
            return []
        pieces = []
        for start, end in group_into_pieces([len(encoded) for encoded in self._encoded]):
            pieces.append(self._part(self.items[start:end], self._encoded[start:end], self.indexes[start]))
        return pieces

    def join(self, pieces: Sequence[Self]) -> Self:
        """One list that holds the items of all the pieces. See `Splittable`."""
        items: list[Item] = []
        encoded = []
        for piece in pieces:
            items += piece.items
            encoded += piece._encoded
        return self._part(tuple(items), encoded, pieces[0].indexes[0])

    def _part(self, items: tuple[Item, ...], encoded: list[bytes], first_index: int) -> Self:
        part = copy.copy(self)
        part.items = items
        part._encoded = encoded
        part.indexes = range(first_index, first_index + len(items))
        return part

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Records) and other.indexes == self.indexes and other._encoded == self._encoded
        )

    def __repr__(self) -> str:
        if not self.items:
            return "Records(empty)"
        return f"Records({self.indexes.start} to {self.indexes.stop - 1})"
