"""Reading the nodes of a syntax tree, in ways that several languages share."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import TypeAlias

from ast_grep_py import SgNode, SgRoot

from ...waivers import without_waiver
from .constructs import Construct, Kind

Node: TypeAlias = SgNode

SETTINGS_OBJECT = r"(?:\w+\.)*_?(?i:config|settings|cfg)"

# A comment that is an instruction to a tool, such as a linter or a compiler.
_FOR_TOOLS = re.compile(
    r"#!|///\s*<(?:reference|amd-|inheritdoc)|//(?:go:|line |export |extern |sys\b)|// \+build"
    r"|/\*\s*[#@]__\w+__|//[#@] source"
    r"|\W*(?:(?:noqa|nosec|nolint|pragma|NOSONAR|prettier-ignore|(?:eslint|biome|tslint|deno-lint)-[\w-]+)\b"
    r"|(?:type|pyright|pylint|mypy|ruff|flake8|fmt|isort|(?:en)?coding|vim|lint):|(?:istanbul|c8|v8) ignore"
    r"|@ts-|eslint |(?:frozen_string_literal|rubocop|phpcs):|NOLINT|clang-format o|ReSharper (?:dis|res))"
)
_BINDINGS = (
    "assignment", "assignment_expression", "assignment_statement", "short_var_declaration",
    "variable_declarator", "var_spec", "keyword_argument", "pair", "keyed_element",
)  # fmt: skip
# How far to follow a chain of calls or of parents, which in generated code can be as long as the file.
_MOST_STEPS = 12


def parse(text: str, grammar: str) -> Node:
    # The parser takes only valid Unicode. Each stray surrogate becomes one "?", so columns stay right.
    return SgRoot(text.encode(errors="replace").decode(), grammar).root()


def lines_of(node: Node) -> range:
    """The lines that hold a node's text. Some nodes, such as Rust's comments, include their line break."""
    span = node.range()
    first = span.start.line
    end = span.end
    if end.column == 0 and end.line > first:
        return range(first, end.line)
    return range(first, end.line + 1)


def at(kind: Kind, node: Node, *names: str, pointing: Node | None = None) -> Construct:
    """A construct that spans `node`. Its line and column are those of `pointing`, if that is given."""
    span = node.range()
    start = span.start
    end = span.end
    point = pointing.range().start if pointing else start
    declared_names = tuple(filter(None, names))
    if end.column == 0 and end.line > point.line:  # The node includes its line break.
        return Construct(kind, point.line, start.line, end.line - 1, point.column, declared_names)
    return Construct(kind, point.line, start.line, end.line, point.column, declared_names, end.column)


def declared(kind: Kind, node: Node, name: Node | None, *, chosen: bool = True) -> Iterator[Construct]:
    """A class or function, and its name if that was the author's to choose."""
    yield at(kind, node, text_of(name), pointing=name)
    if name and chosen:
        yield at("name", name)


def text_of(node: Node | None) -> str:
    return node.text() if node else ""


def field(node: Node | None, name: str) -> Node | None:
    return node.field(name) if node else None


def parent_of(node: Node | None) -> Node | None:
    return node.parent() if node else None


def type_of(node: Node | None) -> str:
    return node.kind() if node else ""


def first_named(node: Node) -> Node | None:
    return next(iter(node.named_children()), None)


def arguments(call: Node) -> list[Node]:
    listed = call.field("arguments")
    return [child for child in listed.named_children() if child.kind() != "comment"] if listed else []


def member(node: Node | None) -> Node | None:
    """The part after the last dot, in Python, JavaScript or Go."""
    return field(node, "attribute") or field(node, "property") or field(node, "field")


def dotted(node: Node | None) -> str:
    """A chain of names without its arguments: `expect(a).not.toBe` gives `expect().not.toBe`."""
    if node and node.kind() == "identifier":  # The usual case.
        return node.text()
    chain = ""
    for _ in range(_MOST_STEPS):
        if node is None:
            break
        node_type = node.kind()
        if node_type in ("attribute", "member_expression", "selector_expression"):
            chain = f".{text_of(member(node))}{chain}"
            node = node.field("object") or node.field("operand")
        elif node_type in ("call", "call_expression"):
            chain = f"(){chain}"
            node = node.field("function")
        else:
            break
    is_name = type_of(node) in ("identifier", "this", "meta_property")
    return (text_of(node) if is_name else "?") + chain


def is_written_to(node: Node) -> bool:
    """True for the target of an assignment or a deletion, as against a value that is read."""
    parent = node.parent()
    if parent and parent.kind() in ("expression_list", "pattern_list"):
        node = parent
        parent = node.parent()
    if parent is None:
        return False
    deleted = parent.kind() == "delete_statement" or text_of(parent.field("operator")) == "delete"
    return deleted or ("assignment" in parent.kind() and is_field(node, parent, "left"))


def is_field(node: Node, parent: Node | None, name: str) -> bool:
    child = field(parent, name)
    return child is not None and child.range() == node.range()


def is_called(node: Node) -> bool:
    return is_field(node, node.parent(), "function")


def setting(node: Node, source: str, *keys: Node | None) -> Iterator[Construct]:
    """A read of a setting. Its names are its keys and the variable that it is assigned to."""
    target = None
    for inner, outer in islice(_ancestry(node), _MOST_STEPS):
        # `if config.debug:` uses an existing setting. `if os.getenv("DEBUG"):` introduces a new one.
        if is_field(inner, outer, "condition") and re.match(SETTINGS_OBJECT + r"\b", source):
            return
        if outer.kind() in _BINDINGS:
            target = outer.field("left") or outer.field("name") or outer.field("key")
        if target or outer.kind().endswith(("block", "body")):
            break
    names = [last_word(part).replace("-", "_") for part in (target, *keys)]
    yield at("config", node, *names)


def last_word(node: Node | None) -> str:
    words: list[str] = re.findall(r"[^\W\d][\w-]+", text_of(node)[:200])
    return words[-1] if words else ""


def _ancestry(node: Node) -> Iterator[tuple[Node, Node]]:
    while parent := node.parent():
        yield node, parent
        node = parent


def comment(node: Node, silencer: str | None = None) -> Iterator[Construct]:
    """The constructs in a comment node: a waiver, and a comment for people or else a cast.

    Args:
        node: The comment.
        silencer: A regex for a comment that overrides the type checker, which counts as a cast.
    """
    text = node.text().removesuffix("\n")
    if "\n" not in text:  # A waiver must fit on one line.
        full_text = text
        text = without_waiver(full_text)
        if text != full_text.rstrip():
            yield at("waiver", node, full_text)
    if silencer and re.search(silencer, text):
        yield at("cast", node)
    elif text and not _FOR_TOOLS.match(text):
        yield at("comment", node)
