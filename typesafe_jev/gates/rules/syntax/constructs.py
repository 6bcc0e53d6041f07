"""`Construct`, which each language's readers return, and the syntax-tree helpers that they share."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import islice
from typing import Literal, NamedTuple, TypeAlias

import tree_sitter
from tree_sitter import Node

from ....errors import TooLargeError
from ...waivers import without_waiver

Kind: TypeAlias = Literal[
    "class",
    "function",
    "name",
    "test",
    "comment",
    "import",
    "handler",
    "cast",
    "config",
    "loop",
    "debug",
    "assertion",
    "skip",
    "error_check",
    "line",
    "hunk",
    "waiver",
]


class Construct(NamedTuple):
    """A piece of syntax. Lines are counted from 0."""

    kind: Kind
    line: int
    """Where a reader would point: `def`, and not the decorator above it."""
    first: int
    last: int
    column: int = 0
    """In bytes."""
    names: tuple[str, ...] = ()
    """What it declares, its own name first. For a waiver, the comment."""
    end_column: int | None = None
    """Where it ends on its last line, in bytes. None is the end of that line."""


Reader: TypeAlias = Callable[[Node], Iterable[Construct]]


@dataclass(frozen=True, kw_only=True)
class Language:
    grammar: tree_sitter.Language | None
    readers: Mapping[str, Reader]
    """By the type of node that each reads."""
    prose: frozenset[str]
    """The types of node that hold no code."""
    openers: Mapping[Kind, str]
    """For code that does not parse: a regex for the start of each kind's first line."""
    indented: bool = False
    """Blocks have no closing bracket, and long comments are docstrings."""


SETTINGS_OBJECT = r"(?:\w+\.)*_?(?i:config|settings|cfg)"

_FOR_TOOLS = re.compile(
    r"#!|///\s*<|//(?:go:|line |export |extern |sys\b)|// \+build|/\*\s*[#@]__\w+__|//[#@] source"
    r"|\W*(?:(?:noqa|nosec|nolint|pragma|NOSONAR|prettier-ignore|(?:eslint|biome|tslint|deno-lint)-[\w-]+)\b"
    r"|(?:type|pyright|pylint|mypy|ruff|flake8|fmt|isort|(?:en)?coding|vim|lint):|(?:istanbul|c8|v8) ignore"
    r"|@ts-|eslint )"
)
_BINDINGS = (
    "assignment", "assignment_expression", "assignment_statement", "short_var_declaration",
    "variable_declarator", "var_spec", "keyword_argument", "pair", "keyed_element",
)  # fmt: skip
# How far to follow a chain of calls or of parents, which in generated code can be as long as the file.
_MOST_STEPS = 12
# Finding a node's parent takes time in proportion to its depth.
_DEEPEST = 2000


def walk(root: Node) -> Iterator[Node]:
    """Named nodes in the order written."""
    waiting = [(root, 0)]
    while waiting:
        node, depth = waiting.pop()
        if depth > _DEEPEST:
            raise TooLargeError(f"Its syntax nests over {_DEEPEST:,} levels deep.")
        yield node
        waiting += [(child, depth + 1) for child in reversed(node.named_children)]


def at(kind: Kind, node: Node, *names: str, pointing: Node | None = None) -> Construct:
    """A construct that spans `node`. Its line and column are those of `pointing`, if that is given."""
    line, column = (pointing or node).start_point
    last, end_column = node.end_point
    return Construct(kind, line, node.start_point[0], last, column, tuple(filter(None, names)), end_column)


def as_kind(kind: Kind) -> Reader:
    return lambda node: [at(kind, node)]


def declared(kind: Kind, node: Node, name: Node | None, *, chosen: bool = True) -> Iterator[Construct]:
    """A class or function, and its name if that was the author's to choose."""
    yield at(kind, node, text_of(name), pointing=name)
    if name and chosen:
        yield at("name", name)


def text_of(node: Node | None) -> str:
    return node.text.decode(errors="replace") if node and node.text else ""


def field(node: Node | None, name: str) -> Node | None:
    return node.child_by_field_name(name) if node else None


def parent_type(node: Node) -> str:
    return node.parent.type if node.parent else ""


def arguments(call: Node) -> list[Node]:
    listed = field(call, "arguments")
    return [one for one in listed.named_children if one.type != "comment"] if listed else []


def member(node: Node | None) -> Node | None:
    """The part after the last dot, in any of the grammars."""
    return field(node, "attribute") or field(node, "property") or field(node, "field")


def dotted(node: Node | None) -> str:
    """A chain of names without its arguments: `expect(a).not.toBe` gives `expect().not.toBe`."""
    pieces: list[str] = []
    while node and len(pieces) < _MOST_STEPS:
        if node.type in ("attribute", "member_expression", "selector_expression"):
            pieces.append("." + text_of(member(node)))
            node = field(node, "object") or field(node, "operand")
        elif node.type in ("call", "call_expression"):
            pieces.append("()")
            node = field(node, "function")
        else:
            break
    named = node is not None and node.type in ("identifier", "this", "meta_property")
    return (text_of(node) if named else "?") + "".join(reversed(pieces))


def is_written_to(node: Node) -> bool:
    """True for the target of an assignment or a deletion, as against a value that is read."""
    if parent_type(node) in ("expression_list", "pattern_list") and node.parent:
        node = node.parent
    parent = node.parent
    if parent is None:
        return False
    deleted = parent.type == "delete_statement" or text_of(field(parent, "operator")) == "delete"
    return deleted or ("assignment" in parent.type and field(parent, "left") == node)


def is_called(node: Node) -> bool:
    return field(node.parent, "function") == node


def setting(node: Node, source: str, *keys: Node | None) -> Iterator[Construct]:
    """A read of a setting. Its names are its keys and the variable that it is assigned to."""
    target = None
    for inner, outer in islice(_ancestry(node), _MOST_STEPS):
        # `if config.debug:` uses an existing setting. `if os.getenv("DEBUG"):` introduces a new one.
        if field(outer, "condition") == inner and re.match(SETTINGS_OBJECT + r"\b", source):
            return
        if outer.type in _BINDINGS:
            target = field(outer, "left") or field(outer, "name") or field(outer, "key")
        if target or outer.type.endswith(("block", "body")):
            break
    words = (re.findall(r"[^\W\d][\w-]+", text_of(one)[:200])[-1:] for one in (target, *keys))
    yield at("config", node, *(word.replace("-", "_") for last in words for word in last))


def _ancestry(node: Node) -> Iterator[tuple[Node, Node]]:
    while parent := node.parent:
        yield node, parent
        node = parent


def comment(node: Node, silencer: str | None = None) -> Iterator[Construct]:
    """A comment that is meant for people. `silencer` is a regex for one that overrides the type checker."""
    written = text_of(node)
    text = written if "\n" in written else without_waiver(written)
    if text != written.rstrip() and "\n" not in written:
        yield at("waiver", node, written)
    if silencer and re.search(silencer, text):
        yield at("cast", node)
    elif not _FOR_TOOLS.match(text) and text:
        yield at("comment", node)
