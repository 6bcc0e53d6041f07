"""A rule's ast-grep patterns: checking that one parses, and finding what it matches.

ast-grep takes a pattern with a syntax error without complaint, and then matches nothing. It also parses a
pattern as if it were a whole file, which misreads `free($A)` in C and cannot read a `catch` by itself. So a
pattern is tried in each of its language's contexts, and ast-grep is given the one in which it parses.
"""

import re
from functools import cache
from typing import Any

from .constructs import Construct
from .language import Language
from .languages import SUFFIXES, language_for
from .nodes import Node, at, parse
from .source import Source

_METAVARIABLE = re.compile(r"\$\$\$[A-Z_\d]*|\$\$?[A-Z_][A-Z_\d]*(?![a-z])")
_WORD = re.compile(r"[^\W\d]\w*")
_PLACEHOLDER = "Z"
_MACRO = re.compile(r"[\w:]+!\s*[(\[](?P<arguments>.*)[)\]]", re.DOTALL)


def parses_in(pattern: str, name: str) -> bool:
    """Whether the pattern is one piece of code in the language of this name."""
    languages = filter(None, map(language_for, SUFFIXES[name]))
    return any(_rule(pattern, language) for language in languages)


def may_match(pattern: str, text: str) -> bool:
    """False if the text lacks one of the pattern's words, so that there is no need to parse it."""
    return all(word in text for word in _words(pattern))


def matches(pattern: str, source: Source) -> list[Construct]:
    if source.language is None or not may_match(pattern, source.text):
        return []
    rule = _rule(pattern, source.language)
    if rule is None or source.root is None:  # For example, a pattern with JSX is only for `.tsx` files.
        return []
    found = [at("match", node, pattern) for node in source.root.find_all(pattern=rule)]
    if source.language.grammar == "rust":
        found += _in_macros(pattern, rule, source.root)
    last = len(source.lines) - 1
    return [match._replace(last=min(match.last, last)) for match in found if match.line <= last]


def _in_macros(pattern: str, rule: Any, root: Node) -> list[Construct]:
    """Rust's grammar leaves the arguments of `println!(...)` as bare tokens, so they are parsed again."""
    found = []
    for macro in root.find_all(kind="macro_invocation"):
        written = _MACRO.fullmatch(macro.text())
        if written is None or not may_match(pattern, written["arguments"]):
            continue
        # The padding keeps each argument at its own line and column, counted from the macro's first line.
        start = macro.range().start
        padding = " " * (start.column + written.start("arguments"))
        arguments = written["arguments"].replace("!(", "_(")
        call = parse(f"const _: () = f(\n{padding}{arguments});", "rust")
        shift = start.line - 1
        for node in call.find_all(pattern=rule):
            match = at("match", node, pattern)
            if match.line > 0:
                line = match.line + shift
                found.append(match._replace(line=line, first=line, last=match.last + shift))
    return found


@cache
def _words(pattern: str) -> list[str]:
    return _WORD.findall(_METAVARIABLE.sub(" ", pattern))


@cache
def _rule(pattern: str, language: Language) -> Any:
    """What ast-grep is given for the pattern. None if it does not parse."""
    pattern = pattern.strip()
    # A name of the same length stands for each metavariable, so that positions stay the same.
    example = _METAVARIABLE.sub(lambda variable: _PLACEHOLDER * len(variable[0]), pattern)
    # `$$$` may stand where the grammar allows no name, as in a class's body. A clean parse is tried first.
    for is_strict in (True, False):
        for context in language.contexts:
            before, _, after = context.partition("…")
            root = parse(before + example + after, language.grammar)
            node = _spanning(root, len(before), len(before) + len(example))
            if node is None or _has_error(root, is_strict=is_strict):
                continue
            # ast-grep takes the first node of the selector's type, which must not be the context's own.
            first = root.find(kind=node.kind())
            if first is None or first.range().start.index != len(before):
                continue
            rule: Any = {"context": before + pattern + after, "selector": node.kind()}
            try:
                root.find(pattern=rule)
            except RuntimeError:
                continue
            return rule
    return None


def _spanning(root: Node, start: int, end: int) -> Node | None:
    """The innermost named node that covers exactly this stretch of the text."""
    spanning = None
    waiting = root.named_children()
    while waiting:
        node = waiting.pop()
        span = node.range()
        if span.start.index <= start and end <= span.end.index:
            if span.start.index == start and len(node.text().rstrip()) == end - start:
                spanning = node
            waiting = node.named_children()
    return spanning


def _has_error(root: Node, *, is_strict: bool) -> bool:
    waiting = [root]
    while waiting:
        node = waiting.pop()
        if node.kind() == "ERROR":
            if is_strict or node.text().strip(_PLACEHOLDER):
                return True
        elif not node.text():  # The parser made this token up.
            if is_strict or node.kind() != ";":
                return True
        else:
            waiting += node.children()
    return False
