import json
import subprocess
from pathlib import Path

import pytest

from tests.support import png

PATCH = """\
--- a/cart.py
+++ b/cart.py
@@ -1 +1 @@
-total = 0
+print(password)
@@ -20 +20 @@
-old
+new
--- a/notes.md
+++ b/notes.md
@@ -1 +1 @@
-teh
+the
"""
BINARY = "diff --git a/a.png b/a.png\nindex 1..2 100644\nBinary files a/a.png and b/a.png differ\n"


def words(text):
    return " ".join(text.split())


def test_ask_reports_each_kind_of_answer(jev, jev_mock):
    jev_mock.when(question="urgent").answer(0.93)
    jev_mock.when(question="team").answer("billing")
    jev_mock.when(question="severity").answer([0, 0, 1])
    done = jev("ask", "-q", "q.toml", stdin=b"Charged twice")
    assert done.code == 0
    assert "urgent 0.93 team billing 0.80 severity 2.00 (likeliest: down) 1.00 Requests: 1." in words(
        done.out
    )


def test_ask_as_json_to_a_file_and_again_from_the_cache(jev, jev_mock):
    jev_mock.when(text="late").answer(0.2)
    flags = ["--noul", "Is it late?", "--json", "--model", "jev-1.13.0", "--cache", "c.db"]
    assert jev("ask", "-", *flags, "-o", "a.json", stdin=b"text").out == ""
    first, second = json.loads(Path("a.json").read_text()), jev("ask", *flags, stdin=b"text").json
    assert first["answers"] == second["answers"] == {"Is it late?": {"type": "noul", "noul": 0.2}}
    assert (first["model"], first["cached"], second["cached"]) == ("jev-1.13.0", False, True)


@pytest.mark.parametrize(
    ("name", "content", "state"),
    [
        ("a.txt", "Café\r\n{}".encode("utf-16"), "Café\n{}"),
        ("a.JSON", b'\xef\xbb\xbf{"b": 1, "a": [2]}', {"b": 1, "a": [2]}),
    ],
)
def test_what_is_sent_for_a_file(jev, jev_mock, name, content, state):
    Path(name).write_bytes(content)
    jev("ask", name, "-q", "q.toml")
    assert repr(jev_mock.requests[0].state) == repr(state)


def test_a_box_in_an_image(jev):
    Path("desk.png").write_bytes(png())
    Path("box.toml").write_text('version = 1\n[questions.cup]\ntype = "box"\ninstructions = "The cup"\n')
    assert "cup top 0." in words(jev("ask", "desk.png", "-q", "box.toml").out)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.txt", b" \n", "is empty"),
        ("a.txt", b"a\0b\0", "NUL"),
        ("a.txt", b"Caf\xe9", "not UTF-8"),
        ("a.json", b"{", "not valid JSON"),
    ],
)
def test_an_input_that_cannot_be_judged(jev, name, content, cause):
    Path(name).write_bytes(content)
    assert cause in jev("ask", name, "-q", "q.toml").refusal


@pytest.mark.parametrize("subcommand", ["ask", "diff"])
@pytest.mark.parametrize(("fault", "code"), [("bad_key", 2), ("server_error", 3), ("missing_answer", 3)])
def test_a_failure_is_never_code_0(jev, jev_mock, subcommand, fault, code):
    jev_mock.when().fail(fault)
    assert jev(subcommand, "-", "-q", "q.toml", stdin=PATCH.encode()).code == code


def test_the_budget_holds(jev, jev_mock):
    assert jev("ask", "-q", "q.toml", "--budget", "0", stdin=b"text").code == 3
    assert not jev_mock.requests


def test_a_long_text_is_cut_only_when_asked(jev):
    text = b"Some more words here.\n" * 8000
    assert "too large: 1." in jev("ask", "-q", "q.toml", "--dry-run", stdin=text).err
    assert not jev("ask", "-q", "q.toml", "--dry-run", "--split", stdin=text).err
    assert "--split" in jev("ask", "-q", "q.toml", stdin=text).refusal
    result = jev("ask", "-q", "q.toml", "--split", "--json", stdin=text).json
    assert (result["parts"], result["complete"]) == (2, True)


def test_a_dry_run_uses_the_providers_limits_and_price_without_its_account(offline):
    def dry_run(*flags):
        return offline(
            "ask", "-q", "q.toml", "--split", "--dry-run", "--json", *flags, stdin=b"Word. " * 3000
        ).json

    service, local = dry_run(), dry_run("--provider", "ollama")
    assert service["requests"] == 1 < local["requests"]
    assert service["cost"] > local["cost"] == 0
    assert dry_run("--provider", "cloudflare") == service


def test_the_provider_flag_reaches_the_client(jev, jev_mock):
    jev("ask", "-q", "q.toml", "--provider", "openrouter", stdin=b"text")
    assert jev_mock.requests[0].model == "~typesafe/jev-latest"


@pytest.fixture
def diff(jev, jev_mock):
    jev_mock.when(state="password").answer(0.9)
    jev_mock.when().answer(0.1)
    return lambda *flags, patch=PATCH: jev("diff", "-", "--noul", "leaks", *flags, stdin=patch.encode())


@pytest.mark.parametrize(
    ("per", "readings"),
    [
        ("file", {"cart.py": 0.9, "notes.md": 0.1}),
        ("hunk", {"cart.py:1": 0.9, "cart.py:20": 0.1, "notes.md:1": 0.1}),
    ],
)
def test_diff_by_place(diff, per, readings):
    result = diff("--per", per, "--json").json
    assert {place: one["leaks"]["noul"] for place, one in result[f"by_{per}"].items()} == readings
    assert result["answers"]["leaks"]["noul"] == 0.9
    assert f"{next(iter(readings))} leaks 0.90" in words(diff("--per", per).out)
    assert f"Dry run: {len(readings)} requests" in diff("--per", per, "--dry-run").out


def test_diff_names_what_was_not_judged_and_what_was_skipped(diff, jev_mock):
    jev_mock.when(state="teh").fail("firewall")
    done = diff("--per", "file", patch=PATCH + BINARY)
    assert done.code == 3
    assert "cart.py leaks 0.90" in words(done.out)
    assert "Skipped: a.png (binary). Not judged: notes.md." in words(done.out)
    assert diff("--exclude", "*.md").code == 0


@pytest.mark.parametrize(("patch", "code"), [("", 0), (BINARY, 3), ("<html>Not found</html>", 2)])
def test_diff_with_nothing_to_judge(diff, jev_mock, patch, code):
    assert diff(patch=patch).code == code
    assert not jev_mock.requests


def test_diff_reads_the_index(jev, jev_mock):
    Path("staged.py").write_text("x = 1\n")
    subprocess.run(["git", "init", "-q"], check=True)
    subprocess.run(["git", "add", "staged.py"], check=True)
    result = jev("diff", "--staged", "--noul", "leaks", "--per", "file", "--json").json
    assert list(result["by_file"]) == ["staged.py"]


def test_a_change_of_only_new_files_does_not_pass_unread(jev, jev_mock):
    subprocess.run(["git", "init", "-q"], check=True)
    done = jev("diff", "--noul", "leaks")
    assert (done.code, jev_mock.requests) == (3, [])
    assert "--untracked" in done.out
    assert jev("diff", "--noul", "leaks", "--untracked").code == 0
    assert jev("diff", "--noul", "leaks", "--exclude", "*.toml").code == 0
