"""Ruby's syntax."""

from ..language import Language, Shape
from .other import COMMON_FIRST_LINES

_METHODS = "method singleton_method"

LANGUAGE = Language(
    grammar="ruby",
    shapes=[
        Shape("test", _METHODS, has={"name": r"test(?![a-z])"}, name="name"),
        Shape("function", _METHODS, name="name", given=r"^(?:initialize|call|to_\w+|setup|teardown|\W+)$"),
        Shape("class", "class", has={"name": ""}, name="name"),
        Shape("skip", "call", starts=r"(?:[xf](?:it|describe|context|specify)|skip|pending)(?:\(|\s+['\"d])"),
        Shape(
            "skip",
            "body_statement",
            starts=r"(?:skip|pending)[ \t]*(?:\n|\Z|if\b|unless\b)",
            point="identifier",
        ),
        Shape(
            "test",
            "call",
            starts=r"(?:it|test|specify|scenario)[\s(]",
            has={"block": ""},
            name="arguments.string",
        ),
        Shape("import", "call", starts=r"require(?:_relative)?[\s(]"),
        Shape("handler", "rescue", starts=r"rescue\b(?!\Z)"),
        Shape("handler", "rescue_modifier"),
        Shape("loop", "for while until", starts=r"\w+\s"),
        Shape("loop", "while_modifier until_modifier"),
        Shape("loop", "call", has={"method": r"(?:each\w*|times|loop)\Z", "block": ""}, point="method"),
        Shape("assertion", "call", starts=r"(?:assert|refute)\w*[\s(]|expect\s*[({]|is_expected\."),
        Shape("assertion", "call", has={"method": r"(?:must|wont)_|should(?:_not)?\Z"}),
        Shape("cast", "call", starts=r"T\.(?:cast|must|unsafe)\("),
        Shape("debug", "call", starts=r"(?:puts|pp?)[\s(]|binding\.(?:pry|irb)"),
        Shape("config", "element_reference", has={"object": r"ENV\Z"}, name="string"),
        Shape("config", "call", has={"receiver": r"ENV\Z", "method": r"fetch\Z"}, name="arguments.string"),
    ],
    strings="string heredoc_body",
    containers="module class singleton_class body_statement",
    contexts=["…", "begin\n…\nend"],
    first_lines=COMMON_FIRST_LINES,
)
