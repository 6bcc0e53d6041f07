"""Go's syntax."""

import re
from collections.abc import Iterator

from ..constructs import Construct
from ..language import Language, Reader, Shape, of_types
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

_TEST = r"(?:Test(?!Main\b)|Fuzz)(?![a-z])\w*"
_TESTER = r"(?:t|tb|tt|b|f|\w+\.T\(\))"
_FAILS = re.compile(rf"{_TESTER}\.(?:Errorf?|Fatalf?|Fail(?:Now)?)")
_ASSERTS = r"(?:assert|require|(?:s|suite)\.(?:Require|Assert)\(\))\.\w+|(?:g\.)?Expect\(\)\..*"
_DEBUG = r"(?:fmt|log)\.Print(?:f|ln)?|print(?:ln)?|spew\.Dump"
_READS_SETTING = re.compile(
    r"os\.(?:Getenv|LookupEnv)|viper\.Get\w*|(?:p?flag|flags|\w+\.(?:Persistent)?Flags\(\))"
    r"\.(?:(?:Bool|String|U?[iI]nt|Float|Duration|Text)\w*|Var|Func)"
)
_ERROR_CHECK = re.compile(r"\w*[eE]rr(?:or)?\d*\s*!=\s*nil\b|errors\.(?:Is|As)\(")
_COMPARISON_OR_CALL = of_types(["binary_expression", "call_expression"])


def _function(node: Node) -> Iterator[Construct]:
    name = field(node, "name")
    if re.fullmatch(_TEST, text_of(name)):
        yield at("test", node, text_of(name))
    elif field(node, "body"):  # Otherwise it is written in assembly.
        is_dictated = text_of(name) in ("main", "init", "String", "Error", "TestMain")
        yield from declared("function", node, name, chosen=not is_dictated)


def _literal(node: Node) -> Iterator[Construct]:
    holder = parent_of(node.parent()) if type_of(node.parent()) == "expression_list" else None
    if holder and (name := field(holder, "left") or field(holder, "name")):
        yield from declared("function", holder, name)


def _type(node: Node) -> Iterator[Construct]:
    name = field(node, "name")
    body = field(node, "type")
    if name and body and body.kind() in ("struct_type", "interface_type"):
        # An implementation never names its interface, so it is looked for by the methods.
        methods = [
            text_of(field(child, "name")) for child in body.named_children() if child.kind() == "method_elem"
        ]
        yield at("class", node, text_of(name), *methods[:2])
        yield at("name", name)


def _import(node: Node) -> Iterator[Construct]:
    if text_of(field(node, "name")) not in ("_", "."):
        path = re.sub(r"[/.]v\d+$", "", text_of(field(node, "path")).strip('"`'))
        yield at("import", node, text_of(field(node, "name")) or re.split(r"\W", path)[-1])


def _if(node: Node) -> Iterator[Construct]:
    condition = field(node, "condition")
    body = field(node, "consequence")
    if condition is None or body is None:
        return
    branch = at("handler", node)._replace(last=body.range().end.line)
    # The statements may be the body's children, or be inside a list that is its child.
    statements = []
    for child in body.named_children():
        statements += [child, *child.named_children()]
    calls = [
        dotted(child.named_children()[0]) for child in statements if child.kind() == "expression_statement"
    ]
    if any(_FAILS.fullmatch(call.removesuffix("()")) for call in calls):
        yield branch._replace(kind="assertion")  # The condition is what the test checks.
    elif any(_ERROR_CHECK.match(part.text()) for part in condition.find_all(**_COMPARISON_OR_CALL)):
        yield branch


def _assignment(node: Node) -> Iterator[Construct]:
    """An error comes last among a call's results, so a last `_` may be throwing one away."""
    left = field(node, "left")
    right = field(node, "right")
    if not (left and right and left.named_children() and right.named_children()):
        return
    if text_of(left.named_children()[-1]) == "_" and right.named_children()[-1].kind() == "call_expression":
        yield at("handler", node)


def _call(node: Node) -> Iterator[Construct]:
    name = dotted(field(node, "function"))
    call_arguments = arguments(node)
    if re.fullmatch(r"(?:t|tt|s|suite|\w+\.T\(\))\.Run", name) and len(call_arguments) == 2:
        yield at("test", node, text_of(call_arguments[0])[:80])
    elif name == "recover":
        function = node
        while not function.kind().startswith(("func", "method")) and (parent := function.parent()):
            function = parent
        yield at("handler", function if function.parent() else node, pointing=node)
    elif _READS_SETTING.fullmatch(name):
        yield from setting(node, name, *call_arguments[:1])


def _selector(node: Node) -> Iterator[Construct]:
    is_setting = re.fullmatch(SETTINGS_OBJECT, dotted(field(node, "operand")))
    if is_setting and not is_called(node) and not is_written_to(node):
        yield from setting(node, dotted(node), member(node))


def _type_assertion(node: Node) -> Iterator[Construct]:
    """`value, ok := x.(T)` checks the type, and overrides nothing."""
    left = None
    if type_of(node.parent()) == "expression_list":
        left = field(parent_of(node.parent()), "left")
    if not (left and len(left.named_children()) == 2 and text_of(left.named_children()[1]) != "_"):
        yield at("cast", field(node, "type") or node)


LANGUAGE = Language(
    grammar="go",
    shapes=[
        Shape("loop", "for_statement"),
        Shape("skip", "call_expression", calls=rf"{_TESTER}\.Skip(?:f|Now)?"),
        Shape("assertion", "call_expression", calls=f"{_ASSERTS}|{_FAILS.pattern}"),
        Shape("cast", "call_expression", calls=r"unsafe\.Pointer"),
        Shape("debug", "call_expression", calls=_DEBUG),
        Reader("call_expression", _call),
        Reader("function_declaration method_declaration", _function, "function"),
        Reader("func_literal", _literal, "function"),
        Reader("type_spec", _type),
        Reader("import_spec", _import),
        Reader("if_statement", _if),
        Reader("assignment_statement short_var_declaration", _assignment),
        Reader("selector_expression", _selector),
        Reader("type_assertion_expression", _type_assertion),
    ],
    strings="raw_string_literal",
    # Outside a function, `fmt.Println($A)` would be read as a conversion to a type.
    contexts=["func a() {\n…\n}\n", "…\n"],
    free_punctuation=True,
    first_lines={
        "class": r"type\s+(?P<name>\w+)(?:\[.*\])?\s+(?:struct|interface)\b",
        "test": rf"(?:func\s+(?:\([^)]*\)\s*)?|t\.Run\()(?P<name>{_TEST}|\"[^\"]*\")",
        "function": r"func\s+(?:\([^)]*\)\s*)?(?P<name>\w+)[(\[]",
        "handler": r"(?:\}\s*else\s+)?if\b.*\b(?:err\s*!=\s*nil|errors\.(?:Is|As)\()",
        "loop": r"for\b.*\{$",
        "import": r'(?!return\b)(?:\w+\s+)?"(?:[\w.-]+/)*(?P<name>[\w.-]+)"$',
    },
)
