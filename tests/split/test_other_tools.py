"""Mercurial, Subversion, Gerrit, Bitbucket and GitHub. The hg and svn samples are real output."""

import base64

import pytest

from tests.support import DATA, SAVED_AS, new_file
from typesafe_jev import Diff, DiffError, Skipped

DIFFS = DATA / "diffs"
# One change, made in both tools, as `hg status` and `svn diff --summarize` list it.
CHANGED = {"app.py", "empty", "empty0", "gone.bin", "gone.txt", "link", "logo.png", "new name.txt"}
CHANGED |= {"new.bin", "né w.txt", "old name.txt", "run.sh"}
IN_SUBVERSION = CHANGED | {".", "d/e/m.txt", "p.txt"}
# Each leaves out what the tool does not print in that format.
SAMPLES = {
    "hg.diff": CHANGED - {"empty", "empty0", "run.sh"},
    "hg_log.diff": CHANGED - {"empty", "empty0", "run.sh"},
    "hg_git.diff": CHANGED,
    "hg_export.patch": CHANGED,
    "svn.diff": IN_SUBVERSION - {"empty0"},
    "svn_git.diff": IN_SUBVERSION,
    "svn_log.diff": IN_SUBVERSION,
}


@pytest.mark.parametrize("name", SAMPLES)
def test_every_path_that_the_tool_prints_is_judged_or_skipped(name):
    diff = Diff.read(DIFFS / name)
    named = {one.path for one in (*diff.files, *diff.skipped)} | {file.old_path for file in diff.files}
    assert named - {None} == SAMPLES[name]
    assert {Skipped("logo.png", "binary"), Skipped("new.bin", "binary")} <= set(diff.skipped)
    read = {file.path: (file.status, file.added, file.removed) for file in diff.files}
    assert (read["app.py"], read["né w.txt"]) == (("modified", 1, 1), ("added", 1, 0))
    assert name == "svn_log.diff" or read["gone.txt"] == ("deleted", 0, 1)
    assert Diff.parse(diff.text).text == diff.text
    for save in SAVED_AS.values():
        again = Diff.parse(save((DIFFS / name).read_text("utf-8")))
        assert (again.text, again.skipped) == (diff.text, diff.skipped)


def test_what_subversion_names_without_showing():
    reasons = {one.path: one.reason for one in Diff.read(DIFFS / "svn_log.diff").skipped}
    assert reasons["gone.txt"] == "deleted, with no content in the diff"
    assert reasons["empty"] == "copied or empty, with no content in the diff"
    assert reasons["app.py"] == reasons["p.txt"] == "Subversion properties"


def test_a_subversion_log_message_is_passed_over_by_its_count():
    message = f"{'-' * 72}\nr3 | test | 2026-01-01 | 6 lines\n\n{new_file('quoted', ['x'])}\n"
    assert [file.path for file in Diff.parse(message + new_file("real", ["x"])).files] == ["real"]
    with pytest.raises(DiffError, match="inside a log message"):
        Diff.parse(message.replace("6 lines", "99 lines") + new_file("real", ["x"]))


def test_a_truncated_property():
    with pytest.raises(DiffError, match="property is shorter"):
        Diff.parse((DIFFS / "svn.diff").read_text("utf-8").removesuffix("+b\n"))


EDIT = "--- a/x\n+++ b/x\n@@ -1 +1 @@\n-a\n+b\n"
RULE = "=" * 67 + "\n"


@pytest.mark.parametrize(
    "lead_in",
    [
        f"Index: project/x\n{RULE}",
        f"Index: x\n{RULE}RCS file: /cvs/x,v\nretrieving revision 1.1\ndiff -u -r1.1 x\n",
        f"Index: x\nIDEA additional info:\nSubsystem: com.intellij.openapi\n<+>UTF-8\n{RULE}",
        "=== modified file 'x'\n",
        "diff -ruN a/x b/x\n",
        RULE,
    ],
    ids=["quilt", "CVS", "IntelliJ", "Bazaar", "diff -r", "a rule"],
)
def test_a_lead_in_is_understood_only_with_its_entry(lead_in):
    diff = Diff.parse((lead_in + EDIT) * 2)
    assert (diff.text, diff.skipped) == (EDIT * 2, ())
    if "project" not in lead_in:  # That is how Subversion writes a copy.
        with pytest.raises(DiffError, match=r"^Line 6: .*truncated"):
            Diff.parse(EDIT + lead_in)


def test_gerrit():
    patch = (
        "diff --git a/p.png b/p.png\ndeleted file mode 100644\nindex 1234567..0000000\n"
        "--- a/p.png\n+++ /dev/null\nBinary files differ\n"
        "diff --git a/e b/e\nnew file mode 100644\nindex 0000000..e69de29\n--- /dev/null\n+++ b/e\n"
    ) + new_file("x", ["y", "z"])
    diff = Diff.parse(patch)
    assert [(file.path, file.status, file.added) for file in diff.files] == [
        ("p.png", "deleted", None),
        ("e", "added", 0),
        ("x", "added", 2),
    ]
    assert diff.text == patch
    assert Diff.parse(base64.b64encode(patch.encode())) == diff


def test_bitbucket_server():
    diff = Diff.parse(
        "diff --git src://a/b c dst://a/b c\ndeleted file mode 100644\n--- src://a/b c\n+++ /dev/null\n"
        "@@ -1 +0,0 @@\n-x\n"
        "diff --git src://d/run dst://d/run\nold mode 100644\nnew mode 100755\n"
    )
    assert [file.path for file in diff.files] == ["a/b c", "d/run"]


@pytest.mark.parametrize(
    "reply",
    [
        '{"message":"Sorry, the diff exceeded the maximum number of files (300).","status":"406"}',
        '{\n  "message": "Sorry, the diff exceeded the maximum number of lines (20000)"\n}',
        "could not find pull request diff: HTTP 406: Sorry\nPullRequest.diff too_large\n",
    ],
    ids=["files", "lines", "gh"],
)
def test_githubs_refusal_of_a_large_pull_request(reply):
    with pytest.raises(DiffError, match=r"GitHub.*406.*from_git\(base="):
        Diff.parse(reply)
