"""The clock for deadlines and pacing."""

import sys
import time
from functools import partial

# Tools that freeze time in tests replace `time.monotonic`, and a pause that was measured by it would never
# end. So this uses another function where there is one. `partial` keeps hold of the original function.
if sys.platform == "win32":
    now = partial(time.monotonic)
else:
    now = partial(time.clock_gettime, time.CLOCK_MONOTONIC)
