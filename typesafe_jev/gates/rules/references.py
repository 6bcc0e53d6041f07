"""The code outside a part that some questions need, such as a class's callers in another file.

Showing Jev the whole change would make every request depend on every file, so no cached answer would ever be
used again. Instead, a part is shown only the lines that mention its names, and only from the changed files.
These lines carry no numbers, so a request stays the same when they merely move.

Room is limited. For each name, an ordered list of *excerpts* is drawn up. The first excerpt of every list is
taken, then the second of every list, and so on until the room runs out.
"""

import re
import string
from collections import defaultdict
from collections.abc import Collection, Container, Iterable, Iterator, Mapping, Sequence
from functools import cache
from itertools import chain, islice, zip_longest

from ...split.hunks import DiffLine
from .candidates import QUOTED_LENGTH, Candidate, Survey, text_without_waiver
from .categories import category_of, is_manifest
from .changes import MARKERS
from .syntax import language_of
from .syntax.constructs import Kind

# How many uses of a name are shown, by the kind of candidate. Three uses of a class tell whether it has one
# implementation or two. A single use is enough to show that an import is not dead.
_USES: dict[Kind, int] = {"class": 3, "config": 2, "import": 1, "function": 1}
_LINES_OF_A_FUNCTION = 25
_NAME = re.compile(r"[^\W\d]\w*")
_CALLED = re.compile(r"\b([^\W\d]\w*+)\(")
_IMPORT = re.compile(r"\s*(?:import\b|from\s+\S+\s+import\b)")
# For a file with no parser: SOME_NAME anywhere, or some_name or someName given a value.
_LIKE_A_SETTING = re.compile(r"\b[A-Z][A-Z\d]*_[A-Z\d_]+\b|\b[a-z]+[_A-Z]\w*(?=[\"']?\s*[:=])")
_PUNCTUATION_TO_SPACES = str.maketrans(dict.fromkeys(string.punctuation.replace("_", ""), " "))

Excerpt = tuple[str, range]
"""A file's path, and some of its rows."""


