"""Steady traffic on a bad day, beside the official SDK.

The two clients run at the same time, each against its own copy of the host. Calls arrive on a timetable,
whatever happens to earlier ones. A refusal depends on the call and the attempt, so both meet the same ones.
"""

import asyncio
import json
import random
import re
import socket
import statistics
import sys
import time
from collections import Counter
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass, field
from itertools import product
from typing import Any

import typesafe_sdk

import typesafe_jev

from .tools import table, verdict

RATE, LATENCY = 40, 0.1
STALL, REFUSES_CONNECTIONS = -1, -2
CALLS_TO_A_HANG = 40
QUESTIONS: Any = {"q": {"type": "noul", "instructions": "Is it urgent?"}}
ANSWER = {
    "model": "jev-1.14.0",
    "answers": {"q": {"type": "noul", "noul": 0.9}},
    "usage": {"input_tokens": 300, "output_tokens": 20},
}


@dataclass
class Day:
    """The first host gives `fault`, a status or one of the two above, to this share of attempts."""

    fault: int
    share: float = 1.0
    deadline: float = 2.0
    seconds: float = 30.0
    """How long the calls keep coming."""
    begins: float = 0.0
    ends: float = float("inf")
    retry_after: int | None = None
    fallback: bool = False
    hedge: bool = False


