"""C#'s syntax."""

from ..language import Language, Shape
from .other import COMMON_FIRST_LINES

_TEST = r"[\[,]\s*(?:\w+\.)*(?:\w*Fact|\w*Theory|Test|TestCase(?:Source)?|(?:Data)?TestMethod)\b"
_GIVEN = r"^(?:override|Main|Dispose|DisposeAsync|GetEnumerator|MoveNext|Equals|CompareTo|Deconstruct)$"
_METHODS = "method_declaration local_function_statement"

LANGUAGE = Language(
    grammar="csharp",
    shapes=[
        Shape("test", "method_declaration", marked=_TEST, name="name"),
        Shape("function", _METHODS, has={"body": ""}, name="name", given=_GIVEN),
        Shape("function", "constructor_declaration", name="name", given="."),
        Shape("class", "class_declaration interface_declaration", name="name"),
        Shape("name", "struct_declaration record_declaration enum_declaration", name="name"),
        Shape("import", "using_directive"),
        Shape("handler", "catch_clause"),
        Shape("handler", "assignment_expression", starts=r"_\s*=[^;]*\("),
        Shape("loop", "for_statement foreach_statement while_statement do_statement"),
        Shape("assertion", "invocation_expression", starts=r"(?:\w*Assert|Debug\.Assert)[.(]"),
        Shape("assertion", "expression_statement", starts=r"[^;{]*\.(?:Should\w*|Verify\w*|Received)[(<]"),
        Shape("skip", "attribute", starts=r"(?:Ignore|Explicit)\b|\w+\(.*\bSkip\s*="),
        Shape("cast", "cast_expression", has={"type": r"[A-Z]|dynamic"}),
        Shape("cast", "postfix_unary_expression", starts=r"(?s:.*)!\Z"),
        Shape("debug", "invocation_expression", starts=r"(?:System\.)?(?:Console(?:\.Error)?|Debug)\.Write"),
        Shape(
            "config",
            "invocation_expression",
            has={"function": r"(?:System\.)?Environment\.GetEnvironmentVariable\Z"},
            name="arguments.argument",
        ),
    ],
    strings="verbatim_string_literal raw_string_literal",
    annotations="attribute_list modifier",
    containers="namespace_declaration class_declaration struct_declaration declaration_list",
    contexts=[
        "class A { A() { var a = …; } }",
        "class A { A() { try {} … } }",
        "class A { … }",
        "…",
    ],
    first_lines=COMMON_FIRST_LINES,
)
