"""The CPU time, throughput, start-up time and memory of this SDK, the official SDK and jevclient.

Every client calls the canned server, which runs in another process. All of this SDK's checks are on.

Where this SDK's time goes: most of a small call is spent in httpx and the layers under it. In a call with 500
mixed questions, two fifths go to checking and building the answers, and a fifth to parsing the JSON. The time
to a first answer includes importing httpx, which also loads rich and click if they are installed.
"""

import asyncio
import gc
import importlib
import importlib.util
import time
import tracemalloc
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

from .canned import LEVELS, OPTIONS
from .tools import canned_server, compile_sources, goal, medians_and_ratios, print_table, run_python

CPU_ROUNDS = 31
OTHER_ROUNDS = 11
CALLS_AT_ONCE = 256

SMALL_STATE = {"ticket": "The export has failed twice since Monday, and I was charged for both runs."}
# These lines come to 100 kB.
_LOG_LINES = [f"{number:05} worker finished its batch without errors\n" for number in range(2128)]
LARGE_STATE = {"log": "".join(_LOG_LINES)}

Call = Callable[[], Any]
"""A function that makes one call. For an async client, its result must be awaited."""


class Job(NamedTuple):
    """What one call asks, and the canned server's route that answers it."""

    route: str
    state: dict[str, str]
    questions: int
    question_types: int
    """This is 1 if every question is a Noul, and 3 if Noul, Choice and Score take turns."""
    calls: int
    """How many calls make one measurement of CPU time."""


FEW = Job("3", SMALL_STATE, questions=3, question_types=3, calls=300)
MIXED = Job("500", LARGE_STATE, questions=500, question_types=3, calls=40)
NOULS = Job("nouls", LARGE_STATE, questions=500, question_types=1, calls=60)
SLOW = FEW._replace(route="slow")


@dataclass(frozen=True)
class Sdk:
    """The names by which one SDK is used."""

    module: str
    sync_class: str | None
    async_class: str
    method: str
    extra_settings: Callable[[], dict[str, Any]] = dict

    def client(self, url: str, *, sync: bool = False) -> Any:
        class_name = self.sync_class if sync else self.async_class
        assert class_name
        client_class = getattr(importlib.import_module(self.module), class_name)
        return client_class(api_key="benchmark", base_url=url, **self.extra_settings())

    def prepare_call(self, client: Any, job: Job) -> Call:
        """Make the job's questions once, and return a function that asks them."""
        package = importlib.import_module(self.module)
        questions = {}
        for number in range(job.questions):
            turn = number % job.question_types
            if turn == 0:
                question = package.Noul(instructions=f"Does entry {number} need a reply today?")
            elif turn == 1:
                options = dict.fromkeys(OPTIONS)
                question = package.Choice(instructions=f"Which team owns entry {number}?", criteria=options)
            else:
                question = package.Score(instructions=f"How bad is entry {number}?", criteria=LEVELS)
            questions[f"q{number}"] = question
        return partial(getattr(client, self.method), job.state, questions)


def _without_compression() -> dict[str, Any]:
    """The official SDK's base install does not compress. With compression, it would use more CPU."""
    return {"compression": False}


def _with_aiohttp() -> dict[str, Any]:
    import httpx
    from httpx_aiohttp import AiohttpTransport

    return {"transport": AiohttpTransport(limits=httpx.Limits(max_connections=CALLS_AT_ONCE))}


OFFICIAL = "Official SDK"
OURS = "This SDK"
OURS_ON_AIOHTTP = "This SDK with aiohttp"
SDKS = {
    OFFICIAL: Sdk(
        "typesafe_sdk", "TypeSafeClient", "AsyncTypeSafeClient", "system_one", _without_compression
    ),
    OURS: Sdk("typesafe_jev", "JevClient", "AsyncJevClient", "ask"),
    OURS_ON_AIOHTTP: Sdk("typesafe_jev", None, "AsyncJevClient", "ask", _with_aiohttp),
    "jevclient": Sdk("jevclient", None, "JevClient", "ask"),
}


def sync_cpu_microseconds(url: str, job: Job, sdk: Sdk) -> float:
    with sdk.client(f"{url}/{job.route}", sync=True) as client:
        call = sdk.prepare_call(client, job)
        call()  # The first call opens the connection, so it is not timed.
        start = time.process_time()
        for _ in range(job.calls):
            call()
        return (time.process_time() - start) / job.calls * 1e6


def on_new_async_client(url: str, job: Job, measure: Callable[[Call], Awaitable[float]], sdk: Sdk) -> float:
    async def run() -> float:
        client = sdk.client(f"{url}/{job.route}")
        async with client:
            return await measure(sdk.prepare_call(client, job))

    return asyncio.run(run())


async def async_cpu_microseconds(calls: int, call: Call) -> float:
    await call()  # The first call opens the connection, so it is not timed.
    start = time.process_time()
    for _ in range(calls):
        await call()
    return (time.process_time() - start) / calls * 1e6


async def calls_per_second(call: Call) -> float:
    calls_per_worker = 8

    async def worker() -> None:
        for _ in range(calls_per_worker):
            await call()

    start = time.perf_counter()
    await asyncio.gather(*(worker() for _ in range(CALLS_AT_ONCE)))
    return CALLS_AT_ONCE * calls_per_worker / (time.perf_counter() - start)


