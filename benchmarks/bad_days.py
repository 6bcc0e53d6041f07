"""How many calls are answered while a host fails, by this SDK and by the official SDK.

The two clients run at the same time, each against its own copy of the host. Calls start on a timetable,
whatever has happened to earlier calls. Whether a request fails depends only on its call and on the number of
the attempt, so both clients meet the same failures.

`python -m benchmarks.bad_days hangs` runs only the last table, on a host that hangs.
"""

import asyncio
import json
import math
import random
import socket
import statistics
import sys
import time
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from itertools import product
from typing import Any

import typesafe_sdk

import typesafe_jev

from .canned import read_message
from .tools import goal, outcome, print_table

CALLS_PER_SECOND = 40
SECONDS_TO_ANSWER = 0.1
DAY_SECONDS = 30.0
OUTAGE_SECONDS = 20.0
CALLS_TO_A_HANGING_HOST = 40
WARM_UP_CALLS = 120

# A fault is an HTTP status, or one of these two.
HANGS = -1
REFUSES_CONNECTIONS = -2

QUESTIONS: Any = {"q": {"type": "noul", "instructions": "Is it urgent?"}}
ANSWER = {
    "model": "jev-1.14.0",
    "answers": {"q": {"type": "noul", "noul": 0.9}},
    "usage": {"input_tokens": 300, "output_tokens": 20},
}


@dataclass
class Day:
    """What goes wrong with the first host, and how the client is set up. All times are in seconds."""

    fault: int
    share: float = 1.0
    """The share of requests that get the fault."""
    fault_begins: float = 0.0
    fault_ends: float = math.inf
    retry_after: int | None = None
    """The wait that the host asks for when it refuses a request."""
    length: float = DAY_SECONDS
    """How long new calls keep starting."""
    deadline: float = 2.0
    """How long each call may take."""
    fallback: bool = False
    hedge: bool = False


