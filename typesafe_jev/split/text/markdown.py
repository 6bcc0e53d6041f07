"""Finding the headings and the blocks of fenced code in a Markdown text.

markdown-it-py does the parsing. The code here adapts it in two ways. It is given only the stretches of the
text that have markup, because it is slow. And a few of CommonMark's rules are bent, where following them
would misread what people really write.
"""

import re
from functools import cache
from itertools import pairwise
from typing import TYPE_CHECKING, TypeAlias

from ...support.locks import IMPORT_LOCK

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.rules_block import StateBlock

Heading: TypeAlias = tuple[int, int]
"""The offset of a heading's line, and its level."""
Fence: TypeAlias = tuple[int, int]
"""The offset of a code block's first line, and the offset of the line after its last."""

_FRONT_MATTER = re.compile(r"(---|\+\+\+)[ \t]*\n(?=\S)(.*?\n)(?:\1|\.\.\.)[ \t]*(?:\n|\Z)", re.S)
# A line of YAML or TOML, and a line that cannot be either.
_FIELD = re.compile(r"""^(?:[\w$@"'][^:=\n]{0,80}(?::(?:\s|$)|=)|\[.+\]$)""", re.M)
_PROSE = re.compile(r"^[^\W\d][^:=\n]*$", re.M)
# A line at the margin, after a blank one, ends every block but fenced code and raw HTML.
_FRESH_START = re.compile(r"\n\n(?=[^ \t\n])")
# Anything that could start a heading or a fence, or could hide one, as an HTML comment does.
_MARKUP = re.compile(r"```|~~~|<!--|-->|</?(?i:pre|script|style)\b|^ {0,3}(?:#|==|--)", re.M)
_RAW_HTML = re.compile(r"<!--|<(?i:pre|script|style)\b")
_QUOTATION_LINES = 32
_MOST_TILDES_IN_A_USUAL_FENCE = 4
_HASHES = re.compile(r" {0,3}#{1,6}[ \t]")
_UNDERLINE = re.compile(r" {0,3}(?:={2,}|-{2,})[ \t]*")
# CommonMark reads an underlined "1. Definitions" as a list and a rule. Its author meant a heading.
_NUMBERED_TITLE = re.compile(rf"^(?<![^\n]\n)[0-9]+[.)](?=.*\n{_UNDERLINE.pattern}$)", re.M)


def outline(text: str) -> tuple[list[Heading], list[Fence]]:
    """The headings and the fences of `text`, in order.

    A heading inside a quotation, or deep in a list, does not start a section, so it is left out.
    """
    lines, offsets = _lines_to_parse(text)
    if not lines:
        return [], []
    source = _NUMBERED_TITLE.sub("Title", "\n".join(lines) + "\n")

    headings: list[Heading] = []
    fences: list[Fence] = []
    for token in _parser().parse(source):
        if token.type not in ("heading_open", "fence") or not token.map:
            continue
        # These are the indexes of the token's first and last lines.
        first = token.map[0]
        last = token.map[1] - 1
        if token.type == "fence":
            is_closed = last > first and token.markup in lines[last]
            is_bare_tildes = "~" in token.markup and not token.info
            if is_closed and not (is_bare_tildes and _are_underlines(lines, first, last)):
                end = offsets[last] + len(lines[last]) + 1
                fences.append((offsets[first], min(end, len(text))))
        elif first == last and _HASHES.match(lines[first]):
            level = len(token.markup)
            headings.append((offsets[first], level))
        elif first < last and _UNDERLINE.fullmatch(lines[last]):
            # The title is the one line above the underline, although CommonMark takes the whole paragraph.
            level = 1 if token.markup == "=" else 2
            headings.append((offsets[last - 1], level))
    return headings, fences


def _lines_to_parse(text: str) -> tuple[list[str], list[int]]:
    """The lines that may affect the outline, and the offset of each one in `text`.

    The parser is slow compared with the rest of planning, so stretches without any markup are left out.
    """
    body_start = _front_matter_end(text)
    fresh_starts = [match.end() for match in _FRESH_START.finditer(text, body_start)]
    lines = []
    offsets = []
    for start, end in pairwise([body_start, *fresh_starts, len(text)]):
        if not _MARKUP.search(text, start, end):
            continue
        offset = start
        for line in text[start:end].removesuffix("\n").split("\n"):
            lines.append(line)
            offsets.append(offset)
            offset += len(line) + 1
    return lines, offsets


def _are_underlines(lines: list[str], first: int, last: int) -> bool:
    """True if the lines of tildes at `first` and `last` underline two titles, as in reStructuredText.

    Markdown would read them as a fence around everything between the two titles.
    """
    above = lines[first - 1].strip() if first > 0 else ""
    if not above or above.startswith(("#", "~~~", "```")):  # There is no title to underline.
        return False
    tildes = lines[first].count("~")
    is_long_for_a_fence = tildes > _MOST_TILDES_IN_A_USUAL_FENCE
    if is_long_for_a_fence and tildes == len(above):
        return True
    if above.endswith((":", ".")):  # This is a sentence that introduces code.
        return False
    if is_long_for_a_fence or tildes >= len(above):
        return True
    # An underline may be shorter than its title. A title still shows by the blank line above it.
    return all(index < 2 or not lines[index - 2].strip() for index in (first, last))


def _front_matter_end(text: str) -> int:
    """The offset after the text's front matter, or 0 if it has none."""
    front_matter = _FRONT_MATTER.match(text)
    if not front_matter:
        return 0
    # "---" may also be a horizontal rule, so what stands between the marks must look like YAML or TOML.
    content = front_matter[2]
    if _FIELD.search(content) and not _PROSE.search(content):
        return front_matter.end()
    return 0


@cache
def _parser() -> "MarkdownIt":
    with IMPORT_LOCK:
        from markdown_it import MarkdownIt
        from markdown_it.rules_block import blockquote, html_block

    def raw_html(state: "StateBlock", line: int, end: int, silent: bool) -> bool:
        """Let only a comment, <pre>, <script> or <style> hide the lines under it.

        In CommonMark any tag does that, but a text that is wrapped in <doc> should still have its sections.
        """
        starts_raw = _RAW_HTML.match(state.src, state.bMarks[line] + state.tShift[line])
        return bool(starts_raw) and html_block(state, line, end, silent)

    def quotation(state: "StateBlock", line: int, end: int, silent: bool) -> bool:
        """Read a long quotation as several short ones.

        The library may scan to the end of the text for each quotation, which would take quadratic time.
        """
        return blockquote(state, line, min(end, line + _QUOTATION_LINES), silent)

    parser = MarkdownIt("commonmark", {"maxNesting": 100}).disable(["inline", "text_join", "reference"])
    parser.block.ruler.at("html_block", raw_html, {"alt": ["paragraph", "blockquote"]})
    parser.block.ruler.at("blockquote", quotation, {"alt": ["paragraph", "blockquote", "list"]})
    return parser
