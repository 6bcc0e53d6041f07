"""Waivers and the baseline, on real repositories."""

import json
from pathlib import Path

import pytest

WAIVER = "# jev slopcheck: ignore[swallowed_error] The cache is optional"


def module(comment="", name="load", body="pass"):
    return f"def {name}():\n    try:\n        read()\n    except OSError:{comment}\n        {body}\n"


@pytest.fixture(autouse=True)
def _start(repository, sees):
    repository.commit({"a.py": ""})
    sees("swallowed_error:line")


def test_a_waiver_is_counted_shown_as_new_and_hidden_from_jev(slopcheck, repository, jev_mock):
    repository.write({"a.py": module(f"  {WAIVER}")})
    done = slopcheck()
    assert done.code == 0
    assert "a.py:4  0.95  except OSError:  (waived: The cache is optional)" in done.out
    assert "Waived: 1 on their lines, 0 in the baseline.\nNew waiver at a.py:4." in done.out
    assert "optional" not in str([(one.state, one.questions) for one in jev_mock.requests])

    repository.commit({})
    repository.write({"a.py": module(f"  {WAIVER}", body="return None").replace("OSError", "IOError")})
    done = slopcheck()
    assert (done.code, "Waived: 1" in done.out, "New waiver" in done.out) == (0, True, False)


@pytest.mark.parametrize(
    ("text", "code"),
    [
        (module().replace("    except", f"    {WAIVER}\n    except"), 0),
        (module(f"  {WAIVER}").replace("\n", "\r\n"), 0),
        (module(f' note = "{WAIVER}"'), 1),
        (module("  # jev slopcheck: ignore[swallowed_error]"), 1),
        (module(f"  {WAIVER}") + module(name="save"), 1),
    ],
    ids=["above", "crlf", "in a string", "no reason", "another handler"],
)
def test_where_a_waiver_holds(slopcheck, repository, text, code):
    repository.write({"a.py": text})
    assert slopcheck().code == code


@pytest.mark.parametrize(
    ("pattern", "before", "after"),
    [
        ("weakened_assertion", "def test_a():\n    assert a\n    b()\n", "def test_a():\n    {}\n    b()\n"),
        ("fake_implementation", "", "{}\n@cached\ndef a():\n    return 1\n"),
        (
            "wordiness",
            "",
            'def a():\n    {}\n    """\n    This is a function that gives back one value.\n    """\n',
        ),
    ],
)
def test_what_has_no_line_for_a_comment_can_be_waived(slopcheck, repository, sees, pattern, before, after):
    sees(f"{pattern}:line")
    repository.commit({"a.py": before, "b.py": ""})
    repository.write({"a.py": after.format(f"# jev slopcheck: ignore[{pattern}] Agreed")})
    report = slopcheck("--json").json
    assert (report["verdict"], report["waivers"]["on_lines"], report["waivers"]["stale"]) == (
        "MERGE READY",
        1,
        [],
    )


def test_a_waiver_is_stale_only_once_its_code_is_judged_or_gone(slopcheck, repository, sees):
    sees()
    repository.commit({"a.py": module(f"  {WAIVER}")})
    edits = [module(f"  {WAIVER}") + "x = 1\n", module(f"  {WAIVER}", body="raise"), f"read()  {WAIVER}\n"]
    stale = []
    for text in edits:
        repository.write({"a.py": text})
        stale.append([one["line"] for one in slopcheck("--json").json["waivers"]["stale"]])
    assert stale == [[], [4], [1]]


