"""The served mock beside `jevcompat mock`, the in-process mock, and the control API."""

import asyncio
import json
import socket
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import httpx

from mockserver import MockJev

from .canned import read_message
from .clients import FEW, PEERS, SMALL_STATE
from .tools import compile_sources, interleaved, paired, running, table, verdict

SERVERS = {"ours": ("jev-mock", "serve"), "jevcompat": ("jevcompat", "mock")}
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


async def _send(port: int, count: int) -> None:
    """A bare client, so that the server is the bottleneck. It keeps its connection if the server does."""
    while count:
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        kept = True
        while count and kept:
            writer.write(_REQUEST)
            head = await read_message(reader)
            assert head.split()[1] == b"200", head
            count, kept = count - 1, head.startswith(b"HTTP/1.1") and b"connection: close" not in head.lower()
        writer.close()


@contextmanager
def _serving(program: str, action: str) -> Iterator[int]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with running(str(Path(sys.executable).with_name(program)), action, "--port", str(port)) as process:
        while process.poll() is None:
            try:
                asyncio.run(_send(port, 1))
                break
            except ConnectionError:
                time.sleep(0.01)
        yield port


def start_time(command: tuple[str, str]) -> float:
    start = time.perf_counter()
    with _serving(*command):
        return time.perf_counter() - start


def rate(command: tuple[str, str]) -> float:
    async def load(port: int) -> float:
        start = time.perf_counter()
        await asyncio.gather(*(_send(port, 750) for _ in range(4)))
        return 3000 / (time.perf_counter() - start)

    with _serving(*command) as port:
        return asyncio.run(load(port))


def in_process() -> float:
    with MockJev().client() as client:
        call = PEERS["ours"].call(client, FEW)
        start = time.perf_counter()
        for _ in range(1000):
            call()
        return time.perf_counter() - start


def _servers_cpu(work: Callable[[], object]) -> float:
    """The seconds of CPU that the mock's thread uses while `work`, its client, runs on this one."""
    before = time.process_time() - time.thread_time()
    work()
    return time.process_time() - time.thread_time() - before


def _rules(count: int) -> list[dict[str, object]]:
    return [{"question": f"question {number}", "answer": 0.5} for number in range(count)]


def instance_cost(scenario_rules: int) -> float:
    """The server's milliseconds of CPU to make an instance, add three rules and delete it."""
    mock = MockJev()
    for number in range(scenario_rules):
        mock.when(text=f"wording {number}").answer(0.5)
    tests = 300

    def run_tests() -> None:
        for _ in range(tests):
            url = client.post("/_mock/instances").json()["url"]
            client.post(f"{url}/_mock/rules", json=_rules(3)).raise_for_status()
            client.delete(url).raise_for_status()

    with mock.serve() as server_url, httpx.Client(base_url=server_url, trust_env=False) as client:
        for _ in range(1000):
            client.post("/_mock/instances").raise_for_status()
        return _servers_cpu(run_tests) / tests * 1000


def adding_rules(count: int) -> float:
    """Seconds of the server's CPU to add so many rules in one request."""
    with MockJev().serve() as url, httpx.Client(base_url=url, trust_env=False, timeout=60) as client:
        return _servers_cpu(lambda: client.post("/_mock/rules", json=_rules(count)).raise_for_status())


def control_api() -> None:
    rows = []
    for scenario_rules in (0, 100):
        cost = interleaved({"ours": partial(instance_cost, scenario_rules)}, rounds=3)["ours"]
        name = f"Make, script and delete an instance; 1,000 open, {scenario_rules} rules in the scenario (ms)"
        rows.append([name, f"{cost:.2f}", f"< 5: {verdict(cost < 5)}"])
    seconds = interleaved(
        {"few": partial(adding_rules, 1000), "many": partial(adding_rules, 10_000)}, rounds=5
    )
    growth = seconds["many"] / seconds["few"]
    rows.append(["Add 1,000 rules (s)", f"{seconds['few']:.3f}", ""])
    rows.append(
        ["Add 10,000 rules (s)", f"{seconds['many']:.3f}", f"≤ 20x the above: {verdict(growth <= 20)}"]
    )
    table(["Control API", "The server's CPU", "Target"], rows)


def main() -> None:
    compile_sources()
    rates = paired(
        {name: partial(rate, command) for name, command in SERVERS.items()}, "jevcompat", rounds=11
    )
    starts = interleaved({name: partial(start_time, command) for name, command in SERVERS.items()}, rounds=5)
    call, ratio = interleaved({"ours": in_process}, rounds=5)["ours"], rates["ours"][1]
    table(
        ["Mock", "ours", "jevcompat", "Target for ours"],
        [
            [
                "Requests/s, 4 connections",
                f"{rates['ours'][0]:,.0f} ({ratio:.1f}x)",
                f"{rates['jevcompat'][0]:,.0f}",
                f"≥ 3x: {verdict(ratio >= 3)}",
            ],
            [
                "Start to first answer (s)",
                f"{starts['ours']:.2f}",
                f"{starts['jevcompat']:.2f}",
                f"≤ 1: {verdict(starts['ours'] <= 1)}",
            ],
            ["In-process call, client included (ms)", f"{call:.2f}", "", f"< 1: {verdict(call < 1)}"],
        ],
    )
    control_api()


if __name__ == "__main__":
    main()
