"""One version of a file, or the lines that one hunk shows, and the constructs in it.

Reading a node from Python costs several times as much as parsing it. So the file is divided into
*declarations*, and only those that hold a wanted line are read. A declaration is a top-level statement, or a
child of a *container*. A container is a node that only groups declarations, such as a class. So an edit of
one method reads that method, and not the other methods of its class.
"""

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from ....errors import TooLargeError
from ...waivers import waiver_in, without_waiver
from ..categories import category_of
from .constructs import Construct, Kind
from .fragments import by_line, completed
from .language import Language, of_types
from .languages.other import COMMON_FIRST_LINES
from .nodes import Node, lines_of, parse

# By the end of a file's name, the kinds of construct that are not reported in it.
_EXEMPT: dict[str, tuple[Kind, ...]] = {
    "__init__.py": ("import",),  # A package's imports are its exports.
    ".pyi": ("function", "import"),  # A stub's functions are meant to have no body.
    ".ipynb": ("import", "debug"),  # A notebook is meant to print, and only its changed cells are read.
}
# With no grammar, this is how a comment starts. The space tells it from `#include`, `#[test]` and `--i`.
_COMMENT = re.compile(r"(?:^|(?<=\s))(?://|#\s)|(?:^\s*)(?:--\s|/\*(?!.*\*/\s*\S))")
# Finding a node's parent takes time in proportion to its depth, so a file that nests too deeply is refused.
# Measuring the depth is just as slow, so only a sample of the nodes is measured.
_DEEPEST = 2000
_NODES_PER_SAMPLE = 256
# ast-grep counts each node's column from the start of its line, which takes quadratic time on a long line.
# The limit on those steps allows about 150 kB of minified code.
_LONG_LINE = 10_000
_MOST_STEPS_ALONG_LINES = 3 * 10**9
# These lie between a container and its function, as in `const load = () => {}` or `template <class T>`.
_HOLD_A_FUNCTION = {"lexical_declaration", "variable_declarator", "template_declaration", "companion_object"}


class _Declaration(NamedTuple):
    """A child of a container, with the comments and annotations that come before it."""

    nodes: list[Node]
    lines: range
    stands_alone: bool
    """True if it shares no line with its neighbours, and its container would parse without it."""