def test_the_baseline_through_a_branchs_life(slopcheck, repository, monkeypatch):
    repository.git("checkout", "-qb", "work")
    repository.commit({"a.py": module(), "sub/b.py": ""})
    monkeypatch.chdir("sub")
    assert slopcheck("--base", "main").code == 1
    assert slopcheck("--base", "main", "--update-baseline", "Agreed").code == 0

    repository.commit({"a.py": "\n\n" + module()})
    done = slopcheck("--base", "main")
    assert (done.code, "baseline entry for swallowed_error was added by this change" in done.out) == (0, True)

    repository.commit({"a.py": module(name="save") + module()})
    report = slopcheck("--base", "main", "--json").json
    found = [(one["line"], bool(one["waiver"])) for one in report["readings"] if one["standing"] == "found"]
    assert found == [(4, False), (9, True)]

    repository.write({"a.py": module(name="save") + module() + "x = 1\n"})
    assert not slopcheck("--json").json["waivers"]["stale"]
    repository.write({"a.py": module(name="save")})
    assert "no longer fires: Agreed" in slopcheck().out
    slopcheck("--update-baseline", "Tidying")
    assert json.loads(Path("../jev-baseline.json").read_text())["waivers"] == []


def test_a_waived_gap_returns_when_its_file_changes_again(slopcheck, repository, sees):
    sees("dead_config:whole")
    repository.write({"a.py": "LIMIT = 1\n"})
    assert [slopcheck(*flags).code for flags in ([], ["--update-baseline", "Read it"], [])] == [3, 0, 0]
    repository.write({"a.py": "LIMIT = 1\nMORE = 2\n"})
    assert slopcheck().code == 3


def test_a_fingerprint_outlasts_moved_lines_and_a_waiver(slopcheck, repository):
    prints = set()
    for text in (module(), "import os\n\n" + module(), module(f"  {WAIVER}")):
        repository.write({"a.py": text})
        result = slopcheck("--format", "sarif").json["runs"][0]["results"][0]
        prints.add((result["ruleId"], result["partialFingerprints"]["jev/v1"]))
    assert len(prints) == 1


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("a.py", module().replace("OSError:", f"(\n        OSError\n    ):  {WAIVER}")),
        ("a.js", f"try {{\n  a();\n}} catch {{\n  //{WAIVER[1:]}\n}}\n"),
        ("A.java", f"try {{\n  a();\n}} catch (Exception e) {{\n  //{WAIVER[1:]}\n  b = 1;\n}}\n"),
        ("a.sh", f"{WAIVER}\nrm scratch || true\n"),
    ],
)
def test_a_waiver_anywhere_in_its_handler_holds(slopcheck, repository, jev_mock, path, text):
    repository.write({path: text})
    done = slopcheck("--untracked", "--json")
    assert (done.code, done.json["waivers"]["on_lines"], done.json["waivers"]["stale"]) == (0, 1, [])
    assert "optional" not in str([(one.state, one.questions) for one in jev_mock.requests])


def test_a_comment_on_an_added_line_waives_a_gap(slopcheck, repository, sees):
    sees("dead_config:whole")
    repository.write({"a.py": "LIMIT = 1  # jev slopcheck: ignore[dead_config] A plugin reads it\n"})
    assert slopcheck().code == 0
    repository.commit({})
    repository.write({"a.py": Path("a.py").read_text() + "MORE = 2\n"})
    assert slopcheck().code == 3


def test_a_waiver_that_is_removed_is_not_shown_to_jev(slopcheck, repository, jev_mock):
    repository.commit({"a.py": module(f"  {WAIVER}")})
    repository.write({"a.py": module(body="return 1")})
    assert (slopcheck().code, "optional" in str(jev_mock.requests[0].state)) == (1, False)


def test_a_baseline_entry_for_code_that_has_no_question_of_its_own_covers_the_gap(
    slopcheck, repository, sees
):
    sees("reinvented_library")
    repository.write({"a.py": "def largest(a):\n    return a[0]\n"})
    slopcheck("--update-baseline", "Agreed")
    repository.commit({})
    repository.write({"a.py": "def largest(a):\n    return a[-1]\n"})
    done = slopcheck("--json")
    assert (done.code, done.json["waivers"]["in_baseline"], done.json["waivers"]["stale"]) == (0, 1, [])
