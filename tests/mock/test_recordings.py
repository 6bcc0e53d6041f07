import json
import re
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from mockserver import MockError, MockJev
from mockserver.recordings import cassette, nearest
from tests.support import DATA, KEY, ONE, SAVED_AS, files, png, socket_server
from typesafe_jev import (
    AuthenticationError,
    Diff,
    Image,
    InvalidRequestError,
    JevClient,
    JevError,
    Limits,
    Noul,
    RetryPolicy,
    Text,
)

STATE = {"goal": "Ship the parcel by Friday.", "tries": 3}


@pytest.fixture
def record(tmp_path):
    upstream = MockJev(seed=9, api_key=KEY, drift=0.2)

    def run(use, **options):
        proxy = MockJev()
        with upstream.serve() as upstream_url, proxy.record(upstream_url, run.path), proxy.serve() as url:  # noqa: SIM117
            with JevClient(base_url=url, **{"api_key": KEY, **options}) as jev:
                return use(jev)

    run.path, run.upstream = tmp_path / "calls.jsonl", upstream
    return run


def test_replay_gives_the_recorded_replies_in_turn(record):
    def use(jev):
        calls = [(STATE, None), (STATE, None), ([Image(png()), "x" * 2000], "jev-1.13.0")]
        return [
            (one.answers, one.model, one.usage) for one in (jev.ask(s, ONE, model=m) for s, m in calls)
        ], jev.models()

    record.upstream.when().fail("overloaded", times=1)
    live = record(use, compression="gzip", retry=RetryPolicy(backoff_initial=0))
    assert use(MockJev(replay=record.path).client()) == live
    assert live[0][0] != live[0][1]
    assert [json.loads(line).get("status") for line in record.path.read_text().splitlines()] == [
        None,
        *[200] * 4,
    ]


def test_a_split_that_was_refused_replays_the_same(record):
    record.upstream.configure(token_factor=1.3)
    diff = Diff.parse(files(8, 300))
    live = record(lambda jev: jev.ask_split(diff, ONE))
    assert MockJev(replay=record.path).client().ask_split(diff, ONE).answers == live.answers
    assert 400 in {one.status for one in record.upstream.requests}


def test_no_credential_is_stored_and_the_upstream_checks_the_key(record):
    record(lambda jev: jev.ask(f"The key is {KEY}", ONE))
    with pytest.raises(AuthenticationError):
        record(lambda jev: jev.ask("x", ONE), api_key="wrong")
    assert KEY not in record.path.read_text()
    assert len(record.path.read_text().splitlines()) == 2


@pytest.mark.parametrize(
    ("state", "questions", "words"),
    [
        ({**STATE, "goal": "Ship the parcel by Monday."}, ONE, r'\["goal"\] was .*Friday.*is now .*Monday'),
        (dict(reversed(STATE.items())), ONE, r'keys in the order \["goal","tries"\]'),
        (STATE, {**ONE, "extra": Noul("?")}, r'\["extra"\] is new'),
    ],
)
def test_a_miss_shows_how_the_nearest_differs(record, state, questions, words):
    record(lambda jev: [jev.ask(one, ONE) for one in ("unrelated", STATE, {"goal": "Other.", "tries": 1})])
    with pytest.raises(InvalidRequestError, match=words):
        MockJev(replay=record.path).client().ask(state, questions)


def test_a_line_cut_by_a_kill_costs_only_itself(record):
    record(lambda jev: [jev.ask(state, ONE) for state in ("first", "語" * 99)])
    data = record.path.read_bytes()
    record.path.write_bytes(data[: data.rindex("語".encode()) + 1])
    assert MockJev(replay=record.path).client().ask("first", ONE).answers
    record(lambda jev: jev.ask("third", ONE))
    assert len(MockJev(replay=record.path).client().ask_many(["first", "third"], ONE)) == 2


@pytest.mark.parametrize("save", SAVED_AS.values(), ids=SAVED_AS)
def test_however_it_was_saved(record, save):
    live = record(lambda jev: jev.ask("a\u2028é", ONE))
    record.path.write_bytes(save(record.path.read_text("utf-8")))
    assert MockJev(replay=record.path).client().ask("a\u2028é", ONE).answers == live.answers


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('{"format": "jev-recording", "version": 2}\n', "has format 2"),
        ('{"format": "jev-recording", "version": 1}\n{broken\n{}\n', "line 2"),
        ("my notes", "line 1"),
    ],
)
def test_another_file_is_neither_replayed_nor_appended_to(record, text, words):
    record.path.write_text(text)
    with pytest.raises(MockError, match=words):
        MockJev(replay=record.path)
    with pytest.raises(MockError, match=words):
        record(print)
    assert record.path.read_text() == text


