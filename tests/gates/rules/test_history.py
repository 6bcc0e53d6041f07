"""`--history`: the gate, tried on past commits."""

import csv
import io
import json
import re
import shlex
from pathlib import Path

import pytest

from tests.support import ROOT

SWALLOWS = "try:\n    load()\nexcept OSError:\n    pass\n"
WAIVED = SWALLOWS.replace("OSError:", "OSError:  # jev slopcheck: ignore[swallowed_error] Optional")


@pytest.fixture
def commits(repository, sees):
    sees("swallowed_error:line")
    changes = [{"a.py": SWALLOWS}, {"README.md": "Hello\n"}, {"b.py": WAIVED}, {"a.py": SWALLOWS * 2}]
    return [repository.commit(files) for files in changes]


def rows(text):
    return list(csv.DictReader(io.StringIO(text)))


def sent(jev_mock):
    return sorted(json.dumps([one.state, one.questions]) for one in jev_mock.requests)


def test_the_table_has_each_reading_and_the_summary_counts_blocked_commits(slopcheck, commits):
    done = slopcheck("--history", 9, "-o", "readings.csv", "--json")
    table = rows(Path("readings.csv").read_text("utf-8"))
    assert list(table[0]) == [
        "key",
        "commit",
        "rule",
        "path",
        "line",
        "code",
        "reading",
        "mock",
        "about",
        "question",
        "excerpt",
    ]
    assert len({one["key"] for one in table}) == len(table)
    high = [(one["commit"], one["path"], one["line"]) for one in table if one["reading"] == "0.95"]
    assert high == [(commits[3], "a.py", "7"), (commits[2], "b.py", "3"), (commits[0], "a.py", "3")]
    assert (done.code, done.json["commits"], done.json["commits_blocked"]) == (0, 4, 2)
    expected = {"readings": 3, "findings": 2, "commits_with_findings": 2, "commits_blocked": 2}
    assert done.json["rules"]["swallowed_error"] == expected

    one_rule = slopcheck("--history", 3, "--rule", "swallowed_error")
    assert rows(one_rule.out) == [one for one in table if one["rule"] == "swallowed_error"][:4]
    assert "Would have blocked 1 of 3 commits." in one_rule.err


def test_it_sends_what_the_gate_would_and_a_dry_run_prices_that(
    slopcheck, commits, repository, jev_mock, sees
):
    planned = slopcheck("--history", 3, "--dry-run", "--json").json
    slopcheck("--history", 3)
    together = sent(jev_mock)
    sees()
    for commit in commits[1:]:
        repository.git("checkout", "-q", commit)
        slopcheck("--base", "HEAD~")
    assert (together, planned["requests"]) == (sent(jev_mock), 2)


def test_merges_and_the_edge_of_a_shallow_clone_are_no_commits(slopcheck, commits, repository, monkeypatch):
    repository.git("clone", "-q", "--depth=2", Path.cwd().as_uri(), "shallow")
    repository.git("checkout", "-qb", "side", commits[0])
    repository.git("commit", "-qm", "Empty", "--allow-empty")
    repository.git("merge", "-q", "main")
    assert "of 5 commits" in slopcheck("--history", 9).err
    monkeypatch.chdir("shallow")
    assert {one["commit"] for one in rows(slopcheck("--history", 9).out)} == {commits[3]}


@pytest.mark.parametrize(("flags", "code"), [(["--model", "jev-lastest"], 2), (["--budget", "0"], 3)])
def test_a_run_that_fails_leaves_the_earlier_table(slopcheck, commits, flags, code):
    Path("readings.csv").write_text("earlier")
    assert slopcheck("--history", 4, "-o", "readings.csv", *flags).code == code
    assert [path.read_text() for path in Path().glob("readings*")] == ["earlier"]


@pytest.mark.parametrize(
    "flags",
    [["--rule", "absent"], ["--json"], ["--format", "sarif"], ["--update-baseline", "x"], ["--staged"]],
)
def test_flags_that_do_not_go_with_it_are_refused(slopcheck, commits, jev_mock, flags):
    assert (slopcheck("--history", 4, *flags).code, jev_mock.request_count) == (2, 0)


def test_the_manuals_commands_turn_labels_into_a_threshold(jev, repository, jev_mock):
    jev_mock.when(question=re.compile("swallowed_error:line.*Bad")).answer(0.9)
    jev_mock.when().answer(0)
    Path("jev.toml").write_text('[slopcheck]\noff = ["symptom_patch", "impossible_guard"]')
    handlers = [f"except {kind}{n}: pass\n" for n in range(160) for kind in ("Bad", "Fine")]
    repository.commit({"a.py": "try: load()\n" + "".join(handlers)})
    (block,) = re.findall(r"```bash\n(.*?)```", (ROOT / "docs" / "pull-requests.md").read_text("utf-8"), re.S)
    history, label = (shlex.split(line)[1:] for line in block.splitlines())
    assert jev(*history).code == 0
    for _ in range(20):
        if (done := jev(*label)).code != 3:
            break
        table = rows(Path("labels.csv").read_text("utf-8"))
        with open("labels.csv", "w", newline="", encoding="utf-8") as file:
            writer = csv.DictWriter(file, list(table[0]))
            writer.writeheader()
            writer.writerows(one | {"label": "Bad" in one["code"]} for one in table)
    assert (done.code, len(table) < 100) == (0, True), done.out + done.err
