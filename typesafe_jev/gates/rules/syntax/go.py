"""Go's syntax."""

import re
from collections.abc import Iterator

import tree_sitter
import tree_sitter_go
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
    setting,
    text_of,
    walk,
)

_TEST = r"(?:Test(?!Main\b)|Fuzz)(?![a-z])\w*"
_TESTER = r"(?:t|tb|tt|b|f|\w+\.T\(\))"
_FAILS = re.compile(rf"{_TESTER}\.(?:Errorf?|Fatalf?|Fail(?:Now)?)")
_ASSERTS = re.compile(r"(?:assert|require|(?:s|suite)\.(?:Require|Assert)\(\))\.\w+|(?:g\.)?Expect\(\)\..*")
_DEBUG = re.compile(r"(?:fmt|log)\.Print(?:f|ln)?|print(?:ln)?|spew\.Dump")
_READS_SETTING = re.compile(
    r"os\.(?:Getenv|LookupEnv)|viper\.Get\w*|(?:p?flag|flags|\w+\.(?:Persistent)?Flags\(\))"
    r"\.(?:(?:Bool|String|U?[iI]nt|Float|Duration|Text)\w*|Var|Func)"
)
_ERROR_CHECK = re.compile(r"\w*[eE]rr(?:or)?\d*\s*!=\s*nil\b|errors\.(?:Is|As)\(")


def _function(node: Node) -> Iterator[Construct]:
    name = field(node, "name")
    if re.fullmatch(_TEST, text_of(name)):
        yield at("test", node, text_of(name))
    elif field(node, "body"):  # Otherwise it is written in assembly.
        given = text_of(name) in ("main", "init", "String", "Error", "TestMain")
        yield from declared("function", node, name, chosen=not given)


def _literal(node: Node) -> Iterator[Construct]:
    holder = node.parent.parent if node.parent and node.parent.type == "expression_list" else None
    if holder and (name := field(holder, "left") or field(holder, "name")):
        yield from declared("function", holder, name)


def _type(node: Node) -> Iterator[Construct]:
    name, body = field(node, "name"), field(node, "type")
    if name and body and body.type in ("struct_type", "interface_type"):
        # An implementation never names its interface, so it is looked for by the methods.
        methods = [text_of(field(one, "name")) for one in body.named_children if one.type == "method_elem"]
        yield at("class", node, text_of(name), *methods[:2])
        yield at("name", name)


def _import(node: Node) -> Iterator[Construct]:
    if text_of(field(node, "name")) not in ("_", "."):
        path = re.sub(r"[/.]v\d+$", "", text_of(field(node, "path")).strip('"`'))
        yield at("import", node, text_of(field(node, "name")) or re.split(r"\W", path)[-1])


def _if(node: Node) -> Iterator[Construct]:
    condition, body = field(node, "condition"), field(node, "consequence")
    if condition is None or body is None:
        return
    branch = at("handler", node)._replace(last=body.end_point[0])
    statements = [one for child in body.named_children for one in (child, *child.named_children)]
    calls = [dotted(one.named_children[0]) for one in statements if one.type == "expression_statement"]
    if any(_FAILS.fullmatch(call.removesuffix("()")) for call in calls):
        yield branch._replace(kind="assertion")  # The condition is what the test checks.
    elif any(_ERROR_CHECK.match(text_of(one)) for one in walk(condition) if one.type.endswith("expression")):
        yield branch


def _assignment(node: Node) -> Iterator[Construct]:
    """An error comes last among a call's results, so a last `_` may be throwing one away."""
    left, right = field(node, "left"), field(node, "right")
    if not (left and right and left.named_children and right.named_children):
        return
    if text_of(left.named_children[-1]) == "_" and right.named_children[-1].type == "call_expression":
        yield at("handler", node)


def _call(node: Node) -> Iterator[Construct]:
    name, given = dotted(field(node, "function")), arguments(node)
    if re.fullmatch(r"(?:t|tt|s|suite|\w+\.T\(\))\.Run", name) and len(given) == 2:
        yield at("test", node, text_of(given[0])[:80])
    elif re.fullmatch(rf"{_TESTER}\.Skip(?:f|Now)?", name):
        yield at("skip", node)
    elif _ASSERTS.fullmatch(name) or _FAILS.fullmatch(name):
        yield at("assertion", node)
    elif name == "recover":
        function = node
        while function.parent and not function.type.startswith(("func", "method")):
            function = function.parent
        yield at("handler", function if function.parent else node, pointing=node)
    elif name == "unsafe.Pointer":
        yield at("cast", node)
    elif _DEBUG.fullmatch(name):
        yield at("debug", node)
    elif _READS_SETTING.fullmatch(name):
        yield from setting(node, name, *given[:1])


def _selector(node: Node) -> Iterator[Construct]:
    is_setting = re.fullmatch(SETTINGS_OBJECT, dotted(field(node, "operand")))
    if is_setting and not is_called(node) and not is_written_to(node):
        yield from setting(node, dotted(node), member(node))


def _type_assertion(node: Node) -> Iterator[Construct]:
    """`value, ok := x.(T)` checks the type, and overrides nothing."""
    left = None
    if node.parent and node.parent.type == "expression_list":
        left = field(node.parent.parent, "left")
    if not (left and left.named_child_count == 2 and text_of(left.named_children[1]) != "_"):
        yield at("cast", field(node, "type") or node)


GO = Language(
    grammar=tree_sitter.Language(tree_sitter_go.language()),
    readers={
        "function_declaration": _function,
        "method_declaration": _function,
        "func_literal": _literal,
        "type_spec": _type,
        "import_spec": _import,
        "comment": comment,
        "if_statement": _if,
        "assignment_statement": _assignment,
        "short_var_declaration": _assignment,
        "for_statement": as_kind("loop"),
        "call_expression": _call,
        "selector_expression": _selector,
        "type_assertion_expression": _type_assertion,
    },
    prose=frozenset({"comment", "raw_string_literal"}),
    openers={
        "class": r"type\s+(?P<name>\w+)(?:\[.*\])?\s+(?:struct|interface)\b",
        "test": rf"(?:func\s+(?:\([^)]*\)\s*)?|t\.Run\()(?P<name>{_TEST}|\"[^\"]*\")",
        "function": r"func\s+(?:\([^)]*\)\s*)?(?P<name>\w+)[(\[]",
        "handler": r"(?:\}\s*else\s+)?if\b.*\b(?:err\s*!=\s*nil|errors\.(?:Is|As)\()",
        "loop": r"for\b.*\{$",
        "import": r'(?!return\b)(?:\w+\s+)?"(?:[\w.-]+/)*(?P<name>[\w.-]+)"$',
    },
)
