"""The driver for the async client, on asyncio or trio. It performs the steps that `flows/steps.py` describes.

`Start` runs the other flow as a task of the event loop itself, in a cancel scope of its own. A task group
would be the usual choice, but it would enclose the caller's code for as long as a stream is open. If that
code were an async generator, and the generator were abandoned, the group would cancel whatever the caller did
next.

The driver still gives the same guarantee as a task group. When it exits, every task has been cancelled and
has ended.
"""

import asyncio
import contextvars
from collections.abc import AsyncIterator, Callable, Coroutine
from functools import partial
from typing import Any, Self, TypeVar

import anyio
import anyio.to_thread
import sniffio

from ...errors import JevError
from ...wire.failures import Reply
from ..flows.steps import END, Flow, Group, Pull, Send, Start, Step, Wait, Work
from ..http.pool import AsyncExchanger, ConnectionPool

T = TypeVar("T")

_TURNS_TO_READ_A_REPLY = 25  # These are turns of the event loop, and take no waiting.


class TaskDriver:
    """Runs the flows of one call. It needs an `async with` block only if a flow starts other flows."""

    def __init__(self, pool: ConnectionPool[AsyncExchanger]) -> None:
        self._pool = pool
        self._tasks: dict[anyio.CancelScope, object] = {}
        self._sending: set[anyio.CancelScope] = set()
        """The tasks that are in the middle of a `Send`, or of a `Group`, which may hold one."""
        self._all_ended: anyio.Event | None = None
        """None until the driver begins to exit. The event is then set when the last task ends."""

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        if not self._tasks:
            return
        self._all_ended = anyio.Event()
        with anyio.CancelScope(shield=True):
            try:
                # If the caller kept the loop busy, replies that were paid for may lie unread in their
                # sockets. So the tasks that are sending get a few turns of the loop before they are
                # cancelled.
                for _turn in range(_TURNS_TO_READ_A_REPLY):
                    for scope in self._tasks.keys() - self._sending:
                        scope.cancel()
                    if self._sending:
                        await anyio.sleep(0)
            finally:
                for scope in self._tasks:
                    scope.cancel()
            await self._all_ended.wait()

    async def run(self, flow: Flow[T], scope: anyio.CancelScope | None = None) -> T:
        """Perform a flow's steps, and return its result. A flow from a `Start` step has a `scope`."""
        resume: Callable[[Any], Step] = flow.send
        value = None
        try:
            while True:
                step = resume(value)
                if scope is not None:
                    await self._note_step(scope, step)
                try:
                    value = await self._perform(step)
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

    async def _note_step(self, scope: anyio.CancelScope, step: Step) -> None:
        self._sending.discard(scope)
        # Nothing new begins once the call is over.
        if self._all_ended and isinstance(step, Send | Group | Pull):
            scope.cancel()
            await anyio.sleep_forever()
        elif isinstance(step, Send | Group):
            self._sending.add(scope)

    async def _perform(self, step: Step) -> object:
        match step:
            case Send():
                return await self._send(step)
            case Wait(seconds, signal):
                with anyio.move_on_after(seconds):
                    if isinstance(signal, anyio.Event):
                        await signal.wait()
                    else:
                        await anyio.sleep_forever()
            case Work(call, even_if_cancelled):
                with anyio.CancelScope(shield=even_if_cancelled):
                    return await anyio.to_thread.run_sync(call)
            case Pull(items):
                if isinstance(items, AsyncIterator):
                    return await anext(items, END)
                return next(items, END)
            case Start():
                scope = anyio.CancelScope()
                if self._all_ended is None:
                    run = partial(self._run_alongside, step, scope)
                    ended = partial(self._ended, step, scope)
                    self._tasks[scope] = _spawn(run, ended)
            case Group(flow):
                async with TaskDriver(self._pool) as inner:
                    return await inner.run(flow)
        return None

    async def _run_alongside(self, step: Start, scope: anyio.CancelScope) -> None:
        try:
            with scope:
                step.report(await self.run(step.flow, scope))
        except anyio.get_cancelled_exc_class():
            raise
        except BaseException as error:
            step.report(error)
            # asyncio must see these two, to stop its loop. trio would treat them as an internal error.
            if isinstance(error, KeyboardInterrupt | SystemExit) and not _on_trio():
                raise

    def _ended(self, step: Start, scope: anyio.CancelScope, cancelled_from_outside: bool) -> None:
        if cancelled_from_outside:
            step.report(JevError("Something outside the client cancelled one of its tasks."))
        self._sending.discard(scope)
        del self._tasks[scope]
        if self._all_ended and not self._tasks:
            self._all_ended.set()

    async def _send(self, send: Send) -> Reply:
        connection = self._pool.take(send.host)
        try:
            return await connection.exchange(send)
        finally:
            self._pool.give_back(send.host, connection)


def _on_trio() -> bool:
    return sniffio.current_async_library() == "trio"


def current_loop() -> object:
    if _on_trio():
        import trio

        return trio.lowlevel.current_trio_token()
    return asyncio.get_running_loop()


def _spawn(function: Callable[[], Coroutine[Any, Any, None]], ended: Callable[[bool], None]) -> object:
    """Start a task with the caller's context variables, and return it.

    The caller must keep the task, because asyncio holds only a weak reference to it. `ended` is called with
    whether the task was cancelled, even if that happened before its first step.
    """
    if _on_trio():
        import trio

        async def run() -> None:
            try:
                await function()
            except trio.Cancelled:
                ended(True)
                raise
            ended(False)

        return trio.lowlevel.spawn_system_task(run, context=contextvars.copy_context())

    def done(task: asyncio.Task[None]) -> None:
        if not task.cancelled():
            task.exception()  # It has been reported, so asyncio need not log it.
        ended(task.cancelled())

    # `create_task` is avoided, because the loop may have an eager task factory, which would run it right
    # here.
    task = asyncio.Task(function())
    task.add_done_callback(done)
    return task
