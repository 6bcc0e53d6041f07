"""Splits on servers whose limits are lower than the client believes."""

import json
import random
import threading

import httpx
import pytest

from tests.support import ONE, YES, files, new_file, reply, socket_server
from typesafe_jev import (
    Diff,
    IncompleteError,
    InvalidRequestError,
    JevClient,
    Limits,
    Noul,
    Records,
    Text,
    TooLargeError,
    Usage,
    count_tokens,
)
from typesafe_jev.answers import NoulAnswer, Response
from typesafe_jev.errors import AuthenticationError, ServerError, detailed
from typesafe_jev.split.planner import Planner
from typesafe_jev.split.run import SplitRun

TOO_LARGE = {"detail": {"error_type": "max_tokens_exceeded"}}
BILLED = Usage(input_tokens=100, requests=1)


class SmallServer:
    """An httpx handler that takes `context` tokens of state and question, and `questions` questions."""

    def __init__(self, context, questions=64):
        self.context, self.questions = context, questions
        self.answered, self.refused, self._lock = [], 0, threading.Lock()

    def __call__(self, request):
        return self.respond(request.content)

    def respond(self, body):
        sent = json.loads(body)
        with self._lock:
            size = count_tokens(sent["state"], sent["questions"]).longest
            if size > self.context or len(sent["questions"]) > self.questions:
                self.refused += 1
                return httpx.Response(400, json=TOO_LARGE)
            self.answered.append(sent)
        return reply(dict.fromkeys(sent["questions"], YES))


def client_for(server, **options):
    return JevClient(
        api_key="k", base_url="http://127.0.0.1", transport=httpx.MockTransport(server), **options
    )


def lines_of(entries):
    return sorted(line for one in entries for line in one.part.lines)


def drive(source, refuses, *, questions=ONE, seed=0, width=4, limits=None, merge=None, per=None):
    """Run a split with no client, finishing the jobs in flight in a shuffled order.

    `refuses(request)` gives True for too large, another error, or False. Gives the result and what was sent.
    """
    run = SplitRun(Planner(source, questions, None, per), limits or Limits(), merge, allow_partial=True)
    chance, flying, sent = random.Random(seed), [], []
    while True:
        while len(flying) < width and (job := run.next_job()):
            flying.append(job)
        if not flying:
            break
        job = flying.pop(chance.randrange(len(flying)))
        sent.append((str(job.request.state), tuple(job.request.questions)))
        if (outcome := refuses(job.request)) is True:
            outcome = detailed(TooLargeError("Too large."), usage=BILLED)
        answers = dict.fromkeys(job.request.questions, NoulAnswer(noul=0.5))
        run.record(job, outcome or Response(answers=answers, usage=BILLED, model="m"))
    result = run.result()
    assert result.unjudged or run.finished == run.total
    return result, sorted(sent)


@pytest.mark.parametrize("context", [2048, 512])
@pytest.mark.parametrize("told", [True, False], ids=["told by limits", "learnt from refusals"])
def test_a_small_context_gets_every_line(context, told):
    diff, server = Diff.parse(files(10, 300)), SmallServer(context)
    with client_for(server, limits=Limits(longest=context) if told else Limits()) as jev:
        result = jev.ask_split(diff, ONE)
    assert lines_of(result.parts) == sorted(diff.lines)
    assert server.refused == 0 if told else 0 < server.refused < len(server.answered) / 2


@pytest.mark.parametrize(
    "source", [Text("A pump broke. It was mended.\n" * 500), Records(range(2000))], ids=["text", "records"]
)
def test_prose_and_records_find_a_small_context_over_a_socket(connect, source):
    server = SmallServer(512)
    with socket_server(lambda handler: handler.respond(server.respond(handler.body))) as served:
        result = connect(served.url).ask_split(source, ONE)
    assert "".join(one.part.text for one in result.parts).replace("\n", "") == source.text.replace("\n", "")


def test_a_context_of_512_is_reached_from_the_long_context():
    text = Text(("7" * 199 + "\n") * 1250)
    result, _ = drive(
        text, lambda request: request.longest > 512, limits=Limits(longest=256_000, total=256_000)
    )
    assert result.complete


@pytest.mark.parametrize("told", [True, False], ids=["told by limits", "learnt from refusals"])
def test_a_limit_on_questions(told):
    questions, server = {f"q{n}": Noul(f"Is pump {n} broken?") for n in range(150)}, SmallServer(2048)
    with client_for(server, limits=Limits(questions=64 if told else None)) as jev:
        assert list(jev.ask_split(Text("Pump 3 is broken."), questions).answers) == list(questions)
    sizes = sorted(len(sent["questions"]) for sent in server.answered)
    assert (sizes, server.refused) == ([22, 64, 64], 0) if told else sum(sizes) == 150


