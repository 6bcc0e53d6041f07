"""Where a Markdown text has its headings and its fenced code, as offsets. markdown-it-py decides."""

import re
from collections.abc import Iterator
from functools import cache
from itertools import pairwise
from typing import TYPE_CHECKING, TypeAlias

from ...support.locks import IMPORT_LOCK

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.rules_block import StateBlock

Heading: TypeAlias = tuple[int, int]
"""The offset of its line, and its level."""
Fence: TypeAlias = tuple[int, int]
"""The offset of its first line, and of the line after its last."""

_FRONT_MATTER = re.compile(r"(---|\+\+\+)[ \t]*\n(?=\S)(.*?\n)(?:\1|\.\.\.)[ \t]*(?:\n|\Z)", re.S)
_FIELD = re.compile(r"""^(?:[\w$@"'][^:=\n]{0,80}(?::(?:\s|$)|=)|\[.+\]$)""", re.M)
_PROSE = re.compile(r"^[^\W\d][^:=\n]*$", re.M)
# A line at the margin, after a blank one, ends every block but fenced code and raw HTML.
_FRESH_START = re.compile(r"\n\n(?=[^ \t\n])")
_MARKUP = re.compile(r"```|~~~|<!--|-->|</?(?i:pre|script|style)\b|^ {0,3}(?:#|==|--)", re.M)
_RAW_HTML = re.compile(r"<!--|<(?i:pre|script|style)\b")
_QUOTATION_LINES = 32
_USUAL_FENCE = 4  # Tildes, at most.
_HASHES = re.compile(r" {0,3}#{1,6}[ \t]")
_UNDERLINE = re.compile(r" {0,3}(?:={2,}|-{2,})[ \t]*")
# CommonMark reads an underlined "1. Definitions" as a list and a rule. Its author meant a heading.
_NUMBERED_TITLE = re.compile(rf"^(?<![^\n]\n)[0-9]+[.)](?=.*\n{_UNDERLINE.pattern}$)", re.M)


def outline(text: str) -> tuple[list[Heading], list[Fence]]:
    """Headings inside quotations and deep in lists belong to those, and are left out."""
    offsets: list[int] = []
    lines: list[str] = []
    for start, end in _stretches_with_markup(text):
        for line in text[start:end].removesuffix("\n").split("\n"):
            offsets.append(start)
            lines.append(line)
            start += len(line) + 1
    headings: list[Heading] = []
    fences: list[Fence] = []
    source = _NUMBERED_TITLE.sub("Title", "\n".join(lines) + "\n")
    for token in _parser().parse(source) if lines else ():
        if token.type not in ("heading_open", "fence") or not token.map:
            continue
        first, last = token.map[0], token.map[1] - 1
        if token.type == "fence":
            closed = last > first and token.markup in lines[last]
            is_bare_tildes = "~" in token.markup and not token.info
            if closed and not (is_bare_tildes and _are_underlines(lines, first, last)):
                fences.append((offsets[first], min(offsets[last] + len(lines[last]) + 1, len(text))))
        elif first == last and _HASHES.match(lines[first]):
            headings.append((offsets[first], len(token.markup)))
        elif first < last and _UNDERLINE.fullmatch(lines[last]):
            headings.append((offsets[last - 1], 1 if token.markup == "=" else 2))
    return headings, fences


def _are_underlines(lines: list[str], first: int, last: int) -> bool:
    """True if two lines of tildes underline titles, as in reStructuredText, and are no fence."""
    above = lines[first - 1].strip() if first else ""
    tildes = lines[first].count("~")
    if not above or above.startswith(("#", "~~~", "```")):
        return False
    if tildes == len(above) and tildes > _USUAL_FENCE:
        return True
    if above.endswith((":", ".")):  # A sentence that leads in to code.
        return False
    if tildes >= len(above) or tildes > _USUAL_FENCE:
        return True
    # Underlines that are too short still have titles that stand alone.
    return all(at < 2 or not lines[at - 2].strip() for at in (first, last))


def _stretches_with_markup(text: str) -> Iterator[tuple[int, int]]:
    """The parser is slow beside the rest of planning, so it is spared what cannot affect the outline."""
    start = _front_matter_end(text)
    starts = [start, *(found.end() for found in _FRESH_START.finditer(text, start)), len(text)]
    return (stretch for stretch in pairwise(starts) if _MARKUP.search(text, *stretch))


def _front_matter_end(text: str) -> int:
    """A page may also open with a rule, so what stands between the marks must look like YAML or TOML."""
    found = _FRONT_MATTER.match(text)
    return found.end() if found and _FIELD.search(found[2]) and not _PROSE.search(found[2]) else 0


@cache
def _parser() -> "MarkdownIt":
    with IMPORT_LOCK:
        from markdown_it import MarkdownIt
        from markdown_it.rules_block import blockquote, html_block

    def raw_html(state: "StateBlock", line: int, end: int, silent: bool) -> bool:
        """CommonMark sees no heading right under any tag, but a text wrapped in <doc> still has sections."""
        starts_raw = _RAW_HTML.match(state.src, state.bMarks[line] + state.tShift[line])
        return bool(starts_raw) and html_block(state, line, end, silent)

    def quotation(state: "StateBlock", line: int, end: int, silent: bool) -> bool:
        """Each may be scanned to the end, which is quadratic, so a long one is read as several."""
        return blockquote(state, line, min(end, line + _QUOTATION_LINES), silent)

    parser = MarkdownIt("commonmark", {"maxNesting": 100}).disable(["inline", "text_join", "reference"])
    parser.block.ruler.at("html_block", raw_html, {"alt": ["paragraph", "blockquote"]})
    parser.block.ruler.at("blockquote", quotation, {"alt": ["paragraph", "blockquote", "list"]})
    return parser
