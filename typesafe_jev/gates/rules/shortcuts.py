"""Ways to get a test to pass, or to lose an error, that show in the changed lines and not in the syntax.

Each is a cue: text that a block of changed rows adds, or that it removes and does not put back. Cues work in
any language, and in settings files. A cue only makes a candidate, which Jev then judges.
"""

import re
from collections.abc import Container, Iterator, Mapping

from .changes import Change, RowRun
from .sorts import is_test_file, sort_of
from .syntax.constructs import Kind

# Bounds the time that a cue takes on one line.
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
_MAKES_A_TEST = re.compile(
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
    """Whether an edit of a manifest is at or just below a mention of tests. Versions are left aside."""
    if not any(row.kind != "added" for row in change.rows):  # A new package has no tests to switch off.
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
    change: Change, run: RowRun, code: Mapping[int, str], in_tests: Container[int]
) -> Iterator[tuple[Kind, int]]:
    """The kind and row of each cue. `code` has each row without comments. `in_tests` has the tests' rows."""
    if sort_of(change.path) == "prose":
        return
    for block in change.blocks(run):
        sides: dict[str, dict[int, str]] = {"added": {}, "removed": {}}
        for index in block:
            if code[index]:
                sides[change.rows[index].kind][index] = code[index][:_LONGEST_LINE]
        added, removed = sides["added"], sides["removed"]
        yield from (("skip", row) for row in _tests_left_out(change, added, removed, in_tests))
        yield from (("skip", row) for row in _tests_unmade(change, added, removed))
        yield from (("assertion", row) for row in _cases_removed(change, added, removed, in_tests))
        checks = _not_put_back(_CHECKS_AN_ERROR, added, removed)
        if checks and (len(removed) <= _FEW_LINES or checks[0] == min(removed)):
            yield from (("error_check", row) for row in checks)
        if change.path.endswith(".go"):
            yield from (("error_check", row) for row in _errors_not_returned(added, removed))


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
    cues = [_LEAVES_TESTS_OUT]
    if sort_of(change.path) == "settings":
        cues.append(_SWITCHES_OFF_IN_SETTINGS)
    if is_test_file(change.path):
        cues.append(_SWITCHES_OFF_IN_TESTS)
    before = set(removed.values())
    for row, text in added.items():
        returns_early = len(added) <= 2 and row in in_tests and _EARLY_RETURN.fullmatch(text)
        if text not in before and (returns_early or any(cue.search(text) for cue in cues)):
            yield row


def _tests_unmade(change: Change, added: Mapping[int, str], removed: Mapping[int, str]) -> Iterator[int]:
    """Tests that still exist but no longer run: renamed, or missing their annotation or their step in CI."""
    if sort_of(change.path) == "settings" or change.path.endswith(".sh"):
        yield from _not_put_back(_TEST_STEP, added, removed)
    new_names = " ".join(added.values())
    for row in _not_put_back(_MAKES_A_TEST, added, removed):
        marker = _MAKES_A_TEST.search(removed[row])
        renamed = marker and marker["name"] and marker["name"] in new_names
        if renamed or len(removed) <= max(1, len(added)) <= _FEW_LINES:
            yield row


def _cases_removed(
    change: Change, added: Mapping[int, str], removed: Mapping[int, str], in_tests: Container[int]
) -> Iterator[int]:
    """Rows of a table of cases. Where a whole test is removed, its assertions are asked about instead."""
    if any(map(_MAKES_A_TEST.search, removed.values())):
        return
    in_test_code = is_test_file(change.path) and sort_of(change.path) == "code"
    yield from (row for row in _not_put_back(_CASE, added, removed) if in_test_code or row in in_tests)
    if "".join(added.values()).count(",") < "".join(removed.values()).count(","):
        yield from (row for row, text in removed.items() if _LIST_OF_CASES.search(text))


def _not_put_back(cue: re.Pattern[str], added: Mapping[int, str], removed: Mapping[int, str]) -> list[int]:
    """The removed rows that have the cue, if the block ends up with fewer of them."""
    gone = [row for row, text in removed.items() if cue.search(text)]
    back = [text.strip() for text in added.values() if cue.search(text)]
    if len(back) >= len(gone):
        return []
    kept = set(back)
    return [row for row in gone if removed[row].strip() not in kept]
