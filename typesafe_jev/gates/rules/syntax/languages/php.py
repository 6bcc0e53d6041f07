"""PHP's syntax."""

from ..language import Language, Shape
from .other import COMMON_FIRST_LINES

_FUNCTIONS = "function_definition method_declaration"
_CALLS = "function_call_expression member_call_expression scoped_call_expression"
_THIS = r"(?:\$this->|\w+::)?"

LANGUAGE = Language(
    grammar="php",
    shapes=[
        Shape("test", _FUNCTIONS, has={"name": r"test(?![a-z])"}, name="name"),
        Shape("test", "method_declaration", marked=r"\bTest\b", name="name"),
        Shape(
            "test", "function_call_expression", has={"function": r"(?:it|test)\Z"}, name="arguments.argument"
        ),
        Shape(
            "function",
            _FUNCTIONS,
            has={"body": ""},
            name="name",
            given=r"^(?:__|setUp|tearDown)|\bOverride\b",
        ),
        Shape("class", "class_declaration interface_declaration trait_declaration", name="name"),
        Shape("name", "enum_declaration", name="name"),
        Shape("import", "namespace_use_clause", has={"alias": ""}, name="alias"),
        Shape("import", "namespace_use_clause", name="qualified_name*.name"),
        Shape("handler", "catch_clause error_suppression_expression"),
        Shape("loop", "for_statement foreach_statement while_statement do_statement"),
        Shape("skip", _CALLS, starts=_THIS + r"markTest(?:Skipped|Incomplete)\("),
        Shape("assertion", _CALLS, starts=_THIS + r"(?:assert\w*|expect\w*|fail)\("),
        Shape("debug", "function_call_expression", starts=r"\\?(?:var_dump|print_r|dd|dump)\("),
        Shape("config", "function_call_expression", starts=r"\\?(?:getenv|env)\(", name="arguments.argument"),
        Shape("config", "subscript_expression", starts=r"\$_ENV\[", name="string"),
    ],
    silencer=r"@(?:phpstan-ignore|psalm-suppress)",
    strings="string encapsed_string heredoc nowdoc",
    annotations="attribute_list",
    containers="class_declaration trait_declaration declaration_list",
    contexts=["<?php …;", "<?php …", "<?php class A { … }", "<?php try {} …"],
    first_lines=COMMON_FIRST_LINES,
)
