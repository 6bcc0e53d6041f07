"""Streams and batches when the caller's side fails: the source, an interrupt, an exit."""

import asyncio
import contextvars
import sqlite3
import subprocess
import sys
import threading
import time
from contextlib import closing

import anyio
import pytest

from tests.support import ONE, eventually, reply, socket_server
from typesafe_jev import AsyncJevClient, BatchError, ConfigurationError, JevError, Limits, RateLimit, Text


def then(error, count=3):
    yield from map(str, range(count))
    raise error


def test_a_sources_error_keeps_its_class_and_comes_after_its_answers(connect, jev_mock):
    client = connect(jev_mock)
    with pytest.raises(KeyError, match="3 answers had arrived") as caught:
        client.ask_many(then(KeyError()), ONE)
    assert list(caught.value.responses) == [0, 1, 2]
    with client.stream_many(then(KeyError()), ONE) as results:
        assert all(next(results).answers for _ in range(3))
        with pytest.raises(KeyError):
            next(results)


def test_another_batchs_error_keeps_its_own_answers(connect, jev_mock):
    inner = BatchError()
    inner.responses = {"theirs": None}
    with pytest.raises(BatchError) as caught:
        connect(jev_mock).ask_many(then(inner), ONE)
    assert (list(caught.value.responses), caught.value.error.responses) == ([0, 1, 2], {"theirs": None})


@pytest.mark.parametrize("error", [StopIteration, StopAsyncIteration])
def test_a_function_cannot_end_a_stream(connect, jev_mock, error):
    def state(_):
        raise error

    with connect(jev_mock).stream_many(["a"], ONE, state=state) as results, pytest.raises(RuntimeError):
        list(results)


def test_an_interrupted_source_has_not_ended(jev_mock_client):
    with jev_mock_client.stream_many(then(KeyboardInterrupt()), ONE) as results:
        given = []
        with pytest.raises(KeyboardInterrupt):
            given.extend(results)
        with pytest.raises(BatchError, match="interrupt"):
            given.extend(results)
    assert len(given) == 3


def test_a_failing_progress_function_loses_nothing(connect, jev_mock):
    client = connect(jev_mock)
    with pytest.raises(ZeroDivisionError) as caught:
        client.ask_many(list("abcdef"), ONE, progress=lambda *_: 1 / 0)
    assert len(caught.value.responses) == client.usage.requests == jev_mock.request_count > 0


def test_a_split_that_is_broken_off_keeps_its_answers(connect, jev_mock):
    client = connect(jev_mock, limits=Limits(longest=400, total=700))
    with pytest.raises(ZeroDivisionError) as caught:
        client.ask_split(Text("It is late. " * 400), ONE, progress=lambda *_: 1 / 0)
    assert len(caught.value.responses) == client.usage.requests > 0
    assert all(isinstance(part, Text) and one.answers for part, one in caught.value.responses)


def test_a_ready_result_does_not_wait_for_the_source(connect, jev_mock):
    client, taken = connect(jev_mock), []

    def slow():
        for number in range(30):
            taken.append(number)
            yield str(number)
            threading.Event().wait(0.05)

    with client.stream_many(slow(), ONE) as results:
        next(results)
    assert len(taken) < 30


def test_a_cursor_is_read_on_its_own_thread(jev_mock_client):
    with closing(sqlite3.connect(":memory:")) as database:
        assert len(jev_mock_client.ask_many(database.execute("VALUES ('a'), ('b')"), ONE)) == 2


def test_the_blocking_client_names_the_client_for_an_async_source(jev_mock_client):
    async def source():
        yield "x"

    with pytest.raises(ConfigurationError, match="AsyncJevClient"):
        jev_mock_client.ask_many(source(), ONE)


def test_an_abandoned_async_generator_cancels_only_its_stream(jev_mock):
    jev_mock.when(state="slow").fail("stall")
    client = jev_mock.async_client()

    async def answers():
        async with client.stream_many(["quick", "slow"], ONE) as results:
            async for result in results:
                yield result

    async def main():
        async for _ in answers():
            break
        while len(asyncio.all_tasks()) > 1:
            await asyncio.sleep(0.01)
        return await client.ask("quick", ONE)

    assert asyncio.run(main()).answers


@pytest.mark.parametrize("turns", [1, 2, 20])  # The first two catch a task before its first step.
def test_a_task_cancelled_from_outside_is_an_error_and_no_hang(jev_mock, turns):
    jev_mock.when().fail("stall")

    async def main():
        batch = asyncio.create_task(jev_mock.async_client().ask_many(["x"], ONE))
        for _ in range(turns):
            await asyncio.sleep(0)
        for task in asyncio.all_tasks() - {batch, asyncio.current_task()}:
            task.cancel()
        await batch

    with pytest.raises(JevError, match="cancelled"):
        asyncio.run(main())


