import sys
from pathlib import Path

import pytest

from tests.support import ROOT
from typesafe_jev import Choice, Noul, Score, load_questions

SAMPLE = ROOT / "tests/data/formats/questions-1.toml"
NOUL = '[questions.a]\ntype = "noul"\ninstructions = "Yes?"\n'
MODULE = """
from typesafe_jev import Noul, QuestionSet

class Triage(QuestionSet):
    late = Noul("Is it late?")

by_name = {"late": Noul("Is it late?")}
number = 3
"""


def test_format_1_opens_in_the_order_written():
    questions = load_questions(str(SAMPLE))
    assert list(questions.items()) == [
        (
            "urgent",
            Noul(
                "Does this need a reply today?",
                {"true": "Money or access is at stake", "false": "It can wait"},
            ),
        ),
        ("team", Choice("Which team?", {"support": "Using the product", "billing": "Charges and refunds"})),
        ("severity", Score(criteria=["cosmetic", "degraded", "down"])),
    ]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_as_windows_saves_it(tmp_path, encoding):
    text = SAMPLE.read_text("utf-8").replace("\n", "\r\n").replace('"noul"', '"Noul"')
    (tmp_path / "q.toml").write_bytes(text.encode(encoding))
    assert load_questions(str(tmp_path / "q.toml")) == load_questions(str(SAMPLE))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (NOUL, "must start with `version = 2`"),
        ("version = true\n" + NOUL, "must start with `version = 2`"),
        ("version = 3\n[other]\n", "newer than this release"),
        ("version = 1\n", "has no questions"),
        ("version = 1\n[question.a]\n", "unknown key 'question'"),
        ("version = 1\n[[questions]]\n", "each question is a table"),
        (
            "version = 1\n" + NOUL.replace("instructions", "instruction"),
            "questions.a: unknown key 'instruction'",
        ),
        ("version = 1\n" + NOUL.replace("noul", "bool"), "questions.a: type must be one of"),
        ("version = 1\n" + NOUL.replace("noul", "score"), "Question 'a': A Score takes 2 to 10 levels"),
        ("version = 1\n" + NOUL * 2, "line 5"),
        ("version = 1\n" + NOUL.replace("Yes", "Caf\xe9"), "not UTF-8"),
        ("a = " + "[" * 5000, "not valid TOML"),
    ],
    ids=lambda value: value[-24:],
)
def test_a_mistake_is_named(offline, text, cause):
    Path("bad.toml").write_bytes(text.encode("cp1252"))
    message = offline("ask", "-q", "bad.toml", "--dry-run", stdin=b"text").refusal
    assert "bad.toml" in message
    assert cause in message


@pytest.fixture
def module(offline):
    Path("my_questions.py").write_text(MODULE)
    yield
    sys.modules.pop("my_questions", None)


@pytest.mark.parametrize(
    "source", ["my_questions:Triage", "my_questions:by_name", "./my_questions.py:Triage"]
)
def test_from_a_module_in_the_current_folder(jev, module, source):
    assert list(jev("ask", "-q", source, "--json", stdin=b"text").json["answers"]) == ["late"]


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("my_questions:Other", "has no attribute 'Other'"),
        ("my_questions:number", "not int"),
        ("my_questions.py", "my_questions.py:Triage"),
        ("no_such_module:Triage", "No module named"),
        ("absent.toml", "Cannot read"),
    ],
)
def test_a_source_that_has_none(offline, module, source, cause):
    assert cause in offline("ask", "-q", source, stdin=b"text").refusal


def test_a_second_file_does_not_silently_replace_the_first(jev):
    assert "only once" in jev("ask", "-q", "q.toml", "-q", "q.toml", stdin=b"Hello").refusal
