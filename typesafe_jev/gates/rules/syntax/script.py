"""The syntax of JavaScript and TypeScript, whose grammars name most nodes alike."""

import re
from collections.abc import Iterator
from dataclasses import replace

import tree_sitter
import tree_sitter_javascript
import tree_sitter_typescript
from tree_sitter import Node

from .constructs import (
    SETTINGS_OBJECT,
    Construct,
    Language,
    arguments,
    as_kind,
    at,
    comment,
    declared,
    dotted,
    field,
    is_called,
    is_written_to,
    member,
    parent_type,
    setting,
    text_of,
)

_FUNCTIONS = ("arrow_function", "function_expression", "generator_function")
_MODIFIERS = (
    r"(?:\.(?:only|skip|todo|each|for|concurrent|serial|sequential|failing|fails|fixme|\w+If)(?:\(\))?)*"
)
_TEST = re.compile(rf"(?:[xf]?it|x?test|x?specify|(?:Deno|t|tap|QUnit)\.test){_MODIFIERS}")
_SUITE = re.compile(rf"(?:[xf]?describe|x?context|suite|test\.describe){_MODIFIERS}")
# `only` switches off every other test.
_SWITCHED_OFF = re.compile(r"^[xf]|\.(?:skip|skipIf|only|todo|fixme|failing|fails)\b")
_ASSERTION = re.compile(
    r"(?:chai\.)?(?:expect|expectTypeOf|assert)(?:[.(].*)?|assert[A-Z]\w*|.*\.should(?:[.(].*)?"
    r"|t\.(?:is|not|true|false|truthy|falsy|like|pass|fail|ok|notOk|has|type|rejects|resolves|error|assert.*"
    r"|(?i:(?:not|doesNot|strict|deep|loose)*(?:equals?|same|throws?(?:Async)?|regex|match(?:Snapshot)?|snapshot)))"
)
_DEBUG = re.compile(r"console\.(?:log|debug|info|dir|table|trace|count|time\w*)")
_ENVIRONMENT = r"(?:process|import\.meta|Bun)\.env"
_HOLDS_SETTINGS = re.compile(rf"{_ENVIRONMENT}|{SETTINGS_OBJECT}")
_READS_SETTING = re.compile(rf"(?:Deno\.env|{SETTINGS_OBJECT})\.get")
# For each way to give a value a name, the field that holds the name.
_BINDINGS = {
    "variable_declarator": "name",
    "public_field_definition": "name",
    "field_definition": "property",
    "pair": "key",
    "assignment_expression": "left",
}


def _class(node: Node) -> Iterator[Construct]:
    return declared("class", node, field(node, "name"))


def _function(node: Node) -> Iterator[Construct]:
    name = field(node, "name")
    # In a fragment, `if (a) {` can be parsed as a method.
    if text_of(name) not in ("if", "else", "for", "while", "switch"):
        yield from declared("function", node, name, chosen=text_of(name) != "constructor")


def _expression(node: Node) -> Iterator[Construct]:
    """A function or class that is given a name. A callback is part of the code that passes it."""
    holder = node.parent
    if holder and holder.type == "arguments" and _wraps_a_function(holder.parent, node):
        holder = holder.parent and holder.parent.parent
    while holder and holder.type in ("parenthesized_expression", "as_expression", "satisfies_expression"):
        holder = holder.parent
    target = field(holder, _BINDINGS[holder.type]) if holder and holder.type in _BINDINGS else None
    if holder and (target or holder.type == "export_statement"):
        name = member(target) or target
        chosen = holder.type != "pair" and text_of(name) != "exports"
        yield from declared("class" if node.type == "class" else "function", holder, name, chosen=chosen)
    elif node.type != "class" and (name := field(node, "name")):
        yield from declared("function", node, name)


def _wraps_a_function(call: Node | None, function: Node) -> bool:
    """True for a wrapper such as `memo(() => {...})`. False for `items.map(...)` or `new Promise(...)`."""
    body = field(function, "body")
    wrapper = re.fullmatch(r"(?!set[A-Z])(?:React\.)?\w+", dotted(field(call, "function")))
    return bool(wrapper and body and body.type == "statement_block")


def _import(node: Node) -> Iterator[Construct]:
    for one in node.named_children:
        for name in one.named_children if one.type == "named_imports" else [one]:
            if name.type != "comment":
                yield at("import", name, *re.findall(r"[\w$]+", text_of(name))[-1:])


def _call(node: Node) -> Iterator[Construct]:
    function = field(node, "function")
    name, given = dotted(function), arguments(node)
    is_test = _TEST.fullmatch(name)
    if is_test or _SUITE.fullmatch(name):
        if _SWITCHED_OFF.search(name):
            yield at("skip", node)
        yield from (at("skip", option) for option in _options(given) if _says_skip(option))
        titled = bool(given) and given[0].type in ("string", "template_string") and len(given) > 1
        if is_test and not is_called(node) and (titled or any(one.type in _FUNCTIONS for one in given)):
            yield at("test", node, text_of(given[0])[:80])
    elif re.fullmatch(r"(?:this|t|ctx)\.(?:skip|todo)", name):
        yield at("skip", node)
    elif name.endswith((".catch", ".forEach")) and _takes_a_function(given) and (word := member(function)):
        step = at("handler" if name.endswith(".catch") else "loop", node, pointing=word)
        yield step._replace(first=step.line)
    elif name.endswith(".then") and _takes_a_function(given[1:]) and text_of(given[1]) != "undefined":
        yield at("handler", given[1])
    elif _ASSERTION.fullmatch(name):
        yield at("assertion", node)
    elif _DEBUG.fullmatch(name):
        yield at("debug", node)
    elif _READS_SETTING.fullmatch(name):
        yield from setting(node, name, *given[:1])
    elif name == "require" and parent_type(node) == "variable_declarator":
        target = field(node.parent, "name")
        for one in (target.named_children or [target]) if target else []:
            if one.type != "comment":
                yield at("import", one, text_of(field(one, "value") or one))


