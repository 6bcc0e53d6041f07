"""The code outside a part that some questions need, such as a class's callers in another file.

Showing Jev the whole change would make every request depend on every file, and a cache useless. So a part
is shown only the lines of the changed files that bear on it, found by name. They carry no line numbers:
its request changes only when the text of one of those lines does.
"""

import re
import string
from collections import defaultdict
from collections.abc import Collection, Container, Iterable, Iterator, Mapping, Sequence
from functools import cache
from itertools import chain, islice, zip_longest

from ...split.hunks import DiffLine
from .candidates import QUOTED_LENGTH, Candidate, Survey, unwaived
from .changes import MARKERS
from .sorts import is_manifest, sort_of
from .syntax import language_of
from .syntax.constructs import Kind

# Three uses of a class tell one implementation from two. One use shows that an import is not dead.
_USES: dict[Kind, int] = {"class": 3, "config": 2, "import": 1, "function": 1}
_LINES_OF_A_FUNCTION = 25
_NAME = re.compile(r"[^\W\d]\w*")
_CALLED = re.compile(r"\b([^\W\d]\w*+)\(")
_IMPORT = re.compile(r"\s*(?:import\b|from\s+\S+\s+import\b)")
# For a file with no parser: SOME_NAME anywhere, or some_name or someName given a value.
_LIKE_A_SETTING = re.compile(r"\b[A-Z][A-Z\d]*_[A-Z\d_]+\b|\b[a-z]+[_A-Z]\w*(?=[\"']?\s*[:=])")
_PUNCTUATION_TO_SPACES = str.maketrans(dict.fromkeys(string.punctuation.replace("_", ""), " "))

Excerpt = tuple[str, range]