class References:
    """Looks up the references of a part among the changed files.

    Args:
        kinds: The kinds of candidate whose questions need code from elsewhere.
        most_characters: The room for one part's references.
    """

    def __init__(self, surveys: Mapping[str, Survey], kinds: Collection[Kind], most_characters: int) -> None:
        self._surveys = surveys
        self._kinds = kinds
        self._most_characters = most_characters
        self._mentions = cache(self._find_mentions)
        self._functions: dict[str, dict[str, range]] = defaultdict(dict)
        """By name and path, the rows of a function. Functions that the change removes are included."""
        names_to_look_up: set[str] = set()
        for path, survey in surveys.items():
            for candidate in survey.candidates:
                if candidate.kind in kinds:
                    names_to_look_up.update(candidate.names)
            names_to_look_up.update(self._added_settings(path, survey.change.rows))
            for function in survey.functions:
                if function.kind == "function" and function.names:
                    self._functions[function.names[0]].setdefault(path, function.rows)
            for name, rows in survey.removed_functions:
                self._functions[name].setdefault(path, rows)

        self._files_with: dict[str, list[str]] = defaultdict(list)
        """By name, the paths of the files that mention it."""
        if names_to_look_up:
            for path, survey in surveys.items():
                for name in names_to_look_up.intersection(_words(survey.change.text)):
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
        """The text of the references for one part, or "" if it needs none.

        Args:
            path: The part's file.
            lines: The part's lines.
            candidates: The part's candidates.
            shown: The rows of the file that the request has already.
            required: What a question cannot do without. It is given in full, whatever room there is.
        """
        lists = [self._uses(name, path, shown, _USES["config"]) for name in self._added_settings(path, lines)]
        # The rules about classes and settings can block a merge, so they come first in case room runs out.
        for candidate in sorted(candidates, key=lambda candidate: candidate.kind not in ("class", "config")):
            if candidate.kind in self._kinds:
                lists += self._excerpts_for(candidate, path, shown)

        texts: dict[str, dict[int, str]] = defaultdict(dict)  # By path and row.
        room = self._most_characters
        for other_path, rows in _interleaved(lists):
            new_rows = {
                index: self._row(other_path, index) for index in rows if index not in texts[other_path]
            }
            room -= sum(map(len, new_rows.values()))
            if room < 0:
                break
            texts[other_path].update(new_rows)

        for other_path, rows in required:
            is_shown_already = other_path == path and all(index in shown for index in rows)
            if not is_shown_already:
                for index in rows:
                    texts[other_path][index] = self._row(other_path, index, longest=None)
        return "".join(_printed(other_path, texts[other_path]) for other_path in sorted(texts))

    def _added_settings(self, path: str, lines: Sequence[DiffLine]) -> list[str]:
        """The names that look like settings on the added lines of a file with no grammar, such as YAML."""
        if (
            "config" not in self._kinds
            or language_of(path)
            or category_of(path) == "prose"
            or is_manifest(path)
        ):
            return []
        names = []
        for line in lines:
            if line.kind == "added":
                names += _LIKE_A_SETTING.findall(line.text[:QUOTED_LENGTH])
        return list(dict.fromkeys(names))

    def _excerpts_for(
        self, candidate: Candidate, path: str, shown: Container[int]
    ) -> Iterator[list[Excerpt]]:
        """For each name that the candidate declares or calls, the excerpts to show if there is room."""
        rows = self._surveys[path].change.rows
        if candidate.kind in ("test", "assertion"):
            # A test is shown the start of each function that it calls in another file.
            text = "\n".join(rows[index].text for index in candidate.rows)
            for name in dict.fromkeys(_CALLED.findall(text)):
                declarations = self._functions.get(name)
                if declarations and path not in declarations:
                    other_path, body = next(iter(declarations.items()))
                    yield [(other_path, body[:_LINES_OF_A_FUNCTION])]
        elif candidate.kind == "import":
            # An import is shown its first use in its own file, unless the request has a use already.
            for name in candidate.names:
                uses = [index for index in self._mentions(name, path) if index not in candidate.rows]
                if uses and not any(index in shown for index in uses):
                    yield [(path, range(uses[0], uses[0] + 1))]
        elif candidate.kind == "function":
            if candidate.names:
                name = candidate.names[0]
                # A file that declares a function of this name is no outside caller, since it calls its own.
                yield self._uses(name, path, shown, _USES["function"], except_in=self._functions[name])
        elif candidate.kind in _USES:
            for name in candidate.names:
                yield self._uses(name, path, shown, _USES[candidate.kind])

    def _uses(
        self, name: str, path: str, shown: Container[int], count: int, except_in: Container[str] = ()
    ) -> list[Excerpt]:
        """Up to `count` mentions of a name that are not shown yet, taken from each file in turn."""
        by_file = []
        for other_path in self._files_with[name]:
            if other_path in except_in:
                continue
            mentions: Iterable[int] = self._mentions(name, other_path)
            if other_path == path:
                mentions = (row for row in mentions if row not in shown)
            excerpts = [self._with_neighbours(other_path, row) for row in islice(mentions, count)]
            if excerpts:
                by_file.append(excerpts)
            if len(by_file) == count:
                break
        return list(islice(_interleaved(by_file), count))

    def _with_neighbours(self, path: str, row: int) -> Excerpt:
        row_count = len(self._surveys[path].change.rows)
        return path, range(max(0, row - 1), min(row_count, row + 2))

    def _row(self, path: str, index: int, longest: int | None = QUOTED_LENGTH) -> str:
        survey = self._surveys[path]
        return f"{MARKERS[survey.change.rows[index].kind]}{text_without_waiver(survey, index)[:longest]}\n"


def _words(text: str) -> list[str]:
    """Every name in a text, and some other words. For ASCII, this is several times faster than the regex."""
    return text.translate(_PUNCTUATION_TO_SPACES).split() if text.isascii() else _NAME.findall(text)


def _printed(path: str, texts: Mapping[int, str]) -> str:
    """The rows, with a heading before each stretch of consecutive ones."""
    pieces = []
    for index in sorted(texts):
        if index - 1 not in texts:
            pieces.append(f"@@ {path}\n")
        pieces.append(texts[index])
    return "".join(pieces)


def _interleaved(lists: Iterable[list[Excerpt]]) -> Iterator[Excerpt]:
    """The first excerpt of each list, then the second of each, and so on."""
    return filter(None, chain.from_iterable(zip_longest(*lists)))