@pytest.mark.parametrize("backend", [None, "asyncio", "trio"])
def test_requests_see_the_callers_context_variables(jev_mock, backend):
    tenant, seen = contextvars.ContextVar("tenant", default=None), set()
    options = {"on_event": lambda _: seen.add(tenant.get())}

    async def main():
        tenant.set("acme")
        await jev_mock.async_client(**options).ask_many(list("abc"), ONE)

    if backend:
        anyio.run(main, backend=backend)
    else:
        tenant.set("acme")
        jev_mock.client(**options).ask_many(list("abc"), ONE)
    assert seen == {"acme"}


def test_a_batch_runs_where_no_thread_can_start(jev_mock_client, monkeypatch):
    def refuse(_):
        raise RuntimeError("can't create new thread at interpreter shutdown")

    monkeypatch.setattr(threading.Thread, "start", refuse)
    assert len(jev_mock_client.ask_many(list("abc"), ONE)) == 3


def test_exit_waits_for_a_late_batch_and_not_for_an_abandoned_stream(jev_mock, jev_url):
    jev_mock.when(state="slow").fail("stall")
    program = """
import atexit
from typesafe_jev import JevClient, Noul
jev, questions = JevClient(), {"q": Noul("?")}
atexit.register(lambda: print(len(jev.ask_many(["a", "b"], questions))))
def answers():
    with jev.stream_many(["quick", "slow"], questions) as results:
        yield from results
unfinished = answers()
next(unfinished)
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, timeout=25)
    assert (done.returncode, done.stdout, done.stderr) == (0, "2\n", "")


def test_a_batch_inside_a_source_keeps_its_answers_too(jev_mock_client):
    def source():
        yield "outer"
        jev_mock_client.ask_many(then(OSError()), ONE)

    with pytest.raises(OSError, match="answers had arrived") as caught:
        jev_mock_client.ask_many(source(), ONE)
    assert [len(one) for one in (caught.value.responses, *caught.value.inner_responses)] == [1, 3]


def test_ctrl_c_while_a_worker_starts_hangs_nothing(jev_mock, jev_mock_client, monkeypatch):
    start, started = threading.Thread.start, []

    def start_then_interrupt(thread):
        start(thread)
        started.append(thread)
        if len(started) == 3:
            raise KeyboardInterrupt

    jev_mock.when().fail("stall")
    monkeypatch.setattr(threading.Thread, "start", start_then_interrupt)
    with pytest.raises(KeyboardInterrupt):
        jev_mock_client.ask_many(["x"] * 10, ONE)
    eventually(lambda: not any(thread.is_alive() for thread in started))


@pytest.mark.parametrize("backend", ["asyncio", "trio"])
def test_leaving_reads_the_replies_that_came_while_the_loop_was_busy(backend):
    go, replied = threading.Event(), []

    def answer(handler):
        if b"later" in handler.body:
            go.wait(10)
        handler.respond(reply())
        replied.append(True)

    async def main():
        client = AsyncJevClient(api_key="k", base_url=server.url)
        async with client, client.stream_many(["first", *["later"] * 4], ONE) as results:
            await anext(results)
            await anyio.to_thread.run_sync(eventually, lambda: len(server.seen) == 5)
            go.set()
            eventually(lambda: len(replied) == 5)
            time.sleep(0.05)
        return results.responses

    with socket_server(answer) as server:
        assert list(anyio.run(main, backend=backend)) == [1, 2, 3, 4]


def test_a_fatal_error_empties_the_pacing_queue(connect, jev_mock):
    jev_mock.when().fail("bad_key")
    with pytest.raises(BatchError):
        connect(jev_mock, rate_limit=RateLimit(requests_per_second=5)).ask_many(["x"] * 30, ONE)
    assert jev_mock.request_count < 15


def test_an_idle_source_does_not_hide_an_error(jev_mock):
    jev_mock.when().fail("bad_key")

    async def source():
        yield "x"
        await anyio.sleep_forever()

    with pytest.raises(BatchError):
        anyio.run(jev_mock.async_client().ask_many, source(), ONE)


def test_a_source_of_both_kinds_suits_both_clients(jev_mock, jev_mock_client):
    class Rows:
        def __iter__(self):
            return iter("a")

        async def __aiter__(self):
            for row in "ab":
                yield row

    assert len(jev_mock_client.ask_many(Rows(), ONE)) == 1
    assert len(anyio.run(jev_mock.async_client().ask_many, Rows(), ONE)) == 2


def test_an_answer_that_is_waiting_for_the_cache_can_be_reached(connect, tmp_path):
    other = sqlite3.connect(tmp_path / "cache", isolation_level=None, check_same_thread=False)

    def lock_then_answer(_):
        other.execute("BEGIN EXCLUSIVE")
        return reply()

    with closing(other):
        client = connect(lock_then_answer, cache=tmp_path / "cache")
        with client.stream_many([None, "x"], ONE, return_errors=True) as results:
            assert isinstance(next(results), JevError)
            eventually(lambda: client.usage.requests)
    assert list(results.responses) == [1]
