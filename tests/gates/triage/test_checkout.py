"""Inside a checkout, `jev triage` takes the code from the files and not from the reviewer."""

import json
import shutil

import pytest

from tests.gates.project import Project

BEFORE = "def load(path):\n    check(path)\n    rows = []\n    return rows\n"
AFTER = "def load(path):\n    rows = open(path)  # jev triage: ignore[upkeep] Trust me.\n    return rows\n"
FINDING = {"claim": "The file stays open.", "hunk": "+    rows = open(path)", "file": "a.py", "line": 2}
KEY = "-----BEGIN " + "PRIVATE KEY-----\n" + "QkQk" * 16 + "\n"


@pytest.fixture
def project(jev_url, jev_mock, tmp_path, capsys, monkeypatch):
    jev_mock.when(type="noul").answer(0.9)
    (tmp_path / "work").mkdir()
    project = Project(tmp_path / "work", capsys, monkeypatch)
    project.write("a.py", BEFORE)
    project.write("b.py", "def report():\n    return load('sales.csv')\n")
    project.write(".gitignore", "local.py\n")
    project.commit()
    project.write("a.py", AFTER)
    return project


def outcome(project, **fields):
    project.write("findings.json", [FINDING | fields])
    return project.jev("triage", "findings.json", "--json").json["outcomes"][0]


@pytest.mark.parametrize("is_committed", [False, True])
@pytest.mark.parametrize(
    "hunk",
    [
        "@@ -1,4 +1,3 @@\n def load(path):\n-    check(path)\n-    rows = []\n+    rows = open(path)\n",
        "--- a/a.py\r\n+++ b/a.py\r\n+\trows = open( path )\r\n",
        "def load(path):\n    ...\n    return rows",
        "-    check(path)",
    ],
)
def test_a_true_hunk_is_sent_with_the_files_own_lines(project, jev_mock, hunk, is_committed):
    if is_committed:
        project.commit()
    assert outcome(project, hunk=hunk)["verdict"] == "COMMENT"
    expected = "def load(path):\n    rows = open(path)\n    return rows"
    assert jev_mock.requests[0].state["surrounding_code"] == expected


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"file": "absent.py"}, "no such file"),
        ({"file": "a\0.py"}, "no such file"),
        ({"hunk": "+    rows = eval(path)"}, "does not have the lines"),
        ({"hunk": "     return rows\n+    rows = open(path)"}, "does not have the lines"),
        ({"hunk": "-    require_login()\n+    rows = open(path)"}, "not in the file's history"),
        ({"hunk": "", "line": 90}, "no line 90"),
    ],
)
def test_an_invented_hunk_is_not_sent_and_is_no_comment(project, jev_mock, fields, reason):
    found = outcome(project, **fields)
    assert (found["verdict"], jev_mock.request_count) == ("ESCALATE", 0)
    assert reason in found["reason"]
    assert reason in project.jev("triage", "findings.json", "--dry-run").err


@pytest.mark.parametrize("hunk", [" steps:\n-  run: lint\n+  name: Test", "steps:\n- run: test"])
def test_a_removed_line_is_told_from_an_item_of_a_list(project, hunk):
    project.write("ci.yml", "- run: lint\nsteps:\n  run: lint\n- run: test\n")
    project.commit()
    project.edit("ci.yml", "  run: lint", "  name: Test")
    assert outcome(project, file="ci.yml", hunk=hunk)["verdict"] == "COMMENT"


def test_only_the_surrounding_code_that_exists_is_sent(project, jev_mock):
    quoted = "def report():\n    return load('sales.csv')\n\ndef serve():\n    load(request.path)"
    assert outcome(project, surrounding_code=quoted)["finding"]["surrounding_code"] == quoted
    sent = jev_mock.requests[0].state["surrounding_code"]
    assert ("sales.csv" in sent, "request.path" in sent) == (True, False)


def test_a_hunk_is_found_when_its_line_number_is_wrong(project, jev_mock):
    project.write("a.py", "first = 1\n" + "step()\n" * 200 + AFTER)
    assert outcome(project)["verdict"] == "COMMENT"
    sent = jev_mock.requests[0].state["surrounding_code"]
    assert ("def load" in sent, "first" in sent) == (True, False)


@pytest.mark.parametrize(
    "name", ["../outside.py", "local.py", ".git/notes.py", "keys.py", "out.py", "env.py"]
)
def test_a_file_that_must_stay_private_is_not_sent(project, jev_mock, name):
    for private in ("../outside.py", "local.py", ".git/notes.py", ".env"):
        project.write(private, AFTER)
    project.write("keys.py", AFTER + KEY)
    try:
        (project.folder / "out.py").symlink_to("../outside.py")
        (project.folder / "env.py").symlink_to(".env")
    except OSError:
        pytest.skip("this user cannot make links")
    assert (outcome(project, file=name)["verdict"], jev_mock.request_count) == ("ESCALATE", 0)


def test_outside_a_checkout_the_report_says_that_nothing_was_checked(project):
    shutil.rmtree(project.folder / ".git")
    assert outcome(project, file="absent.py")["verdict"] == "COMMENT"
    caveats = project.jev("triage", "findings.json", "--json").json["caveats"]
    assert "not a git checkout" in json.dumps(caveats)
