import json
import os
import random
import shlex
import sys
from pathlib import Path

import pytest

from tests.support import ONE, ROOT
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


def commit(git):
    git("add", "-A")
    git("commit", "-q", "--allow-empty", "-m", "Change\n\n- a list\n diff --git in a message")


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
        if expected:
            assert ours(Diff.parse(git("format-patch", "-1", "--stdout", "--attach"))) == expected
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
    with pytest.raises(DiffError, match="cannot be -1"):
        Diff.from_git(context=-1)


def write(files):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text + "\n", newline="")


def start(git, folder, files):
    write({f"{folder}/{name}": text for name, text in files.items()})
    git("init", "-q", "-b", "main", str(folder))
    git("-C", str(folder), "add", "-A")
    git("-C", str(folder), "commit", "-qm", "Start")
    return Path(folder).resolve()


def paths(diff):
    return [file.path for file in diff.files]


@pytest.mark.parametrize("standing_in", ["mine", "theirs"])
def test_the_folder_decides_whatever_variables_name_another_repository(git, monkeypatch, standing_in):
    mine, theirs = start(git, "mine", {"src/a": "old"}), start(git, "theirs", {"b": "other"})
    write({"mine/src/a": "new"})
    monkeypatch.chdir(standing_in)
    variables = {
        "GIT_DIR": theirs / ".git",
        "GIT_WORK_TREE": theirs,
        "GIT_INDEX_FILE": theirs / ".git" / "index",
        "GIT_OBJECT_DIRECTORY": theirs / ".git" / "objects",
    }
    for names in (["GIT_DIR"], ["GIT_WORK_TREE"], ["GIT_INDEX_FILE"], variables):
        with monkeypatch.context() as patch:
            for name in names:
                patch.setenv(name, str(variables[name]))
            diff = Diff.from_git(mine / "src")
            assert (added(diff), paths(diff), diff.skipped) == ([("src/a", "new")], ["src/a"], ())


def test_a_tree_whose_repository_is_kept_elsewhere(git, tmp_path, monkeypatch):
    home = start(git, "home", {"conf/rc": "old"})
    (home / ".git").rename("dotfiles")
    write({"home/conf/rc": "new"})
    monkeypatch.setenv("GIT_DIR", str(tmp_path / "dotfiles"))
    monkeypatch.setenv("GIT_WORK_TREE", str(home))
    assert added(Diff.from_git(home / "conf")) == [("conf/rc", "new")]


def test_a_scripts_own_index(git, tmp_path, monkeypatch):
    monkeypatch.chdir(start(git, "mine", {"a": "old"}))
    write({"a": "new"})
    monkeypatch.setenv("GIT_INDEX_FILE", str(tmp_path / "scratch-index"))
    git("add", "a")
    assert added(Diff.from_git(staged=True)) == [("a", "new")]


def install_hook(path, diffs):
    """Gives a function that reads the paths in each of `diffs`, as the hook saw them."""
    report = Path("seen.json").resolve()
    code = (
        f"import json, sys; sys.path.insert(0, {str(ROOT)!r}); from typesafe_jev import Diff; "
        f"print(json.dumps([[file.path for file in diff.files] for diff in {diffs}]))"
    )
    command = shlex.join([Path(sys.executable).as_posix(), "-c", code])
    write({path: f"#!/bin/sh\n{command} >{shlex.quote(report.as_posix())}"})
    path.chmod(0o755)
    return lambda: json.loads(report.read_text())


def test_in_the_commit_hook_of_a_linked_worktree(git):
    main, other = start(git, "main", {"src/a": "old", "b": "old"}), start(git, "other", {"c": "old"})
    git("-C", "main", "worktree", "add", "-q", "../linked")
    write({"linked/src/a": "new", "linked/b": "new"})
    diffs = f"[Diff.from_git('src', staged=True), Diff.from_git('src'), Diff.from_git({str(other)!r})]"
    seen = install_hook(main / ".git" / "hooks" / "pre-commit", diffs)
    git("-C", "linked", "commit", "-qm", "Only one", "src/a")
    assert seen() == [["src/a"], ["b", "src/a"], []]


def test_in_the_hook_that_receives_a_push(git):
    start(git, "work", {"a": "old"})
    git("clone", "-q", "--bare", "work", "server")
    write({"work/a": "new"})
    git("-C", "work", "commit", "-qam", "Change")
    diffs = "[Diff.from_git(base=old, head=new) for old, new, _ in map(str.split, sys.stdin)]"
    seen = install_hook(Path("server/hooks/pre-receive"), diffs)
    git("-C", "work", "push", "-q", "../server", "main")
    assert seen() == [["a"]]


def test_a_file_intended_to_be_added_is_in_the_tree_and_not_staged(git):
    commit(git)
    write({"now": "now", "later": "later"})
    git("add", "now")
    git("add", "-N", "later")
    assert ours(Diff.from_git(staged=True)) == numstat(git("diff", "--cached", "--numstat", "-z"))
    assert ours(Diff.from_git()) == numstat(git("diff", "HEAD", "--numstat", "-z"))


@pytest.mark.parametrize("index", ["--sparse-index", "--no-sparse-index"])
def test_a_sparse_checkout(git, index):
    write({"in/a": "old", "out/b": "old", "far/c": "old"})
    commit(git)
    git("sparse-checkout", "set", "--cone", index, "in")
    write({"in/a": "new", "out/new": "untracked"})
    before = Path(".git/index").read_bytes()
    assert (paths(Diff.from_git()), Diff.from_git().skipped) == (["in/a"], (Skipped("out/new", "untracked"),))
    assert paths(Diff.from_git(untracked=True)) == ["in/a", "out/new"]
    assert Path(".git/index").read_bytes() == before


def test_repositories_inside_are_listed(git):
    start(git, "lib", {"edited": "old"})
    start(git, "lib/deep", {"a": "old"})
    git("-C", "lib", "-c", "advice.addEmbeddedRepo=false", "add", "deep")
    git("-C", "lib", "commit", "-qm", "Add deep")
    git("-c", "advice.addEmbeddedRepo=false", "add", "lib")
    commit(git)
    git("config", "diff.ignoreSubmodules", "all")
    assert Diff.from_git() == Diff.parse("")
    start(git, "clone [1]", {"a": "old"})
    git("init", "-q", "fresh")
    write({"lib/edited": "new", "lib/sub/new": "new", "lib/deep/new": "new", "fresh/a": "new", "mine": "new"})
    inside = {Skipped(f"lib/{path}", "inside a submodule") for path in ("edited", "sub/new", "deep")}
    assert inside < set(Diff.from_git().skipped)
    diff = Diff.from_git(untracked=True)
    assert paths(diff) == ["lib", "mine"]
    assert set(diff.skipped) - inside == {
        Skipped(path, "another repository") for path in ("clone [1]/", "fresh/")
    }
