"""Runs the client's real flows against made-up hosts on a fake clock, so that a minute takes a moment.

Calls arrive on a timetable, whatever happens to earlier ones. A host is a function of the time and of which
attempt at which call this is, so the client and plain retries meet the very same day.
"""

import heapq
import itertools
import json
import math
import random
from collections import Counter
from contextlib import contextmanager
from dataclasses import dataclass, field
from unittest.mock import patch

from tests.support import ONE, YES
from typesafe_jev import Host, JevError, Response
from typesafe_jev.client import clock
from typesafe_jev.client.admission.retry import jitter_source
from typesafe_jev.client.flows import calls
from typesafe_jev.client.flows.batches import Batch
from typesafe_jev.client.flows.feeders import TaskFeeder
from typesafe_jev.client.flows.items import Items
from typesafe_jev.client.flows.state import Call, ClientState, Queues
from typesafe_jev.client.flows.steps import END, ExchangeFailed, Group, Pull, Send, Start, Wait, Work
from typesafe_jev.client.settings import Settings
from typesafe_jev.wire.failures import Reply

ANSWER = json.dumps({"model": "jev-1.14.0", "answers": {"q": YES}, "usage": {"input_tokens": 300}}).encode()
STALL, REFUSED = "stall", "refused"
ROUND_TRIP = 0.01


def chance(*key):
    return random.Random(repr(key)).random()


# A host gives None for an answer, or else Slow, STALL, REFUSED, a status, or a status with its Retry-After.


@dataclass(frozen=True)
class Slow:
    """An answer that takes this long."""

    seconds: float


def slow(seconds):
    return lambda now, call, attempt: Slow(seconds)


def calm(now, call, attempt):
    return None


def strays(share, refusal, seed=0):
    return lambda now, call, attempt: refusal if chance(seed, call, attempt) < share else None


def runs(share, refusal, seconds, seed=0):
    return lambda now, call, attempt: refusal if chance(seed, int(now / seconds)) < share else None


def outage(begins, ends, refusal):
    return lambda now, call, attempt: refusal if begins <= now < ends else None


def bucket(rate, *, hints=True):
    """A second's worth of requests, refilled evenly."""
    level, filled_at = rate, 0.0

    def host(now, call, attempt):
        nonlocal level, filled_at
        level, filled_at = min(rate, level + (now - filled_at) * rate), now
        if level < 1:
            return (429, (1 - level) / rate) if hints else 429
        level -= 1
        return None

    return host


def window(rate, *, slides, hints=True):
    """So many requests in the last second, or in each second of the clock."""
    accepted = []

    def host(now, call, attempt):
        start = now - 1 if slides else math.floor(now) - 1e-9
        accepted[:] = [at for at in accepted if at > start]
        if len(accepted) >= rate:
            return (429, 1) if hints else 429
        accepted.append(now)
        return None

    return host


def steady(seconds, rate=40):
    return [n / rate for n in range(int(seconds * rate))]


def uneven(seconds, rate=40, seed=0):
    source = random.Random(seed)
    return sorted(source.uniform(0, seconds) for _ in range(int(seconds * rate)))


def latency(call, attempt):
    return 0.09 + 0.02 * chance("latency", call, attempt)


@dataclass
class Day:
    arrivals: list
    results: dict = field(default_factory=dict)
    seconds: dict = field(default_factory=dict)
    requests: list = field(default_factory=list)
    """Each is the time, and the host's position."""
    usage: object = None

    def answered(self, since=0, until=math.inf):
        return sum(
            isinstance(result, Response) and since <= self.arrivals[call] < until
            for call, result in self.results.items()
        )

    def sent_to(self, position, since=0, until=math.inf):
        return sum(host == position and since <= at < until for at, host in self.requests)

    def percentile(self, share):
        ordered = sorted(self.seconds.values())
        return ordered[int(len(ordered) * share)]


class Signal:
    is_set, wake = False, None

    def set(self):
        self.is_set = True
        if self.wake:
            self.wake()