class Server:
    def __init__(self, day: Day) -> None:
        self.day, self.began = day, time.monotonic()
        self.requests: list[float] = []
        self.answers: list[float] = []
        self._attempts: Counter[str] = Counter()
        self._socket = socket.socket()
        self._socket.bind(("127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{self._socket.getsockname()[1]}"

    def now(self) -> float:
        return time.monotonic() - self.began

    async def serve(self) -> None:
        with self._socket:
            if self.day.fault == REFUSES_CONNECTIONS:
                await asyncio.sleep(self.day.ends)
            server = await asyncio.start_server(self._converse, sock=self._socket, backlog=1024)
            await server.serve_forever()

    async def _converse(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(asyncio.IncompleteReadError, ConnectionError, asyncio.CancelledError):
            while True:
                head = await reader.readuntil(b"\r\n\r\n")
                length = re.findall(rb"(?i)content-length: *(\d+)", head)[0]
                status = self._status(json.loads(await reader.readexactly(int(length)))["state"])
                if status == STALL:
                    await reader.read()
                    break
                if status == 200:
                    await asyncio.sleep(LATENCY)
                    self.answers.append(self.now())
                writer.write(self._reply(status))
        writer.close()

    def _status(self, call: str) -> int:
        self.requests.append(self.now())
        self._attempts[call] += 1
        is_struck = random.Random(f"{call} {self._attempts[call]}").random() < self.day.share
        is_over = self.now() >= self.day.ends or self.day.fault == REFUSES_CONNECTIONS
        has_begun = self.now() >= self.day.begins
        return self.day.fault if is_struck and has_begun and not is_over else 200

    def _reply(self, status: int) -> bytes:
        body = json.dumps(ANSWER if status == 200 else {"detail": "Not now."}).encode()
        lines = [f"HTTP/1.1 {status} X", "content-type: application/json", f"content-length: {len(body)}"]
        lines.append("x-typesafe-request-id: req_0")
        if status != 200 and self.day.retry_after:
            lines.append(f"retry-after: {self.day.retry_after}")
        return "\r\n".join([*lines, "", ""]).encode() + body


@dataclass
class Outcome:
    host: Server
    seconds: list[float | None] = field(default_factory=list)
    """For each call in order, how long its answer took, or None if it got none."""
    attempts: list[float] = field(default_factory=list)
    """When we sent to the first host, which cannot count the connections that it refuses."""

    def answered(self, since: float = 0, until: float = 1e6) -> float:
        calls = self.seconds[int(since * RATE) : int(until * RATE)]
        return sum(seconds is not None for seconds in calls) / len(calls)

    def percentile(self, percent: int) -> float:
        answered = [seconds for seconds in self.seconds if seconds is not None]
        return statistics.quantiles(answered, n=100)[percent - 1] * 1000


async def traffic(day: Day, ask: Callable[[str], Awaitable[object]]) -> list[float | None]:
    async def call(number: int) -> float | None:
        start = time.monotonic()
        with suppress(TimeoutError, typesafe_jev.JevError, typesafe_sdk.TypeSafeError):
            async with asyncio.timeout(day.deadline):
                await ask(f"Ticket {number}")
            return time.monotonic() - start
        return None

    calls, start = [], time.monotonic()
    for number in range(int(day.seconds * RATE)):
        await asyncio.sleep(start + number / RATE - time.monotonic())
        calls.append(asyncio.create_task(call(number)))
    return await asyncio.gather(*calls)


async def live_through(day: Day, *, ours: bool) -> Outcome:
    first, second = Server(day), Server(Day(200))
    outcome = Outcome(first)

    def note(event: typesafe_jev.Event) -> None:
        if event.kind == "attempt" and event.host == first.url.removeprefix("http://"):
            outcome.attempts.append(first.now())

    async with AsyncExitStack() as stack:
        for server in first, second:
            stack.callback(asyncio.create_task(server.serve()).cancel)
        client: Any
        if ours:
            client = typesafe_jev.AsyncJevClient(
                api_key="benchmark",
                base_url=first.url,
                fallback=[typesafe_jev.Host(base_url=second.url)] if day.fallback else [],
                hedge=day.hedge,
                timeout=day.deadline,
                on_event=note,
            )
        else:
            client = typesafe_sdk.AsyncTypeSafeClient(api_key="benchmark", base_url=first.url)
        await stack.enter_async_context(client)
        ask = client.ask if ours else client.system_one
        outcome.seconds = await traffic(day, lambda state: ask(state, QUESTIONS))
    return outcome


def side_by_side(day: Day) -> tuple[Outcome, Outcome]:
    """Ours and the official SDK's."""

    async def run() -> tuple[Outcome, Outcome]:
        return await asyncio.gather(live_through(day, ours=True), live_through(day, ours=False))

    return asyncio.run(run())


def stray_refusals() -> list[list[str]]:
    days = [Day(529, 0.02, deadline=0.3), Day(529, 0.02, deadline=10), Day(429, 0.02, deadline=1)]
    rows = []
    for day in days:
        ours, official = side_by_side(day)
        met = ours.answered() >= official.answered() and ours.percentile(50) <= 1.2 * official.percentile(50)
        cells = [f"{one.answered():.1%}, median {one.percentile(50):.0f} ms" for one in (official, ours)]
        target = f"No fewer, and a median within 1.2x: {verdict(met)}"
        rows.append([f"2% get {day.fault}; deadline {day.deadline:g} s", *cells, target])
    return rows


def outage(name: str, fault: int, retry_after: int | None = None) -> list[str]:
    day = Day(fault, seconds=40, ends=20, retry_after=retry_after, fallback=True)
    ours, official = side_by_side(day)
    share = sum(at < day.ends for at in ours.attempts) / (day.ends * RATE)
    back_after = min(ours.host.answers, default=float("inf")) - day.ends
    met = ours.answered() >= 0.99 and share < 0.1 and back_after < 30
    return [
        f"The first host {name} for 20 s of 40; a fallback",
        f"{official.answered():.1%}",
        f"{ours.answered():.1%}; {share:.1%} sent to it; used again after {back_after:.0f} s",
        f"99%; under 10%; within 30 s: {verdict(met)}",
    ]


def stalls() -> list[list[str]]:
    ours, official = side_by_side(Day(STALL, fallback=True, hedge=True))
    our_tail, official_tail = side_by_side(Day(STALL, 0.02, deadline=15, hedge=True))
    early, late = ours.answered(until=15), ours.answered(since=15)
    extra = len(our_tail.host.requests) / len(our_tail.seconds) - 1
    ratio = our_tail.percentile(99) / our_tail.percentile(50)
    return [
        [
            "The first host always stalls; `hedge` and a fallback",
            f"{official.answered():.1%}",
            f"{early:.1%} in the first 15 s, then {late:.1%}",
            f"85%, then 99%: {verdict(early >= 0.85 and late >= 0.99)}",
        ],
        [
            "2% of attempts stall; `hedge`; deadline 15 s",
            f"99th percentile {official_tail.percentile(99):,.0f} ms",
            f"{our_tail.percentile(99):,.0f} ms, {ratio:.1f}x the median; {extra:.1%} more requests",
            f"3x; 10%: {verdict(ratio <= 3 and extra <= 0.1 and our_tail.answered() == 1)}",
        ],
    ]


async def calls_to_a_host_that_hangs(*, warm: bool, at_once: bool, hedge: bool) -> list[str]:
    first = Server(Day(STALL, begins=float("inf")))
    second = Server(Day(200))
    seconds: list[float] = []

    async def call(client: typesafe_jev.AsyncJevClient, number: int) -> None:
        start = time.monotonic()
        with suppress(typesafe_jev.JevError):
            await client.ask(f"Ticket {number}", QUESTIONS)
            seconds.append(time.monotonic() - start)

    async with AsyncExitStack() as stack:
        for server in first, second:
            stack.callback(asyncio.create_task(server.serve()).cancel)
        fallback = typesafe_jev.Host(base_url=second.url)
        client = typesafe_jev.AsyncJevClient(
            api_key="benchmark", base_url=first.url, fallback=[fallback], hedge=hedge, timeout=2
        )
        await stack.enter_async_context(client)
        if warm:
            await client.ask_many([f"Earlier {number}" for number in range(120)], QUESTIONS)
        first.day.begins = 0
        if at_once:
            await asyncio.gather(*(call(client, number) for number in range(CALLS_TO_A_HANG)))
        else:
            for number in range(CALLS_TO_A_HANG):
                await call(client, number)
    return [
        "warm" if warm else "new",
        "all at once" if at_once else "one at a time",
        "yes" if hedge else "no",
        f"{len(seconds)} of {CALLS_TO_A_HANG}",
        f"{statistics.median(seconds or [0]) * 1000:,.0f}",
        f"{max(seconds, default=0) * 1000:,.0f}",
        f"No call lost: {verdict(len(seconds) == CALLS_TO_A_HANG)}",
    ]


def hanging_host() -> None:
    """The official SDK has no fallback, so it would answer none of these calls."""
    rows = (
        asyncio.run(calls_to_a_host_that_hangs(warm=warm, at_once=at_once, hedge=hedge))
        for warm, at_once, hedge in product((False, True), repeat=3)
    )
    client = "The first host hangs; a fallback; deadline 2 s. Client"
    table([client, "Calls", "`hedge`", "Answered", "Median ms", "Slowest ms", "Target"], rows)


def main() -> None:
    outages = [
        outage("refuses connections", REFUSES_CONNECTIONS),
        *(outage(f"gives {status}", status) for status in (503, 529, 402)),
        outage("gives an hour's 429", 429, retry_after=3600),
    ]
    table(["Day", "official", "ours", "Target for ours"], [*stray_refusals(), *outages, *stalls()])
    hanging_host()


if __name__ == "__main__":
    if sys.argv[1:] == ["hangs"]:
        hanging_host()
    else:
        main()
