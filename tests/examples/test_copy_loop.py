import json
import re
import shlex
import sys

import pytest

from examples.copy_loop import log, policy
from examples.copy_loop.guide import read_guide
from tests.support import DATA, ROOT

SAMPLE = ROOT / "examples" / "copy_loop" / "sample"
AT_LEAST = {"sounds_human": 0.7, "on_brief": 0.7, "specific": 0.7, "call_to_action": 0.5}
AT_MOST = {"cliches": 0.3, "next_step": 0.3, "generic": 0.4, "overclaiming": 0.4} | dict.fromkeys(
    ["announcing", "reframes", "rhythm", "filler"], 0.35
)


def python(code):
    return shlex.join([sys.executable, "-c", code])


@pytest.mark.parametrize("name", AT_LEAST | AT_MOST)
def test_each_gate(name):
    limits = AT_LEAST | AT_MOST
    assert policy.judged_issues(limits) == []
    past = limits[name] + (0.01 if name in AT_MOST else -0.01)
    assert [issue.name for issue in policy.judged_issues(limits | {name: past})] == [name]


def test_what_code_counts():
    checks = [
        policy.WordCheck(re.compile("(?i)just")),
        policy.WordCheck(re.compile("(seamless)?"), banned=True),
    ]

    def names(draft):
        return [issue.name for issue in policy.counted_issues(draft, 100, checks)]

    assert [names("word " * count) for count in (69, 70, 130, 131)] == [["length"], [], [], ["length"]]
    assert [names("word " * 99 + "Just " * uses) for uses in (1, 2)] == [[], ["word: just"]]
    assert [names("word " * 99 + "seamless " * uses) for uses in (0, 1)] == [[], ["banned: seamless"]]


WRITER = """
import pathlib, sys
number = len(list(pathlib.Path().glob("prompt*"))) + 1
pathlib.Path(f"prompt{number}").write_text(sys.stdin.read())
print(f"Draft {number} opens. Padding {number} follows. " + "word " * 34)
"""


def test_it_revises_the_best_and_starts_afresh_after_four_rounds(example, jev_mock, tmp_path):
    jev_mock.when(question="filler", state={"sentence": re.compile("Padding")}).answer(0.31)
    jev_mock.when(question="filler", state={"sentence": re.compile("opens")}).answer(0.30)
    jev_mock.when(question="filler", state={"draft": re.compile("")}).answer(0.8, 1.0)
    jev_mock.when(type="score").answer(4)
    jev_mock.when(type="choice").answer("ship")
    jev_mock.when(question="call_to_action").answer(1)
    jev_mock.when().answer(0)
    done = example("copy_loop", SAMPLE / "brief.toml", "--json", "--writer", python(WRITER))
    assert (done.code, done.json["best"], done.json["rounds"][0]["readings"]["filler"]) == (1, 1, 0.9)
    prompts = [(tmp_path / f"prompt{number}").read_text() for number in range(1, 7)]
    assert ["Revise this draft:\nDraft 1" in prompt for prompt in prompts] == [
        False,
        True,
        True,
        True,
        True,
        False,
    ]
    assert re.findall(r'For one: "(.*)"', prompts[2]) == ["Padding 1 follows.", "Padding 2 follows."]
    assert any(one.state.get("before") == "Draft 1 opens." for one in jev_mock.requests)
    assert len(jev_mock.requests[0].questions) == 12
    assert ("Prefer short words." in prompts[0], "journey" in prompts[0]) == (True, False)
    assert done.json["summary"]["sentences_quoted"] == 6
    assert done.json["summary"]["gaps"] == pytest.approx(
        {"mean": 0.2 / (12 * 6), "widest": 0.2, "widest_on": "filler", "widest_in_round": 1}
    )
    assert example("copy_loop.analyse", "copy_loop.jsonl", "--json").json["raised"] == {"filler": 6}


@pytest.mark.parametrize(
    "writer", [python("exit(1)"), python("pass"), "no-such-program-here", "'unclosed", ""]
)
def test_a_writer_that_fails_is_an_error(example, writer):
    done = example("copy_loop", SAMPLE / "brief.toml", "--writer", writer)
    assert (done.code, done.err.count("\n")) == (2, 1)


@pytest.mark.parametrize("version", [1, 2])
def test_a_log_of_each_format_opens(example, version):
    path = DATA / "formats" / f"copy-loop-{version}.jsonl"
    found = example("copy_loop.analyse", path, "--json").json
    assert (found["rounds"], found["passed"], found["fixed"]["overclaiming"]) == (3, 1, 1)
    first = log.read(path)[0]
    assert (first.quality, first.quoted) == (pytest.approx(1 / 3, abs=0.01), 3)
    assert len(first.gaps) == (0 if version == 1 else 12)


@pytest.mark.parametrize(
    ("line", "cause"),
    [('{"version": 2, "rou', "line 5 is not JSON"), ('{"version": 3}', "line 5: this release")],
)
def test_a_broken_log_is_refused_by_its_line(example, tmp_path, line, cause):
    (tmp_path / "log").write_text((DATA / "formats" / "copy-loop-2.jsonl").read_text() + "\n" + line)
    done = example("copy_loop.analyse", "log")
    assert (done.code, cause in done.err) == (2, True)


