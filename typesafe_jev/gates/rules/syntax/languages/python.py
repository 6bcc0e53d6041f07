"""Python's syntax."""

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
    first_named,
    is_called,
    is_written_to,
    member,
    parent_of,
    setting,
    text_of,
    type_of,
)

_TEST = r"test(?![a-z])\w*"
_TYPING_PROTOCOL = re.compile(r"[(,]\s*(?:typing\.|t\.)?Protocol\b")
_SKIP = re.compile(
    r"(?:pytest\.)?mark\.(?:skip|skipif|xfail)|pytest\.(?:skip|xfail)|self\.skipTest"
    r"|unittest\.(?:skip(?:If|Unless)?|expectedFailure|SkipTest)"
)
_IMPORTED_SKIP = re.compile(r"skip(?:If|Unless|if)?|xfail|expectedFailure")
_ASSERTION = r"(?:.*\.)?assert(?:_\w+|[A-Z]\w*)|(?:pytest\.)?(?:raises|warns)|(?:self|pytest)\.fail"
_DEBUG = r"p?print|pprint\.pp(?:rint)?|breakpoint|ic|.*\.(?:set_trace|debug)"
_READS_SETTING = (
    rf"(?:os\.)?(?:getenv|environ\.(?:get|pop))|{SETTINGS_OBJECT}\.get(?:int|float|boolean|option|ini)?"
    r"|.*\.(?:add_argument|add_?option)|click\.option"
)
_MAY_MATTER = re.compile(r"skip|xfail|expectedfailure|config|settings|cfg", re.IGNORECASE)
_HOLDS_SETTINGS = re.compile(rf"(?:os\.)?environ|{SETTINGS_OBJECT}")


def _with_decorators(node: Node) -> Node:
    parent = node.parent()
    return parent if parent and parent.kind() == "decorated_definition" else node


def _class(node: Node) -> Iterator[Construct]:
    name = field(node, "name")
    bases = text_of(field(node, "superclasses"))
    if name and re.search(r"\b(?:TypedDict|NamedTuple|\w*Enum)\b", bases):  # These can only hold data.
        yield at("name", name)
    elif not re.match(r"Test(?![a-z])", text_of(name)) and "TestCase" not in bases:
        yield from declared("class", _with_decorators(node), name)


def _function(node: Node) -> Iterator[Construct]:
    name = field(node, "name")
    whole = _with_decorators(node)
    decorators = set()
    for child in whole.named_children():
        if child.kind() == "decorator":  # `@pytest.fixture(scope="module")` is listed as "fixture".
            full_name = dotted(first_named(child)).removesuffix("()")
            decorators.add(full_name.rpartition(".")[2])
    bases = text_of(field(parent_of(whole.parent()), "superclasses"))
    if re.fullmatch(_TEST, text_of(name)) and "fixture" not in decorators:
        yield at("test", whole, text_of(name), pointing=name)
    elif decorators & {"overload", "abstractmethod"} or _TYPING_PROTOCOL.search(bases):
        return  # A signature, which is meant to do nothing.
    else:
        is_special = re.fullmatch(r"__\w+__|setUp\w*|tearDown\w*|main", text_of(name))
        is_dictated = is_special or "override" in decorators
        yield from declared("function", whole, name, chosen=not is_dictated)


def _import(node: Node) -> Iterator[Construct]:
    for child in node.field_children("name"):
        alias = text_of(field(child, "alias"))
        name = text_of(field(child, "name") or child)
        if alias != name:  # `import a as a` exports it.
            yield at("import", child, alias or name.partition(".")[0])


def _docstring(node: Node) -> Iterator[Construct]:
    """In a fragment an argument can look like a statement, so outside a block the quotes must be triple."""
    string = node.child(0)
    if string and string.kind() == "string" and node.child(1) is None:
        opening = text_of(string.child(0))
        if opening.endswith(('"""', "'''")) or type_of(node.parent()) == "block":
            yield at("comment", node)


def _cast(call: Node) -> Iterator[Construct]:
    if len(arguments(call)) == 2:
        yield at("cast", call)


def _suppress(call: Node) -> Iterator[Construct]:
    """`with suppress(...)` is a handler that spans the whole statement."""
    statement = call
    while statement.kind() in ("call", "with_item", "with_clause") and (parent := statement.parent()):
        statement = parent
    yield at("handler", statement if statement.kind() == "with_statement" else call, pointing=call)


def _call_for_a_setting(call: Node) -> Iterator[Construct]:
    keys = [argument for argument in arguments(call)[:2] if argument.kind() == "string"]
    yield from setting(call, dotted(call.field("function")), *keys)


def _decorator(node: Node) -> Iterator[Construct]:
    if _IMPORTED_SKIP.fullmatch(dotted(first_named(node)).removesuffix("()")):
        yield at("skip", node)


def _attribute(node: Node) -> Iterator[Construct]:
    # This is the commonest node of all, so the cheapest test comes first.
    if not _MAY_MATTER.search(node.text()) or is_called(node):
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
    if dotted(first_named(node)) in ("Any", "typing.Any", "t.Any") and (parent := node.parent()):
        subject = type_of(first_named(parent))
        if parent.kind() != "type_parameter" and not subject.endswith("splat_pattern"):
            yield at("cast", node)


LANGUAGE = Language(
    grammar="python",
    shapes=[
        Shape("handler", "except_clause"),
        Shape("loop", "for_statement while_statement"),
        Shape("assertion", "assert_statement"),
        Shape("skip", "call", calls=f"{_SKIP.pattern}|SkipTest"),
        Shape("assertion", "call", calls=_ASSERTION),
        Shape("debug", "call", calls=_DEBUG),
        Reader("call", _cast, calls=r"(?:typing\.|t\.)?cast"),
        Reader("call", _suppress, calls=r"(?:contextlib\.)?suppress"),
        Reader("call", _call_for_a_setting, calls=_READS_SETTING),
        Reader("class_definition", _class),
        Reader("function_definition", _function, "function"),
        Reader("import_statement import_from_statement", _import),
        Reader("expression_statement", _docstring),
        Reader("decorator", _decorator),
        Reader("attribute", _attribute),
        Reader("subscript", _subscript),
        Reader("type", _annotation),
    ],
    silencer=r"#\s*(?:type|pyright|ty):\s*ignore",
    strings="string",
    annotations="decorator",
    containers="class_definition decorated_definition block",
    contexts=["…", "try:\n    pass\n…", "…\ndef a(): pass"],
    free_punctuation=True,
    first_lines={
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
