"""Rust's syntax."""

from ..language import Language, Reader, Shape
from ..nodes import at, last_word
from .other import COMMON_FIRST_LINES

_TEST = r"^#\[(?:\w+::)*(?:test|rstest|test_case|quickcheck|proptest|\w+_test)\b"
_ERR = r"(?:\w+::)*Err\("

LANGUAGE = Language(
    grammar="rust",
    shapes=[
        Shape("suite", "mod_item", marked=r"^#\[cfg\((?:all\()?test\b", has={"body": ""}, name="name"),
        Shape("test", "function_item", marked=_TEST, name="name"),
        # In `impl Trait for Type`, the trait dictates the names.
        Shape("function", "function_item", has={"^.^.trait": ""}, name="name", given="."),
        Shape("function", "function_item", name="name", given=r"^(?:main|new)$"),
        Shape("class", "trait_item", name="name"),
        Shape("name", "struct_item enum_item", name="name"),
        Shape("import", "use_declaration", name="argument"),
        Reader(
            "use_list", lambda node: [at("import", item, last_word(item)) for item in node.named_children()]
        ),
        Shape("handler", "match_arm", starts=_ERR),
        Shape("handler", "if_expression", has={"condition": rf"let\s+{_ERR}|.*\.is_err\(\)\Z"}),
        Shape("handler", "let_declaration", starts=r"let\s+Ok\(", has={"alternative": ""}),
        Shape("handler", "let_declaration assignment_expression", starts=r"(?:let\s+)?_\s*=[^;]*\("),
        Shape(
            "handler",
            "call_expression",
            has={"function.field": r"(?:ok|unwrap_or_default)\Z", "arguments": r"\(\)"},
            point="function.field",
        ),
        Shape(
            "handler",
            "call_expression",
            has={"function.field": r"(?:unwrap_)?or_else\Z", "arguments": r"\(\s*\|\w"},
            point="function.field",
        ),
        Shape("loop", "for_expression while_expression loop_expression"),
        Shape("assertion", "macro_invocation", starts=r"(?:\w+::)*(?:debug_|prop_)?assert\w*!"),
        Shape("debug", "macro_invocation", starts=r"(?:dbg|e?print(?:ln)?)!"),
        Shape("skip", "attribute_item", starts=r"#\[(?:ignore\b|cfg_attr\(.*,\s*ignore\b)"),
        Shape("cast", "call_expression", has={"function": r"(?:\w+::)*transmute(?:_copy)?\b(?!\()"}),
        Shape(
            "config", "call_expression", has={"function": r"(?:std::)?env::var(?:_os)?\Z"}, name="arguments"
        ),
    ],
    comments="line_comment block_comment",
    strings="string_literal raw_string_literal",
    annotations="attribute_item",
    containers="mod_item impl_item trait_item declaration_list",
    contexts=["…", "const _: () = { …; };", "const _: () = { … };", "const _: () = match x { … };"],
    first_lines=COMMON_FIRST_LINES,
)
