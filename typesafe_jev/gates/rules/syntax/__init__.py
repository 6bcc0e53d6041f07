"""What is written where in a source file: its functions, handlers, casts and so on, by syntax alone."""

import re
from collections.abc import Iterator
from pathlib import PurePosixPath

from tree_sitter import Node, Parser

from ...waivers import waiver_in, without_waiver
from ..sorts import sort_of
from . import go, other, python, script
from .constructs import Construct, Kind, Language, walk
from .fragments import by_line, completed

_LANGUAGES = {
    suffix: language
    for suffixes, language in [
        (".py .pyi .ipynb", python.PYTHON),
        (".js .jsx .mjs .cjs", script.JAVASCRIPT),
        (".ts .mts .cts", script.TYPESCRIPT),
        (".tsx", script.TSX),
        (".go", go.GO),
    ]
    for suffix in suffixes.split()
}
_EXEMPT: dict[str, tuple[Kind, ...]] = {
    "__init__.py": ("import",),  # A package's imports are its exports.
    ".pyi": ("function", "import"),  # A stub's functions are meant to have no body.
    ".ipynb": ("import", "debug"),  # A notebook is meant to print, and only its changed cells are read.
}
# With no grammar, this is how a comment starts. The space tells it from `#include`, `#[test]` and `--i`.
_COMMENT = re.compile(r"(?:^|(?<=\s))(?://|#\s)|(?:^\s*)(?:--\s|/\*(?!.*\*/\s*\S))")


def language_of(path: str) -> Language | None:
    """None unless there is a grammar for the file."""
    return _LANGUAGES.get(PurePosixPath(path).suffix.lower())


def constructs(path: str, lines: list[str], *, whole: bool) -> list[Construct]:
    """Everything of interest in a whole file, or in the run of lines that one hunk shows."""
    if language := language_of(path):
        return _parsed(language, path, lines, whole=whole)
    waivers = list(_waivers(lines))
    if sort_of(path) == "prose":
        return waivers
    comments = list(_comments(lines))
    if sort_of(path) == "settings":
        return waivers + comments
    only_comments = {
        one.line for one in comments if not lines[one.line].encode(errors="replace")[: one.column].strip()
    }
    return [*waivers, *comments, *by_line(other.OTHER, lines, set(range(len(lines))) - only_comments, [])]


def _waivers(lines: list[str]) -> Iterator[Construct]:
    for number, text in enumerate(lines):
        comment = waiver_in(text)
        before = text[: text.find(comment)]
        if comment and not _ends_in_a_string(before):
            start = len(before.encode(errors="replace"))
            end = start + len(comment.encode(errors="replace"))
            yield Construct("waiver", number, number, number, start, (comment,), end)


def _comments(lines: list[str]) -> Iterator[Construct]:
    for number, text in enumerate(lines):
        start = _COMMENT.search(without_waiver(text))
        if start is None:
            continue
        before = text[: start.start()]
        if not _ends_in_a_string(before):
            yield Construct("comment", number, number, number, len(before.encode(errors="replace")))


def _ends_in_a_string(code: str) -> bool:
    return code.count('"') % 2 == 1


def _parsed(language: Language, path: str, lines: list[str], *, whole: bool) -> list[Construct]:
    text = "\n".join(lines if whole else completed(language, lines)) + "\n"
    root = Parser(language.grammar).parse(text.encode(errors="replace")).root_node
    found: list[Construct] = []
    prose: set[int] = set()
    broken: set[int] = set()
    for node in walk(root):
        if reader := language.readers.get(node.type):
            found += reader(node)
        if node.type in language.prose:
            prose.update(_later_lines(node))
        elif node.is_error and not {node.start_point[0], node.end_point[0]} <= broken:
            broken.update([node.start_point[0], *_later_lines(node)])
    doubtful = broken if whole else set(range(len(lines)))
    found += by_line(language, lines, doubtful - prose, found)
    last = len(lines) - 1
    exempt = next((kinds for ending, kinds in _EXEMPT.items() if path.lower().endswith(ending)), ())
    return [_cut_at(one, last) for one in found if one.line <= last and one.kind not in exempt]


def _cut_at(one: Construct, last: int) -> Construct:
    return one if one.last <= last else one._replace(last=last, end_column=None)


def _later_lines(node: Node) -> range:
    return range(node.start_point[0] + 1, node.end_point[0] + 1)
