"""What the planner needs from an input, and the helper that the built-in inputs cut with."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Protocol, Self, runtime_checkable

# Pieces of about this many characters fill a part to within a few percent, and are few enough to plan fast.
_PIECE = 2048
_SMALLEST_PIECE = 32


@runtime_checkable
class Splittable(Protocol):
    """An input that `ask_split` can cut. A part of it has the same type as the whole.

    Three optional attributes are read if present:

    - `state`: what to send for a part by default, in place of `text`.
    - `in_order` (default True): False lets pieces that are not neighbours share a part.
    - `skipped`: `Skipped` entries for what will not be judged. `split` must leave those out.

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
        """The next smaller pieces, in order; empty if it cannot be cut. Small pieces pack best."""

    def join(self, pieces: Sequence[Self]) -> Self:
        """One part made of `pieces`, which come in order from `split` or `join`, at any depth."""


@dataclass(frozen=True)
class Skipped:
    """Something in the input that was deliberately not judged."""

    path: str
    reason: str


def runs(sizes: Sequence[int]) -> list[tuple[int, int]]:
    """Group neighbours into index ranges of about a piece each. Two items or more give two ranges or more."""
    target = min(_PIECE, sum(sizes) // 8)
    starts, filled = [0], 0
    for index, size in enumerate(sizes):
        if index and filled + size > target:
            starts.append(index)
            filled = 0
        filled += size
    return list(pairwise([*starts, len(sizes)]))


def slices(length: int) -> list[tuple[int, int]]:
    """Ranges for text with no boundary left to cut at; none if it is too short to be worth cutting."""
    step = max(_SMALLEST_PIECE, min(_PIECE, length // 8))
    return list(pairwise([*range(0, length, step), length])) if length > step else []
