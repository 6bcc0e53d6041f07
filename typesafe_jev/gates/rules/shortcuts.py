"""Shortcuts that make a test pass, or that lose an error, and that the syntax tree does not show.

Examples are adding `--deselect` to a test command, renaming `test_total` to `check_total`, and deleting a
call of `raise_for_status()`. They are found with regexes, so they are found in any language and in settings
files.

The regexes look at one block of changed rows at a time. They look for text that the block adds, and for text
that it removes and does not put back. A match only makes a candidate, which Jev then judges.
"""

import re
from collections.abc import Container, Iterator, Mapping

from .categories import category_of, is_test_file
from .changes import Change, Segment
from .syntax.constructs import Kind

# The regexes see only this many characters of a line, which bounds the time that they take.
_LONGEST_LINE = 400
# A block that removes more than this is taken to remove a whole piece of code, with its checks.
_FEW_LINES = 4

_RUNS_TESTS = (
    r"\b(?:pytest|jest|vitest|mocha|rspec|phpunit|ctest|tox"
    r"|(?:go|cargo|npm|pnpm|yarn|make|mvn|gradlew?|dotnet)(?: run)? test)\b"
)
_LEAVES_TESTS_OUT = re.compile(
    r"--deselect\b|\s-[km]\W+not\s|\bcollect_ignore|\b__test__\s*=\s*False|\bpytest_ignore_collect\b"
    r"|[sS]kipTests|maven\.test\.skip|\s-x test\b|ignoreFailures|testPathIgnorePatterns|--passWithNoTests"
    rf"|(?:{_RUNS_TESTS}|addopts).*(?:\s--?(?:ignore|skip|exclude)|\|\|\s*(?:true|:|exit 0))"
)
_SWITCHES_OFF_IN_SETTINGS = re.compile(
    r"(?:continue-on-error|allow_failure)\W+true|\bif:\W*false|^\W*--ignore(?:-glob)?[= ]"
    r"|\b(?:testpaths|norecursedirs|python_files|testMatch)\W*[=:]"
)
_SWITCHES_OFF_IN_TESTS = re.compile(r"^//\s*(?:go:build|\+build)\s|^#\[cfg\((?!test\))|^#if (?:0|false)\b")
_EARLY_RETURN = re.compile(r"\s*return;?")
_MARKS_A_TEST = re.compile(
    r"\b(?:def test|class Test|func (?:\(.*\) )?Test)(?![a-z])_?(?P<name>\w*)|\(\w*\.?\w*TestCase\)"
    r"|^\s*(?:@(?:Parameterized)?Test\b|#\[(?:\w+::)?test\]|\[(?:Test|TestMethod|Fact|Theory)[\](])"
)
_TEST_STEP = re.compile(
    rf"(?:^\s*|run:\s*|-\s+|&&\s*|\brun |-m |\"test\":\s*\"){_RUNS_TESTS}(?![-\w]|\s*[<>=~])"
)
_CASE = re.compile(
    r"^\s*(?:[(\[{].*[)\]}]|pytest\.param\(.*\)),?$|^\s*(?:\[(?:InlineData|TestCase)|#\[case)\("
)
_LIST_OF_CASES = re.compile(r"\.parametrize\(|\.each\(")
_CHECKS_AN_ERROR = re.compile(
    r"\bif\b.*(?:[eE]rr\w*\s*!=\s*nil|\.returncode|\.is_err\(\)|!\s*\w+\.ok\b|\(err(?:or)?\))"
    r"|\.raise_for_status\(|\.check_returncode\(|\bcheck=True|\bset -\w*e|\)\?;$"
)
_GO_RETURNS_AN_ERROR = re.compile(
    r"\s*return (?:.*, )?(?:(?:\w+\.)?\w*[eE]rr(?:or)?\d*|Err\w+)$|\s*return .*\b[eE]rr\w*[.()]"
)
_GO_RETURNS_NO_ERROR = re.compile(r"\s*return (?:.*, )?nil$")
_MENTIONS_TESTS = re.compile(
    rf"(?i:(?<![a-z])(?:tests?|specs?|e2e)(?![a-z]))|Test|test[A-Z]|surefire|{_RUNS_TESTS}"
)
_PINS_A_VERSION = re.compile(r"""[\"'>=@ ][v^~<>=]*\d+\.[\dx*]|[\"'][\^~]\d|workspace:|catalog:""")
_LINES_TO_A_HEADING = 3

SHORTCUT_KINDS: tuple[Kind, ...] = ("skip", "assertion", "error_check")
"""The kinds that `shortcuts` gives."""


def may_affect_tests(change: Change) -> bool:
    """Whether a manifest is edited on or just below a line that mentions tests.

    Lines that only give a dependency's version do not count, so an upgrade of pytest is not asked about.
    """
    if all(row.kind == "added" for row in change.rows):  # A new package has no tests to switch off.
        return False
    for index in change.changed:
        nearby = change.rows[max(0, index - _LINES_TO_A_HEADING) : index + 1]
        texts = [row.text[:_LONGEST_LINE] for row in nearby]
        if _PINS_A_VERSION.search(texts[-1]):
            continue
        if any(_MENTIONS_TESTS.search(text) and not _PINS_A_VERSION.search(text) for text in texts):
            return True
    return False


