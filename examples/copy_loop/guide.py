"""The style guide: prose for the writer, and regex checks that the writer is not shown.

A check is a list item that starts with a regex in backticks. Under a heading that says "Banned" it is a ban.
Under one that says "Watched", or in a last section that says neither, it is a watched word. A subsection
takes after its parent unless its own heading says otherwise.
"""

import re
from dataclasses import dataclass
from pathlib import Path

from examples.shared import InputError
from typesafe_jev import Text

from .policy import WordCheck

_ITEM = re.compile(
    r"\s*(?:[-*+]|\d+[.)])\s+(?P<regexes>(?:`.+?`(?:,\s*(?=`))?)*)[\s:,\u2013\u2014-]*(?P<note>.*)"
)
_KIND = re.compile(r"\b(?:banned|watched)\b", re.IGNORECASE)
_EXAMPLE = "as in: - `\\bsimply\\b`"


@dataclass(frozen=True)
class Guide:
    prose: str
    checks: list[WordCheck]
    warnings: list[str]
    """What looks like a rule for code to check, and is not one."""


def read_guide(path: Path) -> Guide:
    guide = Text.read(path)
    lines, sections = guide.lines, guide.sections
    kinds = {
        number: found[0].lower()
        for title, section in sections
        if (found := _KIND.search(title))
        for number in section.lines
    }
    # An unnamed last section is the list of checks if the guide has no other, or if it looks like one.
    last = sections[-1][1].lines if sections else {}
    items = [item for line in last.values() if (item := _ITEM.match(line))]
    if not _lists_a_regex([lines[number] for number in kinds]) or all(item["regexes"] for item in items):
        kinds = dict.fromkeys(last, "watched") | kinds

    prose, checks, warnings = dict(lines), [], []
    for number, kind in sorted(kinds.items()):
        if not (item := _ITEM.match(lines[number])):
            continue
        where = f"{path}, line {number}"
        if item["regexes"]:
            del prose[number]
            checks += [
                WordCheck(_compile(regex, where), kind == "banned", item["note"].strip())
                for regex in re.findall("`(.+?)`", item["regexes"])
            ]
        elif number in last:
            raise InputError(f"{where}: expected a regular expression in backticks")
        else:
            warnings.append(f"{where} has no regex in backticks, so it is not checked.")
    if not checks:
        raise InputError(
            f"{path}: the last section, or a Banned or Watched one, must list checks, {_EXAMPLE}"
        )

    for title, section in reversed(sections):
        left = [number for number in section.lines if prose.get(number, "").strip()]
        if _lists_a_regex(list(section.lines.values())):
            if left == [section.first_line]:  # A heading over nothing.
                del prose[section.first_line]
        elif _KIND.search(title) and not any(map(_ITEM.match, section.lines.values())):
            warnings.append(f"{path}: {title!r} checks nothing. List each regex, {_EXAMPLE}")
    return Guide("\n".join(prose.values()).strip(), checks, warnings)


def _lists_a_regex(lines: list[str]) -> bool:
    return any(item and item["regexes"] for item in map(_ITEM.match, lines))


def _compile(regex: str, where: str) -> re.Pattern[str]:
    try:
        return re.compile(regex, re.IGNORECASE)
    except re.error as error:
        raise InputError(f"{where}: not a regular expression: {error}") from None
