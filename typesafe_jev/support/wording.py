"""How values are written in messages and reports."""

import re
from collections.abc import Iterable

# Control characters, the marks that reorder text, and surrogates, which cannot be encoded.
_MISLEADING = re.compile("[\x00-\x08\x0a-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def counted(number: int, noun: str, plural: str | None = None) -> str:
    """Such as "1 request" or "1,200 requests"."""
    if number == 1:
        return f"1 {noun}"
    return f"{number:,} {plural or noun + 's'}"


def dollars(amount: float) -> str:
    """Four decimals, or six for an amount that would otherwise look like nothing."""
    if 0 < amount < 0.00005:
        return f"${amount:.6f}"
    return f"${amount:.4f}"


def listed(items: Iterable[str], most: int = 3) -> str:
    """Such as "a, b, c and 3 more"."""
    items = list(items)
    shown = ", ".join(items[:most])
    if len(items) > most:
        return f"{shown} and {len(items) - most:,} more"
    return shown


def quoted(text: str, longest: int = 40) -> str:
    """Someone's text inside a message: in quotes, escaped, and cut short if it is long."""
    if len(text) > longest:
        return repr(text[:longest] + "...")
    return repr(text)


def visible(text: str) -> str:
    """Escape text for a terminal, so that it cannot move the cursor, change colours or reorder itself."""
    if text.isprintable():
        return text
    return "".join(map(_visible_character, text))


def legible(text: str) -> str:
    """Escape the misleading characters in text for a web page. The result still needs HTML escaping.

    Unlike `visible`, this keeps the special spaces and joiners that some scripts and emoji need.
    """
    return _MISLEADING.sub(lambda match: _escaped(match[0]), text)


def _visible_character(character: str) -> str:
    if character in "\t\xa0\u202f\u3000":  # A tab, two no-break spaces and the ideographic space.
        return " "
    return character if character.isprintable() else _escaped(character)


def _escaped(character: str) -> str:
    return ascii(character)[1:-1]
