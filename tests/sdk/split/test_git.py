import os
import random
import subprocess

import pytest

from tests.support import ONE
from typesafe_jev import Diff, DiffError, Limits, Skipped, plan

NAMES = [
    "a.py",
    "b/c d.txt",
    "a/b/é語.md",
    'q"uote',
    "tab\there",
    "x b/x",
    "back\\slash",
    "-dash",
    "one and two",
]
LINES = [
    "",
    " ",
    "--- a/x",
    "+++ b/x",
    "@@ -1 +1 @@",
    "diff --git a/x b/x",
    "-- ",
    "\\ No",
    "cr\r",
    "\x0c",
    "\u2028",
]


@pytest.fixture
def git(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")

    def run(*words, **options):
        identity = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
        return subprocess.check_output(["git", *identity, *words], **options)

    run("init", "-q", "-b", "main")
    return run


def commit(git):
    git("add", "-A")
    git("commit", "-q", "--allow-empty", "-m", "Change\n\n- a list\ndiff --git in a message")


def edit_at_random(folder, chance):
    for name in chance.sample(NAMES, 5):
        (path := folder / name).parent.mkdir(parents=True, exist_ok=True)
        action, other = chance.random(), folder / chance.choice(NAMES)
        lines = path.read_bytes().split(b"\n") if path.exists() and not path.is_symlink() else []
        if lines and action < 0.15 and other.parent.exists():
            path.rename(other)
            continue
        path.unlink(missing_ok=True)
        if action < 0.3:
            continue
        if action < 0.36:
            path.symlink_to("elsewhere")
            continue
        for _ in range(chance.randrange(1, 5) if lines else 30):
            at = chance.randint(0, len(lines))
            lines[at : at + chance.randrange(2)] = [
                chance.choice([*LINES, *(f"line {chance.random()}",) * 9]).encode()
            ]
        path.write_bytes(b"\0binary" if action > 0.95 else b"" if action > 0.9 else b"\n".join(lines))
        path.chmod(chance.choice([0o644, 0o644, 0o755]))


def numstat(output):
    words, totals = iter(output.decode().split("\0")[:-1]), {}
    for word in words:
        added, removed, path = word.split("\t", 2)
        path = path or [next(words), next(words)][1]
        before = totals.get(path, (0, 0))
        totals[path] = (
            None if added == "-" or before is None else (before[0] + int(added), before[1] + int(removed))
        )
    return totals


def ours(diff):
    binary = {file.path: None for file in diff.files if file.binary}
    return {file.path: (file.added, file.removed) for file in diff.files} | binary


@pytest.mark.parametrize("seed", range(6))
def test_random_histories_read_as_numstat_counts_them(git, tmp_path, seed):
    chance = random.Random(seed)
    commit(git)
    for _ in range(6):
        edit_at_random(tmp_path, chance)
        commit(git)
        expected = numstat(git("diff", "--numstat", "-z", "HEAD~", "HEAD"))
        for options in (
            [],
            ["--no-prefix"],
            ["--src-prefix=old/one/", "--dst-prefix=new/"],
            ["--binary"],
            ["--stat", "-p"],
        ):
            assert ours(Diff.parse(git("show", *options))) == expected
        assert ours(Diff.parse(git("-c", "core.quotePath=false", "diff", "HEAD~"))) == expected
        assert ours(Diff.parse(git("diff", "-U0", "HEAD~"))) == expected
        diff = Diff.from_git(base="HEAD~")
        assert ours(diff) == expected
        for part in plan(diff, ONE, limits=Limits(longest=300)).parts:
            assert (
                numstat(git("apply", "--numstat", "-z", input=part.text.encode())).keys() == ours(part).keys()
            )


def added(diff):
    return [(line.path, line.text) for line in diff.lines if line.kind == "added"]


def test_working_tree_index_and_branch(git, tmp_path):
    (tmp_path / "sub").mkdir()
    (tmp_path / "a").write_text("first\n")
    git("add", "a")
    assert added(Diff.from_git(staged=True)) == [("a", "first")]
    commit(git)
    git("checkout", "-qb", "topic")
    (tmp_path / "b").write_text("committed\n")
    commit(git)
    git("checkout", "-q", "main")
    (tmp_path / "c").write_text("later on main\n")
    commit(git)
    git("checkout", "-q", "topic")
    (tmp_path / "a").write_text("staged\n")
    git("add", "a")
    (tmp_path / "a").write_text("working\n")
    (tmp_path / "new").write_text("untracked\n")
    os.utime(tmp_path / "b", (1, 1))

    working = Diff.from_git(tmp_path / "sub")
    assert (added(working), working.skipped, len(working.files)) == (
        [("a", "working")],
        (Skipped("new", "untracked"),),
        1,
    )
    assert added(Diff.from_git(untracked=True)) == [("a", "working"), ("new", "untracked")]
    assert added(Diff.from_git(staged=True)) == [("a", "staged")]
    assert added(Diff.from_git(base="main")) == [("b", "committed")]
    assert b"?? new" in git("status", "--short")


def test_the_users_configuration_changes_nothing(git, tmp_path, monkeypatch):
    (tmp_path / "é").write_text("a\n\nb\nc\n")
    commit(git)
    (tmp_path / "é").write_text("a\n\nB\nc\n")
    plain = Diff.from_git()
    (tmp_path / ".git" / "attributes").write_text("* -diff\n")
    settings = """color.ui=always diff.noprefix=true diff.external=false diff.context=0
        diff.suppressBlankEmpty=true core.abbrev=30 core.bigFileThreshold=1
        core.attributesFile=.git/attributes diff.default.binary=true"""
    for setting in settings.split():
        git("config", *setting.split("="))
    monkeypatch.setenv("GIT_DIFF_OPTS", "-u0")
    monkeypatch.setenv("GIT_EXTERNAL_DIFF", "false")
    assert Diff.from_git().text == plain.text
    assert added(plain) == [("é", "B")]


def test_a_ref_is_never_an_option(git, tmp_path):
    commit(git)
    for ref in ("--output=written", "-h", "--all", "absent", ""):
        with pytest.raises(DiffError, match="not a commit"):
            Diff.from_git(base=ref)
    assert os.listdir(tmp_path) == [".git"]
    with pytest.raises(DiffError, match="rev-parse failed"):
        Diff.from_git(tmp_path / "absent")
