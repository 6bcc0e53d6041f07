import subprocess
import sys
import unicodedata

import pytest
import regex
from hypothesis import given, strategies as st

from tests.support import ONE, png
from typesafe_jev import Box, Choice, Image, Noul, Score, count_text, count_tokens

PIECES = regex.compile(
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?[\p{L}\p{M}]+|\p{N}"
    r"| ?[^\s\p{L}\p{M}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)


@pytest.mark.parametrize(
    ("text", "tokens"),
    [
        ("", 0),
        ("hello", 1),
        ("helloworld", 4),
        ("JavaScript", 5),
        ("toHaveBeenCalledWith", 9),
        ("20261225", 8),
    ],
)
def test_known_counts(text, tokens):
    assert count_text(text) == tokens


@given(
    st.lists(
        st.sampled_from([*"\n\n\n\r \t\x0c\x1c\x85+-{é語7'\u0301\0", "def", "'S", "  ", "x = 1"]),
        min_size=100,
        max_size=400,
    )
)
def test_the_shortcuts_count_as_the_plain_rule_does(words):
    for text in ("".join(words), "".join(word for word in words if word.isascii())):
        pieces = PIECES.findall(unicodedata.normalize("NFC", text))
        assert count_text(text) == sum(map(count_text, pieces))


def test_a_long_piece_is_merged_in_windows():
    window = "helloworld" * 51 + "ab"
    assert count_text(window * 3) == 3 * count_text(window)


@pytest.mark.parametrize(
    ("state", "tokens"),
    [
        ("hello", 1),
        (["hello"], 3),
        (["hello", "hello"], 7),
        ({"hello": None}, 5),
        ([[], {}], 5),
        ([True, 1.0, 2.5, 120], 1 + 1 + 3 + 3 + 3),
    ],
)
def test_the_size_of_a_state(state, tokens):
    count = count_tokens(state, {"an id is free": Noul("hello")})
    assert (count.total, count.longest) == (259 + tokens + 7 + 1, tokens + 1)


def test_the_size_of_questions():
    questions = {1: Choice("hello", {"a": None, "b": "hello"}), 2: Score("hello", ["a", "b"])}
    choice, score = 1 + (4 + 6 + 6) + (6 + 6), 1 + (6 + 6 + 6)
    count = count_tokens("", questions)
    assert (count.total, count.longest) == (259 + 14 + choice + score, choice)


def test_the_size_of_a_reply(jev_mock_client):
    pick = Choice("?", ["a", "b"])
    chosen = 11 + 1 + 2 * (6 + 1)
    for questions, tokens in [
        ([Noul("?")], 15),
        ([Score("?", ["a", "b"])], 12),
        ([Box("?")], 15),
        ([pick], chosen),
        ([pick, pick], chosen + 1 + chosen),
    ]:
        usage = jev_mock_client.ask("x", dict(enumerate(questions))).usage
        assert usage.output_tokens == 4 + len(questions) + tokens


def test_an_image_costs_its_patches_for_each_use(jev_mock, jev_mock_client):
    image = Image(png(281, 560))
    usage = jev_mock_client.ask([image, image], ONE).usage
    as_text = count_tokens(jev_mock.requests[0].state, ONE).total
    assert count_tokens([image, image], ONE).total == usage.input_tokens == as_text + 2 * (2 + 2 * 11 * 20)


def test_a_plain_ask_loads_nothing_that_it_does_not_need():
    program = """
import sys, httpx
opened = []
sys.addaudithook(lambda event, args: event == "open" and opened.append(str(args[0])))
from typesafe_jev import JevClient, Noul
answers = {"q": {"type": "noul", "noul": 1}}
reply = httpx.MockTransport(lambda _: httpx.Response(200, json={"answers": answers}))
JevClient(api_key="k", base_url="http://127.0.0.1", transport=reply).ask("x", {"q": Noul("?")})
print(sorted({"regex", "sqlite3", "fastapi", "mockserver", "typesafe_jev.split"} & sys.modules.keys()))
print([path for path in opened if path.endswith("table.bin")])
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True).split() == ["[]", "[]"]
