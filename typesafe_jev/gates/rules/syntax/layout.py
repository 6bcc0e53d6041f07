"""Reducing lines to tokens that do not depend on their formatting, so that two layouts can be compared."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath

from ..categories import category_of
from .language import Language
from .nodes import Node
from .source import holds_any

Token = tuple[int, str]
"""A node's depth in the syntax tree, and its type or its text."""

# The tree's shape already says whatever these mean, and formatters add and remove them.
_PUNCTUATION = {"(", ")", ",", ";", "\n", "line_continuation"}
_STRINGS = {"string", "template_string", "raw_string_literal", "interpreted_string_literal"}
_PROSE = {"comment", "jsx_text"}
_QUOTE = re.compile(r"""\\?["']""")
_WORD_OR_SIGN = re.compile(r"\w+|\S")
_PLAIN_TOKEN = re.compile(r""""(?:\\.|[^"\\])*+"?|'(?:\\.|[^'\\])*+'|(?P<comment>(?://|#|--\s).*)|\w+|\S""")
_INDENTATION_MATTERS = {".coffee", ".elm", ".fs", ".gd", ".haml", ".hs", ".nim", ".pug", ".pyx", ".sass"}


def parsed_tokens(root: Node, wanted: Sequence[int]) -> dict[int, list[Token]] | None:
    """For each of these sorted lines, the nodes that start on it. None if they have a syntax error."""
    tokens: dict[int, list[Token]] = defaultdict(list)
    waiting = [(child, 0) for child in reversed(root.children())]
    while waiting:
        node, depth = waiting.pop()
        span = node.range()
        first_line = span.start.line
        if not holds_any(range(first_line, span.end.line + 1), wanted):
            continue
        node_type = node.kind()
        is_leaf = node.is_leaf()
        # The parser mends some errors by making up a token, which has no text.
        if is_leaf and not node.text() and node_type != "block":
            return None
        if node_type in _PUNCTUATION:
            continue
        if node_type == "parenthesized_expression":
            waiting += [(child, depth) for child in reversed(node.children())]
        elif is_leaf or node_type in _STRINGS or node_type in _PROSE:
            for line, token in _leaf_tokens(node, depth, wanted):
                tokens[line].append(token)
        else:
            tokens[first_line].append((depth, node_type))
            waiting += [(child, depth + 1) for child in reversed(node.children())]
    return tokens


def _leaf_tokens(node: Node, depth: int, wanted: Sequence[int]) -> Iterator[tuple[int, Token]]:
    """Spacing counts inside a string of one line. In a comment or a docstring, only the words do."""
    text = _QUOTE.sub('"', node.text())
    first_line = node.range().start.line
    if node.kind() not in _PROSE and "\n" not in text:
        yield first_line, (depth, text)
        return
    for line, piece in enumerate(text.split("\n"), first_line):
        if holds_any(range(line, line + 1), wanted):
            yield from ((line, (-1, word)) for word in _WORD_OR_SIGN.findall(piece))


def plain_tokens(lines: Sequence[str], *, with_indentation: bool) -> list[str]:
    """The tokens of code with no syntax tree. Only spacing outside strings and trailing commas are lost."""
    tokens: list[str] = []
    for line in filter(str.strip, lines):
        if with_indentation:
            tokens.append(line.removesuffix(line.lstrip()))
        for match in _PLAIN_TOKEN.finditer(line):
            token = " ".join(match[0].split()) if match["comment"] else match[0]
            if token in (")", "]", "}") and tokens[-1:] == [","]:
                tokens.pop()
            tokens.append(token)
    return tokens


def indentation_matters(path: str, language: Language | None) -> bool:
    if language:
        return language.indented
    suffix = PurePosixPath(path).suffix.lower()
    if suffix in (".json", ".toml", ".xml"):
        return False
    return suffix in _INDENTATION_MATTERS or category_of(path) == "settings"
