"""The lock for the few counters that a client's calls share. Nothing slow happens under it."""

from ..forks import fork_safe_lock

COUNTERS_LOCK = fork_safe_lock()