class References:
    def __init__(self, surveys: Mapping[str, Survey], kinds: Collection[Kind], most_characters: int) -> None:
        """`kinds` are the kinds of candidate whose questions need code from elsewhere."""
        self._surveys = surveys
        self._kinds = kinds
        self._most_characters = most_characters
        self._functions: dict[str, dict[str, range]] = defaultdict(dict)
        wanted: set[str] = set()
        for path, found in surveys.items():
            wanted.update(name for one in found.candidates if one.kind in kinds for name in one.names)
            wanted.update(self._settings(path, found.change.rows))
            for one in found.functions:
                if one.kind == "function" and one.names:
                    self._functions[one.names[0]].setdefault(path, one.rows)
            for name, rows in found.removed_functions:
                self._functions[name].setdefault(path, rows)

        self._mentions = cache(self._find_mentions)
        self._files_with: dict[str, list[str]] = defaultdict(list)
        for path, found in surveys.items() if wanted else ():
            for name in wanted.intersection(_words(found.change.text)):
                self._files_with[name].append(path)

    def _find_mentions(self, name: str, path: str) -> list[int]:
        """The rows of the file's new version that use a name."""
        return [
            index
            for index, row in enumerate(self._surveys[path].change.rows)
            if name in row.text
            and row.kind != "removed"
            and name in _NAME.findall(row.text)
            and not _IMPORT.match(row.text)
        ]

    def of(
        self,
        path: str,
        lines: Sequence[DiffLine],
        candidates: Iterable[Candidate],
        shown: Container[int],
        required: Iterable[Excerpt],
    ) -> str:
        """The excerpts for a part of the file at `path`, or nothing if it needs none.

        Args:
            path: The part's file.
            lines: The part's lines.
            candidates: The part's candidates.
            shown: The rows of the file that the request has already.
            required: What a question cannot do without. It is given in full, whatever room there is.
        """
        wishes = [self._uses(name, path, shown, _USES["config"]) for name in self._settings(path, lines)]
        # What can block a merge comes first, in case there is no room for all.
        for one in sorted(candidates, key=lambda one: one.kind not in ("class", "config")):
            if one.kind in self._kinds:
                wishes += self._wishes(one, path, shown)

        chosen: dict[str, set[int]] = defaultdict(set)
        room = self._most_characters
        for where, rows in _interleaved(wishes):
            fresh = set(rows) - chosen[where]
            room -= sum(len(self._row(where, index)) for index in fresh)
            if room < 0:
                break
            chosen[where] |= fresh

        texts = {where: {index: self._row(where, index) for index in rows} for where, rows in chosen.items()}
        for where, rows in required:
            if where != path or not all(index in shown for index in rows):
                in_full = {index: self._row(where, index, longest=None) for index in rows}
                texts.setdefault(where, {}).update(in_full)
        return "".join(_printed(where, texts[where]) for where in sorted(texts))

    def _settings(self, path: str, lines: Sequence[DiffLine]) -> list[str]:
        if language_of(path) or "config" not in self._kinds or sort_of(path) == "prose" or is_manifest(path):
            return []
        added = (line.text[:QUOTED_LENGTH] for line in lines if line.kind == "added")
        return list(dict.fromkeys(name for text in added for name in _LIKE_A_SETTING.findall(text)))

    def _wishes(self, one: Candidate, path: str, shown: Container[int]) -> Iterator[list[Excerpt]]:
        """For each name that the candidate declares or calls, the excerpts to show if there is room."""
        rows = self._surveys[path].change.rows
        if one.kind in ("test", "assertion"):  # What does the code under test do, and is it still there?
            text = "\n".join(rows[index].text for index in one.rows)
            for name in dict.fromkeys(_CALLED.findall(text)):
                declared = self._functions.get(name, {})
                if path not in declared:
                    yield [
                        (where, body[:_LINES_OF_A_FUNCTION]) for where, body in islice(declared.items(), 1)
                    ]
        elif one.kind == "import":
            for name in one.names:
                uses = [index for index in self._mentions(name, path) if index not in one.rows]
                if uses and not any(index in shown for index in uses):
                    yield [(path, range(uses[0], uses[0] + 1))]
        elif one.kind == "function":
            for name in one.names[:1]:
                # A file that declares the same name is calling its own.
                yield self._uses(name, path, shown, _USES["function"], besides=self._functions[name])
        elif one.kind in _USES:
            yield from (self._uses(name, path, shown, _USES[one.kind]) for name in one.names)

    def _uses(
        self, name: str, path: str, shown: Container[int], count: int, besides: Container[str] = ()
    ) -> list[Excerpt]:
        """Up to `count` mentions of a name, each with a line on either side, taken from each file in turn."""

        def out_of_sight(where: str) -> list[Excerpt]:
            rows = self._surveys[where].change.rows
            found = (n for n in self._mentions(name, where) if where != path or n not in shown)
            return [(where, range(max(0, n - 1), min(len(rows), n + 2))) for n in islice(found, count)]

        files = filter(
            None, (out_of_sight(where) for where in self._files_with[name] if where not in besides)
        )
        return list(islice(_interleaved(islice(files, count)), count))

    def _row(self, path: str, index: int, longest: int | None = QUOTED_LENGTH) -> str:
        found = self._surveys[path]
        return f"{MARKERS[found.change.rows[index].kind]}{unwaived(found, index)[:longest]}\n"


def _words(text: str) -> list[str]:
    """Every name in a text, and some other words. For ASCII, this is several times faster than the regex."""
    return text.translate(_PUNCTUATION_TO_SPACES).split() if text.isascii() else _NAME.findall(text)


def _printed(path: str, texts: Mapping[int, str]) -> str:
    """The rows, with a heading before each run of consecutive ones."""
    pieces = []
    for index in sorted(texts):
        if index - 1 not in texts:
            pieces.append(f"@@ {path}\n")
        pieces.append(texts[index])
    return "".join(pieces)


def _interleaved(lists: Iterable[list[Excerpt]]) -> Iterator[Excerpt]:
    """The first excerpt of each list, then the second of each, and so on."""
    return filter(None, chain.from_iterable(zip_longest(*lists)))
