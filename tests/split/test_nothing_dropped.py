"""What stands between entries: mail, messages, and text that is not understood."""

import base64
import gzip
import html
import json
import quopri
import random
import textwrap
from email.message import EmailMessage
from urllib.parse import quote

import pytest

from tests.support import ONE, new_file
from typesafe_jev import Diff, DiffError, Limits, plan

SEPARATOR = f"From {'1' * 40} Mon Sep 17 00:00:00 2001\n"
HEAD = "From: Test <test@example.invalid>\nSubject: [PATCH] Change\n"
HUNK = "@@ -1,2 +1,2 @@\n-old\n+limit = 10 é\n same\n"
RULE = "=" * 67
A, B = (new_file(path, [line]).replace("+1,1", "+1") for path, line in (("a", "x"), ("b", "y = é")))


def mail(patch, message="Why.\n"):
    return f"{SEPARATOR}{HEAD}\n{message}---\n 1 file changed\n\n{patch}-- \n2.39.5\n\n"


def composed(patch, encoding, *, attach=False, charset="utf-8"):
    message = EmailMessage()
    message["From"], message["Subject"] = "test@example.invalid", "[PATCH] Change"
    message.set_content("Why.\n" if attach else f"Why.\n---\n{patch}", cte=encoding, charset=charset)
    if attach:
        message.add_alternative("<p>Why.</p>", subtype="html", cte="base64")
        message.add_attachment(patch, subtype="x-patch", cte=encoding, charset=charset)
        for number, part in enumerate(one for one in message.walk() if one.is_multipart()):
            part.set_boundary(f"part-{number}")
    return message.as_bytes().decode()


def paths(patch):
    return [file.path for file in Diff.parse(patch).files]


# Each takes a path, and gives one file's change as some tool writes it.
READABLE_ENTRIES = [
    lambda p: f"diff --git a/{p} b/{p}\nindex 1234567..89abcde 100644\n--- a/{p}\n+++ b/{p}\n{HUNK}",
    lambda p: f"diff --git a/{p} b/{p}\nold mode 100644\nnew mode 100755\n",
    lambda p: f"diff --git a/{p} b/{p}\nnew file mode 100644\nindex 0000000..e69de29\n",
    lambda p: f"diff --git a/was b/{p}\nsimilarity index 100%\nrename from was\nrename to {p}\n",
    lambda p: f"diff --git a/{p} b/{p}\nindex 1234567..89abcde\nBinary files differ\n",
    lambda p: f"diff --git a/{p} b/{p}\nindex 1234567..89abcde\nGIT binary patch\nliteral 0\nHcmV?d00001\n\n",
    lambda p: f"--- a/{p}\n+++ b/{p}\n{HUNK}",
    lambda p: f"Binary files a/{p} and b/{p} differ\n",
    lambda p: f"diff -r 0123456789ab {p}\n--- a/{p}\n+++ b/{p}\n{HUNK}",
    lambda p: f"diff -r 0123456789ab {p}\nBinary file {p} has changed\n",
    lambda p: f"Index: {p}\n{RULE}\n--- {p}\t(revision 1)\n+++ {p}\t(working copy)\n{HUNK}",
    lambda p: f"Index: {p}\n{RULE}\nCannot display: file marked as a binary type.\n",
    lambda p: f"Index: {p}\n{RULE}\n",
]
UNREADABLE_ENTRIES = [
    lambda p: f"Only in b: {p}\n",
    lambda p: f"Submodule {p} 1234..5678:\n  > Move on\n",
    lambda p: f"*** a/{p}\n--- b/{p}\n***************\n*** 1 ****\n! old\n--- 1 ----\n! new\n",
    lambda p: f"==== //depot/{p}#1 (text) ====\n",
    lambda p: f"A tool of the future changed {p}\n",
]
READABLE_WRAPPINGS = [
    lambda text: text,
    mail,
    lambda text: SEPARATOR + composed(text, "base64"),
    lambda text: composed(text, "base64", attach=True),
    lambda text: SEPARATOR + composed(text, "quoted-printable", attach=True),
    lambda text: f"commit {'2' * 40}\nAuthor: Test\n\n    Why.\n\n    @@ -1 +1 @@\n\n{text}",
    lambda text: f"2345678 Why\n{text}",
    lambda text: f"# HG changeset patch\n# User Test\nWhy.\n\n{text}",
    lambda text: f"Description: Why\n More.\n\n{text}",
    lambda text: f"```diff\n{text}```\n",
    lambda text: f"\ufeff{text}\n".replace("\n", "\r\n"),
]
OTHER_WRAPPINGS = [
    lambda text: SEPARATOR + composed(text, "quoted-printable"),
    lambda text: textwrap.indent(text, "    "),
    lambda text: textwrap.indent(text, "> "),
    lambda text: textwrap.indent(text, "2026-01-01T00:00:00Z "),
    lambda text: textwrap.indent(text, "\x1b[1m"),
    lambda text: json.dumps({"diff": text}) + "\n",
    lambda text: f"<pre>{html.escape(text)}</pre>\n",
    lambda text: quote(text) + "\n",
    lambda text: base64.encodebytes(text.encode()).decode(),
    lambda text: quopri.encodestring(text.encode()).decode(),
]
ENCODINGS = [
    lambda text: text.encode("utf-16"),
    lambda text: text.encode("utf-16-le"),
    lambda text: text.encode("utf-16-be"),
    lambda text: text.encode("utf-32"),
    lambda text: gzip.compress(text.encode(), mtime=0),
]