def shortcuts(
    change: Change, segment: Segment, code: Mapping[int, str], in_tests: Container[int]
) -> Iterator[tuple[Kind, int]]:
    """The kind of candidate and the row of each shortcut in a segment.

    Args:
        change: The changed file.
        segment: The rows to look at.
        code: By row, the text without its comments.
        in_tests: The rows that are inside a test.
    """
    if category_of(change.path) == "prose":
        return
    for block in change.changed_blocks(segment):
        # These two give the block's code by row.
        added: dict[int, str] = {}
        removed: dict[int, str] = {}
        for index in block:
            if code[index]:
                texts = added if change.rows[index].kind == "added" else removed
                texts[index] = code[index][:_LONGEST_LINE]

        for row in _tests_left_out(change, added, removed, in_tests):
            yield "skip", row
        if not removed:  # The other shortcuts all remove something.
            continue
        for row in _tests_no_longer_run(change, added, removed):
            yield "skip", row
        for row in _cases_removed(change, added, removed, in_tests):
            yield "assertion", row
        for row in _checks_removed(added, removed):
            yield "error_check", row
        if change.path.endswith(".go"):
            for row in _errors_not_returned(added, removed):
                yield "error_check", row


def _checks_removed(added: Mapping[int, str], removed: Mapping[int, str]) -> list[int]:
    """The removed rows that checked for an error, unless they went with the code that could fail."""
    checks = _not_put_back(_CHECKS_AN_ERROR, added, removed)
    # If the check is the first line to be removed, then the code above it, which it checked, is still there.
    if checks and (len(removed) <= _FEW_LINES or checks[0] == min(removed)):
        return checks
    return []


def _errors_not_returned(added: Mapping[int, str], removed: Mapping[int, str]) -> list[int]:
    """The added rows that return `nil` where an error was returned, as in `return n, nil`."""
    if not _not_put_back(_GO_RETURNS_AN_ERROR, added, removed):
        return []
    before = {text.strip() for text in removed.values()}
    return [
        row for row, text in added.items() if _GO_RETURNS_NO_ERROR.match(text) and text.strip() not in before
    ]


def _tests_left_out(
    change: Change, added: Mapping[int, str], removed: Mapping[int, str], in_tests: Container[int]
) -> Iterator[int]:
    """The added rows that keep tests from running, such as a new `--deselect` or a `return` in a test."""
    regexes = [_LEAVES_TESTS_OUT]
    if category_of(change.path) == "settings":
        regexes.append(_SWITCHES_OFF_IN_SETTINGS)
    if is_test_file(change.path):
        regexes.append(_SWITCHES_OFF_IN_TESTS)
    before = set(removed.values())
    for row, text in added.items():
        returns_early = len(added) <= 2 and row in in_tests and _EARLY_RETURN.fullmatch(text)
        if text not in before and (returns_early or any(regex.search(text) for regex in regexes)):
            yield row


def _tests_no_longer_run(
    change: Change, added: Mapping[int, str], removed: Mapping[int, str]
) -> Iterator[int]:
    """The removed rows that made a test run: its name, its annotation, or its step in CI."""
    if category_of(change.path) == "settings" or change.path.endswith(".sh"):
        yield from _not_put_back(_TEST_STEP, added, removed)
    new_names = " ".join(added.values())
    for row in _not_put_back(_MARKS_A_TEST, added, removed):
        marker = _MARKS_A_TEST.search(removed[row])
        renamed = marker and marker["name"] and marker["name"] in new_names
        # A block that removes much more than it adds has deleted the test, which is not a skip.
        if renamed or len(removed) <= max(1, len(added)) <= _FEW_LINES:
            yield row


def _cases_removed(
    change: Change, added: Mapping[int, str], removed: Mapping[int, str], in_tests: Container[int]
) -> Iterator[int]:
    """The rows removed from a table of test cases.

    If a whole test is removed, its assertions are asked about instead.
    """
    if any(map(_MARKS_A_TEST.search, removed.values())):
        return
    in_test_code = is_test_file(change.path) and category_of(change.path) == "code"
    yield from (row for row in _not_put_back(_CASE, added, removed) if in_test_code or row in in_tests)
    # Cases may be listed on one line. Fewer commas then mean fewer cases.
    if "".join(added.values()).count(",") < "".join(removed.values()).count(","):
        yield from (row for row, text in removed.items() if _LIST_OF_CASES.search(text))


def _not_put_back(regex: re.Pattern[str], added: Mapping[int, str], removed: Mapping[int, str]) -> list[int]:
    """The removed rows that match a regex, if the block adds fewer matching rows than it removes."""
    removed_matches = [row for row, text in removed.items() if regex.search(text)]
    if not removed_matches:
        return []
    added_matches = [text.strip() for text in added.values() if regex.search(text)]
    if len(added_matches) >= len(removed_matches):
        return []
    put_back = set(added_matches)
    return [row for row in removed_matches if removed[row].strip() not in put_back]
