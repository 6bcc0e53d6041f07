"""A burst against a rate-limited mock, and the memory of a long stream."""

import asyncio
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import httpx

from mockserver import MockJev
from typesafe_jev import AsyncJevClient, JevClient, Noul

from .tools import peak_bytes, python, table

QUESTIONS = {"late": Noul("Is the parcel late?")}
STATES = [f"Parcel {n}" for n in range(200)]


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
    peaks = (
        [kind, *(python("-m", "benchmarks.load", kind, n).strip() for n in ("10000", "100000"))]
        for kind in kinds
    )
    table(["`stream_many`, peak MB of the process", "10,000 items", "100,000 items"], peaks)


if __name__ == "__main__":
    if sys.argv[1:]:
        stream(sys.argv[1], int(sys.argv[2]))
    else:
        main()
