"""C++'s syntax, which adds to C's."""

from dataclasses import replace

from ..language import Shape
from . import c

_TEST = r"(?:TYPED_)?TEST(?:_[FP])?\(|BOOST_\w+_TEST_CASE\("

LANGUAGE = replace(
    c.LANGUAGE,
    grammar="cpp",
    shapes=[
        Shape("skip", "parameter_declaration", starts=r"DISABLED_"),
        Shape("test", "function_definition", starts=_TEST, name="declarator"),
        # Catch2 and doctest: the grammar reads `TEST_CASE("name") {...}` as a call and then a block.
        Shape("test", "call_expression", starts=r"(?:TEST_CASE|SCENARIO)\(", name="arguments.string_literal"),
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