def test_the_placeholder_goes_upstream_as_the_real_key(tmp_path, monkeypatch):
    monkeypatch.setenv("TYPESAFE_API_KEY", KEY)
    mock = MockJev()
    monkeypatch.setenv("TYPESAFE_API_KEY", "jev-mock-dummy-key")  # As jev_url sets it.
    with MockJev(api_key=KEY).serve() as url, mock.record(url, tmp_path / "r.jsonl"):
        mock.client().ask(f"The key is {KEY}", ONE)
        with pytest.raises(AuthenticationError):
            mock.client(api_key="my-own").ask("x", ONE)
    assert KEY not in (tmp_path / "r.jsonl").read_text()


def test_a_batch_is_recorded_all_at_once(record):
    together = threading.Barrier(48)
    record.upstream.when().answer(lambda _: together.wait(30) >= 0)
    record(lambda jev: jev.ask_many(list(map(str, range(48))), ONE), max_concurrency=48)
    assert not together.broken


@pytest.mark.parametrize(
    ("asked", "answered", "stale"),
    [
        ("jev-latest", ["jev-1.13.0"], ["jev-1.13.0"]),
        ("~typesafe/jev-latest", ["typesafe/jev-1.9-20260101"], ["typesafe/jev-1.9-20260101"]),
        ("jev-preview", ["jev-1.14.0", "jev-1.16.0"], ["jev-1.14.0"]),
        ("jev-latest", ["jev-1.16.0"], []),
        ("jev-1.13.0", ["jev-1.13.0"], []),
    ],
)
def test_a_replay_says_when_an_alias_has_moved(tmp_path, caplog, asked, answered, stale):
    lines = [{"format": "jev-recording", "version": 1}]
    lines += [{"request": {"model": asked}, "status": 200, "response": {"model": one}} for one in answered]
    (tmp_path / "r.jsonl").write_text("\n".join(map(json.dumps, lines)))
    MockJev(replay=tmp_path / "r.jsonl")
    assert re.findall(r"was '(.*?)' when", caplog.text) == stale


def post(mock, state="x", **headers):
    body = {"model": "jev-latest", "state": state, "questions": {"q": {"type": "noul", "instructions": "?"}}}
    with httpx.Client(transport=mock.transport, headers={"authorization": "Bearer k", **headers}) as http:
        return http.post("http://127.0.0.1/v1/systemone", json=body).json()


def reading(mock, **headers):
    return post(mock, **headers)["answers"]["q"]["noul"]


def test_equal_requests_replay_in_the_order_that_they_arrived(tmp_path):
    arrived, released = threading.Event(), threading.Event()

    def slowly(_):
        arrived.set()
        released.wait(30)
        return 0.1

    upstream, mock = MockJev(), MockJev()
    upstream.when().answer(slowly, 0.2, 0.3)
    with upstream.serve() as url, mock.record(url, tmp_path / "r.jsonl"), ThreadPoolExecutor() as pool:
        first = pool.submit(reading, mock)
        arrived.wait(30)
        later = [reading(mock), reading(mock)]
        released.set()
        assert [first.result(), *later] == [0.1, 0.2, 0.3]
    replay = MockJev(replay=tmp_path / "r.jsonl")
    assert [reading(replay) for _ in range(4)] == [0.1, 0.2, 0.3, 0.3]


def test_numbered_repeats_replay_in_any_order(tmp_path):
    upstream, mock = MockJev(), MockJev()
    upstream.when().answer(0.2, 0.0, 0.1)
    with upstream.serve() as url, mock.record(url, tmp_path / "r.jsonl"):
        for number in "201":
            reading(mock, **{"x-jev-mock-repeat": number})
    replay = MockJev(replay=tmp_path / "r.jsonl")
    assert [reading(replay, **{"x-jev-mock-repeat": number}) for number in "102"] == [0.1, 0.0, 0.2]
    replay.reset()
    assert sorted(reading(replay) for _ in range(3)) == [0.0, 0.1, 0.2]
    assert not any("x-jev-mock-repeat" in request.headers for request in upstream.requests)