class Server:
    """A host on loopback that has the day's fault. Its times are in seconds since it was made."""

    def __init__(self, day: Day) -> None:
        self.day = day
        self.request_count = 0
        self.answer_times: list[float] = []
        self._started_at = time.monotonic()
        self._attempts_by_state: Counter[str] = Counter()
        self._socket = socket.socket()
        self._socket.bind(("127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{self._socket.getsockname()[1]}"

    def now(self) -> float:
        return time.monotonic() - self._started_at

    async def serve(self) -> None:
        with self._socket:
            if self.day.fault == REFUSES_CONNECTIONS:
                # A socket that is bound, but is not listening yet, refuses connections.
                await asyncio.sleep(self.day.fault_ends)
            server = await asyncio.start_server(self._handle_connection, sock=self._socket, backlog=1024)
            await server.serve_forever()

    async def _handle_connection(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(asyncio.IncompleteReadError, ConnectionError, asyncio.CancelledError):
            while True:
                _, body = await read_message(reader)
                self.request_count += 1
                status = self._status_for(json.loads(body)["state"])
                if status == HANGS:
                    await reader.read()  # This returns when the client gives up and closes the connection.
                    break
                if status == 200:
                    await asyncio.sleep(SECONDS_TO_ANSWER)
                    self.answer_times.append(self.now())
                writer.write(self._reply(status))
        writer.close()

    def _status_for(self, state: str) -> int:
        self._attempts_by_state[state] += 1
        if self.day.fault == REFUSES_CONNECTIONS:
            return 200  # A request has arrived, so the fault is over.
        if not self.day.fault_begins <= self.now() < self.day.fault_ends:
            return 200
        # With this seed, the same attempt of the same call fails for both SDKs.
        chance = random.Random(f"{state} {self._attempts_by_state[state]}")
        return self.day.fault if chance.random() < self.day.share else 200

    def _reply(self, status: int) -> bytes:
        document = ANSWER if status == 200 else {"detail": "Not now."}
        body = json.dumps(document).encode()
        head = [
            f"HTTP/1.1 {status} X",
            "content-type: application/json",
            f"content-length: {len(body)}",
            "x-typesafe-request-id: req_0",
        ]
        if status != 200 and self.day.retry_after:
            head.append(f"retry-after: {self.day.retry_after}")
        return "\r\n".join(head).encode() + b"\r\n\r\n" + body


@asynccontextmanager
async def serving(day: Day) -> AsyncIterator[tuple[Server, Server]]:
    """Run a first host that has the day's fault, and a healthy host to fall back to."""
    first_host = Server(day)
    healthy_host = Server(Day(fault=200))
    tasks = [asyncio.create_task(server.serve()) for server in (first_host, healthy_host)]
    try:
        yield first_host, healthy_host
    finally:
        for task in tasks:
            task.cancel()


@dataclass
class Result:
    """How one client did on one day."""

    first_host: Server
    latencies: list[float | None] = field(default_factory=list)
    """The seconds that each call took, in the order of the calls. None means that it was not answered."""
    attempt_times: list[float] = field(default_factory=list)
    """When this SDK tried the first host. The host itself cannot count the connections that it refuses."""

    def share_answered(self, since: float = 0, until: float = 1e6) -> float:
        """Return the share that was answered, of the calls that started between these two times."""
        latencies = self.latencies[int(since * CALLS_PER_SECOND) : int(until * CALLS_PER_SECOND)]
        return sum(latency is not None for latency in latencies) / len(latencies)

    def percentile_ms(self, percent: int) -> float:
        answered = [latency for latency in self.latencies if latency is not None]
        return statistics.quantiles(answered, n=100)[percent - 1] * 1000


async def steady_traffic(day: Day, ask: Callable[[str, Any], Awaitable[object]]) -> list[float | None]:
    """Start calls at a steady rate all day, and return their latencies."""

    async def call(number: int) -> float | None:
        start = time.monotonic()
        try:
            async with asyncio.timeout(day.deadline):
                await ask(f"Ticket {number}", QUESTIONS)
        except (TimeoutError, typesafe_jev.JevError, typesafe_sdk.TypeSafeError):
            return None
        return time.monotonic() - start

    calls = []
    day_start = time.monotonic()
    for number in range(int(day.length * CALLS_PER_SECOND)):
        due_at = day_start + number / CALLS_PER_SECOND
        await asyncio.sleep(due_at - time.monotonic())
        calls.append(asyncio.create_task(call(number)))
    return await asyncio.gather(*calls)


async def run_our_client(day: Day) -> Result:
    async with serving(day) as (first_host, healthy_host):
        result = Result(first_host)

        def note_attempt(event: typesafe_jev.Event) -> None:
            if event.kind == "attempt" and event.host == first_host.url.removeprefix("http://"):
                result.attempt_times.append(first_host.now())

        async with typesafe_jev.AsyncJevClient(
            api_key="benchmark",
            base_url=first_host.url,
            fallback=[typesafe_jev.Host(base_url=healthy_host.url)] if day.fallback else [],
            hedge=day.hedge,
            timeout=day.deadline,
            on_event=note_attempt,
        ) as client:
            result.latencies = await steady_traffic(day, client.ask)
    return result


async def run_official_client(day: Day) -> Result:
    async with (
        serving(day) as (first_host, _),
        typesafe_sdk.AsyncTypeSafeClient(api_key="benchmark", base_url=first_host.url) as client,
    ):
        return Result(first_host, await steady_traffic(day, client.system_one))


def side_by_side(day: Day) -> tuple[Result, Result]:
    """Return the result of this SDK, and then the result of the official SDK."""

    async def run_both() -> tuple[Result, Result]:
        return await asyncio.gather(run_our_client(day), run_official_client(day))

    return asyncio.run(run_both())


def _occasional_refusal_rows() -> Iterator[list[str]]:
    for title, status, deadline in [
        ("529 (overloaded)", 529, 0.3),
        ("529 (overloaded)", 529, 10),
        ("429 (rate limit)", 429, 1),
    ]:
        ours, official = side_by_side(Day(status, share=0.02, deadline=deadline))
        answers_as_many = ours.share_answered() >= official.share_answered()
        is_about_as_quick = ours.percentile_ms(50) <= 1.2 * official.percentile_ms(50)
        yield [
            title,
            f"{deadline:g} s",
            f"{official.share_answered():.1%}",
            f"{ours.share_answered():.1%}",
            f"{official.percentile_ms(50):.0f} ms",
            f"{ours.percentile_ms(50):.0f} ms",
            outcome(answers_as_many and is_about_as_quick),
        ]


def occasional_refusals() -> None:
    headings = [
        "Status of the refusals",
        "Deadline",
        "Answered, official SDK",
        "Answered, this SDK",
        "Median latency, official SDK",
        "Median latency, this SDK",
        "Goal",
    ]
    print_table(headings, _occasional_refusal_rows())


def _outage_rows() -> Iterator[list[str]]:
    for title, fault, retry_after in [
        ("Refuses connections", REFUSES_CONNECTIONS, None),
        ("Replies 503 (unavailable)", 503, None),
        ("Replies 529 (overloaded)", 529, None),
        ("Replies 402 (no credit)", 402, None),
        ("Replies 429, and asks for an hour's wait", 429, 3600),
    ]:
        day = Day(
            fault,
            fault_ends=OUTAGE_SECONDS,
            retry_after=retry_after,
            length=2 * OUTAGE_SECONDS,
            fallback=True,
        )
        ours, official = side_by_side(day)
        attempts_in_outage = sum(attempt_time < OUTAGE_SECONDS for attempt_time in ours.attempt_times)
        wasted_share = attempts_in_outage / (OUTAGE_SECONDS * CALLS_PER_SECOND)
        seconds_to_return = min(ours.first_host.answer_times, default=math.inf) - OUTAGE_SECONDS
        yield [
            title,
            f"{official.share_answered():.1%}",
            f"{ours.share_answered():.1%}",
            f"{wasted_share:.1%}",
            f"{seconds_to_return:.0f} s",
            outcome(ours.share_answered() >= 0.99 and wasted_share < 0.1 and seconds_to_return < 30),
        ]


def outages() -> None:
    headings = [
        "What the first host does",
        "Answered, official SDK",
        "Answered, this SDK",
        "Calls tried on the failing host",
        "Time to return to the first host",
        "Goal",
    ]
    print_table(headings, _outage_rows())


def occasional_hangs() -> None:
    ours, official = side_by_side(Day(HANGS, share=0.02, deadline=15, hedge=True))
    multiple_of_median = ours.percentile_ms(99) / ours.percentile_ms(50)
    is_tail_short = multiple_of_median <= 3 and ours.share_answered() == 1
    extra_requests = ours.first_host.request_count / len(ours.latencies) - 1
    rows = [
        ["99th percentile of latency, official SDK", f"{official.percentile_ms(99):,.0f} ms", ""],
        [
            "99th percentile of latency, this SDK",
            f"{ours.percentile_ms(99):,.0f} ms ({multiple_of_median:.1f}x its median)",
            goal("At most 3x, with every call answered", is_tail_short),
        ],
        ["Extra requests, this SDK", f"{extra_requests:.1%}", goal("At most 10%", extra_requests <= 0.1)],
    ]
    print_table(["Measurement", "Result", "Goal"], rows)


def steady_traffic_to_a_hanging_host() -> None:
    ours, official = side_by_side(Day(HANGS, fallback=True, hedge=True))
    half = DAY_SECONDS / 2
    early = ours.share_answered(until=half)
    late = ours.share_answered(since=half)
    rows = [
        ["Official SDK", f"{official.share_answered():.1%}", ""],
        [f"This SDK, in the first {half:g} s", f"{early:.1%}", goal("At least 85%", early >= 0.85)],
        [f"This SDK, in the last {half:g} s", f"{late:.1%}", goal("At least 99%", late >= 0.99)],
    ]
    print_table(["Client", "Answered", "Goal"], rows)


async def _hanging_host_row(*, warm: bool, at_once: bool, hedge: bool) -> list[str]:
    """Make calls just after the first host has begun to hang. A warm client has used that host before."""
    day = Day(HANGS, fault_begins=math.inf)
    latencies: list[float] = []

    async def call(client: typesafe_jev.AsyncJevClient, number: int) -> None:
        start = time.monotonic()
        with suppress(typesafe_jev.JevError):
            await client.ask(f"Ticket {number}", QUESTIONS)
            latencies.append(time.monotonic() - start)

    async with (
        serving(day) as (first_host, healthy_host),
        typesafe_jev.AsyncJevClient(
            api_key="benchmark",
            base_url=first_host.url,
            fallback=[typesafe_jev.Host(base_url=healthy_host.url)],
            hedge=hedge,
            timeout=day.deadline,
        ) as client,
    ):
        if warm:
            await client.ask_many([f"Earlier {number}" for number in range(WARM_UP_CALLS)], QUESTIONS)
        day.fault_begins = 0  # The host hangs from here on.
        if at_once:
            await asyncio.gather(*(call(client, number) for number in range(CALLS_TO_A_HANGING_HOST)))
        else:
            for number in range(CALLS_TO_A_HANGING_HOST):
                await call(client, number)
    return [
        "Warm" if warm else "New",
        "All at once" if at_once else "One at a time",
        "On" if hedge else "Off",
        f"{len(latencies)} of {CALLS_TO_A_HANGING_HOST}",
        f"{statistics.median(latencies or [0]) * 1000:,.0f} ms",
        f"{max(latencies, default=0) * 1000:,.0f} ms",
        outcome(len(latencies) == CALLS_TO_A_HANGING_HOST),
    ]


def first_calls_to_a_hanging_host() -> None:
    """The official SDK is left out. It has no fallback, so it would answer none of these calls."""
    rows = (
        asyncio.run(_hanging_host_row(warm=warm, at_once=at_once, hedge=hedge))
        for warm, at_once, hedge in product((False, True), repeat=3)
    )
    print_table(["Client", "Calls", "`hedge`", "Answered", "Median latency", "Longest latency", "Goal"], rows)


def main() -> None:
    # Both SDKs import more code during their first call, which would make calls miss a short deadline.
    side_by_side(Day(fault=200, length=1))
    occasional_refusals()
    outages()
    occasional_hangs()
    steady_traffic_to_a_hanging_host()
    first_calls_to_a_hanging_host()


if __name__ == "__main__":
    if sys.argv[1:] == ["hangs"]:
        first_calls_to_a_hanging_host()
    else:
        main()
