"""Locks and signals that survive a fork and Ctrl-C.

A forked child has only the thread that forked. If another thread held a lock at that moment, nothing in the
child would ever release it. So the forking thread takes every lock that was made here before it forks, and
releases them afterwards, in both the parent and the child.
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
    """A new re-entrant lock that is held during every fork.

    The lock is never freed, so call this only at the top level of a module.

    Args:
        while_held: A function to call before each fork, once all the locks are held.
    """
    if while_held:
        _while_held.append(while_held)
    # Re-entrant, because the garbage collector may finish an abandoned flow while the lock is held.
    lock = threading.RLock()
    # A fork takes the locks in the order of this list. COUNTERS_LOCK must stay last, because other code takes
    # it while holding other locks, and the opposite order could deadlock.
    _locks.insert(len(_locks) - 1, lock)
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
    # The list is emptied before any lock is released, because another thread may then start a fork.
    locks = [_held.pop() for _ in range(len(_held))]
    for lock in locks:
        lock.release()


COUNTERS_LOCK = fork_safe_lock()
"""Guards the few counters that a client's calls share. Nothing slow happens under it."""

IMPORT_LOCK = fork_safe_lock()
"""Hold this during any import that is put off until first use.

Python locks a module while importing it. A child that was forked during the import would inherit that lock
with no thread to release it, and would hang when it imported the module itself.
"""

if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_parent=_after_fork, after_in_child=_after_fork)


class fork_safe_property(cached_property[T]):
    """A `cached_property` without a lock. In Python 3.11 it has one, which a fork could leave locked."""

    def __init__(self, compute: Callable[[Any], T]) -> None:
        super().__init__(compute)
        self.lock = nullcontext()


class ThreadSignal:
    """Like `threading.Event`, for one waiter. Ctrl-C can leave a real `Event` locked forever."""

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
