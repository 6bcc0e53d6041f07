"""Old code is not blamed for a new layout, and is judged when a change brings it under a rule."""

import json
import random

import pytest

FILLER = "".join(f"step({number})\n" for number in range(9))
RULE = "[rules.pii]\nask = 'Does it log personal data?'\nmatching = 'log'\non = ['line', 'hunk']\n"
WAIVER = "# jev check: ignore[pii] It is the audit trail."


@pytest.fixture
def edit(check, repository, sees):
    """Commits one text, writes another over it, and gives the lines on which the gate finds something."""
    sees("pii")

    def run(name, before, after, rule=RULE):
        repository.commit({"jev.toml": rule, name: before})
        repository.write({name: after})
        done = check("--json")
        assert done.json["unjudged"] == []
        return sorted({reading["line"] for reading in done.json["readings"]})

    return run


@pytest.mark.parametrize(
    ("name", "before", "after"),
    [
        ("a.py", "log( 'a',b )  #Why\n", 'log("a", b)  # Why\n'),
        ("a.py", "log(a, b)\n", "log(\n    a,\n    b,\n)\n"),
        ("a.py", "x = log(a) + \\\n  b\n", "x = (\n    log(a)\n    + b\n)\n"),
        (
            "a.py",
            'def f():\n  """A\n  log.\n  """\n  log(a)\n',
            'def f():\n    """A\n    log.\n    """\n    log(a)\n',
        ),
        ("a.py", "log(a)\r\nlog(b)\r\n", "log(a)\nlog(b)\n"),
        ("a.ts", "if (a) { log('x') }\n", 'if (a) {\n  log("x");\n}\n'),
        ("a.go", "package a\nfunc f(){\n  log(a,b)\n}\n", "package a\n\nfunc f() {\n\tlog(a, b)\n}\n"),
        ("a.rs", "fn f() { log(a, b); }\n", "fn f() {\n    log(\n        a,\n        b,\n    );\n}\n"),
    ],
)
def test_a_new_layout_is_not_blamed(edit, jev_mock, name, before, after):
    assert (edit(name, before, after), jev_mock.request_count) == ([], 0)


@pytest.mark.parametrize(
    ("name", "before", "after", "line"),
    [
        ("a.py", "if debug:\n    a()\n    log(a)\n", "if debug:\n    a()\nlog(a)\n", 3),
        ("a.py", "log((a + b) * c)\n", "log(a + b * c)\n", 1),
        ("a.py", "log('user.email')\n", "log(user.email)\n", 1),
        ("a.py", "log('a b')\n", "log('ab')\n", 1),
        ("a.py", "log(f)\n", "log(f())\n", 1),
        ("a.py", "assert log, 'why'\n", "assert (log, 'why')\n", 1),
        ("a.rs", "// Not log(a);\n", "// Not\nlog(a);\n", 2),
        ("a.rs", 'log("a b");\n', 'log("ab");\n', 1),
        ("a.yml", "a:\n  b: 1\n  log: 2\n", "a:\n  b: 1\nlog: 2\n", 3),
    ],
)
def test_what_only_looks_like_layout_is_judged(edit, name, before, after, line):
    assert line in edit(name, before, after)


@pytest.mark.parametrize("seed", range(4))
def test_among_reformatted_lines_only_the_edited_ones_are_blamed(edit, seed):
    chance = random.Random(seed)
    edited = chance.sample(range(20), 3)
    before = "".join(f"log( 'item{number}' )\n" for number in range(20))
    after = "".join(f'log("item{number}"{", email" * (number in edited)})\n' for number in range(20))
    assert edit("a.py", before, after) == sorted(number + 1 for number in edited)


@pytest.mark.parametrize(
    ("name", "opening", "closing"),
    [("a.py", '"""', '"""'), ("a.ts", "/*", "*/"), ("a.java", "/* Off", "*/"), ("a.c", "#if 0", "#endif")],
)
def test_code_that_leaves_a_block_comment_is_judged(edit, name, opening, closing):
    code = f"{FILLER}log(email)\n{FILLER}"
    before = f"log(old)\n{opening}\n{code}{closing}\nlog(older)\n"
    assert edit(name, before, f"log(old)\n{code}log(older)\n", RULE.replace(", 'hunk'", "")) == [11]


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (f"log(email)  {WAIVER}\n", "log(email)\n"),
        (f"{WAIVER}\nlog(email)\n", "log(email)\n"),
        (f"log(\n    email,\n)  {WAIVER}\n", "log(\n    email,\n)\n"),
        (f"log(email)  {WAIVER}\n", "log(email)  # jev check: ignore[pii]\n"),
    ],
)
def test_a_line_that_loses_its_waiver_is_judged(edit, before, after):
    assert edit("a.py", f"{FILLER}{before}log(old)\n", f"{FILLER}{after}log(old)\n") == [10]


def test_a_handler_that_loses_its_waiver_is_judged(slopcheck, repository, sees):
    code = "try:\n    load()\nexcept OSError:\n    pass"
    repository.commit({"a.py": f"{code}  # jev slopcheck: ignore[swallowed_error] It is optional.\n"})
    repository.write({"a.py": f"{code}\n"})
    sees("swallowed_error:line")
    assert slopcheck().code == 1


def test_a_line_that_loses_its_baseline_entry_is_judged(edit, check, repository):
    edit("a b.py", "", f"log(email)\n{FILLER}log(name)\n", RULE.replace(", 'hunk'", ""))
    check("--update-baseline", "Old")
    repository.commit({})
    baseline = json.loads(repository.git("show", "HEAD:jev-baseline.json"))
    baseline["waivers"] = [entry for entry in baseline["waivers"] if "email" in entry["anchor"]]
    repository.write({"jev-baseline.json": json.dumps(baseline)})
    done = check("--json")
    assert (done.code, [reading["code"] for reading in done.json["readings"]]) == (1, ["log(name)"])


@pytest.mark.parametrize(
    ("name", "before", "after"),
    [
        ("jev.toml", f"{RULE}[check]\nexclude = ['old/']\n", RULE),
        ("jev.toml", f"{RULE}paths = ['*.md']\n", f"{RULE}paths = ['*.md', 'old/']\n"),
        (".gitattributes", "old/* linguist-vendored\n", ""),
    ],
)
def test_files_that_an_edit_of_the_settings_brings_in_are_not_judged(check, repository, name, before, after):
    base = repository.commit({"jev.toml": RULE, "old/a.py": "log(email)\n", "a.md": "", name: before})
    widened = repository.commit({name: after})
    for flags in ([], ["--settings-from", base]):
        (missed,) = check("--json", "--base", base, *flags).json["unjudged"]
        assert (missed["path"], "1 file under a rule: old/a.py" in missed["reason"]) == (name, True)
    repository.commit({name: before})
    assert check("--base", widened).code == 0


def test_a_new_rule_is_named_and_fails_nothing(check, repository):
    repository.commit({"jev.toml": RULE, "a.py": "log(email)\n"})
    repository.write({"jev.toml": f"{RULE}[rules.more]\nask = 'Is it?'\n"})
    done = check()
    assert (done.code, "already there was not judged: more" in done.out) == (0, True)
