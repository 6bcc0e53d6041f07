"""The four invariants of batches, under seeded interleavings of everything that can go wrong.

A `World` is the source and the server. It moves on its own thread, one seeded step at a time: it lets the
source yield, end or fail, or lets one waiting request be answered, refused or broken. Meanwhile the reader
reads, times out, is interrupted, dawdles or leaves. What is asserted must hold however the two interleave.
"""

import asyncio
import json
import random
import threading
import time
from contextlib import contextmanager, suppress

import anyio
import httpx
import pytest

from tests.support import KEY, ONE, reply
from typesafe_jev import (
    AsyncJevClient,
    BatchError,
    DeadlineError,
    JevClient,
    JevError,
    RateLimit,
    Response,
    RetryPolicy,
)

TICK = 0.0005
SEEDS = range(40)


class SourceBroke(Exception):
    pass


class World(httpx.BaseTransport, httpx.AsyncBaseTransport):
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.size = self.random.randrange(25)
        self.source_fails = self.random.random() < 0.3
        self.outcomes = ["answer"] * 12 + self.random.sample(["retry", "break", "refuse", "fatal"] * 2, 3)
        self.allowed = self.yielded = 0
        self.source_ended = False
        self.waiting, self.released, self.sent = [], {}, []

    @contextmanager
    def running(self):
        over = threading.Event()

        def run():
            while not over.wait(TICK):
                if self.waiting and self.random.random() < 0.5:
                    request = self.waiting.pop(self.random.randrange(len(self.waiting)))
                    self.released[request] = self.random.choice(self.outcomes)
                else:
                    self.allowed += self.random.choice([0, 1, 1, 4])

        thread = threading.Thread(target=run)
        thread.start()
        try:
            yield self
        finally:
            over.set()
            thread.join()

    def _items(self):
        """Yields one dict again and again, and None while the source is blocked."""
        row = {}
        for row["n"] in range(self.size):
            while self.allowed <= self.yielded:
                yield None
            self.yielded += 1
            yield row
        row["n"] = -1
        if self.source_fails:
            raise SourceBroke
        self.source_ended = True

    def items(self):
        for row in self._items():
            if row:
                yield row
            else:
                time.sleep(TICK)

    async def async_items(self):
        for row in self._items():
            if row:
                yield row
            else:
                await anyio.sleep(TICK)

    def _arrive(self, request):
        self.sent.append(number := json.loads(request.content)["state"]["n"])
        self.waiting.append(request)
        return number

    def _reply(self, request, number):
        if (outcome := self.released[request]) == "break":
            raise httpx.ReadError("broken")
        status = {"retry": 500, "refuse": 400, "fatal": 402}.get(outcome)
        return httpx.Response(status) if status else reply({"q": {"type": "noul", "noul": number / 100}})

    def handle_request(self, request):
        number = self._arrive(request)
        while request not in self.released:
            if request.extensions["sleep"](TICK):
                raise httpx.ReadError("aborted")
        return self._reply(request, number)

    async def handle_async_request(self, request):
        number = self._arrive(request)
        while request not in self.released:
            await anyio.sleep(TICK)
        return self._reply(request, number)


class Reader:
    def __init__(self, seed, kind, tmp_path):
        self.random = random.Random(-seed)
        self.world = World(seed)
        self.client = kind(
            transport=self.world,
            api_key=KEY,
            base_url="http://127.0.0.1",
            max_concurrency=self.random.choice([1, 2, 5]),
            retry=RetryPolicy(max_retries=1, backoff_initial=TICK),
            cache=tmp_path / str(seed) if self.random.random() < 0.25 else None,
        )
        self.options = {"key": lambda row: row["n"], "return_errors": self.random.random() < 0.7}
        self.given, self.left, self.ending = {}, {}, None
        self.leave_after = self.random.choice([100, 100, self.random.randrange(10)])

    def interrupt(self, *_):
        if self.random.random() < 0.15:
            raise KeyboardInterrupt

    def receive(self, key, result):
        assert key == len(self.given)
        self.given[key] = result

    def check(self):
        world = self.world
        reachable = {key: one for key, one in self.given.items() if isinstance(one, Response)}
        assert not reachable.keys() & self.left.keys()
        reachable |= self.left
        assert len(reachable) == self.client.usage.requests
        assert all(one.answers["q"].noul == key / 100 for key, one in reachable.items())
        assert set(world.sent) <= set(range(world.yielded))
        if self.ending == "end":
            assert world.source_ended
            assert len(self.given) == world.size
        elif isinstance(self.ending, BatchError | SourceBroke):
            assert self.ending.responses == self.left


