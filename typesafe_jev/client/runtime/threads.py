"""The driver for the blocking client. It performs the steps that `flows/steps.py` describes.

`Send` and `Wait` block the current thread. `Start` runs the other flow on a worker thread.

A driver serves one call. When the driver exits, it sets `_stopped`, and calls a *waker* for every thread that
is waiting or sending. Each thread registers its waker before it looks at `_stopped`, so no thread is missed.
A stopped flow may still read a reply that has arrived, and store it. The flow is ended only when it next
wants to wait or send.

The workers are our own daemon threads. A `ThreadPoolExecutor` would refuse work once the main thread has
ended, and it would hold up the exit of a program that abandoned a stream.
"""

import contextvars
import queue
import sys
import threading
from collections.abc import Callable, Iterator
from typing import Any, Self, TypeVar

from ...errors import ConfigurationError
from ...support.locks import COUNTERS_LOCK, ThreadSignal
from ...wire.failures import Reply
from ..admission.semaphore import Signal
from ..flows.steps import END, Flow, Group, Pull, Send, Start, Step, Wait, Work
from ..http.pool import BlockingExchanger, ConnectionPool

T = TypeVar("T")

# On Windows, Ctrl-C is noticed only between waits.
_LONGEST_WAIT = 0.2 if sys.platform == "win32" else 3600.0
# A name lookup, or a request in the caller's transport, cannot be interrupted. When a race has been won, the
# group waits only this long for such a loser.
_PATIENCE_FOR_A_GROUP = 0.02


class _Stopped(BaseException):
    """The call is over."""


class ThreadDriver:
    def __init__(self, pool: ConnectionPool[BlockingExchanger]) -> None:
        self._pool = pool
        self._workers: list[threading.Thread] = []
        self._jobs: queue.SimpleQueue[tuple[contextvars.Context, Start] | None] = queue.SimpleQueue()
        self._unfinished = 0
        self._wakers: set[Callable[[], object]] = set()
        self._stopped = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._finish(patience=None)

    def _stop(self) -> None:
        self._stopped = True
        for wake in self._wakers.copy():
            wake()

    def _finish(self, patience: float | None) -> None:
        """Stop every flow, and wait up to `patience` seconds for each worker. None waits without a limit."""
        self._stopped = True
        if sys.is_finalizing():  # By then daemon threads are frozen, and never end.
            return
        self._stop()
        self._jobs.put(None)  # This tells the workers to end.
        # The garbage collector may close an abandoned stream from one of the stream's own workers. That
        # worker may be holding any lock, so it must not wait for the others.
        if threading.current_thread() not in self._workers:
            for worker in self._workers:
                worker.join(patience)

    def run(self, flow: Flow[T]) -> T:
        """Perform a flow's steps until it ends, and return its result."""
        resume: Callable[[Any], Step] = flow.send
        value = None
        try:
            while True:
                step = resume(value)
                try:
                    value = self._perform(step)
                    resume = flow.send
                except Exception as error:
                    value = error
                    resume = flow.throw
        except StopIteration as done:
            result: T = done.value
            return result
        finally:
            value = None  # A reply may repeat the key, and error trackers record this frame.
            flow.close()

    def _perform(self, step: Step) -> object:
        match step:
            case Send():
                return self._send(step)
            case Wait(seconds, signal):
                self._wait(seconds, signal)
            case Work(call):
                return call()
            case Pull(items):
                if not isinstance(items, Iterator):
                    raise ConfigurationError("An async iterable needs AsyncJevClient.")
                return next(items, END)
            case Start():
                self._start(step)
            case Group(flow):
                return self._run_group(flow)
        return None

    def _run_group(self, flow: Flow[T]) -> T:
        inner = ThreadDriver(self._pool)
        self._wakers.add(inner._stop)
        try:
            if self._stopped:
                raise _Stopped
            return inner.run(flow)
        finally:
            self._wakers.discard(inner._stop)
            # When the whole call is over, a reply that is being read must be kept before the caller goes on.
            inner._finish(None if self._stopped else _PATIENCE_FOR_A_GROUP)

    def _start(self, step: Start) -> None:
        with COUNTERS_LOCK:
            self._unfinished += 1
        if self._unfinished > len(self._workers):
            worker = threading.Thread(target=self._work, name="typesafe-jev", daemon=True)
            try:
                worker.start()
                self._workers.append(worker)
            except RuntimeError:  # From Python 3.12, no thread starts while the interpreter shuts down.
                if not self._workers:
                    self._run_alongside(step)
                    return
        self._jobs.put((contextvars.copy_context(), step))

    def _work(self) -> None:
        while job := self._jobs.get():
            context, step = job
            context.run(self._run_alongside, step)
        # Each worker passes the None on to the next. Counting the workers would not do, because Ctrl-C may
        # have struck after one was started and before it was added to `_workers`.
        self._jobs.put(None)

    def _run_alongside(self, step: Start) -> None:
        try:
            outcome = self.run(step.flow)
        except _Stopped:
            return
        except BaseException as error:
            outcome = error
        with COUNTERS_LOCK:
            self._unfinished -= 1
        if not (self._stopped and isinstance(outcome, BaseException)):
            step.report(outcome)

    def _wait(self, seconds: float, signal: Signal | None) -> None:
        event = signal if isinstance(signal, ThreadSignal) else ThreadSignal()
        self._wakers.add(event.set)
        try:
            while seconds > 0 and not self._stopped and not event.wait(min(seconds, _LONGEST_WAIT)):
                seconds -= _LONGEST_WAIT
        finally:
            self._wakers.discard(event.set)
        if self._stopped:
            raise _Stopped

    def _send(self, send: Send) -> Reply:
        connection = self._pool.take(send.host)
        connection.arm(send.seconds)
        self._wakers.add(connection.abort)
        try:
            if self._stopped:
                raise _Stopped
            return connection.exchange(send)
        except Exception:
            if self._stopped:  # The driver aborted the exchange itself, so there is nothing to report.
                raise _Stopped from None
            raise
        finally:
            self._wakers.discard(connection.abort)
            self._pool.give_back(send.host, connection)
