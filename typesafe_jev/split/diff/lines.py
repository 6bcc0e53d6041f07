"""A place in the lines of a diff, shared by everything that reads them."""

from ...errors import DiffError, detailed

MAX_HEADER_LINE = 20_000


class Lines:
    def __init__(self, text: str) -> None:
        self.raw = text.split("\n")  # Not splitlines: a form feed or a lone CR is content.
        if not self.raw[-1]:
            self.raw.pop()
        self.at = 0

    def remain(self, ahead: int = 0) -> bool:
        return self.at + ahead < len(self.raw)

    def peek(self, ahead: int = 0) -> str:
        """A line read as syntax, or "" past the end. A BOM can stand mid-file where patches were joined."""
        index = self.at + ahead
        return self.raw[index].rstrip("\r").lstrip("\ufeff") if index < len(self.raw) else ""

    def take(self) -> str:
        line = self.peek()
        if len(line) > MAX_HEADER_LINE:
            raise self.error(f"a header is over the limit of {MAX_HEADER_LINE:,} characters")
        self.at += 1
        return line

    def next_filled(self) -> int:
        """How far ahead the next line that is not empty stands."""
        ahead = 0
        while self.remain(ahead) and not self.peek(ahead):
            ahead += 1
        return ahead

    def error(self, cause: str, at: int | None = None) -> DiffError:
        line = min((self.at if at is None else at) + 1, len(self.raw))
        return detailed(DiffError(f"Line {line}: {cause}."), line=line)