def some_entries(chance, kinds, changed):
    """One or two entries, for paths that are then added to `changed`."""
    names = [f"dir/file{len(changed) + n}.c" for n in range(chance.randint(1, 2))]
    changed += names
    return "".join(chance.choice(kinds)(name) for name in names)


def test_readable_diffs_are_read_however_they_are_joined():
    for seed in range(200):
        chance, changed = random.Random(seed), []
        patch = "".join(
            chance.choice(READABLE_WRAPPINGS)(some_entries(chance, READABLE_ENTRIES, changed))
            for _ in range(chance.randint(1, 4))
        )
        diff = Diff.parse(patch)
        assert {one.path for one in (*diff.files, *diff.skipped)} == set(changed), patch
        assert {line.text for line in diff.lines} <= {"old", "limit = 10 é", "same"}, patch


def test_however_diffs_are_joined_wrapped_or_encoded_no_file_is_lost():
    refused, runs = 0, 1500
    for seed in range(runs):
        chance, changed, patch = random.Random(seed), [], b""
        for _ in range(chance.randint(2, 3)):
            text = some_entries(chance, READABLE_ENTRIES, changed)
            # After an entry: above the first, an unknown tool's words cannot be told from a commit message.
            if chance.random() < 0.15:
                text += some_entries(chance, UNREADABLE_ENTRIES, changed)
            text = chance.choice(READABLE_WRAPPINGS)(text)
            if chance.random() < 0.25:
                text = chance.choice(OTHER_WRAPPINGS)(text)
            patch += chance.choice(ENCODINGS)(text) if chance.random() < 0.08 else text.encode()
        try:
            diff = Diff.parse(patch)
        except DiffError:
            refused += 1
        else:
            assert {one.path for one in (*diff.files, *diff.skipped)} == set(changed), patch
    assert runs // 4 < refused < runs * 3 // 4


@pytest.mark.parametrize("attach", [False, True])
@pytest.mark.parametrize("charset", ["utf-8", "iso-8859-1"])
@pytest.mark.parametrize("encoding", ["base64", "quoted-printable"])
def test_an_encoded_mail_is_decoded(encoding, charset, attach):
    patch = mail(A) + SEPARATOR + composed(B, encoding, attach=attach, charset=charset) + mail(A)
    for saved in (patch, patch.replace("\n", "\r\n")):
        diff = Diff.parse(saved)
        assert diff.text == A + B + A
        assert "".join(part.text for part in plan(diff, ONE, limits=Limits(longest=110)).parts) == diff.text


def test_spaces_after_base64_are_no_damage():
    assert Diff.parse(composed(B, "base64").replace("\n", " \n").replace("\n \n", "\n\n")).text == B


def test_mails_with_the_same_layout_keep_their_files_apart():
    diff = Diff.parse("".join(SEPARATOR + composed(patch, "base64") for patch in (A, B)))
    assert diff.join(diff.split()).text == A + B


def test_the_file_after_a_change_of_type_keeps_its_own_path_in_an_encoded_mail():
    deletion = "diff --git a/x b/x\ndeleted file mode 100644\n--- a/x\n+++ /dev/null\n@@ -1 +0,0 @@\n-old\n"
    addition = new_file("x", ["target"]).replace("100644", "120000")
    patches = (new_file("long", ["line"] * 50), deletion + addition + B)
    diff = Diff.parse("".join(SEPARATOR + composed(patch, "base64") for patch in patches))
    _, change_of_type, next_file = diff.split()
    part = diff.join([*change_of_type.split(), next_file])
    assert [(line.path, line.text) for line in part.lines] == [("x", "old"), ("x", "target"), ("b", "y = é")]


@pytest.mark.parametrize(
    ("patch", "words"),
    [
        (composed(B, "base64", attach=True).removesuffix("--part-0--\n"), "truncated"),
        (composed(B, "base64").rstrip("=\n")[:-2], "truncated"),
        (composed(B, "quoted-printable") + B, "appended"),
        (composed(B, "base64").replace("base64", "x-uuencode"), "x-uuencode"),
        (composed(B, "base64").replace("utf-8", "klingon"), "klingon"),
        (composed(B, "base64").replace("text/plain", "text/html"), "HTML"),
        (composed(B + "+more\n", "base64"), "once decoded, line 9: the hunk is longer"),
        (composed(composed(B, "base64"), "base64"), "another encoded mail"),
        (composed(" 1 file changed\n", "base64"), "no patch text"),
    ],
    ids=lambda value: value[:20],
)
def test_a_mail_that_cannot_be_read_is_refused_at_its_start(patch, words):
    with pytest.raises(DiffError, match=f"^Line 7: .*{words}"):
        Diff.parse(A + patch)


