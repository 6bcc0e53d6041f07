"""Many calls under a rate limit, from one process and from several, and the memory of a long stream.

`python -m benchmarks.load processes` runs only the table on several processes.
"""

import asyncio
import multiprocessing
import sys
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from itertools import product
from threading import Barrier

import httpx

from mockserver import MockJev
from typesafe_jev import AsyncJevClient, JevClient, JevError, Noul

from .tools import goal, peak_bytes, print_table, run_python

QUESTIONS = {"late": Noul("Is the parcel late?")}
BURST_STATES = [f"Parcel {number}" for number in range(200)]
PROCESSES = 8
ITEMS_IN_A_PROCESS = 100
# The official SDK has no batches, so it gets as many threads as our batches have calls at once by default.
OFFICIAL_THREADS = 32
STREAM_LENGTHS = (10_000, 100_000)


def _rate_limited_mock(latency: float) -> MockJev:
    mock = MockJev(requests_per_second=20)
    mock.when().fail("latency", seconds=latency)
    return mock


def burst_of_threads(url: str) -> int:
    """Make all the calls at once, and return how many were answered."""
    with (
        JevClient(api_key="benchmark", base_url=url) as jev,
        ThreadPoolExecutor(len(BURST_STATES)) as threads,
    ):
        calls = [threads.submit(jev.ask, state, QUESTIONS) for state in BURST_STATES]
        return sum(call.exception() is None for call in calls)


async def burst_of_tasks(url: str) -> int:
    """Make all the calls at once, and return how many were answered."""
    async with AsyncJevClient(api_key="benchmark", base_url=url) as jev:
        calls = [jev.ask(state, QUESTIONS) for state in BURST_STATES]
        results = await asyncio.gather(*calls, return_exceptions=True)
        return sum(not isinstance(result, BaseException) for result in results)


def _burst_row(client_kind: str, latency: float) -> list[str]:
    mock = _rate_limited_mock(latency)
    with mock.serve() as url:
        start = time.perf_counter()
        answered = burst_of_threads(url) if client_kind == "Sync" else asyncio.run(burst_of_tasks(url))
        seconds = time.perf_counter() - start
    return [
        client_kind,
        f"{latency * 1000:.0f} ms",
        f"{answered} of {len(BURST_STATES)}",
        f"{seconds:.1f} s",
        str(mock.request_count),
        goal("At most 300 requests", mock.request_count <= 300),
    ]


def bursts() -> None:
    rows = (_burst_row(kind, latency) for latency, kind in product((0, 0.3), ("Sync", "Async")))
    print_table(["Client", "The mock's latency", "Answered", "Time", "Requests sent", "Goal"], rows)


def our_batch(url: str, states: list[str], starting_line: Barrier) -> int:
    with JevClient(api_key="benchmark", base_url=url) as jev:
        starting_line.wait()
        results = jev.ask_many(states, QUESTIONS, return_errors=True)
    return sum(not isinstance(result, JevError) for result in results)


def official_batch(url: str, states: list[str], starting_line: Barrier) -> int:
    # At the top of the file, this import would add to the memory that `stream` measures.
    import typesafe_sdk

    questions = {"late": typesafe_sdk.Noul(instructions="Is the parcel late?")}
    client = typesafe_sdk.TypeSafeClient(api_key="benchmark", base_url=url)
    with client, ThreadPoolExecutor(OFFICIAL_THREADS) as threads:
        starting_line.wait()
        calls = [threads.submit(client.system_one, state, questions) for state in states]
        return sum(call.exception() is None for call in calls)


def _processes_row(*, ours: bool) -> list[str]:
    """Each process has a client with default settings, which knows nothing of the limit or of the others."""
    mock = _rate_limited_mock(latency=0.1)
    run_batch = our_batch if ours else official_batch
    context = multiprocessing.get_context("spawn")
    with mock.serve() as url, context.Manager() as manager, ProcessPoolExecutor(PROCESSES, context) as pool:
        # This process waits at the barrier too, so that the clock starts when every batch is ready.
        starting_line = manager.Barrier(PROCESSES + 1, timeout=120)
        batches = []
        for process in range(PROCESSES):
            states = [f"Parcel {process}-{number}" for number in range(ITEMS_IN_A_PROCESS)]
            batches.append(pool.submit(run_batch, url, states, starting_line))
        starting_line.wait()
        start = time.perf_counter()
        answered = sum(batch.result() for batch in batches)
        seconds = time.perf_counter() - start
    items = PROCESSES * ITEMS_IN_A_PROCESS
    return [
        "This SDK" if ours else "Official SDK",
        f"{answered} of {items}",
        f"{seconds:.1f} s",
        f"{mock.request_count:,}",
        goal("Every item answered", answered == items) if ours else "",
    ]


def several_processes() -> None:
    rows = (_processes_row(ours=ours) for ours in (False, True))
    print_table(["Client", "Answered", "Time", "Requests sent", "Goal"], rows)


def stream(client_kind: str, length: int) -> None:
    """Read a stream to its end, and print the peak memory. This runs in a process of its own."""
    # The mock is not used, because its log of requests would be measured too.
    reply = {"answers": {"late": {"type": "noul", "noul": 0.5}}, "usage": {"input_tokens": 1}}
    transport = httpx.MockTransport(lambda _: httpx.Response(200, json=reply))
    states = (f"Parcel {number} " * 100 for number in range(length))

    async def read_async_stream() -> int:
        jev = AsyncJevClient(api_key="benchmark", base_url="http://127.0.0.1", transport=transport)
        async with jev, jev.stream_many(states, QUESTIONS) as results:
            async for _ in results:
                pass
        return jev.usage.requests

    if client_kind == "Async":
        answered = asyncio.run(read_async_stream())
    else:
        jev = JevClient(api_key="benchmark", base_url="http://127.0.0.1", transport=transport)
        with jev, jev.stream_many(states, QUESTIONS) as results:
            answered = sum(1 for _ in results)
    assert answered == length
    print(peak_bytes())


def _stream_row(client_kind: str) -> list[str]:
    cells = [client_kind]
    for length in STREAM_LENGTHS:
        peak = int(run_python("-m", "benchmarks.load", client_kind, str(length)))
        cells.append(f"{peak / 1e6:.1f} MB")
    return cells


def long_streams() -> None:
    headings = [f"Peak memory, {length:,} items" for length in STREAM_LENGTHS]
    print_table(["Client", *headings], map(_stream_row, ("Sync", "Async")))


def main() -> None:
    bursts()
    several_processes()
    long_streams()


if __name__ == "__main__":
    if sys.argv[1:] == ["processes"]:
        several_processes()
    elif sys.argv[1:]:  # `_stream_row` has started this process.
        stream(sys.argv[1], int(sys.argv[2]))
    else:
        main()
