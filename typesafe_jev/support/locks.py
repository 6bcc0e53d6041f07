"""Locks and signals that survive a fork and Ctrl-C.

Each lock here is held across a fork, so that a child never inherits one in mid-use.
"""

from __future__ import annotations

import logging  # noqa: F401 - It must register its own fork hook first, so that ours runs before it.
import os
import queue
import sys
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import cached_property
from typing import Any, TypeVar

T = TypeVar("T")

_locks: list[threading.RLock] = []
_held: list[threading.RLock] = []
_while_held: list[Callable[[], None]] = []


def fork_safe_lock(while_held: Callable[[], None] | None = None) -> AbstractContextManager[Any]:
    """A lock lasts for the process, so make these at module level only.

    `while_held` is called before each fork, once the lock is held.
    """
    if while_held:
        _while_held.append(while_held)
    # Re-entrant, because the garbage collector may finish an abandoned flow while the lock is held.
    lock = threading.RLock()
    _locks.insert(len(_locks) - 1, lock)  # The innermost, COUNTERS_LOCK, stays last.
    return lock


def _before_fork() -> None:
    for lock in _locks:
        _hold(lock)
        if lock is IMPORT_LOCK:
            # Our models are built on first use, and newer versions of Pydantic do that under a lock.
            _hold(getattr(sys.modules.get("pydantic.main"), "_rebuild_lock", None))
    for prepare in _while_held:
        prepare()


def _hold(lock: threading.RLock | None) -> None:
    if lock is not None:
        lock.acquire()
        _held.append(lock)


def _after_fork() -> None:
    for lock in [_held.pop() for _ in range(len(_held))]:
        lock.release()


COUNTERS_LOCK = fork_safe_lock()
"""Guards the few counters that a client's calls share. Nothing slow happens under it."""

IMPORT_LOCK = fork_safe_lock()
"""Held for an import that is put off until first use. A child forked in the middle of an import inherits that
module's lock with no thread to release it, and would hang on its own first use."""

if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_parent=_after_fork, after_in_child=_after_fork)


class fork_safe_property(cached_property[T]):
    """A `cached_property` without the lock that it has in Python 3.11, which a child could inherit held."""

    def __init__(self, compute: Callable[[Any], T]) -> None:
        super().__init__(compute)
        self.lock = nullcontext()


class ThreadSignal:
    """A `threading.Event` for one waiter. Ctrl-C inside an `Event` can leave its inner lock held for good."""

    def __init__(self) -> None:
        self._queue: queue.SimpleQueue[None] = queue.SimpleQueue()

    def set(self) -> None:
        self._queue.put(None)

    def wait(self, seconds: float) -> bool:
        try:
            self._queue.get(timeout=seconds)
        except queue.Empty:
            return False
        self.set()  # It stays set.
        return True