@pytest.mark.parametrize("quotation", [HUNK, textwrap.indent(B, "  "), "commit 1234567 upstream.\n1c1\n"])
def test_a_message_may_quote_a_change(quotation):
    assert paths(mail(A, quotation)) == ["a"]
    assert paths(f"{SEPARATOR}{HEAD}\n{quotation}\n{A}") == ["a"]
    with pytest.raises(DiffError):  # With no patch after it, it is the patch.
        Diff.parse(f"{SEPARATOR}{HEAD}\n{quotation}\n{mail(A)}")


@pytest.mark.parametrize("quotation", [B, B + "It failed.\n", B.removesuffix("+y = é\n") + "...\n"])
def test_a_diff_in_a_message_is_refused_because_git_would_apply_it(quotation):
    with pytest.raises(DiffError, match=r"^Line 5: the commit message holds a diff"):
        Diff.parse(mail(A, quotation))


def test_a_series_with_all_that_git_can_put_around_it(git, tmp_path):
    git("commit", "-q", "--allow-empty", "-m", "Start")
    for name in "abc":
        (tmp_path / name).write_text("x\n")
        git("add", name)
        git("commit", "-qm", f"Add {name}\n\nOnly in tests: x\n{HUNK}")
    git("notes", "add", "-m", HUNK)
    git("tag", "-a", "-m", "A release", "v1")
    for options in (
        ["--cover-letter", "--base=HEAD~3", "--notes", "--range-diff=HEAD~"],
        ["--no-stat", "--no-signature"],
        ["--inline", "--cover-letter"],
    ):
        assert paths(git("format-patch", "--stdout", "-3", *options)) == ["a", "b", "c"]
    assert paths(git("format-patch", "--stdout", "-1", "--interdiff=HEAD~2")) == ["c"]
    for options in (["--oneline"], ["--format=raw"], ["-z"], ["--raw", "--numstat", "--stat", "--summary"]):
        assert paths(git("log", "-p", *options)) == ["c", "b", "a"]
    assert paths(git("show", "v1")) == ["c"]
    for summary in ("--stat", "--numstat", "--raw"):
        with pytest.raises(DiffError, match="no patch text"):
            Diff.parse(git("show") + git("show", summary, "HEAD~") + git("show", "HEAD~2"))


@pytest.mark.parametrize(
    "opening",
    [
        "Fix the cart.\n\n- a list\n\n",
        "Fix the cart.\n---\n",
        "# Fix it\n",
        f"Fix it, as in\ncommit 1234567\n{'-' * 72}\nerror: undefined name\n\n",
    ],
)
def test_a_description_may_open_a_patch(opening):
    assert paths(opening + A) == ["a"]


@pytest.mark.parametrize(
    ("patch", "line", "words"),
    [
        (A + "\nThat is all.\n", 8, "not part of a diff"),
        (mail(A) + "That is all.\n", 18, "not part of a diff"),
        ("b was changed\n" + A, 1, "above the diff"),
        ("b was changed\n" + mail(A), 1, "above the diff"),
        ("+the end of a hunk\n\n" + A, 1, "above the diff"),
        ("fatal: bad object\n\n" + A, 1, "error from the command"),
        (A + B.encode("utf-16-le").decode("latin-1"), 7, "UTF-16"),
        (A + base64.encodebytes(B.encode()).decode(), 7, "base64"),
        (A + json.dumps(B), 7, "wrapped"),
        (A + textwrap.indent(B, "  "), 7, "indented"),
        (A + " more context\n", 7, "longer"),
        (f"--- a/a\n+++ b/a\n@@ -1,3 +1,3 @@\n-x\n+y\n same\n--- a/b\n+++ b/b\n{HUNK}", 7, "truncated"),
        (READABLE_ENTRIES[3]("a").rstrip() + READABLE_ENTRIES[0]("b"), 1, "without a line break"),
    ],
    ids=lambda value: value[-20:] if isinstance(value, str) and value.isprintable() else "",
)
def test_what_is_not_understood_is_refused_by_line_and_cause(patch, line, words):
    with pytest.raises(DiffError, match=f"^Line {line}: .*{words}"):
        Diff.parse(patch)


@pytest.mark.parametrize("codec", ["utf-16-le", "utf-16-be"])
@pytest.mark.parametrize(
    "first", [A, mail(A), A + "commit 1234567\n\n"], ids=["plain", "mail", "in a message"]
)
@pytest.mark.parametrize("second", [B, "\n" + B, mail(B)], ids=["plain", "shifted by a byte", "mail"])
def test_utf8_appended_to_utf16_is_refused_by_name(codec, first, second):
    line = first.count("\n") + 1
    with pytest.raises(DiffError, match=f"^Line {line}: .*UTF-16.*UTF-8"):
        Diff.parse(("\ufeff" + first).encode(codec) + second.encode())


def test_a_description_in_chinese_is_not_taken_for_appended_utf8():
    assert paths(("修复\n退款金额的计算错误\n\n" + A).encode("utf-16")) == ["a"]
