"""Performing steps on asyncio or trio."""

import math
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import Any, Protocol, TypeVar

import anyio
import anyio.abc
import anyio.to_thread

from ...errors import JevError
from ...wire.failures import Reply
from ..flows.pool import ConnectionPool
from ..flows.steps import END, ExchangeFailed, Finished, Flow, Pull, Send, Start, Step, Wait, Work

T = TypeVar("T")


class Connection(Protocol):
    async def exchange(self, send: Send) -> Reply: ...
    async def aclose(self) -> None: ...


class Driver:
    """Runs flows that start no others."""

    def __init__(self, pool: ConnectionPool[Connection]) -> None:
        self._pool = pool

    async def run(self, flow: Flow[T]) -> T:
        resume: Callable[[Any], Step] = flow.send
        value = None
        try:
            while True:
                step = resume(value)
                try:
                    resume, value = flow.send, await self._perform(step)
                except (ExchangeFailed, JevError) as error:
                    resume, value = flow.throw, error
        except StopIteration as done:
            return done.value  # type: ignore[no-any-return]
        finally:
            flow.close()

    async def _perform(self, step: Step) -> Any:
        match step:
            case Send():
                return await self._send(step)
            case Wait(seconds, signal):
                with anyio.move_on_after(seconds):
                    await (signal.wait() if signal else anyio.sleep_forever())
            case Work(call):
                return await anyio.to_thread.run_sync(call)
            case Pull(items):
                return await anext(items, END) if isinstance(items, AsyncIterator) else next(items, END)
        return None

    async def _send(self, send: Send) -> Reply:
        connection = self._pool.take()
        try:
            return await connection.exchange(send)
        finally:
            self._pool.give_back(connection)


class _GroupDriver(Driver):
    def __init__(self, pool: ConnectionPool[Connection], group: anyio.abc.TaskGroup) -> None:
        super().__init__(pool)
        self._group = group
        self.report, self.finished = anyio.create_memory_object_stream[tuple[Any, Any]](math.inf)

    async def _perform(self, step: Step) -> Any:
        if isinstance(step, Start):
            return self._group.start_soon(self._run_alongside, *step)
        if not isinstance(step, Finished):
            return await super()._perform(step)
        tag, outcome = await self.finished.receive()
        if isinstance(outcome, Exception) and not isinstance(outcome, JevError):
            raise outcome
        return tag, outcome

    async def _run_alongside(self, tag: object, flow: Flow[Any]) -> None:
        try:
            outcome = await self.run(flow)
        except Exception as error:
            outcome = error
        self.report.send_nowait((tag, outcome))


@asynccontextmanager
async def group_driver(pool: ConnectionPool[Connection]) -> AsyncIterator[Driver]:
    """A driver for flows that start others. Leaving it cancels whatever they still have under way."""
    group = anyio.create_task_group()
    driver = _GroupDriver(pool, group)
    with driver.report, driver.finished:
        try:
            async with group:
                yield driver
                group.cancel_scope.cancel()
        except BaseExceptionGroup as errors:
            # The other flows report through the stream, so this holds just the caller's own error.
            error = errors.exceptions[0]
            raise error from error.__cause__
