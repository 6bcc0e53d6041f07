"""The types of array that readings, labels and counts are held in."""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Counts: TypeAlias = NDArray[np.int64]
Flags: TypeAlias = NDArray[np.bool_]
Floats: TypeAlias = NDArray[np.float64]

UNANSWERED = -1
"""Stands for the outcome, or the hundredths, of a case without a reading. No threshold accepts it."""