class Loop:
    """A third driver, beside the threads' and the tasks'."""

    def __init__(self, hosts, day):
        self.now, self.hosts, self.day = 0.0, hosts, day
        self._timers, self._order, self._attempts = [], itertools.count(), Counter()

    def after(self, seconds, action):
        if seconds < math.inf:
            heapq.heappush(self._timers, (self.now + max(seconds, 1e-9), next(self._order), action))

    def run(self):
        while self._timers:
            self.now, _, action = heapq.heappop(self._timers)
            action()

    def ask_host(self, position, call):
        self._attempts[call] += 1
        self.day.requests.append((self.now, position))
        attempt = self._attempts[call]
        verdict = self.hosts[position](self.now, call, attempt)
        if isinstance(verdict, Slow):
            return verdict.seconds, None
        seconds = {None: latency(call, attempt), STALL: math.inf}.get(verdict, ROUND_TRIP)
        return seconds, verdict

    def start(self, flow, report, group=None):
        """Each step's timer names the turn that it belongs to, so that only the first wakes the flow."""
        turn = 0

        def resume(at_turn, value=None):
            nonlocal turn
            if at_turn != turn or flow.gi_frame is None:
                return
            turn += 1
            try:
                step = flow.throw(value) if isinstance(value, Exception) else flow.send(value)
            except StopIteration as done:
                report(done.value)
            except JevError as error:
                report(error)
            else:
                self._perform(step, lambda value=None, at=turn: resume(at, value), group)

        self.after(0, lambda: resume(0))

    def _perform(self, step, resume, group):
        match step:
            case Wait(seconds, signal):
                self.after(0 if signal.is_set else seconds, resume)
                signal.wake = lambda: self.after(0, resume)
            case Work(function):
                self.after(0, lambda: resume(function()))
            case Pull(items):
                self.after(0, lambda: resume(next(items, END)))
            case Start(flow, report):
                group.append(flow)
                self.start(flow, report, group)
                self.after(0, resume)
            case Group(flow):
                started = []

                def end(result):
                    for inner in started:
                        inner.close()
                    resume(result)

                self.start(flow, end, started)
            case Send():
                seconds, verdict = self.ask_host(step.host.position, int(json.loads(step.body)["state"]))
                outcome = _outcome(STALL if seconds > step.seconds else verdict)
                self.after(min(seconds, step.seconds), lambda: resume(outcome))


def _outcome(verdict):
    if verdict in (STALL, REFUSED):
        flags = {"timed_out": verdict == STALL, "unsent": verdict == REFUSED}
        return ExchangeFailed(OSError(verdict), at_proxy=False, untrusted=False, **flags)
    if verdict is None:
        return Reply(200, {}, ANSWER)
    status, wait = verdict if isinstance(verdict, tuple) else (verdict, None)
    return Reply(status, {} if wait is None else {"retry-after": str(wait)}, b"{}")


@contextmanager
def _day(arrivals, hosts, seed):
    loop = Loop(hosts, Day(arrivals))
    with (
        patch.object(clock, "now", lambda: loop.now),
        patch.object(jitter_source, "random", random.Random(seed).random),
    ):
        yield loop
        loop.run()
    assert len(loop.day.results) == len(arrivals)


def _new_client(hosts, options):
    fallback = [Host(base_url=f"http://127.0.0.1:{port}") for port in range(2, len(hosts) + 1)]
    settings = Settings({"base_url": "http://127.0.0.1:1", "api_key": "", "fallback": fallback, **options})
    return ClientState(settings), Queues(settings, Signal)


def with_the_client(arrivals, *hosts, seed=0, **options):
    client, queues = _new_client(hosts, options)
    with _day(arrivals, hosts, seed) as loop:

        def ask(call):
            def report(result):
                loop.day.results[call], loop.day.seconds[call] = result, loop.now - arrivals[call]

            loop.start(calls.single(Call(client, queues, "ask"), str(call), ONE), report)

        for call, at in enumerate(arrivals):
            loop.after(at, lambda call=call: ask(call))
    loop.day.usage = client.ledger.usage
    return loop.day


def with_a_batch(items, *hosts, clients=1, **options):
    """Each client runs `ask_many` with `return_errors`, as if in a process of its own. Each has a result."""
    with _day([0] * clients, hosts, seed=0) as loop:

        def run(number):
            client, queues = _new_client(hosts, options)
            states = [str(number * items + item) for item in range(items)]
            batch = Batch(Call(client, queues, "ask_many"), Items(states, ONE), True, feeder=TaskFeeder)
            started = []

            def report(result):
                loop.day.results[number] = result
                loop.day.seconds[number] = loop.now
                loop.day.usage = client.ledger.usage
                for flow in started:
                    flow.close()

            loop.start(batch.all(), report, started)

        for number in range(clients):
            run(number)
    return loop.day


def with_plain_retries(arrivals, host, *, timeout, retries=4, seed=0):
    """The oracle: each call follows the default policy by itself, and knows nothing of the others."""
    answer = Response(answers={}, usage=None, model="")
    with _day(arrivals, [host], seed) as loop:

        def attempt(call, used=0):
            left = arrivals[call] + timeout - loop.now
            seconds, verdict = loop.ask_host(0, call)
            in_time = seconds <= min(left, 30)
            seconds = min(seconds, left, 30)
            hint = verdict[1] if isinstance(verdict, tuple) else None
            wait = min(0.5 * 2**used, 8) * (1 - jitter_source.random() / 4) if hint is None else hint
            if (verdict is None and in_time) or verdict == 402 or used == retries or seconds + wait >= left:
                loop.day.results[call] = answer if verdict is None and in_time else None
                loop.day.seconds[call] = loop.now + seconds - arrivals[call]
            else:
                loop.after(seconds + wait, lambda: attempt(call, used + 1))

        for call, at in enumerate(arrivals):
            loop.after(at, lambda call=call: attempt(call))
    return loop.day
