"""Stand-ins that the tests share."""

import json
import struct
import threading
import time
import zlib
from contextlib import contextmanager, suppress
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import httpx

from typesafe_jev import Noul

ROOT = Path(__file__).parent.parent
DATA = ROOT / "tests" / "data"
KEY = "sk-test-0123456789abcdef"
ONE = {"q": Noul("Is it late?")}
YES = {"type": "noul", "noul": 0.9}


class Blocking:
    """An async client behind the sync client's interface, so that one suite tests both."""

    def __init__(self, portal, client):
        self._portal, self._client = portal, client

    def __getattr__(self, name):
        member = getattr(self._client, name)
        if not callable(member):
            return member
        return lambda *args, **options: self._portal.call(partial(member, *args, **options))

    def close(self):
        self.aclose()

    @contextmanager
    def stream_many(self, *args, **options):
        with self._portal.wrap_async_context_manager(self._client.stream_many(*args, **options)) as results:
            yield _BlockingStream(self._portal, results)


class _BlockingStream:
    def __init__(self, portal, results):
        self._portal, self._results = portal, results

    def __iter__(self):
        return self

    def __next__(self):
        if (result := self._portal.call(_next, self._results)) is None:
            raise StopIteration
        return result

    @property
    def responses(self):
        return self._results.responses


async def _next(results):
    return await anext(results, None)


def reply(answers=None, *, headers=None, **fields):
    document = {"model": "jev-1.14.0", "answers": {"q": YES} if answers is None else answers}
    usage = {"input_tokens": 300, "output_tokens": 20}
    headers = {"x-typesafe-request-id": "req_1"} if headers is None else headers
    return httpx.Response(200, content=json.dumps({**document, "usage": usage, **fields}), headers=headers)


class Script:
    """An httpx handler that gives these responses in turn, repeating the last, and keeps the requests."""

    def __init__(self, *responses):
        self.responses, self.requests = responses, []

    def __call__(self, request):
        self.requests.append(request)
        response = self.responses[min(len(self.requests), len(self.responses)) - 1]
        if isinstance(response, Exception):
            raise response
        return httpx.Response(response.status_code, headers=response.headers, content=response.content)

    @property
    def sent(self):
        return json.loads(self.requests[-1].content)


@contextmanager
def socket_server(handle, tls=None):
    """Serve `handle(handler)` on loopback. Gives the server, which has `url`, `seen` and `open`."""

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def handle(self):
            server.open.add(self)
            with suppress(OSError):
                super().handle()
            server.open.discard(self)

        def do_POST(self):
            self.body = self.rfile.read(int(self.headers.get("content-length", 0)))
            server.seen.append((self.path, dict(self.headers), self.client_address))
            handle(self)

        do_GET = do_CONNECT = do_POST

        def respond(self, response):
            lines = [f"HTTP/1.1 {response.status_code} X", *map(": ".join, response.headers.items())]
            lines += [] if response.content else ["content-length: 0"]
            self.wfile.write("\r\n".join([*lines, "", ""]).encode() + response.content)

    class Server(ThreadingHTTPServer):
        request_queue_size = 512

    with Server(("127.0.0.1", 0), Handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        server.url = f"http{'s' if tls else ''}://127.0.0.1:{server.server_port}"
        server.seen, server.open = [], set()
        thread = threading.Thread(target=server.serve_forever, args=[0.01])
        thread.start()
        try:
            yield server
        finally:
            server.shutdown()
            thread.join()


def eventually(condition):
    deadline = time.monotonic() + 10
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


def png(width=280, height=280, extra=b""):
    def chunk(kind, data):
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    return (
        b"\x89PNG\r\n\x1a\n"
        + chunk(b"IHDR", struct.pack(">2I5B", width, height, 8, 0, 0, 0, 0))
        + (chunk(extra, bytes(8)) if extra else b"")
        + chunk(b"IDAT", zlib.compress(bytes(height * (width + 1))))
        + chunk(b"IEND", b"")
    )


def new_file(path, lines):
    header = f"diff --git a/{path} b/{path}\nnew file mode 100644\n--- /dev/null\n+++ b/{path}\n"
    return header + f"@@ -0,0 +1,{len(lines)} @@\n" + "".join(f"+{line}\n" for line in lines)


def files(count, lines=20):
    """A diff of new files, of about 12 tokens a line."""
    return "".join(
        new_file(f"f{n}.py", [f"value_{n}_{row} = load({row})" for row in range(lines)]) for n in range(count)
    )


SAVED_AS = {
    "clean": str.encode,
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "blank lines": lambda text: f"\n{text}\n\n".encode(),
    "no final newline": lambda text: text.rstrip("\n").encode(),
}
