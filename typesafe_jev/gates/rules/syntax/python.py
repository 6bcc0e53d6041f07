"""Python's syntax."""

import re
from collections.abc import Iterator

import tree_sitter
import tree_sitter_python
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

_TEST = r"test(?![a-z])\w*"
_TYPING_PROTOCOL = re.compile(r"[(,]\s*(?:typing\.|t\.)?Protocol\b")
_SKIP = re.compile(
    r"(?:pytest\.)?mark\.(?:skip|skipif|xfail)|pytest\.(?:skip|xfail)|self\.skipTest"
    r"|unittest\.(?:skip(?:If|Unless)?|expectedFailure|SkipTest)"
)
_IMPORTED_SKIP = re.compile(r"skip(?:If|Unless|if)?|xfail|expectedFailure")
_ASSERTION = re.compile(
    r"(?:.*\.)?assert(?:_\w+|[A-Z]\w*)|(?:pytest\.)?(?:raises|warns)|(?:self|pytest)\.fail"
)
_DEBUG = re.compile(r"p?print|pprint\.pp(?:rint)?|breakpoint|ic|.*\.(?:set_trace|debug)")
_READS_SETTING = re.compile(
    rf"(?:os\.)?(?:getenv|environ\.(?:get|pop))|{SETTINGS_OBJECT}\.get(?:int|float|boolean|option|ini)?"
    r"|.*\.(?:add_argument|add_?option)|click\.option"
)
_HOLDS_SETTINGS = re.compile(rf"(?:os\.)?environ|{SETTINGS_OBJECT}")


def _with_decorators(node: Node) -> Node:
    return node.parent if node.parent and node.parent.type == "decorated_definition" else node


def _class(node: Node) -> Iterator[Construct]:
    name, bases = field(node, "name"), text_of(field(node, "superclasses"))
    if name and re.search(r"\b(?:TypedDict|NamedTuple|\w*Enum)\b", bases):  # These can only hold data.
        yield at("name", name)
    elif not re.match(r"Test(?![a-z])", text_of(name)) and "TestCase" not in bases:
        yield from declared("class", _with_decorators(node), name)


def _function(node: Node) -> Iterator[Construct]:
    name, whole = field(node, "name"), _with_decorators(node)
    decorators = {
        dotted(one.named_child(0)).removesuffix("()").rpartition(".")[2]
        for one in whole.named_children
        if one.type == "decorator"
    }
    bases = text_of(field(whole.parent.parent if whole.parent else None, "superclasses"))
    if re.fullmatch(_TEST, text_of(name)) and "fixture" not in decorators:
        yield at("test", whole, text_of(name), pointing=name)
    elif decorators & {"overload", "abstractmethod"} or _TYPING_PROTOCOL.search(bases):
        return  # A signature, which is meant to do nothing.
    else:
        given = re.fullmatch(r"__\w+__|setUp\w*|tearDown\w*|main", text_of(name)) or "override" in decorators
        yield from declared("function", whole, name, chosen=not given)


def _import(node: Node) -> Iterator[Construct]:
    for one in node.children_by_field_name("name"):
        alias, name = text_of(field(one, "alias")), text_of(field(one, "name") or one)
        if alias != name:  # `import a as a` exports it.
            yield at("import", one, alias or name.partition(".")[0])


def _docstring(node: Node) -> Iterator[Construct]:
    """In a fragment an argument can look like a statement, so outside a block the quotes must be triple."""
    if node.child_count == 1 and node.children[0].type == "string":
        opening = text_of(node.children[0].child(0))
        if opening.endswith(('"""', "'''")) or parent_type(node) == "block":
            yield at("comment", node)


def _call(node: Node) -> Iterator[Construct]:
    name, given = dotted(field(node, "function")), arguments(node)
    if name in ("cast", "typing.cast", "t.cast") and len(given) == 2:
        yield at("cast", node)
    elif name in ("suppress", "contextlib.suppress"):
        statement = node
        while statement.parent and statement.type in ("call", "with_item", "with_clause"):
            statement = statement.parent
        yield at("handler", statement if statement.type == "with_statement" else node, pointing=node)
    elif _SKIP.fullmatch(name) or name == "SkipTest":
        yield at("skip", node)
    elif _ASSERTION.fullmatch(name):
        yield at("assertion", node)
    elif _DEBUG.fullmatch(name):
        yield at("debug", node)
    elif _READS_SETTING.fullmatch(name):
        yield from setting(node, name, *(one for one in given[:2] if one.type == "string"))


def _decorator(node: Node) -> Iterator[Construct]:
    if _IMPORTED_SKIP.fullmatch(dotted(node.named_child(0)).removesuffix("()")):
        yield at("skip", node)


def _attribute(node: Node) -> Iterator[Construct]:
    if is_called(node):
        return
    if _SKIP.fullmatch(dotted(node)):
        yield at("skip", node)
    elif re.fullmatch(SETTINGS_OBJECT, dotted(field(node, "object"))) and not is_written_to(node):
        yield from setting(node, dotted(node), member(node))


def _subscript(node: Node) -> Iterator[Construct]:
    holder = dotted(field(node, "value"))
    if _HOLDS_SETTINGS.fullmatch(holder) and not is_written_to(node):
        yield from setting(node, holder, field(node, "subscript"))


def _annotation(node: Node) -> Iterator[Construct]:
    """`Any` on its own. For *args and **kwargs there is usually nothing better to write."""
    if dotted(node.named_child(0)) in ("Any", "typing.Any", "t.Any") and node.parent:
        subject = node.parent.named_children[0].type
        if node.parent.type != "type_parameter" and not subject.endswith("splat_pattern"):
            yield at("cast", node)


PYTHON = Language(
    grammar=tree_sitter.Language(tree_sitter_python.language()),
    readers={
        "class_definition": _class,
        "function_definition": _function,
        "import_statement": _import,
        "import_from_statement": _import,
        "comment": lambda node: comment(node, r"#\s*(?:type|pyright|ty):\s*ignore"),
        "expression_statement": _docstring,
        "except_clause": as_kind("handler"),
        "for_statement": as_kind("loop"),
        "while_statement": as_kind("loop"),
        "assert_statement": as_kind("assertion"),
        "call": _call,
        "decorator": _decorator,
        "attribute": _attribute,
        "subscript": _subscript,
        "type": _annotation,
    },
    prose=frozenset({"string"}),
    openers={
        "class": r"class\s+(?P<name>\w+)\s*[(:\[]",
        "test": rf"(?:async\s+)?def\s+(?P<name>{_TEST})\s*\(",
        "function": r"(?:async\s+)?def\s+(?P<name>\w+)\s*[(\[]",
        "handler": r"except\b.*[:(]",
        "loop": r"(?:(?:async\s+)?for\s.*\sin\s|while\b).*:\s*(?:#.*)?$",
        "assertion": r"assert\b|(?:\w+\.)*assert\w+\(|with\s+pytest\.raises\(",
        "skip": r"@(?:pytest\.mark|unittest)\.(?:skip|xfail)",
    },
    indented=True,
)
