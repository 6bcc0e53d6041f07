"""Performing steps by blocking: sockets for a send, threads for flows that run together."""

import queue
import socket
import threading
import time
from collections.abc import Callable
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import suppress
from typing import Any, Self, TypeVar

import httpx

from ..errors import JevError
from ..wire.failures import Reply, append_within_limit
from .connections import Link
from .steps import END, Finished, Flow, Pull, Send, Start, Step, Wait, Work

T = TypeVar("T")

_LONGEST_CONNECT = 10.0  # Connecting cannot be interrupted, so this bounds the wait after Ctrl-C.
_WRITE_CHUNK = 2**16


class Connection(httpx.HTTPTransport):
    """One connection, with a deadline for the whole exchange and a way to break it off.

    httpx's timeouts start again with every byte, so a server that drips could hold a call for ever.
    """

    deadline = 0.0
    _stream: Any = None

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        request.extensions["trace"] = self._trace
        return super().handle_request(request)

    def _trace(self, event: str, details: dict[str, Any]) -> None:
        if event.endswith(("connect_tcp.complete", "start_tls.complete")):
            self._stream = stream = details["return_value"]
            read, write = stream.read, stream.write

            def write_in_time(buffer: bytes, timeout: float | None = None) -> None:
                for start in range(0, len(buffer), _WRITE_CHUNK):
                    write(buffer[start : start + _WRITE_CHUNK], self._remaining())

            stream.read = lambda max_bytes, timeout=None: read(max_bytes, self._remaining())
            stream.write = write_in_time

    def _remaining(self) -> float:
        if (remaining := self.deadline - time.monotonic()) <= 0:
            raise httpx.ReadTimeout("The deadline passed.")
        return remaining

    def abort(self) -> None:
        self.deadline = 0.0
        if self._stream is not None:
            with suppress(OSError):
                socket.socket.shutdown(self._stream.get_extra_info("socket"), socket.SHUT_RDWR)


class Driver:
    """Runs the flows of one call. Leaving it stops whatever they still have under way."""

    def __init__(self, link: Link[httpx.BaseTransport], width: int) -> None:
        self._link, self._width = link, width
        self._threads: ThreadPoolExecutor | None = None
        self._finished: queue.SimpleQueue[tuple[Any, Any]] = queue.SimpleQueue()
        self._wakers: set[Callable[[], object]] = set()
        self._stopped = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stopped = True
        if self._threads:
            for wake in self._wakers.copy():
                wake()
            self._threads.shutdown(cancel_futures=True)

    def run(self, flow: Flow[T]) -> T:
        resume: Callable[[Any], Step] = flow.send
        value = None
        try:
            while True:
                step = resume(value)
                try:
                    resume, value = flow.send, self._perform(step)
                except (httpx.RequestError, OSError, JevError) as error:
                    resume, value = flow.throw, error
                if self._stopped:
                    raise CancelledError
        except StopIteration as done:
            return done.value  # type: ignore[no-any-return]
        finally:
            flow.close()

    def _perform(self, step: Step) -> Any:
        match step:
            case Send(request, seconds):
                return self._send(request, seconds)
            case Wait(seconds, signal):
                return self._wait(seconds, signal)
            case Work(call):
                return call()
            case Pull(items):
                return next(items, END)
            case Start(tag, flow):
                self._threads = self._threads or ThreadPoolExecutor(self._width, "typesafe-jev")
                return self._threads.submit(self._run_alongside, tag, flow)
            case Finished():
                tag, outcome = self._finished.get()
                if isinstance(outcome, BaseException) and not isinstance(outcome, JevError):
                    raise outcome
                return tag, outcome

    def _run_alongside(self, tag: object, flow: Flow[Any]) -> None:
        try:
            self._finished.put((tag, self.run(flow)))
        except BaseException as error:
            self._finished.put((tag, error))

    def _wait(self, seconds: float, signal: threading.Event | None = None) -> None:
        signal = signal or threading.Event()
        self._wakers.add(signal.set)
        try:
            if not self._stopped:
                signal.wait(seconds)
        finally:
            self._wakers.discard(signal.set)

    def _send(self, request: httpx.Request, seconds: float) -> Reply:
        deadline, transport = time.monotonic() + seconds, self._link.take()
        limits = {
            "connect": min(seconds, _LONGEST_CONNECT),
            "read": seconds,
            "write": seconds,
            "pool": seconds,
        }
        # `sleep` lets an in-process transport, such as the mock's, wait in a way that can be interrupted.
        request.extensions.update(timeout=limits, sleep=self._wait)
        if isinstance(transport, Connection):
            transport.deadline = deadline
            self._wakers.add(transport.abort)
        try:
            if self._stopped:
                raise CancelledError
            response, body = transport.handle_request(request), bytearray()
            try:
                for chunk in response.iter_bytes():
                    if time.monotonic() > deadline:
                        raise TimeoutError
                    append_within_limit(body, chunk)
            finally:
                response.close()
            return Reply(response.status_code, response.headers, bytes(body))
        finally:
            if isinstance(transport, Connection):
                self._wakers.discard(transport.abort)
            self._link.give_back(transport)
