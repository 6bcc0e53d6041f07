"""`Language`, `Shape` and `Reader`, with which each file in `languages/` describes its language.

A language is a list of the ways in which it writes each kind of construct. Most are a `Shape`, which is a set
of conditions on one node of the syntax tree. For example, this says that in Java a method with a `@Test`
annotation is a test, whose name is in the node's field `name`:

    Shape("test", "method_declaration", marked="@Test", name="name")

A construct that such conditions cannot describe gets a `Reader`, which is a function of the node.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property, lru_cache

from ast_grep_py import Rule

from .constructs import Construct, Kind
from .nodes import Node, at, comment, dotted, last_word, setting, text_of, type_of

# A shape's regexes see only the start of a node, which bounds the time that they take.
_LONGEST_TEXT = 300
# A regex is compiled when it is first needed, since a small change needs few of them.
_compiled = cache(re.compile)


@dataclass(frozen=True)
class Shape:
    """One way in which a language writes a kind of candidate. A node must meet every condition that is given.

    A path leads from a node to one inside it, as in `function.field`. Each step is the name of a field, or
    else the type of a child. A step that ends in `*` is repeated for as long as it leads somewhere.
    The step `^` leads to the parent.
    """

    kind: Kind
    nodes: str
    """The types of node, as the language's tree-sitter grammar names them, with spaces between them."""
    starts: str = ""
    """A regex for the start of the node's text."""
    calls: str = ""
    """A regex for the whole of the dotted name that the node calls."""
    has: Mapping[str, str] = field(default_factory=dict)
    """By path, a regex for the start of the text there. An empty regex only requires that there is a node."""
    marked: str = ""
    """A regex that is searched for in the node's annotations."""
    parent: str = ""
    """The types of node that it may be a child of."""
    name: str = ""
    """The path to its name. A candidate with a name points at the line of the name."""
    given: str = ""
    """A regex for a name or an annotation that shows that the name was dictated, as `main` or `@Override` do.

    Only a name that the author chose is a construct of the kind "name".
    """
    point: str = ""
    """The path to the node that it points at, if it has no name."""


