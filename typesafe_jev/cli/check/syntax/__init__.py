"""What is written where in a source file: its functions, handlers, casts and so on, by syntax alone."""

from pathlib import PurePosixPath

from tree_sitter import Node, Parser

from . import go, python, script
from .constructs import Construct, Kind, Language, walk
from .fragments import by_line, completed

_LANGUAGES = {
    suffix: language
    for suffixes, language in [
        (".py .pyi", python.PYTHON),
        (".js .jsx .mjs .cjs", script.JAVASCRIPT),
        (".ts .mts .cts", script.TYPESCRIPT),
        (".tsx", script.TSX),
        (".go", go.GO),
    ]
    for suffix in suffixes.split()
}
# A package's imports are its exports, and a stub's functions are meant to have no body.
_EXEMPT: dict[str, tuple[Kind, ...]] = {"__init__.py": ("import",), ".pyi": ("function", "import")}


def language_of(path: str) -> Language | None:
    return _LANGUAGES.get(PurePosixPath(path).suffix.lower())


def constructs(language: Language, path: str, lines: list[str], *, whole: bool) -> list[Construct]:
    """Everything of interest in a whole file, or in the run of lines that one hunk shows."""
    text = "\n".join(lines if whole else completed(language, lines)) + "\n"
    root = Parser(language.grammar).parse(text.encode(errors="replace")).root_node
    found: list[Construct] = []
    prose: set[int] = set()
    broken: set[int] = set()
    for node in walk(root):
        if reader := language.readers.get(node.type):
            found += reader(node)
        if node.type in language.prose:
            prose.update(_later_lines(node))
        elif node.is_error and not {node.start_point[0], node.end_point[0]} <= broken:
            broken.update([node.start_point[0], *_later_lines(node)])
    doubtful = broken if whole else set(range(len(lines)))
    found += by_line(language, lines, doubtful - prose, found)
    last = len(lines) - 1
    exempt = next((kinds for ending, kinds in _EXEMPT.items() if path.lower().endswith(ending)), ())
    return [
        one._replace(last=min(one.last, last)) for one in found if one.line <= last and one.kind not in exempt
    ]


def _later_lines(node: Node) -> range:
    return range(node.start_point[0] + 1, node.end_point[0] + 1)
