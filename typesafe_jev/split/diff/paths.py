"""File names in diff headers: their quoting and their prefixes."""

import re

NO_FILE = "/dev/null"
_QUOTED = re.compile(r'"((?:[^"\\]|\\.)*)"')
_ESCAPE = re.compile(rb"\\([0-3][0-7]{2}|.)")
_ESCAPED_LETTERS = {b"a": b"\a", b"b": b"\b", b"f": b"\f", b"n": b"\n", b"r": b"\r", b"t": b"\t", b"v": b"\v"}
_MAX_SEPARATORS_TRIED = 64


def unquote(name: str) -> str:
    """Undo the C-style quoting that git and GNU diff give unusual names."""
    quoted = _QUOTED.fullmatch(name)
    if not quoted:
        return name
    # An octal escape stands for one byte of UTF-8, so the name is unescaped as bytes.
    escaped = quoted[1].encode(errors="replace")
    return _ESCAPE.sub(_unescape, escaped).decode(errors="replace")


def _unescape(escape: re.Match[bytes]) -> bytes:
    code = escape[1]
    if len(code) == 3:
        return bytes([int(code, 8)])
    return _ESCAPED_LETTERS.get(code, code)


def path_of(old_name: str, new_name: str) -> str:
    """The path that a header's two names stand for, such as "src/x.py" for "a/src/x.py" and "b/src/x.py"."""
    if old_name.startswith("src://") or new_name.startswith("dst://"):  # Bitbucket Server's prefixes.
        if new_name == NO_FILE:
            return old_name.removeprefix("src://")
        return new_name.removeprefix("dst://")
    if new_name == NO_FILE:
        return old_name.removeprefix("a/")
    if old_name == NO_FILE:
        return new_name.removeprefix("b/")
    # The prefixes can be anything, so the path is whatever both names end with.
    if ending := _shared_ending(old_name, new_name):
        return ending
    if old_name.startswith("a/"):
        return new_name.removeprefix("b/")
    return new_name


def _shared_ending(old_name: str, new_name: str) -> str:
    """The longest run of whole path components that both names end with."""
    if old_name.startswith("a/") and new_name.startswith("b/") and old_name[2:] == new_name[2:]:
        return new_name[2:]
    old_components = old_name.split("/")
    new_components = new_name.split("/")
    shared = []
    while old_components and new_components and old_components[-1] == new_components[-1]:
        old_components.pop()
        shared.append(new_components.pop())
    return "/".join(reversed(shared))


def two_names(text: str, separator: str) -> tuple[str, str]:
    """Split text such as "a/my file b/my file" into the old name and the new one.

    The names may themselves hold the separator. The text is then split where the two names agree most.
    """
    if text.endswith(" "):
        # Trailing spaces belong to the file's name only if the first name ends with them too.
        file_name = text.rpartition("/")[2]
        if file_name + separator not in text:
            text = text.rstrip(" ")

    if quoted := _QUOTED.match(text):
        new_name = text[quoted.end() + len(separator) :]
        return unquote(quoted[0]), unquote(new_name)

    names_have_no_spaces = text.count(" ") == separator.count(" ")
    if names_have_no_spaces and separator in text:
        old_name, _, new_name = text.partition(separator)
        return old_name, unquote(new_name)

    # Unless the file was renamed, the names have about the same length, so the middle is tried first.
    offsets = [match.start() for match in re.finditer(f"(?={separator})", text)]
    offsets.sort(key=lambda offset: abs(offset - len(text) / 2))
    candidates = []
    for offset in offsets[:_MAX_SEPARATORS_TRIED]:
        old_name = text[:offset]
        new_name = text[offset + len(separator) :]
        candidates.append((old_name, unquote(new_name)))
    return max(candidates, key=_plausibility, default=(text, text))


def _plausibility(names: tuple[str, str]) -> tuple[int, bool, bool]:
    """A key that is highest for the likeliest way to split two names. The later items only break ties."""
    old_name, new_name = names
    return len(_shared_ending(old_name, new_name)), NO_FILE in names, new_name.startswith("b/")
