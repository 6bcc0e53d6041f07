"""The style guide: prose for the writer, and regex checks that the writer is not shown.

The guide is Markdown. A check is a list item that starts with a regex in backticks. Its section says what
kind of check it is:

- Under a heading that says "Banned", one match fails a draft.
- Under a heading that says "Watched", it takes two matches.
- A subsection is of the same kind as its parent, unless its own heading says otherwise.
- If the guide's last section says neither, its checks are watched.
"""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from examples.shared import InputError
from typesafe_jev import Text

from .policy import WordCheck

_LIST_ITEM = re.compile(
    r"\s*(?:[-*+]|\d+[.)])\s+"  # A bullet or a number.
    r"(?P<regexes>(?:`.+?`(?:,\s*(?=`))?)*)"  # Any regexes, in backticks and separated by commas.
    r"[\s:,\u2013\u2014-]*"  # Punctuation before the note.
    r"(?P<note>.*)"
)
_KIND = re.compile(r"\b(?:banned|watched)\b", re.IGNORECASE)
_EXAMPLE = "as in: - `\\bsimply\\b`"


@dataclass(frozen=True)
class Guide:
    prose: str
    checks: list[WordCheck]
    warnings: list[str]
    """A message for each part of the guide that looks like a check, but does not check anything."""


def read_guide(path: Path) -> Guide:
    guide = Text.read(path)
    prose = dict(guide.lines)  # By line number. The lines that are checks are deleted from it below.
    checks = []
    warnings = []
    for number, kind in sorted(_kinds_by_line(guide).items()):
        item = _LIST_ITEM.match(guide.lines[number])
        if item is None:
            continue
        where = f"{path}, line {number}"
        if item["regexes"]:
            del prose[number]
            for regex in re.findall("`(.+?)`", item["regexes"]):
                pattern = _compile(regex, where)
                checks.append(WordCheck(pattern, banned=kind == "banned", note=item["note"].strip()))
        elif number in _last_section(guide):
            raise InputError(f"{where}: expected a regular expression in backticks")
        else:
            warnings.append(f"{where} has no regex in backticks, so it is not checked.")
    if not checks:
        raise InputError(
            f"{path}: the last section, or a Banned or Watched one, must list checks, {_EXAMPLE}"
        )

    # The sections are taken from the last, so that a subsection is tidied before its parent.
    for title, section in reversed(guide.sections):
        section_lines = list(section.lines.values())
        if _lists_a_regex(section_lines):
            remaining = [number for number in section.lines if prose.get(number, "").strip()]
            if remaining == [section.first_line]:  # Without its checks, the section is only a heading.
                del prose[section.first_line]
        elif _KIND.search(title) and not _list_items(section_lines):
            warnings.append(f"{path}: {title!r} checks nothing. List each regex, {_EXAMPLE}")
    return Guide("\n".join(prose.values()).strip(), checks, warnings)


def _kinds_by_line(guide: Text) -> dict[int, str]:
    """For the number of each line that may hold a check, "banned" or "watched"."""
    kinds = {}
    for title, section in guide.sections:  # A subsection comes after its parent, and so overrides it.
        kind = _KIND.search(title)
        if kind:
            for number in section.lines:
                kinds[number] = kind.group().lower()

    # A last section that says neither may be ordinary prose. It is taken as a list of checks if the guide has
    # no other checks, or if every one of its list items has a regex.
    last_section = _last_section(guide)
    has_other_checks = _lists_a_regex(guide.lines[number] for number in kinds)
    looks_like_checks = all(item["regexes"] for item in _list_items(last_section.values()))
    if looks_like_checks or not has_other_checks:
        for number in last_section:
            kinds.setdefault(number, "watched")
    return kinds


def _last_section(guide: Text) -> Mapping[int, str]:
    """The lines of the guide's last section, by number."""
    if not guide.sections:
        return {}
    _, section = guide.sections[-1]
    return section.lines


def _list_items(lines: Iterable[str]) -> list[re.Match[str]]:
    matches = map(_LIST_ITEM.match, lines)
    return [match for match in matches if match]


def _lists_a_regex(lines: Iterable[str]) -> bool:
    return any(item["regexes"] for item in _list_items(lines))


def _compile(regex: str, where: str) -> re.Pattern[str]:
    try:
        return re.compile(regex, re.IGNORECASE)
    except re.error as error:
        raise InputError(f"{where}: not a regular expression: {error}") from None
