"""`jev check`: a team's own rules."""

import json
from pathlib import Path

import pytest

from tests.support import SAVED_AS, new_file

RULE = """[rules.pii]
ask = "Does this line log personal data?"
yes = "It logs a name or an address."
matching = 'log\\.'
fix = "Log the id."
"""
WAIVER = "jev check: ignore[pii] This is the audit log"


@pytest.fixture(autouse=True)
def _start(repository, sees):
    repository.commit({"jev.toml": RULE})
    sees("pii:line")


def found(done):
    return [(one["path"], one["line"]) for one in done.json["readings"] if one["standing"] == "found"]


def add(*settings):
    Path("jev.toml").write_text(RULE + "\n".join(settings))


@pytest.mark.parametrize(
    ("path", "comment"),
    [
        ("a.py", "# {}"),
        ("a.rs", "// {}"),
        ("A.java", "/* {} */"),
        ("a.sql", "-- {}"),
        ("a.md", "<!-- {} -->"),
    ],
)
def test_a_rule_finds_a_line_in_any_language_and_can_be_waived(check, jev_mock, path, comment):
    lines = ["start()", "log.info(user.email)", "stop()"]
    done = check("--json", patch=new_file(path, lines))
    assert (done.code, found(done), done.json["findings"][0]["fix"]) == (1, [(path, 2)], "Log the id.")
    (question,) = jev_mock.requests[0].questions.values()
    assert question["instructions"]["code"] == "log.info(user.email)"
    assert question["criteria"] == {"true": "It logs a name or an address."}

    lines[1] += f"  {comment.format(WAIVER)}"
    done = check("--json", patch=new_file(path, lines))
    assert (done.code, done.json["waivers"]["on_lines"], done.json["waivers"]["stale"]) == (0, 1, [])
    assert jev_mock.requests[1].state == jev_mock.requests[0].state


def test_a_waiver_that_a_formatter_moved_to_the_end_of_the_call_holds(check):
    lines = ["log.info(", "    user.email,", f")  # {WAIVER}", "log.info(user.name)"]
    waived = [bool(one["waiver"]) for one in check("--json", patch=new_file("a.py", lines)).json["readings"]]
    assert waived == [True, False]


@pytest.mark.parametrize("how", SAVED_AS)
def test_rules_are_read_from_pyproject_however_it_was_saved(check, how):
    Path("jev.toml").unlink()
    Path("pyproject.toml").write_bytes(SAVED_AS[how](RULE.replace("[rules", "[tool.jev.rules")))
    assert check(patch=new_file("a.py", ["log.info(email)"])).code == 1


@pytest.mark.parametrize(
    ("setting", "code", "verdict"),
    [
        ("found = 0.96", 0, "MERGE READY"),
        ("found = 0.95", 1, "NEEDS REWORK"),
        ('level = "warn"', 0, "POLISH THEN MERGE"),
        ('paths = ["src/"]', 1, "NEEDS REWORK"),
        ('paths = "*.toml"', 0, "MERGE READY"),
    ],
)
def test_each_key_has_its_effect(check, setting, code, verdict):
    add(setting)
    done = check("--json", patch=new_file("src/a.py", ["log.info(email)"]))
    assert (done.code, done.json["verdict"]) == (code, verdict)


def test_a_change_that_no_rule_asks_about_needs_no_key(check, monkeypatch, jev_mock):
    monkeypatch.delenv("TYPESAFE_API_KEY")
    assert (check(patch=new_file("a.py", ["x = 1"])).code, jev_mock.request_count) == (0, 0)


@pytest.mark.parametrize(
    ("on", "path", "lines", "expected"),
    [
        ("function", "a.py", ["def a():", "    pass", "def b():", "    log.info(1)"], [3]),
        ("function", "a.rs", ["pub fn b() {", "    log.info(1);", "}"], [1]),
        (
            "function",
            "A.java",
            ["class A {", "  private static int b(int c) {", "    log.info(1);", "  }"],
            [2],
        ),
        ("function", "a.clj", ["(defn b []", "  (log.info 1))"], [1]),
        ("hunk", "a.yaml", ["", "a: 1", "log.level: 2"], [2]),
        ("hunk", "a.py", ["log.info(1)"] * 90, [1, 41, 81]),
    ],
)
def test_what_a_rule_is_on(check, on, path, lines, expected):
    add(f'on = "{on}"')
    assert [line for _, line in found(check("--json", patch=new_file(path, lines)))] == expected