def _takes_a_function(given: list[Node]) -> bool:
    """Tells a promise's `catch(handler)` from a schema's `catch("default")`."""
    callables = (*_FUNCTIONS, "identifier", "member_expression", "call_expression")
    return bool(given) and given[0].type in callables


def _options(given: list[Node]) -> list[Node]:
    return [option for one in given if one.type == "object" for option in one.named_children]


def _says_skip(option: Node) -> bool:
    switch = text_of(field(option, "key")) in ("skip", "todo", "only", "ignore")
    return switch and text_of(field(option, "value")) != "false"


def _lookup(node: Node) -> Iterator[Construct]:
    if is_called(node):
        return
    name, holder = dotted(node), dotted(field(node, "object"))
    if _HOLDS_SETTINGS.fullmatch(holder) and not is_written_to(node):
        yield from setting(node, holder, member(node) or field(node, "index"))
    elif re.fullmatch(_ENVIRONMENT, name) and (target := field(node.parent, "name")):
        for one in target.named_children:  # `const { HOST, PORT } = process.env`
            if one.type != "comment":
                yield from setting(one, name, one)
    elif parent_type(node) == "expression_statement" and _ASSERTION.fullmatch(name):
        yield at("assertion", node)  # Chai's `expect(a).to.be.true`.


def _as(node: Node) -> Iterator[Construct]:
    keyword = next((one for one in node.children if one.type == "as"), None)
    if keyword and node.children[-1].type != "const":
        yield at("cast", keyword)


def _annotation(node: Node) -> Iterator[Construct]:
    if node.named_child_count == 1 and text_of(node.named_children[0]) == "any":
        yield at("cast", node)


_NO_KEYWORD = r"(?!(?:if|for|while|switch|catch|return|function|await|with|super|new)\b)"
_PREFIXES = (
    r"(?:(?:export|default|declare|abstract|public|private|protected|static|override|async|get|set)\s+)*"
)
# The keyword, an arrow function's variable, or nothing before a method whose line ends in `) {`.
_BEFORE_A_FUNCTION = (
    r"function\b\s*\*?\s*|(?:const|let)\s+(?=.*=>\s*\{$)|(?=.*\)\s*(?::[^=;]*)?\{$)(?!.*\bfunction\b)"
)
_PARAMETERS = r"\s*(?:[(<]|=\s*(?:async\s*)?\()"

JAVASCRIPT = Language(
    grammar=tree_sitter.Language(tree_sitter_javascript.language()),
    readers={
        "function_declaration": _function,
        "generator_function_declaration": _function,
        "method_definition": _function,
        "class_declaration": _class,
        "abstract_class_declaration": _class,
        "interface_declaration": _class,
        **dict.fromkeys([*_FUNCTIONS, "class"], _expression),
        **dict.fromkeys(
            ["for_statement", "for_in_statement", "while_statement", "do_statement"], as_kind("loop")
        ),
        "import_clause": _import,
        "comment": lambda node: comment(node, r"^\W*@ts-(?:ignore|expect-error|nocheck)"),
        "catch_clause": as_kind("handler"),
        "debugger_statement": as_kind("debug"),
        "call_expression": _call,
        "member_expression": _lookup,
        "subscript_expression": _lookup,
        "as_expression": _as,
        "type_assertion": as_kind("cast"),
        "non_null_expression": lambda node: [at("cast", node.children[-1])],
        "type_annotation": _annotation,
    },
    prose=frozenset({"comment", "template_string"}),
    openers={
        "class": _PREFIXES + r"(?:class|interface)\s+(?P<name>\w+)",
        "skip": r"(?:it|test|describe)\.(?:skip|only|todo)\b|x(?:it|test|describe)\(",
        "test": r"x?(?:it|test)(?:\.(?:only|skip|serial|concurrent))?\((?P<name>['\"`][^,]*)",
        "handler": r"(?:\}\s*)?catch\s*[({]|(?:[})]*)\.catch\(",
        "function": rf"{_PREFIXES}(?:{_BEFORE_A_FUNCTION}){_NO_KEYWORD}[*#]?(?P<name>[\w$]+){_PARAMETERS}",
        "loop": r"(?:for(?:\s+await)?|while)\s*\(|do\s*\{",
        "assertion": r"(?:await\s+)?(?:expect|assert(?:\.\w+)?)\(",
    },
)
TYPESCRIPT = replace(JAVASCRIPT, grammar=tree_sitter.Language(tree_sitter_typescript.language_typescript()))
TSX = replace(JAVASCRIPT, grammar=tree_sitter.Language(tree_sitter_typescript.language_tsx()))
