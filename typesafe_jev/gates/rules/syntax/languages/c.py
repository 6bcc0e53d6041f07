"""C's syntax."""

from ..language import Language, Shape
from .other import COMMON_FIRST_LINES

# The name is inside one declarator for the parameters, and another for each `*` or `&` in the result's type.
NAME = "declarator*.function_declarator*.declarator*"

LANGUAGE = Language(
    grammar="c",
    shapes=[
        Shape("test", "function_definition", has={NAME: r"test(?![a-z])"}, name=NAME),
        Shape(
            "function",
            "function_definition",
            has={"declarator": r"[^(]*\("},
            name=NAME,
            given=r"^(?:main$|~|operator\b)",
        ),
        Shape("name", "struct_specifier enum_specifier", has={"name": "", "body": ""}, name="name"),
        Shape("import", "preproc_include"),
        Shape(
            "handler",
            "if_statement",
            has={"condition": r".*\b(?:errno\b|(?:err|error|rc|ret)\s*(?:<|!=)\s*0)"},
        ),
        Shape("handler", "cast_expression", starts=r"\(void\)\s*\w+\("),
        Shape("loop", "for_statement while_statement"),
        Shape("loop", "do_statement", has={"condition": r"(?!\(\s*(?:0|false)\s*\))"}),
        Shape("skip", "call_expression", starts=r"(?:GTEST_SKIP|TEST_IGNORE\w*|SKIP)\("),
        Shape(
            "assertion", "call_expression", starts=r"(?:\w*(?i:assert)\w*|(?:EXPECT|REQUIRE|CHECK)\w*)\s*\("
        ),
        Shape("debug", "call_expression", starts=r"(?:std::)?(?:printf\(|puts\(|fprintf\(\s*stderr)"),
        Shape("config", "call_expression", starts=r"(?:std::|secure_)?getenv\(", name="arguments"),
    ],
    containers="preproc_ifdef preproc_if linkage_specification declaration_list",
    contexts=["void a() { …; }", "void a() { … }", "…"],
    first_lines=COMMON_FIRST_LINES,
)
