"""File names in diff headers: their quoting and their prefixes."""

import re

NO_FILE = "/dev/null"
_QUOTED = re.compile(r'"((?:[^"\\]|\\.)*)"')
_ESCAPE = re.compile(rb"\\([0-3][0-7]{2}|.)")
_LETTERS = {b"a": b"\a", b"b": b"\b", b"f": b"\f", b"n": b"\n", b"r": b"\r", b"t": b"\t", b"v": b"\v"}


def unquote(name: str) -> str:
    """Undo the C-style quoting that git and GNU diff give unusual names."""
    if not (quoted := _QUOTED.fullmatch(name)):
        return name

    def unescape(match: re.Match[bytes]) -> bytes:
        return bytes([int(match[1], 8)]) if len(match[1]) == 3 else _LETTERS.get(match[1], match[1])

    return _ESCAPE.sub(unescape, quoted[1].encode(errors="replace")).decode(errors="replace")


def path_of(old: str, new: str) -> str:
    """The path that two header names stand for. Prefixes vary, so it is the ending that they share."""
    if old.startswith("src://") or new.startswith("dst://"):  # Bitbucket Server's prefixes.
        return old.removeprefix("src://") if new == NO_FILE else new.removeprefix("dst://")
    if NO_FILE in (old, new):
        return old.removeprefix("a/") if new == NO_FILE else new.removeprefix("b/")
    if shared := _shared_ending(old, new):
        return shared
    return new.removeprefix("b/") if old.startswith("a/") else new


def _shared_ending(old: str, new: str) -> str:
    if old.startswith("a/") and new.startswith("b/") and old[2:] == new[2:]:
        return new[2:]
    olds, news = old.split("/"), new.split("/")
    shared = 0
    while shared < min(len(olds), len(news)) and olds[-1 - shared] == news[-1 - shared]:
        shared += 1
    return "/".join(news[len(news) - shared :])


def two_names(text: str, separator: str) -> tuple[str, str]:
    """Separate two names that may themselves hold the separator, at the place where they agree most."""
    if text.endswith(" ") and text.rpartition("/")[2] + separator not in text:
        text = text.rstrip(" ")  # Only the second name ends in it, so it is no part of the path.
    if quoted := _QUOTED.match(text):
        return unquote(quoted[0]), unquote(text[quoted.end() + len(separator) :])
    if text.count(" ") == separator.count(" ") and separator in text:  # No name holds a space.
        old, _, new = text.partition(separator)
        return old, unquote(new)
    places = [match.start() for match in re.finditer(f"(?={separator})", text)]
    # Both names end alike unless the file was renamed, so the right place is near the middle.
    places = sorted(places, key=lambda place: abs(2 * place - len(text)))[:64]
    pairs = [(text[:place], unquote(text[place + len(separator) :])) for place in places]
    return max(
        pairs,
        key=lambda pair: (len(_shared_ending(*pair)), NO_FILE in pair, pair[1].startswith("b/")),
        default=(text, text),
    )