@pytest.fixture
def loop(example, jev_mock, tmp_path):
    """Runs the loop on drafts that Jev finds faultless, unless an earlier rule says otherwise."""

    def run(drafts, *arguments, brief=""):
        jev_mock.when(type="score").answer(4)
        jev_mock.when(type="choice").answer([1, 0, 0])
        jev_mock.when(question="call_to_action").answer(1)
        jev_mock.when().answer(0)
        (tmp_path / "drafts").mkdir(exist_ok=True)
        for number, draft in enumerate(drafts):
            (tmp_path / "drafts" / f"{number}.md").write_text(draft + " word" * 35)
        (tmp_path / "style.md").write_bytes((SAMPLE / "style.md").read_bytes())
        (tmp_path / "brief.toml").write_text((SAMPLE / "brief.toml").read_text() + brief)
        return example("copy_loop", "brief.toml", "--drafts", "drafts", *arguments)

    return run


def test_a_run_is_appended_to_a_log_of_format_1(loop, example, tmp_path):
    old = (DATA / "formats" / "copy-loop-1.jsonl").read_bytes()
    (tmp_path / "copy_loop.jsonl").write_bytes(old)
    loop(["Fine."])
    found = example("copy_loop.analyse", "copy_loop.jsonl", "--json").json
    assert (found["runs"], found["rounds"]) == (2, 4)


def test_quality_picks_the_best_draft_but_never_over_one_that_passes(loop, jev_mock):
    jev_mock.when(question="rhythm", state="Alpha").answer(1)
    jev_mock.when(question=re.compile("rhythm|generic"), state="Beta").answer(0.41)
    jev_mock.when(question=re.compile("rhythm|generic|filler|cliches"), state="Gamma").answer(0.3)
    failed = loop(["Alpha", "Beta"], "--json").json
    assert [(len(one["issues"]), one["quality"]) for one in failed["rounds"]] == [
        (1, pytest.approx(11 / 12)),
        (2, pytest.approx(1 - 0.82 / 12)),
    ]
    assert (failed["passed"], failed["best"]) == (False, 2)
    passed = loop(["Alpha", "Beta", "Gamma"], "--json").json
    assert (passed["passed"], passed["best"], passed["rounds"][2]["quality"]) == (True, 3, 0.9)


def test_the_grid_follows_each_issue(loop, jev_mock):
    jev_mock.when(question="rhythm", state="Dull").answer(0.9)
    out = loop(["Dull seamless", "just just", "Dull just just"]).out
    rows = [" ".join(line.split()) for line in out.splitlines()]
    assert "rhythm Jev x . x returned" in rows
    assert "banned: seamless regex x . . fixed" in rows
    assert "word: just regex . x x never fixed" in rows
    assert "2 as a revision 100% #################### 1" in rows


@pytest.mark.parametrize("gradings", [1, 3])
def test_the_brief_sets_thresholds_and_gradings(loop, jev_mock, gradings):
    jev_mock.when(question="rhythm").answer(0.6)
    done = loop(
        ["word " * 25], "--json", brief=f"gradings = {gradings}\n[thresholds]\nrhythm = 0.6\nlength = 0.5"
    )
    assert (done.code, jev_mock.request_count) == (0, gradings)
    assert (done.json["summary"]["gaps"] is None) == (gradings == 1)


def test_the_analyst_reads_this_run_and_its_account_is_printed(loop):
    loop(["Earlier."])
    echo = python("import sys; print(sys.stdin.read())")
    account = loop(["seamless", "Later."], "--json", "--analyst", echo).json["account"]
    assert "What did the checks miss?" in account
    logged = [json.loads(line)["round"]["draft"] for line in account.partition("Log:\n")[2].splitlines()]
    assert [draft.split()[0] for draft in logged] == ["seamless", "Later."]
    assert "One ban." in loop(["Fine."], "--analyst", python("print('One ban.')")).out


def test_an_analyst_that_fails_loses_nothing(loop, jev_mock):
    assert (loop(["Fine."], "--analyst", "no-such-program-here").code, jev_mock.request_count) == (2, 0)
    done = loop(["Fine."], "--analyst", python("exit(1)"))
    assert (done.code, "Round 1 PASSES" in done.out, "The analyst failed" in done.err) == (2, True, True)


@pytest.mark.parametrize(
    ("text", "checks", "prose", "warnings"),
    [
        ("# S\nPlain.\n## Checks\n- `a`: why", {"a": False}, "# S\nPlain.", 0),
        ("## BANNED words\n1. `a`, `b|c`\n## Checks\n* `d`", {"a": True, "b|c": True, "d": False}, "", 0),
        ("## Watched\n- `a`\n## Banned\n### Hype\n- `b`", {"a": False, "b": True}, "", 0),
        ("## Banned\n- `a`\n## Tone\n- Be kind", {"a": True}, "## Tone\n- Be kind", 0),
        ("# Banned and more\n## Watched\n- `a`", {"a": False}, "", 0),
        ("## Banned\n- hype\n## Checks\n- `a`", {"a": False}, "## Banned\n- hype", 1),
        ("## Banned\n`b`\n## Checks\n- `a`", {"a": False}, "## Banned\n`b`", 1),
    ],
)
def test_a_guide_is_checks_and_prose(tmp_path, text, checks, prose, warnings):
    (tmp_path / "style.md").write_text(text)
    guide = read_guide(tmp_path / "style.md")
    assert {one.pattern.pattern: one.banned for one in guide.checks} == checks
    assert (guide.prose, len(guide.warnings)) == (prose, warnings)
