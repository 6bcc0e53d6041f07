"""The speed of the mock: as a server beside `jevcompat mock`, in process, and through its control API.

When the mock is served, about half of a request's CPU time goes to uvicorn and the socket.
"""

import asyncio
import json
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import httpx

from mockserver import MockJev

from .canned import read_message
from .clients import FEW, OURS, SDKS, SMALL_STATE
from .tools import (
    compile_sources,
    free_port,
    goal,
    median_of,
    medians,
    medians_and_ratios,
    print_table,
    running,
)

THROUGHPUT_ROUNDS = 11
OTHER_ROUNDS = 5
CONNECTIONS = 4
REQUESTS_PER_CONNECTION = 750
OPEN_INSTANCES = 1000
TIMED_INSTANCES = 300

_COMMANDS = {"ours": ("jev-mock", "serve"), "jevcompat": ("jevcompat", "mock")}
_QUESTIONS = {
    "urgent": {"type": "noul", "instructions": "Does this need a reply today?"},
    "team": {
        "type": "choice",
        "instructions": "Which team owns it?",
        "criteria": {"billing": None, "sales": None},
    },
    "severity": {
        "type": "score",
        "instructions": "How bad is it?",
        "criteria": ["cosmetic", "degraded", "down"],
    },
}
_BODY = json.dumps({"model": "jev-latest", "state": SMALL_STATE, "questions": _QUESTIONS}).encode()
_REQUEST = (
    b"POST /v1/systemone HTTP/1.1\r\nhost: 127.0.0.1\r\nauthorization: Bearer benchmark\r\n"
    b"content-type: application/json\r\ncontent-length: %d\r\n\r\n%b" % (len(_BODY), _BODY)
)


async def _send_requests(port: int, count: int) -> None:
    """Send requests over a bare socket, so that the server is slower than its client.

    The connection is reused for as long as the server keeps it open.
    """
    while count:
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        is_open = True
        while count and is_open:
            writer.write(_REQUEST)
            head, _ = await read_message(reader)
            assert head.split()[1] == b"200", head
            count -= 1
            is_open = head.startswith(b"HTTP/1.1") and b"connection: close" not in head.lower()
        writer.close()


@contextmanager
def _serving(program: str, subcommand: str) -> Iterator[int]:
    """Start a mock server, and give its port once it has answered a request."""
    port = free_port()
    executable = Path(sys.executable).with_name(program)
    with running(str(executable), subcommand, "--port", str(port)) as process:
        while process.poll() is None:
            try:
                asyncio.run(_send_requests(port, 1))
                break
            except ConnectionError:
                time.sleep(0.01)
        yield port


def seconds_to_start(command: tuple[str, str]) -> float:
    start = time.perf_counter()
    with _serving(*command):
        return time.perf_counter() - start


def requests_per_second(command: tuple[str, str]) -> float:
    async def measure(port: int) -> float:
        start = time.perf_counter()
        await asyncio.gather(*(_send_requests(port, REQUESTS_PER_CONNECTION) for _ in range(CONNECTIONS)))
        return CONNECTIONS * REQUESTS_PER_CONNECTION / (time.perf_counter() - start)

    with _serving(*command) as port:
        return asyncio.run(measure(port))


def in_process_call_milliseconds() -> float:
    calls = 1000
    with MockJev().client() as client:
        call = SDKS[OURS].prepare_call(client, FEW)
        start = time.perf_counter()
        for _ in range(calls):
            call()
        return (time.perf_counter() - start) / calls * 1000


def _serving_rows() -> Iterator[list[str]]:
    contenders = {name: partial(requests_per_second, command) for name, command in _COMMANDS.items()}
    rates = medians_and_ratios(contenders, "jevcompat", THROUGHPUT_ROUNDS)
    our_rate = rates["ours"]
    yield [
        f"Requests a second, over {CONNECTIONS} connections",
        f"{our_rate.median:,.0f} ({our_rate.ratio:.1f}x)",
        f"{rates['jevcompat'].median:,.0f}",
        goal("At least 3x", our_rate.ratio >= 3),
    ]

    contenders = {name: partial(seconds_to_start, command) for name, command in _COMMANDS.items()}
    seconds = medians(contenders, OTHER_ROUNDS)
    yield [
        "Time to start the server and get a first answer",
        f"{seconds['ours']:.2f} s",
        f"{seconds['jevcompat']:.2f} s",
        goal("At most 1 s", seconds["ours"] <= 1),
    ]

    milliseconds = median_of(in_process_call_milliseconds, OTHER_ROUNDS)
    yield [
        "Time for a whole call to a mock in the same process",
        f"{milliseconds:.2f} ms",
        "",
        goal("Under 1 ms", milliseconds < 1),
    ]


def _server_cpu_seconds(run_client: Callable[[], object]) -> float:
    """Return the CPU time that the mock's threads use, while `run_client` runs on this thread."""
    before = time.process_time() - time.thread_time()
    run_client()
    after = time.process_time() - time.thread_time()
    return after - before


def _rules(count: int) -> list[dict[str, object]]:
    return [{"question": f"question {number}", "answer": 0.5} for number in range(count)]


def instance_milliseconds(scenario_rules: int) -> float:
    """Return the server's CPU time to make an instance, add three rules to it and delete it."""
    mock = MockJev()
    for number in range(scenario_rules):
        mock.when(text=f"wording {number}").answer(0.5)

    def use_instances(client: httpx.Client) -> None:
        for _ in range(TIMED_INSTANCES):
            instance_url = client.post("/_mock/instances").json()["url"]
            client.post(f"{instance_url}/_mock/rules", json=_rules(3)).raise_for_status()
            client.delete(instance_url).raise_for_status()

    with mock.serve() as url, httpx.Client(base_url=url, trust_env=False) as client:
        for _ in range(OPEN_INSTANCES):
            client.post("/_mock/instances").raise_for_status()
        return _server_cpu_seconds(partial(use_instances, client)) / TIMED_INSTANCES * 1000


def seconds_to_add_rules(count: int) -> float:
    """Return the server's CPU time to add this many rules in one request."""
    with MockJev().serve() as url, httpx.Client(base_url=url, trust_env=False, timeout=60) as client:
        return _server_cpu_seconds(lambda: client.post("/_mock/rules", json=_rules(count)).raise_for_status())


def _control_api_rows() -> Iterator[list[str]]:
    for title, scenario_rules in [
        ("Make an instance, add three rules, and delete it", 0),
        ("The same, on a server that already has 100 rules", 100),
    ]:
        milliseconds = median_of(partial(instance_milliseconds, scenario_rules), rounds=3)
        yield [title, f"{milliseconds:.1f} ms", goal("Under 5 ms", milliseconds < 5)]

    sizes = {"few": partial(seconds_to_add_rules, 1000), "many": partial(seconds_to_add_rules, 10_000)}
    seconds = medians(sizes, OTHER_ROUNDS)
    yield [
        "Add 10,000 rules in one request",
        f"{seconds['many']:.2f} s",
        goal("At most 20x the time for 1,000 rules", seconds["many"] <= 20 * seconds["few"]),
    ]


def main() -> None:
    compile_sources()
    print_table(["Measurement", "This mock", "`jevcompat mock`", "Goal for this mock"], _serving_rows())
    print_table(["Work", "The server's CPU time", "Goal"], _control_api_rows())


if __name__ == "__main__":
    main()
