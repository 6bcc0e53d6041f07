"""Java's syntax."""

from ..language import Language, Shape
from .other import COMMON_FIRST_LINES

_TEST = r"@(?:\w+\.)*(?:Test|ParameterizedTest|RepeatedTest|TestFactory|TestTemplate|Property)\b"
_GIVEN = r"@Override\b|^(?:main|setUp|tearDown)$"

LANGUAGE = Language(
    grammar="java",
    shapes=[
        Shape("test", "method_declaration", marked=_TEST, name="name"),
        Shape("test", "method_declaration", has={"name": r"test(?![a-z])", "type": "void"}, name="name"),
        Shape("function", "method_declaration", has={"body": ""}, name="name", given=_GIVEN),
        Shape("function", "constructor_declaration", name="name", given="."),
        Shape("class", "class_declaration interface_declaration", name="name"),
        Shape("name", "enum_declaration record_declaration", name="name"),
        Shape("import", "import_declaration", name="scoped_identifier.name"),
        Shape("handler", "catch_clause"),
        Shape("handler", "method_invocation", has={"name": r"exceptionally\Z|onError\w+"}, point="name"),
        Shape("loop", "for_statement enhanced_for_statement while_statement do_statement"),
        Shape("assertion", "assert_statement"),
        Shape("assertion", "method_invocation", starts=r"(?:\w+\.)?(?:assert\w*|verify\w*|fail|expect\w*)\("),
        Shape(
            "skip",
            "marker_annotation annotation",
            starts=r"@(?:Disabled\w*|Ignore)\b|@Test\(.*enabled\s*=\s*f",
        ),
        Shape("skip", "method_invocation", starts=r"(?:Assum\w+\.)?assume(?:True|False|That)\("),
        Shape("cast", "annotation", starts=r"@SuppressWarnings\([^)]*(?:unchecked|rawtypes|[nN]ull)"),
        Shape("cast", "cast_expression", has={"type": r"[A-Z]"}),
        Shape("debug", "method_invocation", starts=r"System\.(?:out|err)\.print|\w+\.printStackTrace\(\)"),
        Shape(
            "config",
            "method_invocation",
            has={"object": r"System\Z", "name": r"getenv|getProperty"},
            name="arguments.string_literal",
        ),
    ],
    comments="line_comment block_comment",
    strings="string_literal",
    annotations="modifiers",
    containers="class_declaration class_body interface_declaration interface_body",
    contexts=[
        "class A { { try {} … } }",
        "class A { { …; } }",
        "class A { { … } }",
        "class A { … }",
        "… class A {}",
        "…",
    ],
    first_lines=COMMON_FIRST_LINES,
)