async def kilobytes_per_response(call: Call) -> float:
    await call()  # What the first call sets up is no part of a response.
    tracemalloc.start()
    responses = [await call() for _ in range(10)]
    gc.collect()
    size, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return size / len(responses) / 1000


def _milliseconds_in_fresh_process(*statements: str) -> float:
    lines = ["import time", "start = time.perf_counter()", *statements, "print(time.perf_counter() - start)"]
    return float(run_python("-c", "\n".join(lines))) * 1000


def import_milliseconds(sdk: Sdk) -> float:
    return _milliseconds_in_fresh_process(
        f"from {sdk.module} import {sdk.sync_class or sdk.async_class}, Noul",
        "Noul(instructions='x')",
    )


def first_answer_milliseconds(url: str, sdk: Sdk) -> float:
    """Both SDKs put off some imports until the first call, so the import alone would flatter them."""
    return _milliseconds_in_fresh_process(
        f"from {sdk.module} import {sdk.sync_class} as Client, Noul",
        f"client = Client(api_key='benchmark', base_url='{url}/{FEW.route}')",
        f"client.{sdk.method}('x', {{'q0': Noul(instructions='x')}})",
    )


def new_client_microseconds(sdk: Sdk) -> float:
    """The URL has https, because loading certificates is most of the cost. Nothing is sent."""
    clients = 20
    make_client = partial(sdk.client, "https://127.0.0.1:1", sync=True)
    make_client().close()
    start = time.perf_counter()
    for _ in range(clients):
        make_client().close()
    return (time.perf_counter() - start) / clients * 1e6


class Measurement(NamedTuple):
    """One row of the table."""

    title: str
    unit: str
    sdks: dict[str, Sdk]
    measure: Callable[[Sdk], float]
    goal_ratio: float
    """The goal for this SDK's figure, as a multiple of the official SDK's."""
    rounds: int
    more_is_better: bool = False


def _measurements(url: str, sdks: dict[str, Sdk]) -> Iterator[Measurement]:
    sync_sdks = {name: sdk for name, sdk in sdks.items() if sdk.sync_class}
    sdks_with_own_transport = {name: sdk for name, sdk in sdks.items() if name != OURS_ON_AIOHTTP}

    for questions, job, goal_ratio in [
        ("3 questions", FEW, 0.7),
        ("500 mixed questions", MIXED, 0.5),
        ("500 Nouls", NOULS, 0.5),
    ]:
        sync_cpu = partial(sync_cpu_microseconds, url, job)
        async_cpu = partial(on_new_async_client, url, job, partial(async_cpu_microseconds, job.calls))
        title = f"CPU time for a call with {questions}"
        yield Measurement(f"{title}, sync", "µs", sync_sdks, sync_cpu, goal_ratio, CPU_ROUNDS)
        yield Measurement(f"{title}, async", "µs", sdks, async_cpu, goal_ratio, CPU_ROUNDS)

    throughput = partial(on_new_async_client, url, SLOW, calls_per_second)
    title = f"Throughput, with {CALLS_AT_ONCE} calls at once"
    yield Measurement(title, "calls/s", sdks, throughput, 1.7, OTHER_ROUNDS, more_is_better=True)

    title = "Time to import the client and make a question"
    yield Measurement(title, "ms", sdks_with_own_transport, import_milliseconds, 0.75, OTHER_ROUNDS)

    first_answer = partial(first_answer_milliseconds, url)
    title = "Time to import the client and get a first answer"
    yield Measurement(title, "ms", sync_sdks, first_answer, 1, OTHER_ROUNDS)

    title = "Time to make each client after the first"
    yield Measurement(title, "µs", sync_sdks, new_client_microseconds, 0.1, OTHER_ROUNDS)

    memory = partial(on_new_async_client, url, MIXED, kilobytes_per_response)
    title = "Memory for a response with 500 answers"
    yield Measurement(title, "kB", sdks_with_own_transport, memory, 0.9, OTHER_ROUNDS)


def _row(measurement: Measurement, columns: list[str]) -> list[str]:
    contenders = {name: partial(measurement.measure, sdk) for name, sdk in measurement.sdks.items()}
    results = medians_and_ratios(contenders, OFFICIAL, measurement.rounds)

    cells = dict.fromkeys(columns, "")
    for name, result in results.items():
        cells[name] = f"{result.median:,.0f} {measurement.unit}"
        if name != OFFICIAL:
            cells[name] += f" ({result.ratio:.2f}x)"

    our_ratio = results[OURS].ratio
    if measurement.more_is_better:
        goal_cell = goal(f"At least {measurement.goal_ratio}x", our_ratio >= measurement.goal_ratio)
    else:
        goal_cell = goal(f"At most {measurement.goal_ratio}x", our_ratio <= measurement.goal_ratio)
    return [measurement.title, *cells.values(), goal_cell]


def main() -> None:
    compile_sources()
    installed = {name: sdk for name, sdk in SDKS.items() if importlib.util.find_spec(sdk.module)}
    if "jevclient" not in installed:
        print("jevclient is left out: it needs Python 3.12 or later.")
    columns = list(installed)
    with canned_server() as url:
        rows = (_row(measurement, columns) for measurement in _measurements(url, installed))
        print_table(["Measurement", *columns, "Goal for this SDK"], rows)


if __name__ == "__main__":
    main()
