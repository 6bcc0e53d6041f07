"""How far readings lie from each other: the sums of squares that every spread and both fits start from.

A reading is a point. A Noul or a Score has one coordinate. A Choice has one for each option, divided by √2,
because probability that leaves one option arrives at another and would count twice. So two options read as a
Noul would, and an option that never moves changes nothing. A Choice is given the degrees of freedom of one
coordinate, which can only widen an interval.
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
    """Squared distances from a mean, and their degrees of freedom."""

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
    # Rounded so that equal readings give exactly 0.
    return Scatter(round(float(((rows - rows.mean(axis=0)) ** 2).sum()), 15), len(rows) - 1)


def pooled(scatters: Sequence[Scatter]) -> Scatter:
    return Scatter(sum(one.squares for one in scatters), sum(one.freedom for one in scatters))


def within(cells: Sequence[Cell]) -> Scatter:
    """Calls about the mean of their own cell: call noise alone."""
    return pooled([about_their_mean(points(cell.readings)) for cell in cells])


def between(cells: Sequence[Cell]) -> Scatter:
    """The cells' means about their own mean: the variants' effect, and what call noise is left in a mean."""
    return about_their_mean(np.array([centre(cell.readings) for cell in cells]))


def call_share(cells: Sequence[Cell]) -> float:
    """The share of the call variance that `between` holds."""
    return statistics.fmean(1 / len(cell.readings) for cell in cells)
