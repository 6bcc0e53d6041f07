"""The code without which a question cannot be answered. If it is not at hand, the question is not asked.

Whether an error can occur depends on the code that a handler guards, and on what that code calls. Whether a
guard masks a fault depends on where the value comes from. Functions are found by name, and only in the
changed files.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Mapping
from functools import cache
from typing import NamedTuple

from .candidates import Candidate, Survey
from .extents import Extents, indent_of
from .references import Excerpt
from .rules import Needs

# A name before a bracket, with perhaps a macro's mark or some type arguments between them.
_CALLED = re.compile(r"\b([^\W\d]\w*+)(?:!|(?:::)?<[^()\n]{1,80}>)?\(")
# Jev knows what these do without being shown: keywords, and the commonest standard functions and methods.
_WELL_KNOWN = re.compile(
    r"if|for|while|switch|catch|except|return|not|in|and|or|func|function|suppress"
    r"|abs|bool|dict|enumerate|float|int|isinstance|len|list|max|min|range|repr|round|set|sorted|str|sum|tuple"
    r"|append|items|join|keys|lower|push|replace|slice|split|strip|trim|upper|values|get|map|filter"
    r"|Boolean|Number|String|parseInt|parseFloat|toString|toLowerCase|toUpperCase|Err|Ok|Some|is_err|ok|make"
)
# The first line of a handler that comes after the code which it guards, and not around it.
_FOLLOWS_ITS_CODE = re.compile(r"\W*(?:except|catch|rescue|Err)\b|\s*if \w+(?: != nil\b|\.is_err\()")
# A line that continues a statement, or is another branch of it.
_CONTINUES = re.compile(r"\s*(?:[.})\]]|\{$|(?:except|catch|rescue|Ok|Err)\b)")
_LONGEST_GUARDED_CODE = 200
# With more functions of one name than this, there is no telling which one is called.
_MOST_NAMESAKES = 3
_MOST_CALLEES = 3
_MOST_CALLERS = 2


class Needed(NamedTuple):
    rows: range
    """The rows of the candidate's own file to show in the diff. They include the candidate."""
    functions: list[Excerpt]
    """Whole functions, to show among the references."""


