"""What the planner needs from an input, and the helpers that the built-in inputs use to cut themselves.

An input's `split` gives small *pieces*. The planner packs those into *parts*, each of which fits a request.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Protocol, Self, runtime_checkable

# Pieces of about this many characters fill a part to within a few percent, and are few enough to plan fast.
_PIECE_SIZE = 2048
_SMALLEST_PIECE_SIZE = 32
# A small input is still cut into about this many pieces, because a request may have very little room.
_FEWEST_PIECES = 8


@runtime_checkable
class Splittable(Protocol):
    """An input that `ask_split` can cut. A part of it has the same type as the whole.

    Three optional attributes are read if present:

    - `state`: what to send for a part by default, in place of `text`.
    - `in_order` (default True): False lets pieces that are not neighbours share a part.
    - `skipped`: a `Skipped` for each thing that will not be judged. `split` must leave those things out.

    Example:
        ```python
        @dataclass
        class Chat:
            turns: list[str]

            @property
            def text(self) -> str:
                return " ".join(self.turns)

            def split(self) -> list["Chat"]:
                return [Chat([turn]) for turn in self.turns] if len(self.turns) > 1 else []

            def join(self, pieces: Sequence["Chat"]) -> "Chat":
                return Chat([turn for piece in pieces for turn in piece.turns])

        jev.ask_split(Chat(turns), {"rude": Noul("Is anyone rude?")})
        ```
    """

    @property
    def text(self) -> str:
        """The content. If it is blank, there is nothing to judge."""

    def split(self) -> Sequence[Self]:
        """Cut the input into smaller pieces, in order. Return an empty list if it cannot be cut.

        A piece that is still too large is split again. Small pieces fill the requests best.
        """

    def join(self, pieces: Sequence[Self]) -> Self:
        """Make one part out of `pieces`, which are in their original order.

        Each piece is the result of an earlier `split` or `join`, on this object or on one of its pieces.
        """


@dataclass(frozen=True)
class Skipped:
    """Something in the input that was deliberately not judged."""

    path: str
    reason: str


def group_into_pieces(sizes: Sequence[int]) -> list[tuple[int, int]]:
    """Group neighbouring items into pieces of about equal size, and return each piece's range of indexes.

    Two or more items always give two or more pieces, so that cutting makes progress.
    """
    target_size = min(_PIECE_SIZE, sum(sizes) // _FEWEST_PIECES)
    starts = [0]
    piece_size = 0
    for index, size in enumerate(sizes):
        if index > 0 and piece_size + size > target_size:
            starts.append(index)
            piece_size = 0
        piece_size += size
    return list(pairwise([*starts, len(sizes)]))


def slice_evenly(length: int) -> list[tuple[int, int]]:
    """The ranges to cut a text into when it has no natural boundary. Empty if it is too short to cut."""
    piece_size = min(_PIECE_SIZE, length // _FEWEST_PIECES)
    piece_size = max(piece_size, _SMALLEST_PIECE_SIZE)
    if length <= piece_size:
        return []
    starts = range(0, length, piece_size)
    return list(pairwise([*starts, length]))
