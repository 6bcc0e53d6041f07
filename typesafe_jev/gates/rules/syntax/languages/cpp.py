"""C++'s syntax, which adds to C's."""

from collections.abc import Iterator
from dataclasses import replace

from ..constructs import Construct
from ..language import Reader, Shape
from ..nodes import Node, at
from . import c

_TEST = r"(?:TYPED_)?TEST(?:_[FP])?\(|BOOST_\w+_TEST_CASE\("


def _test_case(node: Node) -> Iterator[Construct]:
    """The grammar reads Catch2's `TEST_CASE("name") {...}` as a statement and then a block."""
    macro, _, title = node.text()[:100].partition("(")
    if macro in ("TEST_CASE", "SCENARIO") and (body := node.next()):
        test = at("test", node, title.strip('")'))
        yield test._replace(last=body.range().end.line, end_column=None)


LANGUAGE = replace(
    c.LANGUAGE,
    grammar="cpp",
    shapes=[
        Shape("skip", "parameter_declaration", starts=r"DISABLED_"),
        Shape("test", "function_definition", starts=_TEST, name="declarator"),
        Reader("expression_statement", _test_case),
        Shape("class", "class_specifier", has={"name": "", "body": ""}, name="name"),
        Shape("handler", "catch_clause"),
        Shape("loop", "for_range_loop"),
        Shape("assertion", "static_assert_declaration"),
        Shape("cast", "call_expression", starts=r"(?:reinterpret|const)_cast\b"),
        Shape("debug", "expression_statement", starts=r"(?:std::)?c(?:out|err)\s*<<"),
        *c.LANGUAGE.shapes,
    ],
    strings="raw_string_literal",
    containers=f"{c.LANGUAGE.containers} namespace_definition class_specifier field_declaration_list",
    contexts=["void a() { try {} … }", *c.LANGUAGE.contexts],
)
