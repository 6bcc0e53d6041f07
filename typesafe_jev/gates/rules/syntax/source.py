"""One version of a file, or of the run of lines that one hunk shows, and the constructs in it.

Reading a node in Python costs several times as much as parsing it. So the file is divided into declarations,
and only those that hold a wanted line are read.
"""

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache

from ....errors import TooLargeError
from ...waivers import waiver_in, without_waiver
from ..sorts import sort_of
from .constructs import Construct, Kind
from .fragments import by_line, completed
from .language import Language, of_types
from .languages.other import OPENERS
from .nodes import Node, lines_of, parse

_EXEMPT: dict[str, tuple[Kind, ...]] = {
    "__init__.py": ("import",),  # A package's imports are its exports.
    ".pyi": ("function", "import"),  # A stub's functions are meant to have no body.
    ".ipynb": ("import", "debug"),  # A notebook is meant to print, and only its changed cells are read.
}
# With no grammar, this is how a comment starts. The space tells it from `#include`, `#[test]` and `--i`.
_COMMENT = re.compile(r"(?:^|(?<=\s))(?://|#\s)|(?:^\s*)(?:--\s|/\*(?!.*\*/\s*\S))")
# Finding a node's parent takes time in proportion to its depth. So does measuring that, so it is sampled.
_DEEPEST = 2000
_NODES_PER_SAMPLE = 256

# Several steps look at the two versions of a file, one after another.
_parse_once = lru_cache(maxsize=3)(parse)


