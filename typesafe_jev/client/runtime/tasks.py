"""Performing steps on asyncio or trio.

Flows that run together are tasks of the event loop itself, each in a cancel scope of its own, and not of a
task group. A group would wrap the caller's code while a stream is open: inside an async generator that is
abandoned, it would then cancel whatever the caller does next. Leaving the driver gives the same guarantee as
a group: every task is cancelled, and has ended.
"""

import asyncio
import contextvars
from collections.abc import AsyncIterator, Callable, Coroutine
from typing import Any, Self, TypeVar

import anyio
import anyio.to_thread
import sniffio

from ...errors import JevError
from ...wire.failures import Reply
from ..flows.steps import END, Flow, Pull, Send, Start, Step, Wait, Work
from ..http.pool import AsyncExchanger, ConnectionPool

T = TypeVar("T")


class TaskDriver:
    """Serves one call. It needs an `async with` block only if the flow starts others."""

    def __init__(self, pool: ConnectionPool[AsyncExchanger]) -> None:
        self._pool = pool
        self._tasks: dict[anyio.CancelScope, object] = {}
        self._all_ended: anyio.Event | None = None

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        if self._tasks:
            self._all_ended = anyio.Event()
            for scope in self._tasks:
                scope.cancel()
            with anyio.CancelScope(shield=True):
                await self._all_ended.wait()

    async def run(self, flow: Flow[T]) -> T:
        resume: Callable[[Any], Step] = flow.send
        value = None
        try:
            while True:
                step = resume(value)
                try:
                    resume, value = flow.send, await self._perform(step)
                except Exception as error:
                    resume, value = flow.throw, error
        except StopIteration as done:
            result: T = done.value
            return result
        finally:
            flow.close()

    async def _perform(self, step: Step) -> object:
        match step:
            case Send():
                return await self._send(step)
            case Wait(seconds, signal):
                with anyio.move_on_after(seconds):
                    await (signal.wait() if isinstance(signal, anyio.Event) else anyio.sleep_forever())
            case Work(call):
                with anyio.CancelScope(shield=True):  # So that a paid answer reaches the cache.
                    return await anyio.to_thread.run_sync(call)
            case Pull(items):
                return await anext(items, END) if isinstance(items, AsyncIterator) else next(items, END)
            case Start():
                scope = anyio.CancelScope()
                if self._all_ended is None:
                    self._tasks[scope] = _spawn(lambda: self._run_alongside(step, scope))
        return None

    async def _run_alongside(self, step: Start, scope: anyio.CancelScope) -> None:
        try:
            with scope:
                step.report(await self.run(step.flow))
        except anyio.get_cancelled_exc_class():
            step.report(JevError("Something outside the client cancelled one of its tasks."))
            raise
        except BaseException as error:
            step.report(error)
        finally:
            del self._tasks[scope]
            if self._all_ended and not self._tasks:
                self._all_ended.set()

    async def _send(self, send: Send) -> Reply:
        connection = self._pool.take()
        try:
            return await connection.exchange(send)
        finally:
            self._pool.give_back(connection)


def current_loop() -> object:
    if sniffio.current_async_library() == "trio":
        import trio

        return trio.lowlevel.current_trio_token()
    return asyncio.get_running_loop()


def _spawn(function: Callable[[], Coroutine[Any, Any, None]]) -> object:
    """A task with the caller's context variables. asyncio keeps it alive only while we hold it."""
    if sniffio.current_async_library() == "trio":
        import trio

        return trio.lowlevel.spawn_system_task(function, context=contextvars.copy_context())
    # Made directly, because the loop's task factory may be an eager one, which would run it right here.
    return asyncio.Task(function())