@dataclass(frozen=True)
class Reader:
    """Code that reads some types of node, for what a `Shape` cannot describe."""

    nodes: str
    read: Callable[[Node], Iterable[Construct]]
    kind: Kind | None = None
    """Set to `function` if these nodes declare functions."""
    calls: str = ""
    """As in a `Shape`. It saves running the code on the many calls that cannot matter."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Language:
    grammar: str
    """The name that ast-grep has for it."""
    shapes: Sequence[Shape | Reader]
    """For each node, the first of these that finds something decides."""
    comments: str = "comment"
    """The types of node that are comments."""
    silencer: str | None = None
    """A regex for a comment that overrides the type checker."""
    strings: str = ""
    """The types of node that hold text of several lines."""
    annotations: str = ""
    """The types of node that annotate the node that they are in, or else the one that follows them."""
    containers: str = ""
    """The types of node that only group declarations. Only their children near a change are read."""
    contexts: Sequence[str] = ("…",)
    """Code to put around a rule's pattern, at the `…`, so that it parses. The first that fits is used."""
    first_lines: Mapping[Kind, str]
    """For code that does not parse: a regex for the start of each kind's first line."""
    indented: bool = False
    """Blocks have no closing bracket, and long comments are docstrings."""
    free_punctuation: bool = False
    """Formatters may change quotes, parentheses and semicolons, so layouts are compared by syntax tree."""

    @cached_property
    def _by_type(self) -> dict[str, list[Shape | Reader]]:
        by_type = defaultdict(list)
        comments = Reader(self.comments, lambda node: comment(node, self.silencer))
        for shape in (*self.shapes, comments):
            for node_type in shape.nodes.split():
                by_type[node_type].append(shape)
        return dict(by_type)

    @cached_property
    def _call_types(self) -> frozenset[str]:
        return _node_types(shape for shape in self.shapes if shape.calls)

    @cached_property
    def anything(self) -> Rule:
        """The ast-grep rule for every node that may be a construct, or is a syntax error."""
        return of_types([*self._by_type, "ERROR"])

    @cached_property
    def function_types(self) -> frozenset[str]:
        return _node_types(shape for shape in self.shapes if shape.kind == "function")

    def read(self, node: Node) -> list[Construct]:
        """The constructs that this very node is, and not those inside it."""
        node_type = node.kind()
        callee = dotted(node.field("function")) if node_type in self._call_types else ""
        for shape in _shapes_to_try(self, node_type, callee):
            if isinstance(shape, Reader):
                constructs = list(shape.read(node))
            elif self._fits(shape, node):
                constructs = list(self._constructs(shape, node))
            else:
                continue
            if constructs:
                return constructs
        return []

    def _fits(self, shape: Shape, node: Node) -> bool:
        if shape.starts and not _starts_with(shape.starts, node):
            return False
        for path, regex in shape.has.items():
            part = _follow(node, path)
            if part is None or (regex and not _starts_with(regex, part)):
                return False
        if shape.parent and type_of(node.parent()) not in shape.parent.split():
            return False
        if not shape.marked:
            return True
        return any(
            _compiled(shape.marked).search(annotation.text()) for annotation in self._annotations_of(node)
        )

    def _constructs(self, shape: Shape, node: Node) -> Iterator[Construct]:
        name = _follow(node, shape.name) if shape.name else None
        if shape.kind == "config":
            yield from setting(node, "", name)
        elif shape.kind == "import":
            yield at("import", node, last_word(name))
        elif shape.kind == "name":
            yield at("name", name or node)
        elif shape.name:
            yield from self._declaration(shape, node, name)
        elif shape.point:
            construct = at(shape.kind, node, pointing=_follow(node, shape.point))
            yield construct._replace(first=construct.line)
        else:
            yield at(shape.kind, node)

    def _declaration(self, shape: Shape, node: Node, name: Node | None) -> Iterator[Construct]:
        annotations = self._annotations_of(node)
        construct = at(shape.kind, node, text_of(name)[:80].strip("\"'"), pointing=name)
        annotation_lines = [annotation.range().start.line for annotation in annotations]
        yield construct._replace(first=min([construct.first, *annotation_lines]))
        if name is None or shape.kind not in ("class", "function"):
            return
        is_given = shape.given and any(
            _compiled(shape.given).search(part.text()) for part in (name, *annotations)
        )
        if not is_given:
            yield at("name", name)

    def _annotations_of(self, node: Node) -> list[Node]:
        types = self.annotations.split()
        if not types:
            return []
        annotations = [child for child in node.named_children() if child.kind() in types]
        if self.grammar == "rust":  # Only Rust's grammar puts them before the node, and not in it.
            earlier = node.prev()
            while earlier and earlier.kind() in (*types, *self.comments.split()):
                if earlier.kind() in types:
                    annotations.append(earlier)
                earlier = earlier.prev()
        return annotations


# Calls are the commonest nodes, and most of them call the same few names.
@lru_cache(maxsize=16_384)
def _shapes_to_try(language: Language, node_type: str, callee: str) -> list[Shape | Reader]:
    """The shapes for this type of node, without those whose `calls` does not fit the name that it calls."""
    shapes = language._by_type.get(node_type, [])
    return [shape for shape in shapes if not shape.calls or _compiled(shape.calls).fullmatch(callee)]


def _node_types(shapes: Iterable[Shape | Reader]) -> frozenset[str]:
    node_types = []
    for shape in shapes:
        node_types += shape.nodes.split()
    return frozenset(node_types)


def of_types(node_types: Iterable[str]) -> Rule:
    return {"any": [{"kind": node_type} for node_type in node_types]}


def _starts_with(regex: str, node: Node) -> bool:
    return _compiled(regex).match(node.text()[:_LONGEST_TEXT]) is not None


def _follow(node: Node, path: str) -> Node | None:
    """The node that a path leads to, if any. `Shape` explains paths."""
    for step in path.split("."):
        if step.endswith("*"):
            while inner := _step(node, step.removesuffix("*")):
                node = inner
        elif inner := _step(node, step):
            node = inner
        else:
            return None
    return node


def _step(node: Node, step: str) -> Node | None:
    if step == "^":
        return node.parent()
    return node.field(step) or next((child for child in node.named_children() if child.kind() == step), None)
