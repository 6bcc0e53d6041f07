"""The table of readings gives a person what they need to label each row."""

import csv
import io
from pathlib import Path

import pytest

from tests.support import DATA
from typesafe_jev.gates.rules.patterns import PATTERNS

MAIL = '[rules.mail]\nask = "Does it send mail?"\nno = "It only queues it."\non = "function"\n'
OLDER_COLUMNS = ["key", "commit", "rule", "path", "line", "code", "reading", "mock"]
LABEL = ["--readings", "reading", "--key", "key", "--target", "precision=0.9", "--labels", "labels.csv"]


def rows(text):
    return list(csv.DictReader(io.StringIO(text)))


def save(name, table, columns):
    with open(name, "w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, columns, extrasaction="ignore")
        writer.writeheader()
        writer.writerows(table)


@pytest.fixture
def jobs(check, repository, sees):
    """Writes readings.csv for a commit of many functions."""
    sees("mail")
    repository.commit({"jev.toml": MAIL})
    repository.commit(
        {"a.py": "".join(f"def job_{n}(order):\n    post(order, {n})\n\n\n" for n in range(120))}
    )
    assert check("--history", 1, "-o", "readings.csv").code == 0
    return rows(Path("readings.csv").read_text("utf-8"))


def test_a_labeller_sees_the_question_and_the_function(jev, jobs):
    assert jev("label", "readings.csv", *LABEL).code == 3
    sheet = rows(Path("labels.csv").read_text("utf-8"))
    assert {row["question"] for row in sheet} == {"Does it send mail?\nNo: It only queues it."}
    for row in sheet:
        line = int(row["line"])
        assert f"{line} +{row['code']}\n{line + 1} +    post(order, {line // 4})" in row["excerpt"]
        assert row["excerpt"].count("def job") <= 3


def test_labels_from_a_table_without_excerpts_can_still_be_used(jev, jobs):
    save("older.csv", jobs, OLDER_COLUMNS)
    jev("label", "older.csv", *LABEL)
    sheet = rows(Path("labels.csv").read_text("utf-8"))
    save("labels.csv", [row | {"label": "yes"} for row in sheet], list(sheet[0]))
    expected = jev("label", "older.csv", *LABEL)
    done = jev("label", "readings.csv", *LABEL)
    assert (done.code, done.out) == (0, expected.out)


def test_a_sheet_of_format_1_keeps_its_labels_on_todays_table(jev, check, repository, sees, monkeypatch):
    """An earlier release wrote this sheet, from its own table of the same commit."""
    sees()
    for name in ("GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"):
        monkeypatch.setenv(name, "2020-01-01T00:00:00Z")
    code = "".join(f"def job_{n}(order):\n    post(order)\n" for n in range(8))
    repository.commit({"jev.toml": MAIL, "a.py": code})
    check("--history", 1, "-o", "readings.csv")
    sheet = [row | {"label": "no"} for row in rows((DATA / "labels-on-readings.csv").read_text("utf-8"))]
    assert {row["jev.chosen"][:2] for row in sheet} == {"v1"}
    sheet[0]["code"] = "def other(order):"  # This label is for other code, so it must not be used.
    save("labels.csv", sheet, list(sheet[0]))

    flags = [flag.replace("precision=0.9", "accuracy=0.5") for flag in LABEL]
    for _ in range(2):  # The first run adds a row, and so rewrites the sheet in today's format.
        done = jev("label", "readings.csv", *flags, "--json")
        assert done.json["labels"] == 6
        assert "1 label for rows outside this pool, or whose text has changed" in done.err
    labelled = [row for row in rows(Path("labels.csv").read_text("utf-8")) if row["label"]]
    assert [row["key"] for row in labelled] == [row["key"] for row in sheet]
    assert all(row["excerpt"] for row in labelled[1:])


def test_a_rows_key_never_changes(check, repository, sees, monkeypatch):
    sees()
    for name in ("GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"):
        monkeypatch.setenv(name, "2020-01-01T00:00:00Z")
    repository.commit({"jev.toml": MAIL, "a.py": "def job(order):\n    post(order)\n"})
    assert [row["key"] for row in rows(check("--history", 1).out)] == ["c86dae0e-83b8a22129"]


def test_a_reading_of_a_whole_diff_that_blocks_a_commit_has_a_row(slopcheck, repository, sees):
    sees("dead_config:whole")
    repository.commit({"a.py": "size = 1\n"})
    done = slopcheck("--history", 1, "--goal", "Add a size")
    assert "Would have blocked 1 of 1 commit" in done.err
    (row,) = [row for row in rows(done.out) if row["reading"] == "0.95"]
    assert (row["rule"], row["about"], row["line"]) == ("dead_config", "diff", "")
    assert row["question"].startswith(PATTERNS["dead_config"].whole + "\nYes: ")
    assert row["excerpt"] == "1 +size = 1\n\nGoal: Add a size"


def test_each_part_of_a_large_diff_has_a_row_of_its_own(slopcheck, repository, sees):
    sees()
    repository.commit({"a.py": "".join(f"size_{number} = {'7' * 1000}\n" for number in range(50))})
    parts = rows(slopcheck("--history", 1, "--rule", "ceremony").out)
    assert len({row["key"] for row in parts}) == len(parts) > 1
    assert sum(row["excerpt"].count("size_") for row in parts) == 50
    assert PATTERNS["ceremony"].levels[3] in parts[0]["question"].partition("\nNo: ")[0]


def test_an_excerpt_has_the_code_from_another_file_that_was_sent(slopcheck, repository, sees):
    sees()
    repository.commit(
        {"test_a.py": "def test_tax():\n    assert tax(1)\n", "a.py": "def tax(net):\n    return 7\n"}
    )
    (row,) = [row for row in rows(slopcheck("--history", 1, "--rule", "vacuous_test").out) if row["line"]]
    assert row["excerpt"].endswith("assert tax(1)\n\nReferences:\n@@ a.py\n+def tax(net):\n+    return 7")


def test_the_excerpt_for_an_import_has_its_uses_and_not_the_whole_file(slopcheck, repository, sees):
    sees()
    steps = "".join(f"step_{number} = {number}\n" for number in range(100))
    repository.commit({"a.py": f"import json\n{steps}json.dumps(step_1)\n{steps}"})
    slopcheck("--all", "--rule", "unused_import", "-o", "readings.csv")
    table = rows(Path("readings.csv").read_text())
    (excerpt,) = [row["excerpt"] for row in table if row["about"] == "line"]
    assert "1 +import json" in excerpt
    assert "102 +json.dumps(step_1)" in excerpt
    assert "step_50" not in excerpt
