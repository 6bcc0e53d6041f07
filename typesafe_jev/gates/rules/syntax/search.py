"""A rule's ast-grep patterns: checking that a pattern parses, and finding what it matches.

ast-grep accepts a pattern with a syntax error without complaint, and then matches nothing. It also parses a
pattern as if it were a whole file, so it misreads `free($A)` in C, and cannot read a `catch` by itself.

So each language has *contexts*, which are code to put around a pattern, such as `void a() { …; }` in C. The
pattern is tried in each context. Wherever it parses as a single node, ast-grep is given that context together
with the node's type, which ast-grep calls the *selector*.
"""

import re
from collections.abc import Iterator
from functools import cache
from typing import Any

from ast_grep_py import Rule

from .constructs import Construct
from .language import Language
from .languages import SUFFIXES, language_for
from .nodes import Node, at, parse
from .source import ParsedSource

_METAVARIABLE = re.compile(r"\$\$\$[A-Z_\d]*|\$\$?[A-Z_][A-Z_\d]*(?![a-z])")
_WORD = re.compile(r"[^\W\d]\w*")
_STARTS_A_STATEMENT = re.compile(r"(?:if|while|lock|using|fixed|foreach|switch|catch)\b")
_BODY = re.compile(r"(?<=[{;}])\s*\$\$\$[A-Z_\d]*")
_MACRO = re.compile(r"[\w:]+!\s*[(\[](?P<arguments>.*)[)\]]", re.DOTALL)


def parses_in(pattern: str, name: str) -> bool:
    """Whether the pattern is one piece of code in the language of this name."""
    languages = filter(None, map(language_for, SUFFIXES[name]))
    return any(_ast_grep_rule(pattern, language) for language in languages)


def may_match(pattern: str, text: str) -> bool:
    """False if the text lacks one of the pattern's words, so that there is no need to parse it."""
    return all(word in text for word in _words(pattern))


def matches(pattern: str, source: ParsedSource) -> list[Construct]:
    if source.language is None or not may_match(pattern, source.text):
        return []
    rule = _ast_grep_rule(pattern, source.language)
    if rule is None or source.root is None:  # For example, a pattern with JSX is only for `.tsx` files.
        return []
    constructs = [at("match", node, pattern) for node in source.root.find_all(**rule)]
    if source.language.grammar == "rust":
        constructs += _in_macros(pattern, rule, source.root)
    last = len(source.lines) - 1
    return [match._replace(last=min(match.last, last)) for match in constructs if match.line <= last]


def _in_macros(pattern: str, rule: Rule, root: Node) -> list[Construct]:
    """Rust's grammar leaves the arguments of `println!(...)` as bare tokens, so they are parsed again."""
    constructs = []
    for macro in root.find_all(kind="macro_invocation"):
        written = _MACRO.fullmatch(macro.text())
        if written is None or not may_match(pattern, written["arguments"]):
            continue
        # The padding keeps each argument at its own line and column, counted from the macro's first line.
        start = macro.range().start
        padding = " " * (start.column + written.start("arguments"))
        # A nested macro is turned into a plain call, so that its arguments are parsed too.
        arguments = written["arguments"].replace("!(", "_(")
        call = parse(f"const _: () = f(\n{padding}{arguments});", "rust")
        shift = start.line - 1
        for node in call.find_all(**rule):
            match = at("match", node, pattern)
            if match.line > 0:
                line = match.line + shift
                constructs.append(match._replace(line=line, first=line, last=match.last + shift))
    return constructs


@cache
def _words(pattern: str) -> list[str]:
    return _WORD.findall(_METAVARIABLE.sub(" ", pattern))


@cache
def _ast_grep_rule(pattern: str, language: Language) -> Rule | None:
    """The ast-grep rule for every way to parse the pattern. None if it does not parse."""
    pattern = pattern.strip()
    # People leave the semicolon off a statement such as `return null`.
    alternatives = _in_contexts(pattern, language) or _in_contexts(f"{pattern};", language)
    return {"any": [{"pattern": alternative} for alternative in alternatives]} if alternatives else None


def _in_contexts(pattern: str, language: Language) -> list[Any]:
    """The pattern in each context in which it parses, in the form that ast-grep takes."""
    by_selector = {}
    for context in language.contexts:
        before, _, after = context.partition("…")
        for example in _examples(pattern):
            root = parse(before + example + after, language.grammar)
            selector = _selector(root, len(before), len(before) + len(example))
            alternative = {"context": before + pattern + after, "selector": selector}
            if selector is None or selector in by_selector:
                continue
            # C#'s grammar would take `lock ($A) { $$$ }` for a constructor, which would match nothing.
            if selector == "constructor_declaration" and _STARTS_A_STATEMENT.match(pattern):
                continue
            if _is_accepted(alternative, root):
                by_selector[selector] = alternative
    return list(by_selector.values())


def _examples(pattern: str) -> Iterator[str]:
    """Code that the pattern might stand for. Each is as long as the pattern, so positions stay the same."""
    # `$$$` may stand where the grammar allows no name, as in the body of a class.
    without_bodies = _BODY.sub(lambda body: " " * len(body[0]), pattern)
    for text in dict.fromkeys([pattern, without_bodies]):
        yield _METAVARIABLE.sub(lambda variable: "z" * len(variable[0]), text)
    # In PHP's `catch ($TYPE $ERROR)`, the second must be a variable.
    yield _METAVARIABLE.sub(_as_name_or_variable, without_bodies)


def _as_name_or_variable(variable: re.Match[str]) -> str:
    follows_a_word = re.search(r"\w $", variable.string[: variable.start()])
    return ("$" if follows_a_word else "").ljust(len(variable[0]), "z")


def _selector(root: Node, start: int, end: int) -> str | None:
    """The type of the node that this stretch of the text is, if it parses as one."""
    node = _spanning(root, start, end)
    if node is None or _has_error(root):
        return None
    # ast-grep takes the first node of the selector's type, which must not be the context's own.
    first = root.find(kind=node.kind())
    return node.kind() if first and first.range().start.index == start else None


def _is_accepted(alternative: Any, root: Node) -> bool:
    """True if ast-grep can find the pattern in the example that was made from it."""
    try:
        return root.find(pattern=alternative) is not None
    except RuntimeError:
        return False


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


def _has_error(root: Node) -> bool:
    waiting = [root]
    while waiting:
        node = waiting.pop()
        # A node with no text is a token that the parser made up.
        if node.kind() == "ERROR" or not node.text():
            return True
        waiting += node.children()
    return False
