import random
import re
from pathlib import Path

import pytest

from tests.support import ONE, new_file
from typesafe_jev import Diff, DiffError, Limits, Skipped, plan


def diff_of(paths):
    return Diff.parse("".join(new_file(path, ["x"]) for path in paths))


@pytest.mark.parametrize(
    ("glob", "excluded"),
    [
        ("*.lock", "a.lock src/b.lock"),
        ("/*.lock", "a.lock"),
        ("src/*.py", "src/c.py"),
        ("src/**/*.py", "src/c.py src/gen/d.py"),
        ("./src/c.py", "src/c.py"),
        ("gen/", "src/gen/d.py"),
        ("gen", "src/gen/d.py gen"),
        ("src/gen/**", "src/gen/d.py"),
    ],
)
def test_exclude(glob, excluded):
    paths = ["a.lock", "src/b.lock", "src/c.py", "src/gen/d.py", "gen"]
    diff = diff_of(paths).exclude(glob)
    assert diff.skipped == tuple(Skipped(path, f"excluded by {glob}") for path in excluded.split())
    assert [file.path for file in diff.files] == [path for path in paths if path not in excluded.split()]


def test_random_globs_exclude_what_git_ignores(git):
    chance = random.Random(0)
    names = ["a.py", "b.py", "v1", "[id]", "#x", "!x", "a b", "lib"]
    paths = [folder + name for folder in ("", "a/", "src/", "src/a/", "a/src/gen/") for name in names]
    steps = [
        *("a", "src", "gen", "lib", "*", "**", "*.py", "?", "[ab].py", "[^a]*", "[!a].py", "v[[:digit:]]"),
        *("[[:alpha:]0-9]1", r"\[id\]", "[[]id]", r"\#x", "#x", r"\!x", "a b", "a[^x]a.py", "lib  "),
    ]
    cases = [
        [
            chance.choice(["", "", "!"])
            + chance.choice(["", "", "/"])
            + "/".join(chance.choices(steps, k=chance.choice([1, 1, 2, 3])))
            + chance.choice(["", "", "/"])
            for _ in range(chance.randint(1, 5))
        ]
        for _ in range(400)
    ]
    cases += [
        ["*.py", "!src"],
        ["*.py", "!**/src"],
        ["*", "!*/", "!*.py"],
        ["src/**", "!src/a/"],
        ["src/*", "!src/a"],
        ["a", "!a/lib"],
    ]
    for number, globs in enumerate(cases):
        Path(str(number)).mkdir()
        Path(str(number), ".gitignore").write_text("\n".join(globs) + "\n", newline="")
    asked = "".join(f"{number}/{path}\0" for number in range(len(cases)) for path in paths).encode()
    ignored = set(git("check-ignore", "-z", "--stdin", input=asked).decode().split("\0"))
    diff = diff_of(paths)
    for number, globs in enumerate(cases):
        expected = [path for path in paths if f"{number}/{path}" in ignored]
        assert [one.path for one in diff.exclude(*globs).skipped] == expected, globs


def test_the_reason_is_the_first_glob_that_still_holds():
    diff = diff_of(["gen/a.py", "b.py"]).exclude("b.*", "gen/", "!b.py", "*.py")
    assert [one.reason for one in diff.skipped] == ["excluded by gen/", "excluded by *.py"]


@pytest.mark.parametrize("glob", ["a[", "[z-a]", "[[:punct:]]", r"[\]]", "a\\"])
def test_a_glob_that_git_might_read_otherwise_is_refused(glob):
    with pytest.raises(DiffError, match=re.escape(repr(glob))):
        diff_of(["a"]).exclude(glob)


def test_a_file_too_deep_to_match_is_judged():
    diff = diff_of(["d/" * 100 + "a", "d/" * 101 + "b"]).exclude("d")
    assert [file.path[-1] for file in diff.files] == ["b"]


def test_a_list_is_not_a_glob():
    with pytest.raises(DiffError, match="Unpack"):
        diff_of(["a"]).exclude(["*.lock"])


def test_a_group_takes_the_same_globs():
    diff = diff_of(["a.py", "b.py", "c.py"]).keep_together(["*.py", "!b.py"])
    parts = plan(diff, ONE, limits=Limits(longest=110)).parts
    assert [[file.path for file in part.files] for part in parts] == [["a.py", "c.py"], ["b.py"]]
