"""Locks that are held across a fork, so that a child never inherits one in mid-use."""

import os
import threading
from contextlib import AbstractContextManager
from typing import Any


def fork_safe_lock() -> AbstractContextManager[Any]:
    """Registration lasts for the process, so make these at module level only."""
    # Re-entrant, because the garbage collector may finish an abandoned flow while the lock is held.
    lock = threading.RLock()
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(before=lock.acquire, after_in_parent=lock.release, after_in_child=lock.release)
    return lock


COUNTERS_LOCK = fork_safe_lock()
"""Guards the few counters that a client's calls share. Nothing slow happens under it."""
