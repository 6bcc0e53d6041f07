"""JavaScript's syntax. TypeScript's grammar names most nodes alike, so these readers serve it too."""

import re
from collections.abc import Iterator

from ..constructs import Construct
from ..language import Language, Reader, Shape
from ..nodes import (
    SETTINGS_OBJECT,
    Node,
    arguments,
    at,
    declared,
    dotted,
    field,
    is_called,
    is_written_to,
    member,
    parent_of,
    setting,
    text_of,
    type_of,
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
_DEBUG = r"console\.(?:log|debug|info|dir|table|trace|count|time\w*)"
_ENVIRONMENT = r"(?:process|import\.meta|Bun)\.env"
_MAY_MATTER = re.compile(r"env|config|settings|cfg|expect|assert|should|^t\.", re.IGNORECASE)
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


def _function(node: Node) -> Iterator[Construct]:
    name = field(node, "name")
    # In a fragment, `if (a) {` can be parsed as a method.
    if text_of(name) not in ("if", "else", "for", "while", "switch"):
        yield from declared("function", node, name, chosen=text_of(name) != "constructor")


def _expression(node: Node) -> Iterator[Construct]:
    """A function or class that is assigned to a name. A callback is part of the code that passes it."""
    holder = node.parent()
    if holder and holder.kind() == "arguments" and _wraps_a_function(holder.parent(), node):
        holder = parent_of(holder.parent())
    while holder and holder.kind() in ("parenthesized_expression", "as_expression", "satisfies_expression"):
        holder = holder.parent()
    target = field(holder, _BINDINGS[holder.kind()]) if holder and holder.kind() in _BINDINGS else None
    if holder and (target or holder.kind() == "export_statement"):
        name = member(target) or target
        chosen = holder.kind() != "pair" and text_of(name) != "exports"
        yield from declared("class" if node.kind() == "class" else "function", holder, name, chosen=chosen)
    elif node.kind() != "class" and (name := field(node, "name")):
        yield from declared("function", node, name)


def _wraps_a_function(call: Node | None, function: Node) -> bool:
    """True for a wrapper such as `memo(() => {...})`. False for `items.map(...)` or `new Promise(...)`."""
    body = field(function, "body")
    wrapper = re.fullmatch(r"(?!set[A-Z])(?:React\.)?\w+", dotted(field(call, "function")))
    return bool(wrapper and body and body.kind() == "statement_block")


def _import(node: Node) -> Iterator[Construct]:
    for child in node.named_children():
        imported = child.named_children() if child.kind() == "named_imports" else [child]
        for name in imported:
            if name.kind() != "comment":
                words = re.findall(r"[\w$]+", text_of(name))
                yield at("import", name, *words[-1:])  # In `a as b`, the code uses the last word.


def _call(node: Node) -> Iterator[Construct]:
    function = field(node, "function")
    name = dotted(function)
    call_arguments = arguments(node)
    is_test = _TEST.fullmatch(name)
    if is_test or _SUITE.fullmatch(name):
        if _SWITCHED_OFF.search(name):
            yield at("skip", node)
        yield from (at("skip", option) for option in _options(call_arguments) if _says_skip(option))
        if is_test and not is_called(node) and _declares_a_test(call_arguments):
            yield at("test", node, text_of(call_arguments[0])[:80])
    elif re.fullmatch(r"(?:this|t|ctx)\.(?:skip|todo)", name):
        yield at("skip", node)
    elif (
        name.endswith((".catch", ".forEach"))
        and _takes_a_function(call_arguments)
        and (word := member(function))
    ):
        step = at("handler" if name.endswith(".catch") else "loop", node, pointing=word)
        yield step._replace(first=step.line)
    elif (
        name.endswith(".then")
        and _takes_a_function(call_arguments[1:])
        and text_of(call_arguments[1]) != "undefined"
    ):
        yield at("handler", call_arguments[1])
    elif _ASSERTION.fullmatch(name):
        yield at("assertion", node)
    elif _READS_SETTING.fullmatch(name):
        yield from setting(node, name, *call_arguments[:1])
    elif name == "require" and type_of(node.parent()) == "variable_declarator":
        target = field(node.parent(), "name")
        if target is None:
            return
        # `const { a, b } = require(...)` has a child for each name, and `const a = require(...)` has none.
        for child in target.named_children() or [target]:
            if child.kind() != "comment":
                yield at("import", child, text_of(field(child, "value") or child))


def _declares_a_test(call_arguments: list[Node]) -> bool:
    """True if the arguments are a title and something more, or if one of them is a function."""
    has_title = len(call_arguments) > 1 and call_arguments[0].kind() in ("string", "template_string")
    return has_title or any(argument.kind() in _FUNCTIONS for argument in call_arguments)


def _takes_a_function(call_arguments: list[Node]) -> bool:
    """Tells a promise's `catch(handler)` from a schema's `catch("default")`."""
    callables = (*_FUNCTIONS, "identifier", "member_expression", "call_expression")
    return bool(call_arguments) and call_arguments[0].kind() in callables


def _options(call_arguments: list[Node]) -> list[Node]:
    """The entries of any object among the arguments, as in `test("name", { skip: true }, ...)`."""
    options = []
    for argument in call_arguments:
        if argument.kind() == "object":
            options += argument.named_children()
    return options


def _says_skip(option: Node) -> bool:
    switch = text_of(field(option, "key")) in ("skip", "todo", "only", "ignore")
    return switch and text_of(field(option, "value")) != "false"


def _lookup(node: Node) -> Iterator[Construct]:
    # This is the commonest node of all, so the cheapest test comes first.
    if not _MAY_MATTER.search(node.text()) or is_called(node):
        return
    name = dotted(node)
    holder = dotted(field(node, "object"))
    if _HOLDS_SETTINGS.fullmatch(holder) and not is_written_to(node):
        yield from setting(node, holder, member(node) or field(node, "index"))
    elif re.fullmatch(_ENVIRONMENT, name) and (target := field(node.parent(), "name")):
        for child in target.named_children():  # `const { HOST, PORT } = process.env`
            if child.kind() != "comment":
                yield from setting(child, name, child)
    elif type_of(node.parent()) == "expression_statement" and _ASSERTION.fullmatch(name):
        yield at("assertion", node)  # Chai's `expect(a).to.be.true`.


_NO_KEYWORD = r"(?!(?:if|for|while|switch|catch|return|function|await|with|super|new)\b)"
_PREFIXES = (
    r"(?:(?:export|default|declare|abstract|public|private|protected|static|override|async|get|set)\s+)*"
)
# The keyword, an arrow function's variable, or nothing before a method whose line ends in `) {`.
_BEFORE_A_FUNCTION = (
    r"function\b\s*\*?\s*|(?:const|let)\s+(?=.*=>\s*\{$)|(?=.*\)\s*(?::[^=;]*)?\{$)(?!.*\bfunction\b)"
)
_PARAMETERS = r"\s*(?:[(<]|=\s*(?:async\s*)?\()"

LANGUAGE = Language(
    grammar="javascript",
    shapes=[
        Shape("class", "class_declaration", name="name"),
        Shape("loop", "for_statement for_in_statement while_statement do_statement"),
        Shape("handler", "catch_clause"),
        Shape("debug", "debugger_statement"),
        Shape("debug", "call_expression", calls=_DEBUG),
        Reader("call_expression", _call),
        Reader(
            "function_declaration generator_function_declaration method_definition", _function, "function"
        ),
        Reader(" ".join([*_FUNCTIONS, "class"]), _expression, "function"),
        Reader("import_clause", _import),
        Reader("member_expression subscript_expression", _lookup),
    ],
    silencer=r"^\W*@ts-(?:ignore|expect-error|nocheck)",
    strings="template_string",
    containers="export_statement class_declaration class_body",
    contexts=["…", "try {} …", "class A { … }"],
    free_punctuation=True,
    first_lines={
        "class": _PREFIXES + r"(?:class|interface)\s+(?P<name>\w+)",
        "skip": r"(?:it|test|describe)\.(?:skip|only|todo)\b|x(?:it|test|describe)\(",
        "test": r"x?(?:it|test)(?:\.(?:only|skip|serial|concurrent))?\((?P<name>['\"`][^,]*)",
        "handler": r"(?:\}\s*)?catch\s*[({]|(?:[})]*)\.catch\(",
        "function": rf"{_PREFIXES}(?:{_BEFORE_A_FUNCTION}){_NO_KEYWORD}[*#]?(?P<name>[\w$]+){_PARAMETERS}",
        "loop": r"(?:for(?:\s+await)?|while)\s*\(|do\s*\{",
        "assertion": r"(?:await\s+)?(?:expect|assert(?:\.\w+)?)\(",
    },
)
