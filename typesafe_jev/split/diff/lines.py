"""A cursor over the lines of a diff. All the readers of one diff share it, and each moves it forward."""

from ...errors import DiffError, detailed

MAX_HEADER_LINE = 20_000


class Lines:
    """The lines of a diff, and the index of the current one.

    `raw` has the lines exactly as they were written, which is how a hunk's content must be read. `peek` and
    `take` are for headers and other syntax, so they remove what an editor may have added.
    """

    def __init__(self, text: str) -> None:
        # `splitlines` would also break at a form feed or a lone CR, but those are content.
        self.raw = text.split("\n")
        if not self.raw[-1]:
            self.raw.pop()
        self.index = 0

    def has_line(self, ahead: int = 0) -> bool:
        """True if there is a line `ahead` lines after the current one."""
        return self.index + ahead < len(self.raw)

    def peek(self, ahead: int = 0) -> str:
        """The line that is `ahead` lines after the current one, or "" past the end of the input."""
        index = self.index + ahead
        if index >= len(self.raw):
            return ""
        # Where patches were concatenated, a byte order mark can be in the middle of the input.
        return self.raw[index].rstrip("\r").lstrip("\ufeff")

    def take(self) -> str:
        """Return the current line, which is a header, and move to the next."""
        line = self.peek()
        if len(line) > MAX_HEADER_LINE:
            raise self.error(f"a header is over the limit of {MAX_HEADER_LINE:,} characters")
        self.index += 1
        return line

    def count_empty(self) -> int:
        """How many empty lines there are in a row, starting with the current line."""
        count = 0
        while self.has_line(count) and not self.peek(count):
            count += 1
        return count

    def error(self, cause: str, index: int | None = None) -> DiffError:
        """An error about the line at `index`, which by default is the current line."""
        if index is None:
            index = self.index
        return error_on_line(min(index + 1, len(self.raw)), cause)


def error_on_line(number: int, cause: str) -> DiffError:
    return detailed(DiffError(f"Line {number}: {cause}."), line=number)
