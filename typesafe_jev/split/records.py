"""`Records`: a list, cut between items."""

import copy
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Generic, Self, TypeVar, overload

from pydantic_core import to_json

from ..errors import InvalidRequestError, TooLargeError
from ..limits import MAX_INPUT_BYTES
from ..support.content import as_json_value
from ..support.frames import Frame, rows_of
from .protocol import runs

Item = TypeVar("Item")


class Records(Generic[Item]):
    """A list of anything that may stand in a state, or a part of one. An item is never cut.

    A pandas or Polars frame gives its rows as dicts.

    Example:
        `jev.ask_split(Records(orders), {"fraud": Noul("Does any order look fraudulent?")})`
    """

    items: tuple[Item, ...]
    indexes: range
    """Where `items` stood in the original list."""

    @overload
    def __init__(self: "Records[dict[str, Any]]", items: Frame[Any]) -> None: ...
    @overload
    def __init__(self, items: Iterable[Item]) -> None: ...
    def __init__(self, items: Any) -> None:
        if isinstance(items, str | bytes | Mapping):
            raise InvalidRequestError(f"Records takes a list of items, not one {type(items).__name__}.")
        kept, self._encoded, size = list[Any](), list[bytes](), 0
        for index, item in enumerate(rows_of(items)):
            kept.append(item)
            self._encoded.append(to_json(as_json_value(item, f"records[{index}]", {}, scalar_ok=True)))
            size += len(self._encoded[-1]) + 1
            if size > MAX_INPUT_BYTES:
                raise TooLargeError(f"The records are over the limit of {MAX_INPUT_BYTES >> 20} MiB.")
        self.items, self.indexes = tuple(kept), range(len(kept))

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
        """See `Splittable`."""
        ranges = runs([len(one) for one in self._encoded]) if len(self.items) > 1 else []
        return [self._part(self.items[a:b], self._encoded[a:b], self.indexes[a]) for a, b in ranges]

    def join(self, pieces: Sequence[Self]) -> Self:
        """See `Splittable`."""
        items = tuple(item for piece in pieces for item in piece.items)
        return self._part(items, [one for piece in pieces for one in piece._encoded], pieces[0].indexes[0])

    def _part(self, items: tuple[Item, ...], encoded: list[bytes], first: int) -> Self:
        part = copy.copy(self)
        part.items, part._encoded, part.indexes = items, encoded, range(first, first + len(items))
        return part

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Records) and (other.indexes, other._encoded) == (self.indexes, self._encoded)

    def __repr__(self) -> str:
        return f"Records({self.indexes.start} to {self.indexes.stop - 1})" if self.items else "Records(empty)"