def test_the_limit_on_questions_holds_after_a_refusal():
    questions = {n: Noul(f"Is line {n} dead?") for n in range(7)}
    source, limits = Diff.parse(files(3)), Limits(questions=3)
    result, sent = drive(source, lambda request: request.longest > 400, questions=questions, limits=limits)
    assert max(len(keys) for _, keys in sent) == 3
    for key in questions:
        assert lines_of(one for one in result.parts if key in one.answers) == sorted(source.lines)


@pytest.mark.parametrize("per", [None, "file"])
@pytest.mark.parametrize(
    "refuses",
    [
        lambda request: request.longest > 900,
        lambda request: request.longest * (1 + len(request.state) % 7 / 3) > 500,
        lambda request: "value_0_3 " in request.state or request.longest > 900,
        lambda request: request.longest > 300 or ("f2" in request.state and ServerError("Down.")),
        lambda request: True,
    ],
    ids=["a little less", "erratic", "one passage", "failing too", "everything"],
)
def test_neither_timing_nor_concurrency_changes_what_is_sent(refuses, per):
    diff = Diff.parse(files(5, 70))
    runs = [
        drive(diff, refuses, seed=seed, width=width, limits=Limits(longest=1000), per=per)
        for seed, width in enumerate([1, 2, 3, 32])
    ]
    assert all(sent == runs[0][1] for _, sent in runs)
    for result, _ in runs:
        assert [one.part for one in result.parts] == [one.part for one in runs[0][0].parts]
        assert lines_of([*result.parts, *result.unjudged]) == sorted(diff.lines)


def test_a_passage_that_is_refused_at_any_size_is_all_that_is_lost():
    diff = Diff.parse(new_file("a", ["bad"] * 600) + new_file("b", ["good"] * 600))
    result, _ = drive(diff, lambda request: "bad" in request.state)
    assert {line.text for line in lines_of(result.unjudged)} <= {"bad"}
    assert [line.text for line in lines_of(result.parts)] == ["good"] * 600


def test_a_record_too_large_for_the_server_is_all_that_is_lost():
    result, _ = drive(Records(["a", "7" * 2000, "b"]), lambda request: request.longest > 512)
    assert [list(one.part.indexes) for one in (*result.parts, *result.unjudged)] == [[0], [2], [1]]


def test_a_billed_refusal_is_counted():
    diff = Diff.parse(files(1, 2) + new_file("large", ["7" * 200] * 4))
    result, sent = drive(diff, lambda request: request.longest > 512, per="file")
    assert len(sent) > len(result.parts)
    assert result.usage == Usage(input_tokens=100 * len(sent), requests=len(sent))
    assert [one.usage.requests for one in result.by_file.values()] == [1, len(sent) - 1]


def test_a_fatal_error_leaves_the_pieces_that_waited_unjudged():
    diff = Diff.parse(files(6, 70))
    result, sent = drive(diff, lambda request: request.longest > 1000 or AuthenticationError("No."))
    assert lines_of(result.unjudged) == sorted(diff.lines)
    assert {type(one.error) for one in result.unjudged} == {AuthenticationError}
    assert len(sent) < 6


def test_a_piece_with_nothing_to_ask_is_still_a_part():
    diff = Diff.parse(files(6, 40))
    result, _ = drive(
        diff,
        lambda request: request.longest > 700,
        questions=lambda part: ONE if "f0.py" in part.text else {},
    )
    assert (result.complete, lines_of(result.parts)) == (True, sorted(diff.lines))


def test_a_stray_merge_key_is_refused_once_a_cut_makes_it_matter():
    options = {"questions": lambda part: ONE, "merge": {"all_tested": "min"}}
    assert drive(Diff.parse(files(6)), lambda request: False, **options)[0].complete
    result, _ = drive(Diff.parse(files(6)), lambda request: request.longest > 700, **options)
    (lost,) = result.unjudged
    assert (type(lost.error), "'all_tested'" in lost.reason, result.judged) == (
        InvalidRequestError,
        True,
        False,
    )


def test_progress_ends_at_the_total_and_each_refusal_is_announced(connect):
    server, steps, events = SmallServer(512), [], []
    client = connect(server, on_event=events.append)
    client.ask_split(Diff.parse(files(6, 40)), ONE, progress=lambda *step: steps.append(step))
    assert [done for done, _ in steps] == list(range(1, len(server.answered) + 1))
    assert steps[-1][0] == steps[-1][1]
    assert sum(event.kind == "split" and event.error == "TooLargeError" for event in events) == server.refused


@pytest.mark.parametrize(("status", "fatal"), [(400, False), (401, True)])
def test_an_incomplete_split_is_fatal_if_its_cause_is(connect, status, fatal):
    with pytest.raises(IncompleteError) as caught:
        connect(lambda request: httpx.Response(status, json={"detail": "No."})).ask_split(Text("a"), ONE)
    assert (caught.value.fatal, caught.value.status) == (fatal, status)
