"""Kotlin's syntax."""

from ..language import Language, Shape
from .other import COMMON_FIRST_LINES

_TEST = r"@(?:\w+\.)*(?:Test|ParameterizedTest|RepeatedTest|TestFactory)\b"
_NAME = "simple_identifier"

LANGUAGE = Language(
    grammar="kotlin",
    shapes=[
        Shape("test", "function_declaration", marked=_TEST, name=_NAME),
        Shape("test", "function_declaration", has={_NAME: r"test(?![a-z])"}, name=_NAME),
        Shape(
            "function",
            "function_declaration",
            has={"function_body": ""},
            name=_NAME,
            given=r"\boverride\b|^main$",
        ),
        Shape(
            "name", "class_declaration", starts=r"(?:\w+\s+)*(?:data|enum)\s+class\b", name="type_identifier"
        ),
        Shape("class", "class_declaration", name="type_identifier"),
        Shape("name", "object_declaration", name="type_identifier"),
        Shape("import", "import_header", has={"import_alias": ""}, name="import_alias"),
        Shape("import", "import_header", name="identifier"),
        Shape("handler", "catch_block"),
        Shape("handler", "call_expression", starts=r"runCatching\b"),
        Shape("loop", "for_statement while_statement do_while_statement"),
        Shape(
            "assertion", "call_expression", starts=r"(?:\w+\.)?(?:assert\w*|verify\w*|fail|expect\w*)\s*[(<{]"
        ),
        Shape("assertion", "infix_expression", starts=r".*\sshould[A-Z]\w*\s"),
        Shape("skip", "annotation", starts=r"@(?:Disabled\w*|Ignore)\b"),
        Shape("cast", "annotation", starts=r"@Suppress\([^)]*UNCHECKED_CAST"),
        Shape("cast", "as_expression", starts=r"(?!.*\bas\?)"),
        Shape("cast", "postfix_expression", starts=r"(?s:.*)!!\Z"),
        Shape(
            "debug",
            "call_expression",
            starts=r"print(?:ln)?\(|System\.(?:out|err)\.print|\w+\.printStackTrace\(",
        ),
        Shape(
            "config",
            "call_expression",
            has={"navigation_expression": r"System\.(?:getenv|getProperty)\Z"},
            name="call_suffix",
        ),
    ],
    comments="line_comment multiline_comment",
    strings="string_literal",
    annotations="modifiers",
    containers="class_declaration object_declaration class_body",
    contexts=["val a = try {} …", "…"],
    first_lines=COMMON_FIRST_LINES,
)
