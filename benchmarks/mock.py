"""The served mock beside `jevcompat mock`, and the in-process mock."""

import asyncio
import json
import socket
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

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


if __name__ == "__main__":
    main()
