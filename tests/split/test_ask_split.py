import json
import pickle
import random
import threading

import anyio
import httpx
import pytest

from mockserver import MockJev
from tests.support import DATA, ONE, files, new_file, reply
from typesafe_jev import (
    AsyncJevClient,
    Box,
    Choice,
    CreditError,
    DeadlineError,
    Diff,
    FirewallError,
    IncompleteError,
    InvalidRequestError,
    Limits,
    NotJudgedError,
    Noul,
    QuestionSet,
    Records,
    Score,
    Skipped,
    Text,
    count_text,
    plan,
)

SMALL = Limits(longest=400, total=1200)
THREE = Diff.parse(new_file("a", ["7" * 300]) + new_file("b", ["8" * 200]) + new_file("c", ["9" * 200]))


class Review(QuestionSet):
    bug = Noul("Is there a bug?")
    kind = Choice("Which kind?", ["fix", "feature"])
    risk = Score("How risky?", ["low", "mid", "high"])


@pytest.fixture
def scripted(jev_mock):
    for digit, bug, kind, risk in [
        ("7", 0.1, [0.9, 0.1], 0),
        ("8", 0.8, [0.4, 0.6], 1),
        ("9", 0.3, [0.45, 0.55], 2),
    ]:
        for question, value in {"bug": bug, "kind": kind, "risk": risk}.items():
            jev_mock.when(question=question, state=digit * 9).answer(value)
    return jev_mock


def judged_lines(result):
    return sorted(line for one in result.parts for line in one.part.lines)


def test_default_merging_tells_where_each_answer_came_from(connect, scripted):
    steps = []
    result = connect(scripted, limits=SMALL).ask_split(
        THREE,
        Review,
        state=lambda part: {"goal": "g", "diff": part.numbered},
        progress=lambda *step: steps.append(step),
    )
    answers = result.answers
    assert (answers.bug.noul, answers.kind.choice, answers.risk.label) == (0.8, "fix", "high")
    weights = [count_text(one.part.text) for one in result.parts]
    weighted = sum(w * p for w, p in zip(weights, [0.9, 0.4, 0.45], strict=True)) / sum(weights)
    assert answers.kind.probabilities["fix"] == pytest.approx(weighted)
    assert {key: one.part.files[0].path for key, one in result.decided_by.items()} == {
        "bug": "b",
        "kind": "a",
        "risk": "c",
    }
    assert [one.answers.bug.noul for one in result.parts] == [0.1, 0.8, 0.3]
    assert (result.combined, result.complete, result.usage.requests) == ({"bug", "kind", "risk"}, True, 3)
    assert [one.state["goal"] for one in scripted.requests] == ["g"] * 3
    assert steps == [(1, 3), (2, 3), (3, 3)]


def test_merge_rules(connect, scripted):
    client = connect(scripted, limits=SMALL)
    result = client.ask_split(
        THREE, Review, merge={"bug": lambda answers: answers[-1], "risk": "mean", "kind": "min"}
    )
    assert (result.answers.bug.noul, result.decided_by["bug"].part.files[0].path) == (0.3, "c")
    assert 0.8 < result.answers.risk.score < 1
    assert result.answers.kind.probabilities["fix"] == 0.45
    assert client.ask_split(THREE, Review, merge="min").answers.bug.noul == 0.1


@pytest.mark.parametrize(
    ("questions", "merge", "words"),
    [
        (Review, {"bgu": "min"}, "'bgu'"),
        (lambda part: Review, {"bgu": "min"}, "'bgu'"),
        (Review, "median", "'median'"),
        (lambda part: {"q": Noul("?") if "777" in part.text else Box("?")}, None, "another type"),
    ],
)
def test_a_merge_that_cannot_work_costs_nothing(connect, jev_mock, questions, merge, words):
    with pytest.raises(InvalidRequestError, match=words):
        connect(jev_mock, limits=SMALL).ask_split(THREE, questions, merge=merge)
    assert not jev_mock.requests


