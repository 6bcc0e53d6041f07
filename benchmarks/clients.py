"""This SDK beside the official one and jevclient, against the canned server, with every check on."""

import asyncio
import gc
import importlib
import importlib.util
import sys
import time
import tracemalloc
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

from .canned import LEVELS, OPTIONS
from .tools import compile_sources, paired, python, running, table, verdict

SMALL_STATE = {"ticket": "The export has failed twice since Monday, and I was charged for both runs."}
LARGE_STATE = {"log": "".join(f"{n:05} worker finished its batch without errors\n" for n in range(2128))}


class Job(NamedTuple):
    """What one call asks, and the canned server's route that answers it."""

    route: str
    state: dict[str, str]
    questions: int
    kinds: int
    """How many of Noul, Choice and Score take turns."""
    calls: int
    """How many calls make one measurement."""


FEW = Job("3", SMALL_STATE, questions=3, kinds=3, calls=300)
MIXED = Job("500", LARGE_STATE, questions=500, kinds=3, calls=40)
NOULS = Job("nouls", LARGE_STATE, questions=500, kinds=1, calls=60)
SLOW = FEW._replace(route="slow")


@dataclass(frozen=True)
class Peer:
    module: str
    sync_name: str | None
    async_name: str
    method: str
    extras: Callable[[], dict[str, Any]] = dict

    def client(self, url: str, *, sync: bool = False) -> Any:
        kind = getattr(importlib.import_module(self.module), str(self.sync_name) if sync else self.async_name)
        return kind(api_key="benchmark", base_url=url, **self.extras())

    def call(self, client: Any, job: Job) -> Callable[[], Any]:
        sdk = importlib.import_module(self.module)
        makers = [
            lambda n: sdk.Noul(instructions=f"Does entry {n} need a reply today?"),
            lambda n: sdk.Choice(instructions=f"Which team owns entry {n}?", criteria=dict.fromkeys(OPTIONS)),
            lambda n: sdk.Score(instructions=f"How bad is entry {n}?", criteria=LEVELS),
        ]
        questions = {f"q{n}": makers[n % job.kinds](n) for n in range(job.questions)}
        return partial(getattr(client, self.method), job.state, questions)


def _aiohttp() -> dict[str, Any]:
    import httpx
    from httpx_aiohttp import AiohttpTransport

    return {"transport": AiohttpTransport(limits=httpx.Limits(max_connections=256))}


PEERS = {
    # Without compression, as in its base install. It would otherwise spend more CPU.
    "official": Peer(
        "typesafe_sdk", "TypeSafeClient", "AsyncTypeSafeClient", "system_one", lambda: {"compression": False}
    ),
    "ours": Peer("typesafe_jev", "JevClient", "AsyncJevClient", "ask"),
    "ours on aiohttp": Peer("typesafe_jev", None, "AsyncJevClient", "ask", _aiohttp),
    "jevclient": Peer("jevclient", None, "JevClient", "ask"),
}


def sync_cpu(url: str, job: Job, peer: Peer) -> float:
    with peer.client(f"{url}/{job.route}", sync=True) as client:
        call = peer.call(client, job)
        call()
        start = time.process_time()
        for _ in range(job.calls):
            call()
        return (time.process_time() - start) / job.calls * 1e6


def on_new_client(url: str, job: Job, measure: Callable[[Any], Any], peer: Peer) -> float:
    async def run() -> float:
        client: AbstractAsyncContextManager[Any] = peer.client(f"{url}/{job.route}")
        async with client:
            return float(await measure(peer.call(client, job)))

    return asyncio.run(run())


async def async_cpu(calls: int, call: Any) -> float:
    await call()
    start = time.process_time()
    for _ in range(calls):
        await call()
    return (time.process_time() - start) / calls * 1e6


async def throughput(call: Any) -> float:
    async def worker() -> None:
        for _ in range(8):
            await call()

    start = time.perf_counter()
    await asyncio.gather(*(worker() for _ in range(256)))
    return 256 * 8 / (time.perf_counter() - start)


