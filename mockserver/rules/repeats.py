"""Fresh draws for a repeated request, which do not depend on what else arrived before it."""

import threading

_MAX_COUNTS = 200_000


class Repeats:
    def __init__(self) -> None:
        self._counts: dict[bytes, int] = {}
        self._lock = threading.Lock()

    def next_key(self, content: bytes) -> bytes:
        """The content, with how many times it has now been seen."""
        with self._lock:
            if len(self._counts) >= _MAX_COUNTS:
                self._counts.clear()
            count = self._counts[content] = self._counts.get(content, 0) + 1
        return b"%b%d" % (content, count)
