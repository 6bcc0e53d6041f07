"""A burst and eight processes against a rate-limited mock, and the memory of a long stream."""

import asyncio
import multiprocessing
import sys
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from threading import Barrier

import httpx

from mockserver import MockJev
from typesafe_jev import AsyncJevClient, JevClient, JevError, Noul

from .tools import peak_bytes, python, table, verdict

QUESTIONS = {"late": Noul("Is the parcel late?")}
STATES = [f"Parcel {n}" for n in range(200)]
PROCESSES = 8
ITEMS_IN_A_PROCESS = 100
BATCH_WIDTH = 32  # Our default, which the official SDK is given as a pool of threads.


def burst_of_threads(url: str) -> int:
    with JevClient(api_key="benchmark", base_url=url) as jev, ThreadPoolExecutor(len(STATES)) as threads:
        calls = [threads.submit(jev.ask, state, QUESTIONS) for state in STATES]
        return sum(call.exception() is None for call in calls)


async def burst_of_tasks(url: str) -> int:
    async with AsyncJevClient(api_key="benchmark", base_url=url) as jev:
        results = await asyncio.gather(
            *(jev.ask(state, QUESTIONS) for state in STATES), return_exceptions=True
        )
        return sum(not isinstance(result, BaseException) for result in results)


def burst(kind: str, latency: float) -> list[str]:
    mock = MockJev(requests_per_second=20)
    mock.when().fail("latency", seconds=latency)
    with mock.serve() as url:
        start = time.perf_counter()
        answered = burst_of_threads(url) if kind == "sync" else asyncio.run(burst_of_tasks(url))
        seconds = time.perf_counter() - start
    return [
        f"{kind}, {latency * 1000:.0f} ms latency",
        str(answered),
        f"{seconds:.1f}",
        str(mock.request_count),
    ]


def our_batch(url: str, states: list[str], start: Barrier) -> int:
    with JevClient(api_key="benchmark", base_url=url) as jev:
        start.wait()
        results = jev.ask_many(states, QUESTIONS, return_errors=True)
    return sum(not isinstance(result, JevError) for result in results)


def official_batch(url: str, states: list[str], start: Barrier) -> int:
    import typesafe_sdk  # Here, so that it is no part of the memory that `stream` measures.

    questions = {"late": typesafe_sdk.Noul(instructions="Is the parcel late?")}
    client = typesafe_sdk.TypeSafeClient(api_key="benchmark", base_url=url)
    with client, ThreadPoolExecutor(BATCH_WIDTH) as threads:
        start.wait()
        calls = [threads.submit(client.system_one, state, questions) for state in states]
        return sum(call.exception() is None for call in calls)


def batches_in_processes(*, ours: bool) -> list[str]:
    """Each client has its default settings, and knows nothing of the limit or of the others."""
    mock = MockJev(requests_per_second=20)
    mock.when().fail("latency", seconds=0.1)
    batch = our_batch if ours else official_batch
    context = multiprocessing.get_context("spawn")
    with mock.serve() as url, context.Manager() as manager, ProcessPoolExecutor(PROCESSES, context) as pool:
        start = manager.Barrier(PROCESSES + 1, timeout=120)
        jobs = []
        for process in range(PROCESSES):
            states = [f"Parcel {process}-{number}" for number in range(ITEMS_IN_A_PROCESS)]
            jobs.append(pool.submit(batch, url, states, start))
        start.wait()
        began = time.perf_counter()
        answered = sum(job.result() for job in jobs)
        seconds = time.perf_counter() - began
    items = PROCESSES * ITEMS_IN_A_PROCESS
    target = f"No item lost: {verdict(answered == items)}" if ours else ""
    name = "ours" if ours else "official"
    return [name, f"{answered} of {items}", f"{seconds:.1f}", str(mock.request_count), target]


def shared_limit() -> None:
    rows = (batches_in_processes(ours=ours) for ours in (False, True))
    title = f"{PROCESSES} processes run batches, 20 a second allowed in all"
    table([title, "Answered", "Seconds", "Requests", "Target"], rows)


def stream(kind: str, count: int) -> None:
    """A canned transport stands in for the mock, whose request log would be measured too."""
    reply = {"answers": {"late": {"type": "noul", "noul": 0.5}}, "usage": {"input_tokens": 1}}
    transport = httpx.MockTransport(lambda _: httpx.Response(200, json=reply))
    states = (f"Parcel {n} " * 100 for n in range(count))

    async def consume() -> int:
        jev = AsyncJevClient(api_key="benchmark", base_url="http://127.0.0.1", transport=transport)
        async with jev, jev.stream_many(states, QUESTIONS) as results:
            async for _ in results:
                pass
        return jev.usage.requests

    if kind == "async":
        assert asyncio.run(consume()) == count
    else:
        jev = JevClient(api_key="benchmark", base_url="http://127.0.0.1", transport=transport)
        with jev, jev.stream_many(states, QUESTIONS) as results:
            assert sum(1 for _ in results) == count
    print(f"{peak_bytes() / 1e6:.1f}")


def main() -> None:
    kinds = ("sync", "async")
    rows = (burst(kind, latency) for latency in (0, 0.3) for kind in kinds)
    table(["200 calls at once, 20 a second allowed", "Answered", "Seconds", "Requests"], rows)
    shared_limit()
    peaks = (
        [kind, *(python("-m", "benchmarks.load", kind, n).strip() for n in ("10000", "100000"))]
        for kind in kinds
    )
    table(["`stream_many`, peak MB of the process", "10,000 items", "100,000 items"], peaks)


if __name__ == "__main__":
    if sys.argv[1:] == ["processes"]:
        shared_limit()
    elif sys.argv[1:]:
        stream(sys.argv[1], int(sys.argv[2]))
    else:
        main()
