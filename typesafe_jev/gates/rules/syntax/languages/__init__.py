"""One file for each language, which describes its kinds of candidate. To add one, also list it here."""

import posixpath
from functools import cache
from importlib import import_module

from ..language import Language

SUFFIXES = {
    "python": (".py", ".pyi", ".ipynb"),
    "javascript": (".js", ".jsx", ".mjs", ".cjs"),
    "typescript": (".ts", ".mts", ".cts", ".tsx"),
    "go": (".go",),
    "rust": (".rs",),
    "java": (".java",),
    "csharp": (".cs",),
    "kotlin": (".kt", ".kts"),
    "ruby": (".rb", ".rake"),
    "php": (".php",),
    # A `.h` file may be in either language. It is read as C++, whose grammar also covers most of C.
    "c": (".c", ".h"),
    "cpp": (".cc", ".cpp", ".cxx", ".h", ".hh", ".hpp", ".hxx"),
}
"""By the name that a rule's `language` uses, which is also the name of the language's file."""

_NAMES = {suffix: name for name, suffixes in SUFFIXES.items() for suffix in suffixes}


def language_of(path: str) -> Language | None:
    """None unless there is a grammar for the file."""
    return language_for(_suffix(path))


@cache
def language_for(suffix: str) -> Language | None:
    if suffix not in _NAMES:
        return None
    module = import_module(f"{__name__}.{_NAMES[suffix]}")
    language: Language = module.TSX if suffix == ".tsx" else module.LANGUAGE
    return language


def is_written_in(path: str, name: str) -> bool:
    return _suffix(path) in SUFFIXES[name]


def _suffix(path: str) -> str:
    return posixpath.splitext(path)[1].lower()
