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
_LONGEST_OPENER = 300
_CLOSERS = {"(": ")", "[": "]", "{": "}"}
_ONE_LINE: tuple[Kind, ...] = ("import", "skip", "cast", "config", "debug")


def completed(language: Language, lines: Sequence[str]) -> list[str]:
    """The lines, with whatever they need to parse: the other half of a long comment, and closing brackets."""
    text = "\n".join(lines)
    if language.indented:
        opener = closer = '"""'
        inside = _starts_in_a_docstring(text)
        unfinished = (text.count(opener) + inside) % 2 == 1
    else:
        opener, closer = "/*", "*/"
        before = text.partition(opener)[0]
        inside = re.search(r"\*/\s*$", before, re.M) is not None or bool(re.match(r"\s+\*(?:\s|$)", text))
        last_opened = max((one.end() for one in re.finditer(r"^\s*/\*", text, re.M)), default=0)
        unfinished = (inside or last_opened > 0) and closer not in text[last_opened:]
    brackets = _closing_brackets(text)
    if inside:
        text = opener + text
    if unfinished:
        text += closer
    return [*text.split("\n"), brackets]


def _closing_brackets(text: str) -> str:
    waiting: list[str] = []
    for bracket in re.findall(r"[][(){}]", text):
        if bracket in _CLOSERS:
            waiting.append(_CLOSERS[bracket])
        elif waiting[-1:] == [bracket]:
            waiting.pop()
    return "".join(reversed(waiting))


def _starts_in_a_docstring(text: str) -> bool:
    """Whether the first triple quote ends a string. An opening one follows `:` or `=`, or starts a text."""
    before, quotes, after = text.partition('"""')
    ends_its_line = not after.partition("\n")[0].strip(" ),")
    last_line = re.sub(r"\b[rRfFbBuU]{1,2}\Z", "", before).rstrip().rpartition("\n")[2]
    return bool(quotes and ends_its_line and last_line) and not last_line.endswith(tuple(":=(,"))


def by_line(
    openers: Mapping[Kind, str], lines: Sequence[str], doubtful: Collection[int], parsed: Sequence[Construct]
) -> Iterator[Construct]:
    """The constructs that start on the doubtful lines, other than those that the parser found."""
    known = {(one.line, one.kind) for one in parsed}
    known |= {(line, "function") for line, kind in known if kind in ("test", "class")}
    known |= {(line, "handler") for line, kind in known if kind == "assertion"}
    for number in sorted(doubtful):
        code = lines[number].strip()[:_LONGEST_OPENER] if number < len(lines) else ""
        for kind, opener in openers.items():
            if (number, kind) not in known and (match := re.match(opener, code)):
                names = tuple(match.groupdict().values())
                last = number if kind in _ONE_LINE else end_of_block(lines, number)
                yield Construct(kind, number, number, last, names=names)
                if kind in ("class", "function"):
                    yield Construct("name", number, number, number)
                if kind == "test":
                    known.add((number, "function"))


def end_of_block(lines: Sequence[str], first: int) -> int:
    """The last of the lines that are indented under the first, or that close its parenthesis."""
    depth, last = _indent(lines[first]), first
    for number in range(first + 1, len(lines)):
        code = lines[number].strip()
        if code and _indent(lines[number]) <= depth and not (code.startswith(")") or code == "{"):
            break
        if code:
            last = number
    return last


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())