def test_the_order_of_replies_does_not_matter(connect):
    diff, results = Diff.parse(files(12)), []
    for seed in range(3):
        mock, chance = MockJev(), random.Random(seed)
        for n in range(12):
            mock.when(state=f"f{n}.py").fail("latency", seconds=chance.random() / 30)
        result = connect(mock, limits=SMALL).ask_split(diff, Review, merge={"risk": "mean"})
        results.append(
            (result.answers, result.usage, [one.part for one in (*result.parts, *result.decided_by.values())])
        )
    assert results[0] == results[1] == results[2]


@pytest.mark.parametrize(
    "source", [Diff.parse(" \n"), Diff.parse(files(1)).exclude("*"), Text("\n"), Records([])]
)
def test_nothing_to_judge_is_no_pass(connect, jev_mock, source):
    result = connect(jev_mock).ask_split(source, Review)
    assert (result.judged, result.complete, result.parts, jev_mock.requests) == (False, False, [], [])
    with pytest.raises(NotJudgedError, match="'bug'"):
        _ = result.answers.bug


def test_skipped_files_are_listed_and_not_sent(connect, jev_mock):
    result = connect(jev_mock).ask_split(Diff.read(DATA / "diffs" / "mixed.diff").exclude("keep.*"), ONE)
    assert result.skipped == (Skipped("logo.png", "binary"), Skipped("keep.txt", "excluded by keep.*"))
    sent = Diff.parse(jev_mock.requests[0].state)
    assert [file.path for file in sent.files] == ["empty.txt", "fresh.txt", "gone.txt", "new.txt", "run.sh"]


def test_a_blocked_part_costs_the_others_nothing(connect, scripted):
    scripted.when(state="888").fail("firewall")
    client = connect(scripted, limits=SMALL, max_concurrency=1)
    with pytest.raises(IncompleteError, match=r"1 of 3 .*Diff\('b'\).*firewall") as caught:
        client.ask_split(THREE, Review)
    for result in (
        pickle.loads(pickle.dumps(caught.value)).result,
        client.ask_split(THREE, Review, allow_partial=True),
    ):
        (lost,) = result.unjudged
        assert (lost.part.files[0].path, lost.questions, type(lost.error)) == (
            "b",
            ["bug", "kind", "risk"],
            FirewallError,
        )
        assert (result.answers.bug.noul, result.judged, result.complete, result.usage.requests) == (
            0.3,
            True,
            False,
            2,
        )


def test_no_credit_stops_the_rest_and_reports_them(connect, jev_mock):
    jev_mock.when(state="888").fail("out_of_credit")
    result = connect(jev_mock, limits=SMALL, max_concurrency=1).ask_split(THREE, ONE, allow_partial=True)
    assert [type(one.error) for one in result.unjudged] == [CreditError, CreditError]
    assert jev_mock.request_count == 2


def test_a_timeout_bounds_the_whole_split(connect, jev_mock):
    jev_mock.when().fail("latency", seconds=0.15)
    with pytest.raises(IncompleteError) as caught:
        connect(jev_mock, limits=SMALL, max_concurrency=1, timeout=0.4).ask_split(THREE, ONE)
    assert {type(one.error) for one in caught.value.result.unjudged} == {DeadlineError}


def test_one_oversized_record_can_be_left_unjudged(connect, jev_mock):
    result = connect(jev_mock, limits=SMALL).ask_split(
        Records(["a", "7" * 500, "b"]), ONE, allow_partial=True
    )
    assert [list(one.part.indexes) for one in (*result.parts, *result.unjudged)] == [[0], [2], [1]]


