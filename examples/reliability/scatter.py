"""How far readings lie from each other. Every other figure of the study starts from these sums of squares.

A reading is treated as a point. For a Noul or a Score, the point has one coordinate. For a Choice, it has a
coordinate for each option.

When probability leaves one option of a Choice, it arrives at another, so the move would count twice. To undo
that, a Choice's coordinates are divided by √2. A Choice between two options then has the same distances as a
Noul, and an option that never moves changes nothing.

A Choice is given the degrees of freedom of a single coordinate. That is cautious, since it can only widen an
interval.
"""

import math
import statistics
from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .readings import Cell, Reading

Array: TypeAlias = NDArray[np.float64]


class Scatter(NamedTuple):
    """A sum of squared distances from a mean, with its degrees of freedom."""

    squares: float
    freedom: int

    @property
    def variance(self) -> float:
        return self.squares / self.freedom if self.freedom else 0.0


def points(readings: Sequence[Reading]) -> Array:
    values = np.array([reading.values for reading in readings])
    return values if values.shape[1] == 1 else values / math.sqrt(2)


def centre(readings: Sequence[Reading]) -> Array:
    mean: Array = points(readings).mean(axis=0)
    return mean


def about_their_mean(rows: Array) -> Scatter:
    deviations = rows - rows.mean(axis=0)
    squares = round(float((deviations**2).sum()), 15)  # Rounded so that equal readings give exactly 0.
    return Scatter(squares, freedom=len(rows) - 1)


def pooled(scatters: Sequence[Scatter]) -> Scatter:
    squares = sum(scatter.squares for scatter in scatters)
    freedom = sum(scatter.freedom for scatter in scatters)
    return Scatter(squares, freedom)


def within(cells: Sequence[Cell]) -> Scatter:
    """How far each call lies from the mean of its own cell. This measures only the noise between calls."""
    return pooled([about_their_mean(points(cell.readings)) for cell in cells])


def between(cells: Sequence[Cell]) -> Scatter:
    """How far the cells' means lie from each other. This is the variants' effect, plus some call noise."""
    return about_their_mean(np.array([centre(cell.readings) for cell in cells]))


def call_share(cells: Sequence[Cell]) -> float:
    """The share of the call variance that is left in `between`. A mean of n calls keeps 1/n of it."""
    return statistics.fmean(1 / len(cell.readings) for cell in cells)
