"""The pieces of a report, each of which lays itself out as plain text and as HTML.

A block holds plain strings, many of them a user's. They are escaped here and nowhere else.
"""

import base64
import html
import unicodedata
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from ...support.wording import legible, visible

_WIDEST_CELL = 32
_UNFOLDED_ROWS = 20


def escaped(text: str) -> str:
    return html.escape(legible(text))


def _width(text: str) -> int:
    """Columns in a terminal."""
    spacing = (character for character in text if not unicodedata.combining(character))
    return sum(2 if unicodedata.east_asian_width(character) in "WF" else 1 for character in spacing)


def _shortened(text: str) -> str:
    """Cut in the middle, because long keys, such as paths, often differ only at the end."""
    kept = (_WIDEST_CELL - 3) // 2
    return text if len(text) <= _WIDEST_CELL else f"{text[:kept]}...{text[-kept:]}"


@dataclass(frozen=True)
class Heading:
    text: str
    level: int = 2

    def as_text(self) -> str:
        text = visible(self.text)
        return f"{text}\n{'=' * min(_width(text), 79)}" if self.level == 2 else text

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
    """The columns after these hold numbers, and are set to the right."""
    is_confusion: bool = False
    """Whether to mark the diagonal."""

    def as_text(self) -> str:
        rows = [[_shortened(visible(cell)) for cell in row] for row in (self.header, *self.rows)]
        widths = [max(map(_width, column)) for column in zip(*rows, strict=True)]

        def padded(column: int, cell: str) -> str:
            gap = " " * (widths[column] - _width(cell))
            return cell + gap if column < self.text_columns else gap + cell

        return "\n".join("  ".join(padded(*cell) for cell in enumerate(row)).rstrip() for row in rows)

    def as_html(self) -> str:
        def line(tag: str, row: Sequence[str], diagonal: int | None = None) -> str:
            styles = ["text" if column < self.text_columns else "number" for column in range(len(row))]
            if self.is_confusion and diagonal is not None:
                styles[diagonal] += " right"
            cells = (
                f'<{tag} class="{style}">{escaped(cell)}</{tag}>'
                for style, cell in zip(styles, row, strict=True)
            )
            return f"<tr>{''.join(cells)}</tr>"

        def table(lines: Sequence[str]) -> str:
            head, body = line("th", self.header), "\n".join(lines)
            return f'<div class="table"><table><thead>{head}</thead><tbody>\n{body}\n</tbody></table></div>'

        lines = [line("td", row, number) for number, row in enumerate(self.rows, 1)]
        if not (folded := lines[_UNFOLDED_ROWS:]):
            return table(lines)
        more = f"<details><summary>Show {len(folded):,} more</summary>{table(folded)}</details>"
        return table(lines[:_UNFOLDED_ROWS]) + more


@dataclass(frozen=True)
class Chart:
    svg: bytes
    caption: str

    def as_text(self) -> str:
        return visible(self.caption)

    def as_html(self) -> str:
        source, caption = base64.b64encode(self.svg).decode(), escaped(self.caption)
        image = f'<img src="data:image/svg+xml;base64,{source}" alt="{caption}">'
        return f"<figure>{image}<figcaption>{caption}</figcaption></figure>"


Block: TypeAlias = Heading | Note | TableBlock | Chart


def as_text(blocks: Sequence[Block]) -> str:
    """With a blank line between blocks, except after a heading and before a note on what came before."""
    pieces = []
    for previous, block in zip([None, *blocks], blocks, strict=False):
        goes_on = isinstance(block, Note) and (isinstance(previous, Note) or block.style == "quiet")
        close = goes_on or isinstance(previous, Heading)
        pieces += ["\n" if close else "\n\n", block.as_text()]
    return "".join(pieces[1:])


def as_html(blocks: Iterable[Block]) -> str:
    return "\n".join(block.as_html() for block in blocks)


class Reported(ABC):
    """Shows its short report when printed, in a REPL and in Jupyter."""

    @abstractmethod
    def _blocks(self) -> list[Block]: ...

    def __repr__(self) -> str:
        return as_text(self._blocks())

    def _repr_html_(self) -> str:
        # These classes stop Jupyter from reading text between dollar signs as mathematics.
        return f'<div class="tex2jax_ignore mathjax_ignore">{as_html(self._blocks())}</div>'