def test_a_hunk_that_only_removes_lines_is_asked_about_and_waived(check, repository):
    repository.commit({"jev.toml": RULE + 'on = "hunk"', "a.rs": "start();\nlog.audit(1);\nstop();\n"})
    repository.write({"a.rs": "start();\nstop();\n"})
    assert check("--format", "github").out.startswith("::error file=a.rs,line=2,")
    repository.write({"a.rs": f"start();\n// {WAIVER}\nstop();\n"})
    assert check().code == 0


@pytest.mark.parametrize("on", ["line", "hunk", "function"])
@pytest.mark.parametrize(
    ("path", "start"),
    [("a.py", "def a():\n    log.info(email)  #"), ("a.rs", "fn a() {\n    log.info(email); //")],
)
def test_mending_a_comment_blames_no_code(check, repository, on, path, start):
    repository.commit({"jev.toml": RULE + f'on = "{on}"', path: f"{start} Teh user\n"})
    repository.write({path: f"{start} The user\n"})
    assert check("--json").json["readings"] == []


def test_the_baseline_holds_a_line_as_it_moves_and_drops_it_when_gone(check, repository):
    repository.write({"a.rs": "log.info(email);\n"})
    assert check("--untracked", "--update-baseline", "Old").code == 0
    repository.write({"a.rs": "start();\nlog.info(email);\nlog.info(name);\n"})
    assert [bool(one["waiver"]) for one in check("--untracked", "--json").json["readings"]] == [True, False]
    repository.write({"a.rs": "start();\n"})
    check("--untracked", "--update-baseline", "Tidy")
    assert json.loads(Path("jev-baseline.json").read_text())["waivers"] == []


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no rules"),
        ("[rules.a]\nfix = 'x'", "rules.a.ask: Field required"),
        ("[rules.a]\nask = ' '", "rules.a.ask: "),
        ("[rules.a]\nask = 'x'\nmatch = 'x'", "rules.a.match: unknown key"),
        ("[rules.a]\nask = 'x'\nwhole = 'x'", "rules.a.whole: unknown key"),
        ("[rules.a]\nask = 'x'\non = 'method'", "rules.a.on: there is no kind 'method'"),
        ("[rules.a]\nask = 'x'\nfound = 80", "rules.a.found: "),
        ("[rules.a]\nask = 'x'\nfound = true", "rules.a.found: "),
        ("[rules.a]\nask = 'x'\nlevel = 'error'", "rules.a.level: Input should be 'block' or 'warn'"),
        ("[rules.a]\nask = 'x'\nmatching = 'log('", "rules.a.matching: this is not a regular expression"),
        ("[rules.a]\nask = 'x'\nmatching = \"\\blog\"", "single quotes"),
        ("[rules.a]\nask = 'x'\nmatching = '((a{999}){999}){999}'", "counted repeats"),
        ("[rules.a]\nask = 'x'\npaths = ['[a']", "rules.a.paths.1: "),
        ("[rules.a]\nask = 'x'\npaths = []", "rules.a.paths: "),
        ("[rules.'A b']\nask = 'x'", "lower-case"),
        ("[rules.not_judged]\nask = 'x'", "Choose another"),
        ("[rules.a]\nask = 'x'\n[check]\noff = ['b']", "no rule 'b'"),
    ],
)
def test_a_wrong_rule_is_refused_with_its_key_and_cause(check, jev_mock, text, cause):
    Path("jev.toml").write_text(text)
    done = check(patch=new_file("a.py", ["log.info(1)"]))
    assert (done.code, jev_mock.request_count, done.err.count("\n")) == (2, 0, 1)
    assert cause in done.err


def test_a_regex_that_would_never_end_is_stopped(check, jev_mock):
    Path("jev.toml").write_text("[rules.slow]\nask = 'x'\nmatching = '(a|aa)+$'")
    done = check(patch=new_file("a.py", ["a" * 80 + "!"]))
    assert (done.code, jev_mock.request_count) == (2, 0)
    assert "rules.slow.matching is too slow, and was stopped at a.py:1" in done.err


def test_a_config_file_adds_rules_and_adjusts_the_projects(check):
    Path("own.toml").write_text("[rules.pii]\nlevel = 'warn'\n[rules.other]\nask = 'Is it?'")
    done = check("--json", "--config", "own.toml", patch=new_file("a.py", ["log.info(1)"]))
    assert (done.code, [one["pattern"] for one in done.json["readings"]]) == (0, ["pii", "other"])


def test_a_packages_paths_count_from_its_folder(check, repository, monkeypatch):
    repository.write({"api/jev.toml": RULE + 'paths = ["/src/"]'})
    monkeypatch.chdir("api")
    patch = "".join(new_file(path, ["log.info(1)"]) for path in ("api/src/a.py", "src/a.py", "api/a.py"))
    assert found(check("--json", patch=patch)) == [("api/src/a.py", 1)]
