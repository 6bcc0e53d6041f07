"""The code without which a question cannot be answered. If it cannot be found, the question is not asked.

A built-in rule says which code it needs with its `needs` key:

- "guarded_code" is for asking whether a handler's error can occur at all. That depends on the code that the
  handler guards, and on every function which that code calls.
- "callers_or_callees" is for asking whether a check hides a fault. That depends on where the checked value
  comes from.

Functions are found by name, and only in the changed files.
"""

import re
from collections import defaultdict
from collections.abc import Mapping
from functools import cache
from typing import NamedTuple

from .candidates import Candidate, Survey
from .extents import Extents
from .references import Excerpt
from .rules import Needs
from .syntax.fragments import indent_of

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
        """By name and path, the functions that the changed files declare."""
        for path in surveys:
            for function in self._functions(path):
                if function.names:
                    self._declared[function.names[0]][path].append(function)

    def needed(self, needs: Needs, path: str, candidate: Candidate) -> Needed | None:
        """The code that a question about a candidate needs, or None if some of it cannot be shown."""
        if needs == "guarded_code":
            needed = self._guarded_code(path, candidate)
        else:
            needed = self._callers_or_callees(path, candidate)
        if needed is None or not self._extents[path].fits(needed.rows):
            return None
        return needed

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
        """The rows from the `try`, or from the call that gave the error, down to the handler.

        This is None if their start cannot be found.
        """
        rows = self._surveys[path].change.rows
        start = handler.rows.start
        if not _FOLLOWS_ITS_CODE.match(rows[start].text):
            return handler.rows
        depth = indent_of(rows[start].text)
        earliest = max(self._extents[path].segment_of(start).rows.start, start - _LONGEST_GUARDED_CODE)
        for index in reversed(range(earliest, start)):
            code = self._new_code(path, index)
            if code and indent_of(code) <= depth and not _CONTINUES.match(code):
                return range(index, start)
        return None

    def _callers_or_callees(self, path: str, candidate: Candidate) -> Needed | None:
        """The candidate's function, with some that it calls or is called by. None if there are no others."""
        function = candidate
        if candidate.kind != "function":
            function = self._function_by_row(path).get(candidate.rows.start, candidate)
        own_name = function.names[0] if function.kind == "function" and function.names else ""
        callees = []
        for name in self._calls(path, function.rows):
            if name != own_name:
                callees += self._declarations(name, path)
        # One caller more than the limit is taken, in case the function itself is among them.
        caller_rows = self._callers(path).get(own_name, ())[: _MOST_CALLERS + 1]
        callers = [(path, rows) for rows in caller_rows]

        itself = (path, function.rows)
        callees = [excerpt for excerpt in callees if excerpt != itself]
        callers = [excerpt for excerpt in callers if excerpt != itself]
        chosen: list[Excerpt] = []
        room = self._most_characters
        for excerpt in callees[:_MOST_CALLEES] + callers[:_MOST_CALLERS]:
            if self._size(excerpt) <= room:
                chosen.append(excerpt)
                room -= self._size(excerpt)
        return Needed(function.rows, chosen) if chosen else None

    def _declarations(self, name: str, path: str) -> list[Excerpt]:
        """The functions that a call in this file may mean. The file's own hide any others of the name."""
        by_path = self._declared.get(name, {})
        if path in by_path:
            by_path = {path: by_path[path]}
        # The first test is implied by the second, but it is quick for a name that many files declare.
        if len(by_path) > _MOST_NAMESAKES or sum(map(len, by_path.values())) > _MOST_NAMESAKES:
            return []
        excerpts = []
        for other_path, functions in by_path.items():
            excerpts += [(other_path, function.rows) for function in functions]
        return excerpts

    def _find_calls(self, path: str, indexes: range) -> list[str]:
        text = "\n".join(self._new_code(path, index) for index in indexes)
        return list(dict.fromkeys(_CALLED.findall(text)))

    def _new_code(self, path: str, index: int) -> str:
        survey = self._surveys[path]
        row = survey.change.rows[index]
        return "" if row.kind == "removed" else survey.code.get(index, row.text)

    def _measure(self, excerpt: Excerpt) -> int:
        path, indexes = excerpt
        rows = self._surveys[path].change.rows
        # Each line is printed with a marker and a line break.
        return sum(len(rows[index].text) + 2 for index in indexes)

    def _find_functions(self, path: str) -> list[Candidate]:
        """The file's functions and tests that are known whole, the outermost first."""
        survey = self._surveys[path]
        functions = [
            candidate for candidate in survey.functions if not self._extents[path].is_cut_off(candidate)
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
