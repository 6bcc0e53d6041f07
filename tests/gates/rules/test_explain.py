"""`--explain FILE:LINE`."""

import pytest

RULES = """
[check]
off = ["retired"]
exclude = ["vendor/"]
[rules]
asked = { ask = "Bad?", language = "python", pattern = "eval($CODE)" }
retired = { ask = "Bad?" }
in_go = { ask = "Bad?", language = "go" }
in_docs = { ask = "Bad?", paths = "vendor/" }
on_loops = { ask = "Bad?", on = "loop" }
on_logs = { ask = "Bad?", matching = "log" }
in_tests = { ask = "Bad?", inside = "test" }
on_exec = { ask = "Bad?", language = "python", pattern = "exec($CODE)" }
"""
CODE = "def run(text):\n    text = text.strip()\n    return eval(text)\n"


def reasons(run):
    return {rule["rule"]: rule["reason"] for rule in run.json["rules"] if not rule["asks"]}


def test_it_gives_each_rules_reason_and_sends_nothing(check, repository, jev_mock):
    repository.write({"jev.toml": RULES, "a b.py": CODE})
    assert reasons(check("--explain", "a b.py:3:12", "--json")) == {
        "retired": "off",
        "in_go": "the file is not in its `language`",
        "in_docs": "the file is not in its `paths`",
        "on_loops": "there is no loop here",
        "on_logs": "its `matching` is not found in the text",
        "in_tests": "the code is in no place that `inside` names: test",
        "on_exec": "no code here fits its `pattern`: exec($CODE)",
    }
    text = check("--explain", "a b.py:3").out
    assert "asked asks about the match on line 3" in text
    assert "3 +    return eval(text)" in text
    assert not jev_mock.requests


def test_it_shows_what_a_change_that_adds_the_line_sends(check, repository, jev_mock):
    repository.commit({"jev.toml": RULES, "vendor/a.md": "", "a.py": CODE.rpartition("    return")[0]})
    repository.write({"a.py": CODE})
    (shown,) = check("--explain", "a.py:3", "--json").json["requests"]
    check()
    (sent,) = jev_mock.requests
    assert shown["state"]["diff"].partition("@@")[2] == sent.state["diff"].partition("@@")[2]
    assert [each["instructions"] for each in shown["questions"]] == [
        each["instructions"] for each in sent.questions.values()
    ]


@pytest.mark.parametrize(
    ("path", "text"),
    [
        (".env", "TOKEN=hunter2\n"),
        ("keys.py", f'token = "hunter2"\nKEY = """-----BEGIN PRIVATE KEY-----\n{"A" * 64}\n"""\n'),
    ],
)
@pytest.mark.parametrize("form", ["text", "json"])
def test_it_shows_no_secret(check, repository, path, text, form):
    repository.write({"jev.toml": '[rules.r]\nask = "Bad?"', path: text})
    run = check("--explain", f"{path}:1", "--format", form)
    assert "secrets, so it was not sent" in run.out
    assert "hunter2" not in run.out + run.err


def test_it_says_why_a_file_is_skipped(check, repository):
    repository.write({"jev.toml": RULES, "vendor/a.py": CODE, "made.py": f"# @generated\n{CODE}"})
    assert "excluded by vendor/" in reasons(check("--explain", "vendor/a.py:3", "--json"))["asked"]
    assert "generated" in reasons(check("--explain", "made.py:4", "--json"))["asked"]


def test_a_line_that_is_not_utf_8_is_not_judged_as_in_a_real_run(slopcheck, repository):
    repository.write({"a.py": b'print("caf\xe9")\n'})
    run = slopcheck("--explain", "a.py:1", "--json")
    assert run.json["requests"] == []
    assert "not UTF-8" in run.json["not_judged"][0]


def test_slopcheck_names_the_function_around_the_line(slopcheck, repository):
    repository.write({"a.py": CODE})
    assert "fake_implementation asks about the function on line 1" in slopcheck("--explain", "a.py:3").out


@pytest.mark.parametrize(
    ("place", "message"),
    [("a.py:4", "has no line 4"), ("b.py:1", "no file b.py"), ("../a.py:1", "is outside")],
)
def test_a_place_that_does_not_exist_is_refused(slopcheck, repository, place, message):
    repository.write({"a.py": CODE})
    run = slopcheck("--explain", place)
    assert run.code == 2
    assert message in run.err
