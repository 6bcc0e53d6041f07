"""The messages for a diff that cannot be read, and the patterns that recognise each cause.

The parser uses the patterns in two ways. In free text, such as a commit message, they tell a line that stands
for a change from ordinary prose. Everywhere else, the parser refuses any line that it does not understand, so
the patterns only choose the most helpful message.
"""

import re

from .lines import MAX_HEADER_LINE

COLOUR = "the diff has colour codes. Rerun with --no-color"
LONGER = "the hunk is longer than its header says. Produce the diff again, without editing it"
TRUNCATED = (
    "the diff is truncated or was edited: {}. Produce it again, and do not strip its trailing blank lines"
)
NOT_A_DIFF = "this is not a diff: it has no patch text. Pass the output of git diff or diff -u"
UNKNOWN = (
    "this line is not part of a diff or a commit message, so it may stand for a change that cannot be read. "
    "Remove it, or produce the diff again with git diff or diff -u"
)
UNKNOWN_OPENING = (
    "the text above the diff is not understood, so it may stand for a change that cannot be read. "
    "Remove it or, if it is a description, end it with a blank line"
)
SUMMARY_WITHOUT_PATCH = (
    "the summary lists files that have no patch text. Rerun with -p, and keep all the output"
)
DIFF_IN_MESSAGE = (
    "the commit message holds a diff, which git am would apply. Indent it there, or use git show"
)
COMMAND_FAILED = "this is an error from the command that made the diff. Fix that error, and run it again"
NUL = "the line has NUL bytes, so it is binary data or UTF-16 without a BOM. Save the whole diff as UTF-8"
UTF8_AFTER_UTF16 = (
    "the input starts as UTF-16, and a UTF-8 diff was appended here. Save each diff as UTF-8, then join them"
)

# When UTF-8 is decoded as UTF-16, each two bytes become one character that is not ASCII. Its newlines are
# lost that way too, so a whole diff becomes one such line.
_NON_ASCII_LINE = re.compile(r"\n([^\x00-\x7f].*)")
_CHANGE_AS_BYTES = re.compile(rb"diff -[-a-z]|\n@@ -[0-9]|Binary files? |Index: |Only in ")

# Each table maps a pattern for the start of a line to its message. The first pattern that matches wins.
# A commit message has no reason to hold a line from this table, unless it indents the line.
_NEVER_PROSE = {
    r"(?:\x1b\[[0-9;]*m)+(?:diff |commit |--- |@@ |Index: )": COLOUR,
    r"diff --(?:cc|combined) |@@@ -": "this is a combined merge diff. Diff against one parent instead",
    r"Submodule .+ (?:[0-9a-f]{4,}\.\.\.?[0-9a-f]{4,}|contains (?:modified|untracked) content)": (
        "a submodule summary has no hunk. Rerun with --submodule=short"
    ),
    r"[|*][ |*/\\]* diff --git ": "every line is indented. Rerun without --graph",
    r"(?:=3D){20}": "the text is encoded as quoted-printable. Keep the mail's headers, or decode it first",
    r"\* Unmerged path ": "a path is unmerged. Resolve the conflict first",
}
# A commit message may quote a line from this table. Anywhere else, the line stands for an unreadable change.
_QUOTABLE = {
    r".*(?:diff exceeded the maximum number of|PullRequest\.diff too_large|diff is taking too long to gen)": (
        "this is GitHub's refusal (406) to give the diff of a large pull request, such as one of over 300 "
        "files. Fetch the branch, and use Diff.from_git(base=...)"
    ),
    r"@@ -[0-9]": "a hunk has no file header. Supply the path in '--- a/PATH' and '+++ b/PATH' above it",
    r"Only in .+: ": "an 'Only in' line means that a file's content is missing. Rerun with -N",
    r"Common subdirectories: ": "a folder was not compared. Rerun with -r",
    r"(?:Files|Symbolic links) .+ differ *$|File .+ while file |Cannot display: ": (
        "a file differs but its content is missing. Use git diff --no-index"
    ),
    r"\*{15} *$": "this is the context format. Rerun with -u",
    r"[0-9]+(?:,[0-9]+)?[acd][0-9]+(?:,[0-9]+)? *$": "this is the normal format. Rerun with -u",
    r"(?!diff --git )(?i:diff --git )": "the header's letter case was changed. Produce the diff again",
    r"(?:fatal|error|abort|svn|diff): ": COMMAND_FAILED,
    r"[ \t>]+(?:diff --git |diff -r [0-9a-f]{12} |@@ -[0-9]|Binary files? .+ (?:differ|changed)|Index: )": (
        "the diff is indented or quoted. Remove that from every line"
    ),
    r"\x1b\[": COLOUR,
    # The 67 equals signs are Subversion's line under "Index:".
    r".*(?:diff --git |@@ -[0-9,]+ \+[0-9]|Binary files? \S.{0,999} (?:differ|has changed)"
    r"|[^=]={67}(?!=)|Content-Transfer-Encoding: (?:base64|quoted))": (
        "a diff is wrapped in other text, such as JSON, HTML or a log. Pass the diff alone"
    ),
    # This is a long run of base64, or URL-encoded text with a newline (%0A) in it.
    r"(?=[^0-9]*[0-9])(?:[A-Za-z0-9+/]{60,}=*|(?=\S*%0A)\S*+) *$": (
        "the text is encoded, perhaps as base64. Decode it first"
    ),
}


def _compiled(causes: dict[str, str]) -> list[tuple[re.Pattern[str], str]]:
    return [(re.compile(pattern), cause) for pattern, cause in causes.items()]


_NEVER_PROSE_SIGNS = _compiled(_NEVER_PROSE)
_ALL_SIGNS = _NEVER_PROSE_SIGNS + _compiled(_QUOTABLE)


def line_of_appended_utf8(text: str) -> int | None:
    """If a UTF-8 diff was appended to UTF-16 input, the number of the garbled line that it became."""
    if text.isascii():
        return None
    for line in _NON_ASCII_LINE.finditer(text):
        for codec in "utf-16-le", "utf-16-be":
            original_bytes = line[1].encode(codec, "replace")
            if _CHANGE_AS_BYTES.search(original_bytes):
                return text.count("\n", 0, line.start(1)) + 1
    return None


def sign_of_change(line: str) -> str | None:
    """The message for a line that looks like a change, or like what a tool prints in place of one."""
    if "\0" in line:
        return NUL
    return _first_match(line, _ALL_SIGNS)


def is_quotable(line: str) -> bool:
    """True if a commit message could have a reason to hold this line, although it looks like a change."""
    return _first_match(line, _NEVER_PROSE_SIGNS) is None


def _first_match(line: str, signs: list[tuple[re.Pattern[str], str]]) -> str | None:
    start = line[:MAX_HEADER_LINE]  # Some of the patterns would be slow on a huge line.
    for pattern, cause in signs:
        if pattern.match(start):
            return cause
    return None
