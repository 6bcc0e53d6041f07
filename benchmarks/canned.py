"""A server that sends ready-made replies, so that a benchmark measures only the client.

It prints its port when it starts. The first segment of a request's path chooses the reply:

    /3       three answers: a Noul, a Choice and a Score
    /500     500 answers, in which those three types take turns
    /nouls   500 answers to Nouls
    /slow    the same as /3, after 100 ms
"""

import asyncio
import json
import re
from contextlib import suppress
from typing import Any

OPTIONS = ["billing", "platform", "sales"]
LEVELS = ["cosmetic", "degraded", "down"]
_ANSWERS: list[dict[str, Any]] = [
    {"type": "noul", "noul": 0.93},
    {
        "type": "choice",
        "choice": "billing",
        "confidence": 0.7,
        "probabilities": dict(zip(OPTIONS, (0.8, 0.15, 0.05), strict=True)),
    },
    {
        "type": "score",
        "score": 1.1,
        "confidence": 0.55,
        "legend": dict(enumerate(LEVELS)),
        "probabilities": {"0": 0.1, "1": 0.7, "2": 0.2},
    },
]


def _reply(questions: int, question_types: int = 3) -> bytes:
    answers = {f"q{number}": _ANSWERS[number % question_types] for number in range(questions)}
    document = {
        "model": "jev-1.14.0",
        "answers": answers,
        "usage": {"input_tokens": 400, "output_tokens": 70},
    }
    body = json.dumps(document, separators=(",", ":")).encode()
    head = b"HTTP/1.1 200 OK\r\ncontent-type: application/json\r\nx-typesafe-request-id: req_0\r\n"
    return b"%bcontent-length: %d\r\n\r\n%b" % (head, len(body), body)


_REPLIES = {
    b"3": _reply(3),
    b"500": _reply(500),
    b"nouls": _reply(500, question_types=1),
    b"slow": _reply(3),
}


async def read_message(reader: asyncio.StreamReader) -> tuple[bytes, bytes]:
    """Read one HTTP request or reply, and return its head and its body."""
    head = await reader.readuntil(b"\r\n\r\n")
    length = re.search(rb"(?i)content-length: *(\d+)", head)
    body = await reader.readexactly(int(length[1]) if length else 0)
    return head, body


async def _answer(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with suppress(asyncio.IncompleteReadError, ConnectionError):
        while True:
            head, _ = await read_message(reader)
            route = head.split(b"/")[1]
            if route == b"slow":
                await asyncio.sleep(0.1)
            writer.write(_REPLIES[route])
    writer.close()


async def _serve() -> None:
    server = await asyncio.start_server(_answer, "127.0.0.1", 0, backlog=2048)
    print(server.sockets[0].getsockname()[1], flush=True)
    await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(_serve())