@pytest.mark.parametrize(
    "reply",
    [
        httpx.Response(200, json={"error": {"message": "No provider is up.", "code": 503}}),
        httpx.Response(200, json={"success": False, "errors": [{"code": 3040, "message": "No capacity."}]}),
        httpx.Response(200, json={"answers": {}, "error": "Timed out."}),
        httpx.Response(200, json={"status": "maintenance"}),
        httpx.Response(200, html="<title>Back soon</title>"),
        httpx.Response(400, json={"error": {"message": "Budget has been exceeded!"}}),
    ],
)
def test_a_reply_that_judged_nothing_is_not_kept_and_replaces_no_cassette(record, reply):
    record(lambda jev: jev.ask("x", ONE))
    good, mock = record.path.read_bytes(), MockJev()
    reports = []
    with (
        socket_server(lambda handler: handler.respond(reply)) as host,
        cassette.recording(record.path, host.url, {}, None, reports.append) as mock._core.recorder,
    ):
        with pytest.raises(JevError):
            mock.client(retry=RetryPolicy(max_retries=0)).ask("x", ONE)
        assert (len(host.seen), mock._core.recorder.recorded_count) == (1, 0)
        reply = httpx.Response(200, json={"answers": {"q": {"type": "noul", "noul": 0.5}}})
        post(mock, "another")
    assert record.path.read_bytes() == good
    assert "stays as it was" in reports[0]
    assert "another" in record.path.with_suffix(".new").read_text()


@pytest.mark.parametrize(
    ("state", "question", "words"),
    [
        ("Order 617 is late.", "Is this urgent?", "Is it urgent.*is now .*Is this urgent"),
        ("Order 617 is lost.", "Is it urgent?", "617 is late.*is now .*617 is lost"),
        ("An order 617 is late.", "Is it urgent?", "Order 617.*is now .*An order 617"),
    ],
)
def test_a_miss_in_a_long_recording_looks_at_few_and_finds_the_nearest(
    tmp_path, monkeypatch, state, question, words
):
    asked = {"model": "jev-latest", "questions": {"q": {"type": "noul", "instructions": "Is it urgent?"}}}
    lines = [{"format": "jev-recording", "version": 1}]
    for number in range(1000):
        lines.append(
            {"request": asked | {"state": f"Order {number} is late."}, "status": 200, "response": {}}
        )
    (tmp_path / "r.jsonl").write_text("\n".join(map(json.dumps, lines)))
    compared, distance = [], nearest._distance
    monkeypatch.setattr(nearest, "_distance", lambda found: compared.append(found) or distance(found))
    with pytest.raises(InvalidRequestError, match=rf'nearest differs: [^;]*{words}[^;]*"\)'):
        MockJev(replay=tmp_path / "r.jsonl").client().ask(state, {"q": Noul(question)})
    assert 0 < len(compared) <= 16


@pytest.mark.parametrize("method", ["ask_many", "ask_split"])
def test_repeated_rows_and_parts_replay_their_own_readings(tmp_path, connect, method):
    def readings(mock):
        jev = connect(mock, limits=Limits(longest=400, total=400))
        if method == "ask_many":
            return [response.answers for response in jev.ask_many(["a", "b"] * 40, ONE)]
        return [part.answers for part in jev.ask_split(Text("Thanks for the word. " * 400), ONE).parts]

    upstream, mock = MockJev(drift=0.3), MockJev()
    with upstream.serve() as url, mock.record(url, tmp_path / "r.jsonl"):
        recorded = readings(mock)
    header, *lines = map(json.loads, (tmp_path / "r.jsonl").read_text().splitlines())
    assert max(line.get("repeat", 0) for line in lines) > 3
    # As if they had arrived in the opposite order.
    lines = [header, *(line | {"overtaken_by": 0} for line in reversed(lines))]
    (tmp_path / "r.jsonl").write_text("\n".join(map(json.dumps, lines)))
    assert readings(MockJev(replay=tmp_path / "r.jsonl")) == recorded


def test_no_real_host_is_told_of_repeats(jev_mock):
    with jev_mock.serve() as url, JevClient(base_url=url, api_key=KEY) as jev:
        jev.ask_many(["a", "a"], ONE)
    assert not any("x-jev-mock-repeat" in request.headers for request in jev_mock.requests)


def test_a_miss_counts_the_differences_that_it_does_not_show():
    explanation = nearest.Nearest([{"state": [1, 2, 3]}]).explain({"state": [4, 5, 6]})
    assert explanation.endswith("(and in 1 more place).")


def test_a_recording_of_the_alias_serves_a_gateway_in_the_same_version_only(record):
    live = record(lambda jev: jev.ask("x", ONE))
    with MockJev(replay=record.path).client(provider="openrouter") as jev:
        assert jev.ask("x", ONE).answers == live.answers
        assert jev.ask("x", ONE, model="jev-1.14.0").answers == live.answers
        with pytest.raises(InvalidRequestError, match="No recording matches"):
            jev.ask("x", ONE, model="jev-1.16.0")


def test_a_stored_recording_of_two_runs():
    with MockJev(replay=DATA / "formats" / "recording-1-runs.jsonl").client() as jev:
        responses = jev.ask_many(["a", "b"], {"q": Noul("Is it late?")})
    assert [response.answers["q"].noul for response in responses] == [0.3, 0.2]