def test_a_server_that_counts_more_refuses_each_full_part_once(connect, jev_mock):
    jev_mock.configure(token_factor=1.3)
    diff = Diff.parse(files(40, 300))
    result = connect(jev_mock, max_concurrency=1).ask_split(diff, ONE)
    assert judged_lines(result) == sorted(diff.lines)
    full = sum(request.longest * 1.3 > 32_736 for request in plan(diff, ONE).requests)
    assert sorted(one.status for one in jev_mock.requests) == [200] * len(result.parts) + [400] * full


@pytest.mark.parametrize(("factor", "fixed"), [(1.3, 0), (1.3, 20_000), (9, 0)])
def test_refusals_never_lose_or_repeat_a_question(jev_mock, jev_mock_client, factor, fixed):
    jev_mock.configure(token_factor=factor)
    diff = Diff.parse(files(10, 300))

    def questions(part):
        return {line: Noul(f"Is line {line.new_number} of {line.path} dead code?") for line in part.lines}

    result = jev_mock_client.ask_split(diff, questions, state=lambda part: ["7" * fixed, part.text])
    assert result.answers.keys() == set(diff.lines)
    assert sum(len(one.questions) for one in jev_mock.requests if one.status == 200) == len(diff.lines)
    assert 400 in {one.status for one in jev_mock.requests}


def test_a_server_that_refuses_everything_is_given_up_on(connect, jev_mock):
    jev_mock.when().fail("too_large")
    diff = Diff.parse(files(30, 300))
    result = connect(jev_mock, max_concurrency=2).ask_split(diff, ONE, allow_partial=True)
    assert sorted(line for one in result.unjudged for line in one.part.lines) == sorted(diff.lines)
    assert jev_mock.request_count < 40


def test_an_alias_that_moves_is_reported(connect, caplog):
    def handler(request):
        return reply(model="jev-1.13.0" if "777" in json.loads(request.content)["state"] else "jev-1.14.0")

    assert connect(handler, limits=SMALL).ask_split(THREE, ONE).models == ["jev-1.13.0", "jev-1.14.0"]
    assert "different models" in caplog.text


def test_long_context_makes_larger_parts(connect, jev_mock):
    assert len(connect(jev_mock, long_context=True).ask_split(Diff.parse(files(20, 300)), ONE).parts) == 1


def test_planning_runs_off_the_event_loop():
    threads = set()

    async def main():
        transport = httpx.MockTransport(lambda request: reply())
        client = AsyncJevClient(api_key="k", base_url="http://127.0.0.1", transport=transport)
        await client.ask_split(
            THREE, ONE, state=lambda part: threads.add(threading.current_thread()) or part.text
        )

    anyio.run(main)
    assert threads
    assert threading.current_thread() not in threads


class Base(QuestionSet):
    pass


class Code(Base):
    bug = Noul("Is there a bug?")


class Tests(Code):
    __test__ = False
    weak = Noul("Could this test never fail?")


class Prose(Base):
    typo = Noul("Is there a typo?")


@pytest.mark.parametrize(
    ("asked", "merged"),
    [
        ([Code, {}, {}], Code),
        ([{}, Code, Code], Code),
        ([Code, Tests, Code], Tests),
        ([Code, Prose, Tests], Base),
        ([Code, ONE, Code], dict),
        ([{}, {}, {}], dict),
    ],
)
def test_answers_come_in_the_form_that_was_asked(jev_mock, asked, merged):
    def questions(part):
        return asked["abc".index(part.files[0].path)]

    result = jev_mock.client(limits=SMALL).ask_split(THREE, questions)
    assert [type(one.answers) for one in result.parts] == [
        one if isinstance(one, type) else dict for one in asked
    ]
    assert type(result.answers) is merged
    assert result.nouls.keys() == {key for one in result.parts for key in one.nouls}


def test_an_unanswered_question_of_a_function_raises_when_read(jev_mock, jev_mock_client):
    jev_mock.when().fail("firewall")
    with pytest.raises(NotJudgedError, match="'bug'"):
        _ = jev_mock_client.ask_split(THREE, lambda part: Code, allow_partial=True).answers.bug