class Source:
    """Lines are counted from 0. Nothing is parsed until it is needed."""

    def __init__(self, path: str, lines: list[str], language: Language | None, *, whole: bool) -> None:
        self.path = path
        self.lines = lines
        self.language = language
        self.whole = whole
        self._exempt = next((kinds for end, kinds in _EXEMPT.items() if path.lower().endswith(end)), ())
        self._read: dict[Node, list[Construct]] = {}

    @cached_property
    def text(self) -> str:
        if self.language and not self.whole:
            return "\n".join(completed(self.language, self.lines)) + "\n"
        return "\n".join(self.lines) + "\n"

    @cached_property
    def root(self) -> Node | None:
        return _parse_once(self.text, self.language.grammar) if self.language else None

    @cached_property
    def broken_lines(self) -> set[int]:
        """The lines that the parser could make no sense of."""
        broken: set[int] = set()
        for error in self.root.find_all(kind="ERROR") if self.root else ():
            lines = lines_of(error)
            if lines[0] not in broken or lines[-1] not in broken:
                broken.update(lines)
        return broken

    def constructs(self, near: Sequence[int] | None = None) -> list[Construct]:
        """The constructs of the declarations that hold one of these sorted lines. The default is all."""
        if self.language is None or self.root is None:
            return self._without_grammar
        found: list[Construct] = []
        if near is None or not self.whole:
            found += self._inside(self.language, self.root)
        else:
            for node, is_container in self._declarations(self.language, self.root, near, []):
                found += self.language.read(node) if is_container else self._inside(self.language, node)
        found += self._by_first_lines(self.language, self.root, found)
        last = len(self.lines) - 1
        return [
            _cut_at(construct, last)
            for construct in found
            if construct.line <= last and construct.kind not in self._exempt
        ]

    def functions(self) -> list[Construct]:
        """All the functions and tests that parse. This costs far less than reading everything."""
        if self.language is None or self.root is None or "function" in self._exempt:
            return []
        nodes = self.root.find_all(**self.language.any_function)
        _check_depth(nodes)
        found = (construct for node in nodes for construct in self.language.read(node))
        return [construct for construct in found if construct.kind in ("function", "test")]

    def far_from(self, near: Sequence[int]) -> list[range]:
        """The lines of each declaration that holds none of these sorted lines, and stands by itself."""
        far: list[range] = []
        if self.language and self.root and self.whole:
            list(self._declarations(self.language, self.root, near, far))
        return far

    def _declarations(
        self, language: Language, root: Node, near: Sequence[int], far: list[range]
    ) -> Iterator[tuple[Node, bool]]:
        """Each wanted node in the order written, with whether it is a container. The rest go into `far`."""
        containers = language.containers.split()
        waiting = self._wanted_children(language, root, near, far)[::-1]
        while waiting:
            node = waiting.pop()
            is_container = node.kind() in containers
            yield node, is_container
            if is_container:
                waiting += reversed(self._wanted_children(language, node, near, far))

    def _wanted_children(
        self, language: Language, parent: Node, near: Sequence[int], far: list[range]
    ) -> list[Node]:
        """Comments and annotations go with the declaration that follows them."""
        leading = {*language.comments.split(), *language.annotations.split()}
        children = parent.children()
        spans = [lines_of(child) for child in children]
        wanted: list[Node] = []
        start = 0
        for end, child in enumerate(children, 1):
            if child.kind() in leading and end < len(children):
                continue
            lines = range(spans[start].start, spans[end - 1].stop)
            if holds_any(lines, near):
                wanted += children[start:end]
            elif start > 0 and end < len(children):
                stands_alone = spans[start - 1].stop <= lines.start and lines.stop <= spans[end].start
                # Without its body, a container might not parse.
                if stands_alone and child.is_named() and not parent.field("body"):
                    far.append(lines)
            start = end
        return wanted

    def _inside(self, language: Language, declaration: Node) -> list[Construct]:
        if not declaration.is_named():
            return []
        if declaration not in self._read:
            nodes = declaration.find_all(**language.anything)
            _check_depth(nodes)
            self._read[declaration] = [construct for node in nodes for construct in language.read(node)]
        return self._read[declaration]

    def _by_first_lines(self, language: Language, root: Node, parsed: Sequence[Construct]) -> list[Construct]:
        """What the parser may have lost, in a hunk or around a syntax error."""
        if self.whole:
            doubtful = set(self.broken_lines)
        elif language.openers is OPENERS:
            # These regexes are not made for the language, so they do not overrule a parser that has coped.
            doubtful = set(range(len(self.lines))) if self.broken_lines else set()
        else:
            doubtful = set(range(len(self.lines)))
        if not doubtful:
            return []
        for prose in root.find_all(**of_types([*language.comments.split(), *language.strings.split()])):
            doubtful.difference_update(lines_of(prose)[1:])
        return list(by_line(language.openers, self.lines, doubtful, parsed))

    @cached_property
    def _without_grammar(self) -> list[Construct]:
        lines = self.lines
        waivers = list(_waivers(lines))
        if sort_of(self.path) == "prose":
            return waivers
        comments = list(_comments(lines))
        if sort_of(self.path) == "settings":
            return waivers + comments
        only_comments = {found.line for found in comments if not lines[found.line][: found.column].strip()}
        return [*waivers, *comments, *by_line(OPENERS, lines, set(range(len(lines))) - only_comments, [])]


def holds_any(lines: range, wanted: Sequence[int]) -> bool:
    """Whether any of the sorted numbers is in the range."""
    position = bisect_left(wanted, lines.start)
    return position < len(wanted) and wanted[position] < lines.stop


def _check_depth(nodes: Sequence[Node]) -> None:
    for sample in nodes[_NODES_PER_SAMPLE::_NODES_PER_SAMPLE]:
        if len(sample.ancestors()) > _DEEPEST:
            raise TooLargeError(f"Its syntax nests over {_DEEPEST:,} levels deep.")


def _waivers(lines: list[str]) -> Iterator[Construct]:
    for number, text in enumerate(lines):
        comment = waiver_in(text)
        start = text.find(comment)
        if comment and not _ends_in_a_string(text[:start]):
            yield Construct("waiver", number, number, number, start, (comment,), start + len(comment))


def _comments(lines: list[str]) -> Iterator[Construct]:
    for number, text in enumerate(lines):
        mark = _COMMENT.search(without_waiver(text))
        if mark and not _ends_in_a_string(text[: mark.start()]):
            yield Construct("comment", number, number, number, mark.start())


def _ends_in_a_string(code: str) -> bool:
    return code.count('"') % 2 == 1


def _cut_at(construct: Construct, last: int) -> Construct:
    return construct if construct.last <= last else construct._replace(last=last, end_column=None)