async def memory(call: Any) -> float:
    await call()
    tracemalloc.start()
    held = [await call() for _ in range(10)]
    gc.collect()
    size = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    return size / len(held) / 1000


def import_time(peer: Peer) -> float:
    names = f"{peer.sync_name or peer.async_name}, Noul"
    code = f"import time; t = time.perf_counter(); from {peer.module} import {names}; Noul(instructions='x')"
    return float(python("-c", f"{code}; print(time.perf_counter() - t)")) * 1000


def first_answer(url: str, peer: Peer) -> float:
    """Both SDKs put off some imports until the first call, so this includes it."""
    code = f"""import time; start = time.perf_counter()
from {peer.module} import {peer.sync_name} as Client, Noul
Client(api_key="benchmark", base_url="{url}").{peer.method}("x", {{"q0": Noul(instructions="x")}})
print(time.perf_counter() - start)"""
    return float(python("-c", code)) * 1000


def construction(peer: Peer) -> float:
    """With an https URL, since certificates are most of the cost. Nothing is sent."""
    make = partial(peer.client, "https://127.0.0.1:1", sync=True)
    make().close()
    start = time.perf_counter()
    for _ in range(20):
        make().close()
    return (time.perf_counter() - start) / 20 * 1e6


def main() -> None:
    compile_sources()
    peers = {name: peer for name, peer in PEERS.items() if importlib.util.find_spec(peer.module)}
    if "jevclient" not in peers:
        print("jevclient is left out: it needs Python 3.12 or later.")
    blocking = {name: peer for name, peer in peers.items() if peer.sync_name}
    plain = {name: peer for name, peer in peers.items() if peer.extras is not _aiohttp}
    with running(sys.executable, "-m", "benchmarks.canned") as server:
        assert server.stdout
        url = f"http://127.0.0.1:{int(server.stdout.readline())}"
        work: list[tuple[str, dict[str, Peer], Callable[[Peer], float], float]] = []
        for title, job, target in [
            ("3 questions", FEW, 0.7),
            ("500 mixed questions on 100 kB", MIXED, 0.5),
            ("500 Nouls on 100 kB", NOULS, 0.5),
        ]:
            measure = partial(on_new_client, url, job, partial(async_cpu, job.calls))
            work.append((f"CPU, {title}, sync (µs)", blocking, partial(sync_cpu, url, job), target))
            work.append((f"CPU, {title}, async (µs)", peers, measure, target))
        work += [
            (
                "New client, 256 at once, 100 ms latency (requests/s)",
                peers,
                partial(on_new_client, url, SLOW, throughput),
                1.7,
            ),
            ("Importing the client and a question (ms)", plain, import_time, 0.75),
            ("From that import to the first answer (ms)", blocking, partial(first_answer, f"{url}/3"), 1),
            ("Each client after the first (µs)", blocking, construction, 0.1),
            ("Memory per 500-answer response (kB)", plain, partial(on_new_client, url, MIXED, memory), 0.9),
        ]
        table(["Work", *peers, "Target for ours"], (_row(*one, list(peers)) for one in work))


def _row(
    title: str, peers: dict[str, Peer], measure: Callable[[Peer], float], target: float, columns: list[str]
) -> list[str]:
    contenders = {name: partial(measure, peer) for name, peer in peers.items()}
    results = paired(contenders, "official", rounds=31 if title.startswith("CPU") else 11)
    cells = {
        name: f"{value:,.0f}" + f" ({ratio:.2f}x)" * (name != "official")
        for name, (value, ratio) in results.items()
    }
    ours = results["ours"][1]
    met = ours >= target if target > 1 else ours <= target
    return [
        title,
        *(cells.get(name, "") for name in columns),
        f"{'≥' if target > 1 else '≤'} {target}x: {verdict(met)}",
    ]


if __name__ == "__main__":
    main()
