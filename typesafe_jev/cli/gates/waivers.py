"""Waivers written as comments: `# jev slopcheck: ignore[swallowed_error] The cache is optional.`"""

import re
from collections.abc import Container, Mapping

from .findings import Waiver

_WAIVER = re.compile(
    r"(?:#|//|/\*|<!--|--)\s*jev[\s-](?P<gate>\w+):\s*ignore\b"
    r"\s*(?:\[(?P<rules>[^\[\]]*)\])?(?P<reason>.*)",
    re.IGNORECASE,
)
_COMMENT_END = re.compile(r"\*/|-->")


def inline_waivers(
    gate: str, path: str, lines: Mapping[int, str], added: Container[int] = ()
) -> list[Waiver]:
    """The gate's waivers among a file's lines, one for each rule named. `settle` refuses the faulty ones.

    Args:
        gate: The gate's name. Other gates' waivers are passed over.
        path: The file, as findings name it.
        lines: Its lines by number, or those that are known.
        added: The numbers of the lines that the change under review added.
    """
    waivers = []
    above: list[tuple[int, re.Match[str]]] = []
    for number, text in sorted(lines.items()):
        if above and above[-1][0] != number - 1:
            above = []
        if match := _WAIVER.search(text):
            above.append((number, match))
            # A JSX comment is wrapped in braces.
            if text[: match.start()].strip() in ("", "{") and number + 1 in lines:
                continue
        for written_on, comment in above:
            if comment["gate"].lower() == gate:
                reason = _COMMENT_END.split(comment["reason"])[0].strip().lstrip(":-").strip()
                waivers += [
                    Waiver(
                        source="line",
                        rule=rule.strip().lower(),
                        path=path,
                        reason=reason,
                        line=number,
                        added=written_on in added,
                    )
                    for rule in (comment["rules"] or "").split(",")
                ]
        above = []
    return waivers


def without_waiver(text: str) -> str:
    """A line as it was before a waiver was written on it, so that waiving keeps its fingerprint."""
    return _WAIVER.sub("", text).rstrip()