@pytest.mark.parametrize("seed", SEEDS)
def test_a_blocking_stream(seed, tmp_path):
    reader = Reader(seed, JevClient, tmp_path)
    stream = reader.client.stream_many(reader.world.items(), ONE, progress=reader.interrupt, **reader.options)
    with reader.world.running(), stream as results:
        while not reader.ending and len(reader.given) < reader.leave_after:
            time.sleep(reader.random.choice([0, 0, 0, 5 * TICK]))
            try:
                with suppress(KeyboardInterrupt):
                    reader.receive(*next(results))
            except StopIteration:
                reader.ending = "end"
            except (BatchError, SourceBroke) as error:
                reader.ending = error
                with pytest.raises(type(error)):
                    next(results)
    reader.left = results.responses
    reader.check()


@pytest.mark.parametrize("seed", SEEDS)
def test_a_blocking_batch(seed, tmp_path):
    reader = Reader(seed, JevClient, tmp_path)
    progress = reader.interrupt if seed % 2 else None
    with reader.world.running():
        try:
            reader.given = reader.client.ask_many(
                reader.world.items(), ONE, progress=progress, **reader.options
            )
            reader.ending = "end"
        except (BatchError, SourceBroke, KeyboardInterrupt) as error:
            reader.left = error.responses
    reader.check()


async def within(seconds, awaitable, backend):
    """None on a timeout. asyncio's own cancellation is not anyio's, and is the one that users reach for."""
    with suppress(TimeoutError):
        if backend == "asyncio":
            async with asyncio.timeout(seconds):
                return await awaitable
        with anyio.fail_after(seconds):
            return await awaitable


@pytest.mark.parametrize("backend", ["asyncio", "trio"])
@pytest.mark.parametrize("seed", SEEDS)
def test_an_async_stream(seed, backend, tmp_path):
    reader = Reader(seed, AsyncJevClient, tmp_path)

    async def read():
        source = reader.world.async_items() if seed % 4 else reader.world.items()
        async with reader.client.stream_many(source, ONE, **reader.options) as results:
            while not reader.ending and len(reader.given) < reader.leave_after:
                await anyio.sleep(reader.random.choice([0, 0, 0, 5 * TICK]))
                try:
                    if result := await within(reader.random.choice([0, TICK, 30]), anext(results), backend):
                        reader.receive(*result)
                except StopAsyncIteration:
                    reader.ending = "end"
                except (BatchError, SourceBroke) as error:
                    reader.ending = error
        reader.left = results.responses
        if seed % 4:
            await source.aclose()

    with reader.world.running():
        anyio.run(read, backend=backend)
    if isinstance(reader.ending, Exception):  # The feeder may have taken one more item after the error.
        assert reader.ending.responses.items() <= reader.left.items()
        reader.ending = None
    reader.check()


@pytest.mark.parametrize("backend", ["asyncio", "trio"])
@pytest.mark.parametrize("seed", SEEDS)
def test_an_async_batch(seed, backend, tmp_path):
    reader = Reader(seed, AsyncJevClient, tmp_path)

    async def ask(source):
        try:
            reader.given = await reader.client.ask_many(source, ONE, **reader.options)
            reader.ending = "end"
        except (BatchError, SourceBroke) as error:
            reader.left = error.responses
        except anyio.get_cancelled_exc_class() as error:
            reader.left = error.responses
            raise

    async def main():
        source = reader.world.async_items()
        await within(reader.random.choice([30, reader.random.random() / 30]), ask(source), backend)
        await source.aclose()

    with reader.world.running():
        anyio.run(main, backend=backend)
    reader.check()


@pytest.mark.parametrize("queue", ["pacing", "slots"])
def test_the_clients_own_queues_fail_no_item(connect, jev_mock, queue):
    if queue == "pacing":
        client = connect(jev_mock, rate_limit=RateLimit(requests_per_second=10))
    else:
        jev_mock.when(state="slow").fail("latency", seconds=1)
        client = connect(jev_mock, max_concurrency=1)
        other = threading.Thread(target=client.ask, args=("slow", ONE))
        other.start()
        while not jev_mock.request_count:
            time.sleep(TICK)
    results = client.ask_many(list("abcdefghijk"), ONE, timeout=0.6, return_errors=True)
    assert not [one for one in results if isinstance(one, JevError)]
    if queue == "slots":
        other.join()


def test_a_single_call_and_a_slow_server_still_time_out(connect, jev_mock):
    client = connect(jev_mock, rate_limit=RateLimit(requests_per_second=0.01))
    client.ask("first", ONE)
    with pytest.raises(DeadlineError):
        client.ask("second", ONE, timeout=5)
    jev_mock.when().fail("stall")
    (result,) = connect(jev_mock).ask_many(["x"], ONE, timeout=0.05, return_errors=True)
    assert isinstance(result, DeadlineError)
