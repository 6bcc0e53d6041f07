"""The pieces of a report, each of which lays itself out as plain text and as HTML.

A block holds plain strings, and many of those come from users. They are escaped here, and nowhere else.
"""

import base64
import html
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from ...support.wording import legible, visible

_WIDEST_CELL = 32
_UNFOLDED_ROWS = 20


def escaped(text: str) -> str:
    return html.escape(legible(text))


def _width(text: str) -> int:
    """How many columns the text takes in a terminal."""
    width = 0
    for character in text:
        if unicodedata.combining(character):  # An accent sits on the character before it.
            continue
        is_wide = unicodedata.east_asian_width(character) in ("W", "F")
        width += 2 if is_wide else 1
    return width


def _shortened(text: str) -> str:
    """Drop the middle of a long text, because long keys, such as paths, often differ only at the end."""
    kept = (_WIDEST_CELL - 3) // 2
    return text if len(text) <= _WIDEST_CELL else f"{text[:kept]}...{text[-kept:]}"


@dataclass(frozen=True)
class Heading:
    text: str
    level: int = 2

    def as_text(self) -> str:
        text = visible(self.text)
        if self.level != 2:
            return text
        underline = "=" * min(_width(text), 79)
        return f"{text}\n{underline}"

    def as_html(self) -> str:
        return f"<h{self.level}>{escaped(self.text)}</h{self.level}>"


@dataclass(frozen=True)
class Note:
    text: str
    style: str = "plain"
    """`plain`, `quiet`, `warning` or `promise`."""

    def as_text(self) -> str:
        return visible(self.text)

    def as_html(self) -> str:
        return f'<p class="{self.style}">{escaped(self.text)}</p>'


@dataclass(frozen=True)
class TableBlock:
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    text_columns: int = 1
    """How many columns hold text. The columns after them hold numbers, and are aligned to the right."""
    is_confusion: bool = False
    """True for a confusion table, whose diagonal of right answers is highlighted."""

    def as_text(self) -> str:
        rows = []
        for row in (self.header, *self.rows):
            rows.append([_shortened(visible(cell)) for cell in row])
        widths = [max(map(_width, column)) for column in zip(*rows, strict=True)]

        lines = []
        for row in rows:
            cells = []
            for column, cell in enumerate(row):
                padding = " " * (widths[column] - _width(cell))
                cells.append(cell + padding if column < self.text_columns else padding + cell)
            lines.append("  ".join(cells).rstrip())
        return "\n".join(lines)

    def as_html(self) -> str:
        # The first column holds the rows' names, so the diagonal starts in column 1.
        rows = [self._html_row("td", row, diagonal) for diagonal, row in enumerate(self.rows, 1)]
        table = self._html_table(rows[:_UNFOLDED_ROWS])
        folded_rows = rows[_UNFOLDED_ROWS:]
        if folded_rows:
            summary = f"<summary>Show {len(folded_rows):,} more</summary>"
            table += f"<details>{summary}{self._html_table(folded_rows)}</details>"
        return table

    def _html_table(self, rows: Sequence[str]) -> str:
        head = self._html_row("th", self.header)
        body = "\n".join(rows)
        return f'<div class="table"><table><thead>{head}</thead><tbody>\n{body}\n</tbody></table></div>'

    def _html_row(self, tag: str, row: Sequence[str], diagonal: int | None = None) -> str:
        cells = []
        for column, cell in enumerate(row):
            style = "text" if column < self.text_columns else "number"
            if self.is_confusion and column == diagonal:
                style += " right"
            cells.append(f'<{tag} class="{style}">{escaped(cell)}</{tag}>')
        return f"<tr>{''.join(cells)}</tr>"


@dataclass(frozen=True)
class Chart:
    svg: bytes
    caption: str

    def as_text(self) -> str:
        return visible(self.caption)

    def as_html(self) -> str:
        source = base64.b64encode(self.svg).decode()
        caption = escaped(self.caption)
        image = f'<img src="data:image/svg+xml;base64,{source}" alt="{caption}">'
        return f"<figure>{image}<figcaption>{caption}</figcaption></figure>"


Block: TypeAlias = Heading | Note | TableBlock | Chart


def as_text(blocks: Sequence[Block]) -> str:
    pieces = []
    previous = None
    for block in blocks:
        if previous is not None:
            pieces.append("\n" if _belongs_with(block, previous) else "\n\n")
        pieces.append(block.as_text())
        previous = block
    return "".join(pieces)


def _belongs_with(block: Block, previous: Block) -> bool:
    """True if there should be no blank line between the two blocks."""
    if isinstance(previous, Heading):
        return True
    if isinstance(block, Note):
        # Notes in a row make one paragraph. A quiet note is a remark on whatever comes before it.
        return isinstance(previous, Note) or block.style == "quiet"
    return False


def as_html(blocks: Iterable[Block]) -> str:
    return "\n".join(block.as_html() for block in blocks)


def as_notebook_html(blocks: Iterable[Block]) -> str:
    # These classes stop Jupyter from reading text between dollar signs as mathematics.
    return f'<div class="tex2jax_ignore mathjax_ignore">{as_html(blocks)}</div>'