class RelatedCode:
    """Finds the needed code in the changed files.

    Args:
        most_characters: The room for the functions that one question needs.
    """

    def __init__(
        self, surveys: Mapping[str, Survey], extents: Mapping[str, Extents], most_characters: int
    ) -> None:
        self._surveys = surveys
        self._extents = extents
        self._most_characters = most_characters
        self._functions = cache(self._find_functions)
        self._function_by_row = cache(self._index_functions_by_row)
        self._callers = cache(self._index_callers)
        self._size = cache(self._measure)
        self._calls = cache(self._find_calls)
        self._declared: dict[str, dict[str, list[Candidate]]] = defaultdict(lambda: defaultdict(list))
        for path in surveys:
            for function in self._functions(path):
                for name in function.names[:1]:
                    self._declared[name][path].append(function)

    def needed(self, needs: Needs, path: str, candidate: Candidate) -> Needed | None:
        """None if some of what the question needs cannot be shown."""
        finders: dict[Needs, Callable[[str, Candidate], Needed | None]] = {
            "guarded_code": self._guarded_code,
            "callers_or_callees": self._callers_or_callees,
        }
        needed = finders[needs](path, candidate)
        return needed if needed and self._extents[path].fits(needed.rows) else None

    def _guarded_code(self, path: str, handler: Candidate) -> Needed | None:
        """The code that a handler guards, in its function, with every function that this code calls."""
        guarded = self._guarded_rows(path, handler)
        # A call in Ruby needs no brackets, so there is no telling whether all that it calls is at hand.
        if guarded is None or path.endswith(".rb"):
            return None
        functions: list[Excerpt] = []
        for name in self._calls(path, guarded):
            declarations = self._declarations(name, path)
            if not declarations and not _WELL_KNOWN.fullmatch(name):
                return None
            functions += declarations
        if sum(map(self._size, functions)) > self._most_characters:
            return None
        around = self._function_by_row(path).get(handler.rows.start, handler)
        rows = range(min(around.rows.start, guarded.start), max(around.rows.stop, handler.rows.stop))
        return Needed(rows, functions)

    def _guarded_rows(self, path: str, handler: Candidate) -> range | None:
        """From the `try`, or the call that gave the error, to the handler. None if that is out of sight."""
        rows = self._surveys[path].change.rows
        start = handler.rows.start
        if not _FOLLOWS_ITS_CODE.match(rows[start].text):
            return handler.rows
        depth = indent_of(rows[start].text)
        earliest = max(self._extents[path].run_of(start).rows.start, start - _LONGEST_GUARDED_CODE)
        for index in reversed(range(earliest, start)):
            code = self._new_code(path, index)
            if code and indent_of(code) <= depth and not _CONTINUES.match(code):
                return range(index, start)
        return None

    def _callers_or_callees(self, path: str, candidate: Candidate) -> Needed | None:
        """The candidate's function, with the functions that it gets its values from. There must be one."""
        function = candidate
        if candidate.kind != "function":
            function = self._function_by_row(path).get(candidate.rows.start, candidate)
        own_name = function.names[0] if function.kind == "function" and function.names else ""
        called = (name for name in self._calls(path, function.rows) if name != own_name)
        callees = [excerpt for name in called for excerpt in self._declarations(name, path)]
        callers = [(path, rows) for rows in self._callers(path).get(own_name, ())[: _MOST_CALLERS + 1]]

        chosen: list[Excerpt] = []
        room = self._most_characters
        for offered, most in ((callees, _MOST_CALLEES), (callers, _MOST_CALLERS)):
            others = [excerpt for excerpt in offered if excerpt != (path, function.rows)]
            for excerpt in others[:most]:
                if self._size(excerpt) <= room:
                    chosen.append(excerpt)
                    room -= self._size(excerpt)
        return Needed(function.rows, chosen) if chosen else None

    def _declarations(self, name: str, path: str) -> list[Excerpt]:
        """The functions that a call in this file may mean. Its own file's come before any other's."""
        by_path = self._declared.get(name, {})
        if path in by_path:
            by_path = {path: by_path[path]}
        if len(by_path) > _MOST_NAMESAKES or sum(map(len, by_path.values())) > _MOST_NAMESAKES:
            return []
        return [(where, function.rows) for where, functions in by_path.items() for function in functions]

    def _find_calls(self, path: str, indexes: range) -> list[str]:
        text = "\n".join(self._new_code(path, index) for index in indexes)
        return list(dict.fromkeys(_CALLED.findall(text)))

    def _new_code(self, path: str, index: int) -> str:
        found = self._surveys[path]
        row = found.change.rows[index]
        return "" if row.kind == "removed" else found.code.get(index, row.text)

    def _measure(self, excerpt: Excerpt) -> int:
        path, indexes = excerpt
        rows = self._surveys[path].change.rows
        return sum(len(rows[index].text) + 2 for index in indexes)

    def _find_functions(self, path: str) -> list[Candidate]:
        """The file's functions and tests that are known whole, the outermost first."""
        found = self._surveys[path]
        functions = [
            candidate for candidate in found.functions if not self._extents[path].is_cut_off(candidate)
        ]
        return sorted(functions, key=lambda function: (function.rows.start, -function.rows.stop))

    def _index_functions_by_row(self, path: str) -> dict[int, Candidate]:
        """By row, the innermost function around it."""
        by_row: dict[int, Candidate] = {}
        for function in self._functions(path):
            by_row |= dict.fromkeys(function.rows, function)
        return by_row

    def _index_callers(self, path: str) -> dict[str, list[range]]:
        """By name, the rows of the file's functions that call it."""
        callers = defaultdict(list)
        for function in self._functions(path):
            for name in self._calls(path, function.rows):
                if name not in function.names[:1]:
                    callers[name].append(function.rows)
        return callers
