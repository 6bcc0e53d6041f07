import io
import json

import pytest
from hypothesis import given, strategies as st

from tests.support import DATA, SAVED_AS, files, new_file
from typesafe_jev import Diff, DiffError, DiffLine, TooLargeError

DIFFS = DATA / "diffs"
EXPECTED = json.loads((DIFFS / "expected.json").read_text("utf-8"))
READABLE = [name for name, expected in EXPECTED.items() if isinstance(expected, list)]
REFUSED = {
    "blank_context_rstripped.diff": (11, "truncated"),
    "colour.diff": (1, "--no-color"),
    "submodule_log.diff": (1, "--submodule=short"),
    "combined_conflict_plus_normal.diff": (1, "one parent"),
    "combined_cc.diff": (8, "one parent"),
    "gnu_only_in.diff": (7, "-N"),
    "gnu_context.diff": (3, "context format.*-u"),
    "gnu_normal.diff": (1, "normal format.*-u"),
    "bad_truncated_mid_hunk.diff": (28, "truncated"),
    "bad_hunk_longer.diff": (8, "longer than its header"),
    "bad_hunk_only.diff": (1, "Supply the path"),
    "bad_not_a_diff.diff": (1, "not a diff"),
    "bad_stat_only.diff": (1, "no patch text"),
    "bad_word_diff.diff": (6, "--word-diff"),
    "bad_log_graph.diff": (7, "--graph"),
}
BASIC = (DIFFS / "basic.diff").read_text()


def summary(diff):
    fields = ("path", "old_path", "status", "added", "removed")
    return [
        {"hunks": len(file.hunks), **{name: getattr(file, name) for name in fields}} for file in diff.files
    ]


@pytest.mark.parametrize("name", READABLE)
def test_reads_as_git_does_and_writes_what_it_read(name):
    diff = Diff.read(DIFFS / name)
    assert summary(diff) == EXPECTED[name]
    again = Diff.parse(diff.text)
    assert (summary(again), again.lines) == (summary(diff), diff.lines)


@pytest.mark.parametrize("name", sorted(EXPECTED.keys() - READABLE))
def test_refuses_with_line_cause_and_remedy(name):
    line, words = REFUSED[name]
    with pytest.raises(DiffError, match=f"^Line {line}: .*{words}") as caught:
        Diff.read(DIFFS / name)
    assert caught.value.line == line


@pytest.mark.parametrize("save", SAVED_AS.values(), ids=SAVED_AS)
@pytest.mark.parametrize(
    "name", ["mixed.diff", "no_newline.diff", "gnu_ruN.diff", "format_patch_series.patch"]
)
def test_however_it_was_saved(name, save):
    assert Diff.parse(save((DIFFS / name).read_text())).text == Diff.read(DIFFS / name).text


def test_content_is_kept_exactly():
    assert [line.text for line in Diff.read(DIFFS / "content_lf_to_crlf.diff").lines] == [
        "a",
        "b",
        "a\r",
        "b\r",
    ]
    odd = "a\x0cb\u2028c\x85d\x1ce\rf"
    assert [line.text for line in Diff.parse(new_file("x", [odd])).lines] == [odd]


def test_line_numbers():
    diff = Diff.read(DIFFS / "u0.diff")
    assert diff.lines == (
        DiffLine("u.txt", "removed", 3, None, "u line 3"),
        DiffLine("u.txt", "added", None, 3, "edit"),
        DiffLine("u.txt", "added", None, 11, "added"),
        DiffLine("u.txt", "removed", 17, None, "u line 17"),
    )
    assert (
        "\n24  app line 24\n25 -app line 25\n25 +second edit\n26 +extra\n27  app line 26\n"
        in Diff.parse(BASIC).numbered
    )


@pytest.mark.parametrize(
    "patch",
    [
        "diff --git a/x b/x\n",
        "diff --git a/x b/x\nindex 1234567..89abcde 100644\n",
        "diff --git a/x b/x\nnew file mode 100644\nindex 0000000..89abcde\n",
        "diff --git a/x b/x\n--- a/x\n+++ b/x\n",
        "--- a/x\n+++ b/x\n@@ -1 +1 @@\n same\n",
        "--- a/x\n+++ b/x\n@@ -a +b @@\n-x\n+y\n",
        "--- a/x\n+++ b/x\n@@ -1 +1 @@\n-x\n+y\n\nwords\n+hidden\n",
        BASIC + "@@ -90 +90 @@\n-x\n",
        BASIC + "Common subdirectories: a/x and b/x\n",
        BASIC + "Files a/x and b/x differ\n",
        "".join(f"> {line}\n" for line in BASIC.splitlines()),
        BASIC + "".join(f"    {line}\n" for line in BASIC.splitlines()),
        "diff --git " + "a " * 20_000 + "\nold mode 100644\nnew mode 100755\n",
        "<!DOCTYPE html><html>Sign in</html>",
    ],
    ids=lambda patch: patch[-30:],
)
def test_nothing_that_may_hide_a_change_is_passed_over(patch):
    with pytest.raises(DiffError):
        Diff.parse(patch)


def test_a_commit_message_may_say_anything():
    message = "From 2fa37baf4292fb5f0fd68e7f7c51af395f9eb15e Mon Sep 17 00:00:00 2001"
    message += "\n\n- a list\n+ more\nOnly in tests: x\n---\n"
    assert len(Diff.parse((message + BASIC) * 2).files) == 4


@given(st.sampled_from(READABLE), st.data())
def test_damage_gives_a_diff_error_or_a_diff_that_reads_back_the_same(name, data):
    lines = (DIFFS / name).read_bytes().split(b"\n")
    at = data.draw(st.integers(0, len(lines) - 1))
    lines[at : at + data.draw(st.integers(0, 2))] = data.draw(st.lists(st.sampled_from(lines), max_size=2))
    try:
        diff = Diff.parse(b"\n".join(lines))
    except DiffError:
        return
    assert Diff.parse(diff.text).lines == diff.lines


def test_unreadable_and_oversized_input(tmp_path):
    class Endless(io.RawIOBase):
        def read(self, size):
            return bytes(size)

    with pytest.raises(DiffError, match="Cannot read"):
        Diff.read(tmp_path / "absent")
    with pytest.raises(TooLargeError, match="256 MiB"):
        Diff.read(Endless())


def test_a_repr_is_short_and_holds_no_content():
    assert repr(Diff.parse(files(5))) == "Diff('f0.py', 'f1.py', 'f2.py' and 2 more)"


def test_trailing_spaces_and_lone_carriage_returns():
    for name in ("binary.diff", "empty_new.diff", "format_patch.patch"):
        text = (DIFFS / name).read_text()
        assert summary(Diff.parse(text.replace("\n", " \n"))) == EXPECTED[name]
    with pytest.raises(DiffError, match="CR alone"):
        Diff.parse(BASIC.replace("\n", "\r"))


def test_a_plain_diff_after_a_header_without_hunks_is_another_file():
    patch = (
        DIFFS / "mode_only.diff"
    ).read_text() + "--- /dev/null\n+++ b/ends in space \t\n@@ -0,0 +1 @@\n+x\n"
    assert [(file.path, file.added) for file in Diff.parse(patch).files] == [
        ("run.sh", 0),
        ("ends in space ", 1),
    ]
