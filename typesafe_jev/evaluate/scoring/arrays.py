"""The types of array that readings, labels and counts are held in."""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Counts: TypeAlias = NDArray[np.int64]
Flags: TypeAlias = NDArray[np.bool_]
Floats: TypeAlias = NDArray[np.float64]

UNANSWERED = -1
"""Marks an unanswered case in an array of outcomes or of readings in hundredths. No threshold accepts it."""
