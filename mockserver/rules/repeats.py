"""Counting how often the same content has arrived, so that each repeat can get a new random draw.

A single random generator would make each draw depend on all the requests before it, and so on their order.
Seeding a draw with the content and its own count keeps the results the same in any order.
"""

import threading

_MAX_COUNTS = 200_000


class Repeats:
    def __init__(self) -> None:
        self._counts: dict[bytes, int] = {}
        self._lock = threading.Lock()

    def next_key(self, content: bytes) -> bytes:
        """Count this content once more, and return it followed by its count."""
        with self._lock:
            if len(self._counts) >= _MAX_COUNTS:  # A server that runs for long must not keep growing.
                self._counts.clear()
            count = self._counts.get(content, 0) + 1
            self._counts[content] = count
        return b"%b%d" % (content, count)
