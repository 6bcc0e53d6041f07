"""Progress for a log, as in CI, where a bar cannot be drawn again in place."""

from time import monotonic

from .stops import print_note

_SECONDS_BEFORE_FIRST_LINE = 10.0
_SECONDS_BETWEEN_LINES = 30.0


class ProgressLines:
    """Prints a plain line now and then, and nothing in a short run.

    It can print only when something has just finished. While nothing finishes, `WaitReporter` says why.
    """

    def __init__(self) -> None:
        self._began = monotonic()
        self._next_line_at = self._began + _SECONDS_BEFORE_FIRST_LINE

    def update(self, title: str, finished: int, total: int | None) -> None:
        now = monotonic()
        if now < self._next_line_at:
            return
        self._next_line_at = now + _SECONDS_BETWEEN_LINES
        count = f"{finished:,} done"
        if total:
            count = f"{finished:,} of {total:,} done ({100 * finished // total}%)"
        print_note(f"{title}: {count} after {_duration(now - self._began)}.")


def _duration(seconds: float) -> str:
    minutes, rest = divmod(int(seconds), 60)
    if minutes:
        return f"{minutes:,} min {rest} s"
    return f"{rest} s"
