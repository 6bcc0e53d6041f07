"""Reading a change from git, and from a stand-in for GitHub's gh."""

import json
import os
import sys
from urllib.parse import quote

import pytest

from tests.support import SAVED_AS, new_file

PULL = "repos/{owner}/{repo}/pulls/12"
FILES = f"{PULL}/files?per_page=100"


def module(name, last="return True"):
    """A method whose first line is out of a hunk's sight."""
    return f"class A:\n    def {name}(self):\n" + "        step()\n" * 9 + f"        {last}\n"


def functions(report):
    return [one["code"] for one in report["readings"] if one["pattern"] == "fake_implementation"]


def test_each_source_reads_its_own_version(slopcheck, repository, monkeypatch):
    repository.commit({"src/é a.py": module("committed", "return check()")})
    repository.git("checkout", "-qb", "work")
    repository.commit({"src/é a.py": module("committed")})
    repository.write({"src/é a.py": module("staged", "return 1")})
    repository.git("add", "--all")
    repository.write({"src/é a.py": module("on_disk", "return 2"), "new.py": "def untracked(): ...\n"})
    monkeypatch.chdir("src")
    expected = {
        ("--base", "main"): ["def committed(self):"],
        ("--staged",): ["def staged(self):"],
        (): ["def on_disk(self):"],
        ("--untracked",): ["def untracked(): ...", "def on_disk(self):"],
    }
    for flags, names in expected.items():
        report = slopcheck("--json", *flags).json
        assert (functions(report), report["read_from_hunks"]) == (names, [])
    assert slopcheck("--base", "absent").code == 2


@pytest.mark.parametrize("how", ["crlf", "bom", "no final newline"])
def test_however_a_source_file_was_saved(slopcheck, repository, how):
    repository.commit({"a.py": SAVED_AS[how](module("verify", "return check()"))})
    repository.write({"a.py": SAVED_AS[how](module("verify"))})
    assert functions(slopcheck("--json").json) == ["def verify(self):"]


@pytest.fixture
def gh(tmp_path_factory, monkeypatch):
    """Answers from a table, keyed by `diff` or an API address. The rest fails as a large diff does."""
    if sys.platform == "win32":
        pytest.skip("the stand-in is a shell script")
    folder = tmp_path_factory.mktemp("gh")
    (folder / "gh").write_text(
        f'#!/bin/sh\necho "$CLICOLOR_FORCE$GH_FORCE_TTY$*" >> "{folder}/calls"\n'
        f'cat "{folder}/$(printf %s "$2" | tr / _)" 2>/dev/null && exit\n'
        'echo "HTTP 406: the diff exceeded the maximum number of files (300)" >&2; exit 1\n'
    )
    (folder / "gh").chmod(0o755)
    monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")

    def answer(table):
        for address, reply in table.items():
            text = reply if isinstance(reply, str) else json.dumps(reply)
            (folder / address.replace("/", "_")).write_text(text, encoding="utf-8")

    answer.calls = folder / "calls"
    return answer


def pull(base="0" * 40, head="1" * 40, **more):
    return {"base": {"sha": base}, "head": {"sha": head}, **more}


def listed(name, **fields):
    return {"filename": name, "status": "added", "changes": 1, "patch": "@@ -0,0 +1 @@\n+x = 1"} | fields


def test_a_small_pull_request_is_read_with_its_whole_files(slopcheck, gh):
    patch = "--- a/a b.py\n+++ b/a b.py\n@@ -12 +12 @@\n-        return check()\n+        return True\n"
    gh({"diff": patch + new_file("b.py", ["x = 1"])})
    report = slopcheck("--pr", 12, "--json").json
    assert (list(report["files"]), report["read_from_hunks"]) == (["a b.py", "b.py"], ["a b.py"])
    gh(
        {
            PULL: pull(),
            f"repos/{{owner}}/{{repo}}/contents/{quote('a b.py')}?ref={'1' * 40}": module("verify"),
        }
    )
    assert functions(slopcheck("--pr", 12, "--json").json) == ["def verify(self):"]


def test_gh_is_sent_to_the_clones_host_without_colour(slopcheck, gh, monkeypatch):
    monkeypatch.setenv("CLICOLOR_FORCE", "1")
    gh(
        {
            "view": {"url": "https://git.example.invalid/a/b"},
            "diff": new_file("a.py", ["x = 1"]),
            PULL: pull(),
        }
    )
    slopcheck("--pr", 12, "--dry-run")
    assert f"api {PULL} --hostname=git.example.invalid" in gh.calls.read_text().splitlines()


def test_a_refused_diff_is_made_from_the_commits(slopcheck, gh, repository):
    base = repository.commit({"a.py": module("verify", "return check()")})
    head = repository.commit({"a.py": module("verify")})
    repository.git("checkout", "-q", base)
    gh({PULL: pull(base, head)})
    assert functions(slopcheck("--pr", 12, "--json").json) == ["def verify(self):"]


def test_a_refused_diff_is_pieced_together_from_every_page(slopcheck, gh):
    files = [listed(f"f{n}.sh") for n in range(301)]
    pages = "".join(json.dumps(files[start : start + 100]) for start in range(0, 301, 100))
    gh({PULL: pull(changed_files=301), FILES: pages})
    assert slopcheck("--pr", 12, "--dry-run", "--json").json["requests"] == 301


def test_what_github_leaves_out_is_not_judged(slopcheck, gh, sees):
    sees()
    odd = 'a "b"\té.py'
    files = [
        listed(odd),
        listed("gone.py", status="removed", patch="@@ -1 +0,0 @@\n-x = 1"),
        listed("new name.py", status="renamed", previous_filename="old.py", changes=0, patch=None),
        listed("logo.png", changes=0, patch=None),
        listed("huge.py", changes=0, patch=None),
        listed("huge.lock", changes=90_000, patch=None),
    ]
    gh({PULL: pull(changed_files=3001), FILES: files})
    done = slopcheck("--pr", 12, "--json", "--exclude", "*.lock", "--exclude", ".*")
    ready = [path for path, verdict in done.json["files"].items() if verdict == "MERGE READY"]
    assert (done.code, ready) == (3, [odd, "gone.py", "new name.py"])
    assert [one["path"] for one in done.json["unjudged"]] == ["huge.py", "."]
    assert done.json["skipped"] == [
        {"path": "huge.lock", "reason": "excluded by *.lock"},
        {"path": "logo.png", "reason": "an image"},
    ]


def test_a_failing_or_missing_gh_is_one_line(slopcheck, gh, monkeypatch):
    failed = slopcheck("--pr", 12)
    monkeypatch.setenv("PATH", "")
    for done, cause in [(failed, "gh failed: HTTP 406"), (slopcheck("--pr", 12), "needs GitHub's gh")]:
        assert (done.code, cause in done.err, done.err.count("\n")) == (2, True, 1)
