"""Performing steps by blocking: sockets for a send, threads for flows that run together."""

import queue
import threading
from collections.abc import Callable
from concurrent.futures import CancelledError, ThreadPoolExecutor
from typing import Any, Protocol, Self, TypeVar

from ...errors import JevError
from ...wire.failures import Reply
from ..flows.pool import ConnectionPool
from ..flows.steps import END, ExchangeFailed, Finished, Flow, Pull, Send, Start, Step, Wait, Work

T = TypeVar("T")


class Connection(Protocol):
    def arm(self, seconds: float) -> None: ...
    def exchange(self, send: Send) -> Reply: ...
    def abort(self) -> None: ...
    def close(self) -> None: ...


class Driver:
    """Runs the flows of one call. Leaving it stops whatever they still have under way."""

    def __init__(self, pool: ConnectionPool[Connection], width: int) -> None:
        self._pool, self._width = pool, width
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
                except (ExchangeFailed, JevError) as error:
                    resume, value = flow.throw, error
                if self._stopped:
                    raise CancelledError
        except StopIteration as done:
            return done.value  # type: ignore[no-any-return]
        finally:
            flow.close()

    def _perform(self, step: Step) -> Any:
        match step:
            case Send():
                return self._send(step)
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

    def _wait(self, seconds: float, signal: threading.Event | None) -> None:
        signal = signal or threading.Event()
        self._wakers.add(signal.set)
        try:
            if not self._stopped:
                signal.wait(seconds)
        finally:
            self._wakers.discard(signal.set)

    def _send(self, send: Send) -> Reply:
        connection = self._pool.take()
        connection.arm(send.seconds)
        self._wakers.add(connection.abort)
        try:
            if self._stopped:
                raise CancelledError
            return connection.exchange(send)
        finally:
            self._wakers.discard(connection.abort)
            self._pool.give_back(connection)
