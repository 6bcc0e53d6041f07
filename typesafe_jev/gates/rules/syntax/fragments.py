"""Reading code that does not parse, such as a hunk that starts and ends in the middle of things.

The parser recovers most calls and comments, but loses a block whose other half is missing: an `except`
with no `try`, or a method with no class. So a block is also known by its first line, and is taken to run
as far as the lines below are indented. Lines inside a comment or a string are never read this way.
"""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence

from .constructs import Construct, Kind
from .language import Language

# A first line is short. This also bounds the time that the regexes can take.
_LONGEST_FIRST_LINE = 300
_CLOSERS = {"(": ")", "[": "]", "{": "}"}
_ONE_LINE: tuple[Kind, ...] = ("import", "skip", "cast", "config", "debug")


def completed(language: Language, lines: Sequence[str]) -> list[str]:
    """The lines, with whatever they need to parse: the other half of a long comment, and closing brackets."""
    text = "\n".join(lines)
    if language.indented:
        opening = '"""'
        closing = '"""'
        starts_inside = _starts_in_a_docstring(text)
        ends_inside = (text.count(opening) + starts_inside) % 2 == 1
    else:
        opening = "/*"
        closing = "*/"
        starts_inside = _starts_in_a_block_comment(text)
        last_opened = max((match.end() for match in re.finditer(r"^\s*/\*", text, re.M)), default=0)
        ends_inside = (starts_inside or last_opened > 0) and closing not in text[last_opened:]
    brackets = _closing_brackets(text)
    if starts_inside:
        text = opening + text
    if ends_inside:
        text += closing
    return [*text.split("\n"), brackets]


def _starts_in_a_block_comment(text: str) -> bool:
    """True if a comment closes before any has opened, or if the text starts with a comment's " * "."""
    before_any_opens = text.partition("/*")[0]
    return bool(re.search(r"\*/\s*$", before_any_opens, re.M) or re.match(r"\s+\*(?:\s|$)", text))


def _closing_brackets(text: str) -> str:
    waiting: list[str] = []
    for bracket in re.findall(r"[][(){}]", text):
        if bracket in _CLOSERS:
            waiting.append(_CLOSERS[bracket])
        elif waiting[-1:] == [bracket]:
            waiting.pop()
    return "".join(reversed(waiting))


def _starts_in_a_docstring(text: str) -> bool:
    """Whether the first triple quote closes a string, and does not open one.

    A closing quote ends its line. An opening quote starts the text, or follows a colon, `=`, `(` or a comma.
    """
    before, quotes, after = text.partition('"""')
    ends_its_line = not after.partition("\n")[0].strip(" ),")
    without_string_prefix = re.sub(r"\b[rRfFbBuU]{1,2}\Z", "", before)
    last_line = without_string_prefix.rstrip().rpartition("\n")[2]
    return bool(quotes and ends_its_line and last_line) and not last_line.endswith((":", "=", "(", ","))


def by_line(
    first_lines: Mapping[Kind, str],
    lines: Sequence[str],
    doubtful: Collection[int],
    parsed: Sequence[Construct],
) -> Iterator[Construct]:
    """Recognise constructs by their first lines.

    Args:
        first_lines: For each kind of construct, a regex for its first line.
        lines: The code.
        doubtful: The numbers of the lines to try the regexes on.
        parsed: The constructs that the parser found, which are not returned again.
    """
    known = set()
    for construct in parsed:
        known.add((construct.line, construct.kind))
        # The parser knows better than a regex, so these are not found again as a kind that looks alike.
        if construct.kind in ("test", "class"):
            known.add((construct.line, "function"))
        elif construct.kind == "assertion":
            known.add((construct.line, "handler"))

    for number in sorted(doubtful):
        code = lines[number].strip()[:_LONGEST_FIRST_LINE] if number < len(lines) else ""
        for kind, regex in first_lines.items():
            if (number, kind) not in known and (match := re.match(regex, code)):
                names = tuple(match.groupdict().values())
                last = number if kind in _ONE_LINE else end_of_block(lines, number)
                yield Construct(kind, number, number, last, names=names)
                if kind in ("class", "function"):
                    yield Construct("name", number, number, number)
                if kind == "test":
                    known.add((number, "function"))


def end_of_block(lines: Sequence[str], first: int) -> int:
    """The last of the lines that are indented under the first, or that close its parenthesis."""
    depth = indent_of(lines[first])
    last = first
    for number in range(first + 1, len(lines)):
        code = lines[number].strip()
        if code and indent_of(lines[number]) <= depth and not (code.startswith(")") or code == "{"):
            break
        if code:
            last = number
    return last


def indent_of(line: str) -> int:
    return len(line) - len(line.lstrip())