class ParsedSource:
    """Some lines of code, counted from 0. They are not parsed until their syntax tree is needed.

    Several methods take `near`, which is a sorted list of lines. They then read only the declarations that
    hold one of those lines. With None, they read everything.

    Args:
        whole: True if the lines are a whole file, and not a hunk.
    """

    def __init__(self, path: str, lines: Sequence[str], language: Language | None, *, whole: bool) -> None:
        self.path = path
        self.lines = lines
        self.language = language
        self.whole = whole
        self._exempt = next((kinds for end, kinds in _EXEMPT.items() if path.lower().endswith(end)), ())
        self._contents: dict[Node, list[Construct]] = {}
        self._errors: dict[Node, list[range]] = {}
        self._divided: dict[Node, list[_Declaration]] = {}

    @cached_property
    def text(self) -> str:
        if self.language and not self.whole:
            return "\n".join(completed(self.language, self.lines)) + "\n"
        return "\n".join(self.lines) + "\n"

    @cached_property
    def root(self) -> Node | None:
        if self.language is None:
            return None
        _check_line_lengths(self.lines)
        return parse(self.text, self.language.grammar)

    def broken_lines(self, near: Sequence[int] | None = None) -> set[int]:
        """The lines that the parser could make no sense of."""
        broken: set[int] = set()
        for node, is_container in self._nodes(near):
            if not is_container and node not in self._errors:
                self._errors[node] = [lines_of(error) for error in node.find_all(kind="ERROR")]
            for lines in self._errors.get(node, ()):
                # Errors nest, and one that is inside another adds nothing.
                if lines[0] not in broken or lines[-1] not in broken:
                    broken.update(lines)
        return broken

    def constructs(self, near: Sequence[int] | None = None) -> list[Construct]:
        if self.language is None or self.root is None:
            return self._without_grammar
        constructs: list[Construct] = []
        for node, is_container in self._nodes(near):
            constructs += self.language.read(node) if is_container else self._inside(self.language, node)
        constructs += self._by_first_lines(self.language, self.root, constructs, self.broken_lines(near))
        last = len(self.lines) - 1
        return [
            _cut_at(construct, last)
            for construct in constructs
            if construct.line <= last and construct.kind not in self._exempt
        ]

    def functions(self) -> list[Construct]:
        """The functions and tests that are in no other function. This costs far less than reading them."""
        if self.language is None or self.root is None or "function" in self._exempt:
            return []
        containers = self.language.containers.split()
        constructs: list[Construct] = []
        waiting = self.root.named_children()
        while waiting:
            node = waiting.pop()
            node_type = node.kind()
            if node_type in self.language.function_types:
                constructs += self.language.read(node)
            elif node_type in containers or node_type in _HOLD_A_FUNCTION:
                waiting += node.named_children()
        return [construct for construct in constructs if construct.kind in ("function", "test")]

    def far_from(self, near: Sequence[int]) -> Iterator[range]:
        """The lines of each declaration that holds none of `near`, and that the file parses without."""
        if self.root is None or not self.whole:
            return
        containers = [node for node, is_container in self._nodes(near) if is_container]
        for container in (self.root, *containers):
            for declaration in self._declarations(container):
                if declaration.stands_alone and not holds_any(declaration.lines, near):
                    yield declaration.lines

    def _nodes(self, near: Sequence[int] | None) -> Iterator[tuple[Node, bool]]:
        """Each node to read in the order written, with whether it is a container, whose children follow."""
        if self.language is None or self.root is None:
            return
        if near is None or not self.whole or self.root.kind() == "ERROR":
            yield self.root, False
            return
        containers = self.language.containers.split()
        waiting = self._children(self.root, near)[::-1]
        while waiting:
            node = waiting.pop()
            is_container = node.kind() in containers
            yield node, is_container
            if is_container:
                waiting += reversed(self._children(node, near))

    def _children(self, container: Node, near: Sequence[int]) -> list[Node]:
        """The nodes of those declarations in a container that hold a line of `near`."""
        nodes = []
        for declaration in self._declarations(container):
            if holds_any(declaration.lines, near):
                nodes += declaration.nodes
        return nodes

    def _declarations(self, container: Node) -> list[_Declaration]:
        if container in self._divided or self.language is None:
            return self._divided[container]
        leading_types = {*self.language.comments.split(), *self.language.annotations.split()}
        children = container.named_children()
        # The children of a class are its name and its body, which cannot be left out. Those of its body can
        # be.
        is_list = container.field("body") is None and container.field("definition") is None
        # The first and the last child must not share a line with the container's brackets. A container with
        # no brackets is treated as if it had them on the lines around it.
        own_lines = lines_of(container)
        if self.language.indented or container.parent() is None:
            own_lines = range(own_lines.start - 1, own_lines.stop + 1)
        # The lines of `children[n]` are `spans[n + 1]`, because the brackets' lines come first and last.
        spans = [own_lines[:1], *map(lines_of, children), own_lines[-1:]]

        declarations = []
        start = 0
        for end, child in enumerate(children, 1):
            # A comment or an annotation belongs with the child after it. So does a macro that a bare block
            # follows, as in C++'s `TEST_CASE("name") {...}`.
            has_next = end < len(children)
            if has_next and (child.kind() in leading_types or children[end].kind() == "compound_statement"):
                continue
            lines = range(spans[start + 1].start, spans[end].stop)
            has_own_lines = spans[start].stop <= lines.start and lines.stop <= spans[end + 1].start
            declarations.append(_Declaration(children[start:end], lines, is_list and has_own_lines))
            start = end
        self._divided[container] = declarations
        return declarations

    def _inside(self, language: Language, declaration: Node) -> list[Construct]:
        if declaration not in self._contents:
            nodes = declaration.find_all(**language.anything)
            _check_depth(nodes)
            self._errors[declaration] = [lines_of(node) for node in nodes if node.kind() == "ERROR"]
            constructs = []
            for node in nodes:
                constructs += language.read(node)
            self._contents[declaration] = constructs
        return self._contents[declaration]

    def _by_first_lines(
        self, language: Language, root: Node, parsed: Sequence[Construct], broken: set[int]
    ) -> list[Construct]:
        """The constructs that regexes find and that the parser missed, in a hunk or around a syntax error."""
        # A hunk can be misread even if it has no syntax error. The regexes check it all the same, but only if
        # they were written for this language.
        if not broken and (self.whole or language.first_lines is COMMON_FIRST_LINES):
            return []
        doubtful = broken if self.whole else set(range(len(self.lines)))
        for prose in root.find_all(**of_types([*language.comments.split(), *language.strings.split()])):
            doubtful.difference_update(lines_of(prose)[1:])
        return list(by_line(language.first_lines, self.lines, doubtful, parsed))

    @cached_property
    def _without_grammar(self) -> list[Construct]:
        lines = self.lines
        waivers = list(_waivers(lines))
        if category_of(self.path) == "prose":
            return waivers
        comments = list(_comments(lines))
        if category_of(self.path) == "settings":
            return waivers + comments
        lines_with_code = set(range(len(lines)))
        for comment in comments:
            if not lines[comment.line][: comment.column].strip():
                lines_with_code.discard(comment.line)
        return [*waivers, *comments, *by_line(COMMON_FIRST_LINES, lines, lines_with_code, parsed=[])]


def holds_any(lines: range, wanted: Sequence[int]) -> bool:
    """Whether any of the sorted numbers is in the range."""
    position = bisect_left(wanted, lines.start)
    return position < len(wanted) and wanted[position] < lines.stop


def _check_line_lengths(lines: Sequence[str]) -> None:
    if max(map(len, lines), default=0) <= _LONG_LINE:
        return
    steps = sum(len(line) * (line.count("(") + line.count(";")) for line in lines if len(line) > _LONG_LINE)
    if steps > _MOST_STEPS_ALONG_LINES:
        raise TooLargeError("It has too much code on a single line, as minified code does.")


def _check_depth(nodes: Sequence[Node]) -> None:
    for sample in nodes[_NODES_PER_SAMPLE::_NODES_PER_SAMPLE]:
        if len(sample.ancestors()) > _DEEPEST:
            raise TooLargeError(f"Its syntax nests over {_DEEPEST:,} levels deep.")


def _waivers(lines: Sequence[str]) -> Iterator[Construct]:
    for number, text in enumerate(lines):
        comment = waiver_in(text)
        start = text.find(comment)
        if comment and not _ends_in_a_string(text[:start]):
            yield Construct("waiver", number, number, number, start, (comment,), start + len(comment))


def _comments(lines: Sequence[str]) -> Iterator[Construct]:
    for number, text in enumerate(lines):
        mark = _COMMENT.search(without_waiver(text))
        if mark and not _ends_in_a_string(text[: mark.start()]):
            yield Construct("comment", number, number, number, mark.start())


def _ends_in_a_string(code: str) -> bool:
    return code.count('"') % 2 == 1


def _cut_at(construct: Construct, last: int) -> Construct:
    return construct if construct.last <= last else construct._replace(last=last, end_column=None)
