import re
import shlex
import sys

import pytest

from examples.copy_loop import policy
from tests.support import DATA, ROOT

SAMPLE = ROOT / "examples" / "copy_loop" / "sample"
AT_LEAST = {"sounds_human": 0.7, "on_brief": 0.7, "specific": 0.7, "call_to_action": 0.5}
AT_MOST = {"cliches": 0.3, "next_step": 0.3, "generic": 0.4, "overclaiming": 0.4} | dict.fromkeys(
    ["announcing", "reframes", "rhythm", "filler"], 0.35
)


@pytest.mark.parametrize("name", AT_LEAST | AT_MOST)
def test_each_gate(name):
    limits = AT_LEAST | AT_MOST
    assert policy.judged_issues(limits) == []
    past = limits[name] + (0.01 if name in AT_MOST else -0.01)
    assert [issue.name for issue in policy.judged_issues(limits | {name: past})] == [name]


def test_what_code_counts():
    def names(draft):
        return [issue.name for issue in policy.counted_issues(draft, 100, [re.compile("(?i)just")])]

    assert [names("word " * count) for count in (69, 70, 130, 131)] == [["length"], [], [], ["length"]]
    assert [names("word " * 99 + "Just " * uses) for uses in (1, 2)] == [[], ["word: just"]]
    assert [policy.worth_quoting(p) for p in (0.30, 0.31)] == [False, True]


WRITER = """
import pathlib, sys
number = len(list(pathlib.Path().glob("prompt*"))) + 1
pathlib.Path(f"prompt{number}").write_text(sys.stdin.read())
print(f"Draft {number} opens. Padding {number} follows. " + "word " * 34)
"""


def test_it_revises_the_best_and_starts_afresh_after_four_rounds(example, jev_mock, tmp_path):
    jev_mock.when(question="filler", state={"sentence": re.compile("Padding")}).answer(0.31)
    jev_mock.when(question="filler", state={"draft": re.compile("")}).answer(0.8, 1.0)
    jev_mock.when(type="score").answer(4)
    jev_mock.when(type="choice").answer("ship")
    jev_mock.when(question="call_to_action").answer(1)
    jev_mock.when().answer(0)
    done = example(
        "copy_loop", SAMPLE / "brief.toml", "--json", "--writer", shlex.join([sys.executable, "-c", WRITER])
    )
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
    assert example("copy_loop.analyse", "copy_loop.jsonl", "--json").json["raised"] == {"filler": 6}


@pytest.mark.parametrize("writer", ["false", "true", "no-such-program-here", "'unclosed"])
def test_a_writer_that_fails_is_an_error(example, writer):
    done = example("copy_loop", SAMPLE / "brief.toml", "--writer", writer)
    assert (done.code, done.err.count("\n")) == (2, 1)


def test_a_log_of_format_1_opens(example):
    found = example("copy_loop.analyse", DATA / "formats" / "copy-loop-1.jsonl", "--json").json
    assert (found["rounds"], found["passed"], found["fixed"]["overclaiming"]) == (3, 1, 1)
