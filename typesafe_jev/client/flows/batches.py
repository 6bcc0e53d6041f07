"""Batches and streams: many items, a bounded number under way, results in the items' order.

Four invariants hold, whatever fails, times out or is interrupted:

1. **An answer that arrived can be reached.** The request puts it in its item's slot the moment it is read,
   and a slot is dropped only after its result is given. Whatever is left is in `responses`.
2. **A stream ends only when its source has ended and every result is given, or with an error.** The error
   is raised again on every later read. A source that was interrupted has not ended.
3. **What is sent is the item as it was when it was yielded.** It is encoded before anything else runs.
4. **Waiting in our own queue never fails an item.** Each has a patient `Deadline`.

All state lives here and none in the reader's flow, which waits on a `Condition` that carries nothing. So a
reader can be cancelled at any step, and read again.

A `Feeder` takes the items from the source.
Requests report from their own threads or tasks. They fill their slot before they leave `_running`, so whoever
sees that nothing is running sees every outcome.
"""

import math
import weakref
from collections.abc import Callable, Hashable
from contextlib import ExitStack
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import TYPE_CHECKING, Any, Self, TypeVar

from ...answers import Response
from ...errors import BatchError, ConfigurationError, JevError, detailed, with_responses
from ...support.locks import IMPORT_LOCK
from ...wire.asked import RequestChecksums, remember
from ...wire.request import EncodedQuestions, Payload
from ..progress import Progress, ProgressReporter
from ..results import ResultDict, ResultList, blank_rows_of, note_columns
from . import calls
from .feeders import Feeder
from .items import Items
from .state import Call
from .steps import DETACH, Flow, Start, Step
from .waiting import Condition, Deadline

if TYPE_CHECKING:
    from ...split.merge import Merge

ResultsT = TypeVar("ResultsT", ResultList, ResultDict)

# How far a stream may run ahead of its reader, as a multiple of its concurrency.
_STREAM_WINDOW = 4
_PATIENCE_FOR_A_PULL = 1.0


@dataclass(slots=True)
class Slot:
    position: int
    key: Hashable
    answer: Response[Any] | None = None
    result: Response[Any] | JevError | None = None
    """What the reader is given: set once the request is over, unless it stops the batch."""
    given: bool = False
    questions: EncodedQuestions | None = None
    """Kept until the request is over, so that an error can tell which columns it leaves empty."""
    asked: RequestChecksums | None = None

    def keep(self, answer: Response[Any]) -> None:
        if self.asked:
            remember(answer, self.asked)
        self.answer = answer


class Batch:
    """Use it in a `with` block around the driver, so that it sees every answer before it is left."""

    def __init__(
        self,
        call: Call,
        items: Items,
        return_errors: bool,
        *,
        feeder: type[Feeder],
        model: str | None = None,
        timeout: float | None = None,
        progress: Progress | bool | None = None,
        cached: bool = True,
        split: bool = False,
        merge: "Merge | None" = None,
    ) -> None:
        self._deciding = None
        repeats = 1
        if items.policy:
            self._deciding = calls.start_deciding(call, items.policy, model)
            repeats = self._deciding.repeats
            cached = cached and repeats == 1
        else:
            call.choose_model(model)
        if not return_errors:
            items.require_none_empty()
        self._call = call
        self._items = items
        self._return_errors, self._cached = return_errors, cached
        self._cache = call.settings.cache if cached else None
        # A hit costs less than handing it to a thread. On an event loop, a lookup needs a thread anyway.
        self._looks_up_in_place = self._cache is not None and not feeder.works_alongside
        self._open_cache = ExitStack()
        self._outlasts_fatal_errors = return_errors and call.client.lasting_stop is not None
        self._gave_up = call.stop.error is not None
        self._seconds = call.settings.seconds(timeout)
        self._long_items = None
        if split:
            with IMPORT_LOCK:
                from .long_items import LongItems

            self._long_items = LongItems(call, self._seconds, cached, merge, items.fixed_questions)
        self._progress = ProgressReporter(progress)
        self._width = max(1, call.settings.batch_width // repeats)
        self._window: float = self._width * _STREAM_WINDOW
        self._changes = Condition(call.queues.new_signal)
        self._slots: dict[int, Slot] = {}
        self._running: set[int] = set()
        self.taken = self._given = self._reported = 0
        self._failures: dict[int, tuple[Hashable, JevError]] = {}
        self._callers_error: BaseException | None = None
        self._left_on_error = self._with_origin(ResultDict())
        self._blank_rows_of = lru_cache(maxsize=1)(blank_rows_of)
        self._collecting = False
        self._closed = False
        # A cycle would keep every result in memory until the garbage collector next ran.
        self._feeder = feeder(weakref.proxy(self), items, self._changes)

    def __enter__(self) -> Self:
        self._call.__enter__()
        if self._cache:
            self._open_cache.enter_context(self._cache._kept_open())
        return self

    def __exit__(self, kind: type[BaseException] | None, error: BaseException | None, *_: object) -> None:
        self._closed = True
        if self._collecting and error is not None and not isinstance(error, Exception):
            self._leave_responses_on(error)  # Ctrl-C, or a cancellation.
        self._progress.close()
        self._call.__exit__(kind)
        self._open_cache.close()

    @property
    def responses(self) -> dict[Any, Response[Any]]:
        """The answers that arrived and have not been given, by key or position."""
        waiting = [slot for slot in list(self._slots.values()) if slot.answer and not slot.given]
        return self._with_origin(ResultDict({slot.key: slot.answer for slot in waiting}))

    def _with_origin(self, results: ResultsT) -> ResultsT:
        results.origin = self._items.origin
        return results

    def next(self) -> Flow[Slot | None]:
        """The next slot to give, or None at the end. It stays the next until the reader marks it `given`."""
        if self._closed:
            raise ConfigurationError("This stream is closed. Read it inside its `with` block.")
        yield from self._run_until_readable()
        if (slot := self._next_slot()) is None:
            self._raise_if_stopped()
        return slot

    def result_of(self, slot: Slot) -> Any:
        return (slot.key, slot.result) if self._items.keyed else slot.result

    def all(self) -> Flow[Any]:
        """Every result: a list, or a dict if there are keys."""
        self._collecting, self._window = True, math.inf
        yield from self._run_until_readable()
        self._raise_if_stopped()
        results = {slot.key: slot.result for slot in self._slots.values()}
        if self._items.keyed:
            return self._with_origin(ResultDict(results))
        if results and not self._items.is_frame:
            # Pydantic cannot write a subclass of list as a `Sequence`, which a service may well declare.
            return list(results.values())
        return self._with_origin(ResultList(results.values()))

    # Reading

    def _next_slot(self) -> Slot | None:
        if (slot := self._slots.get(self._given)) and slot.given:
            self._given += 1
            del self._slots[slot.position]
            self._changes.announce()  # The feeder may be waiting for room.
            slot = self._slots.get(self._given)
        return slot if slot and slot.result is not None and not self._collecting else None

    def _run_until_readable(self) -> Flow[None]:
        """Until the next result can be given, or nothing more will come."""
        feeder = self._feeder
        self._progress.start(self._items.total)
        yield from feeder.begin_read()
        while isinstance(self._callers_error, Exception | None):  # SystemExit and its like do not wait.
            seen = self._changes.count
            is_over = not (self._running or self.wants_items())
            self._report_progress()
            has_result = self._next_slot() is not None
            if feeder.needs_reader(has_result=has_result):
                yield from feeder.take()
            elif is_over and self._collecting and feeder.taking is not None:
                # Cancelling a pull ends a generator that the caller may mean to go on with.
                yield from self._changes.wait(seen, _PATIENCE_FOR_A_PULL)
                if self._changes.count == seen:
                    return
            elif has_result or is_over:
                return
            elif self._running or feeder.works_alongside:
                yield from self._wait_or_give_up(seen)

    def _wait_or_give_up(self, seen: int) -> Flow[None]:
        error = yield from self._call.wait_for_requests(self._changes, seen, may_give_up=not self._gave_up)
        if error:
            self._give_up(error)

    def _give_up(self, error: JevError) -> None:
        self._gave_up = True
        for position in sorted(self._running.copy()):
            self._finish(self._slots[position], self._slots[position].answer or error)

    def _report_progress(self) -> None:
        while self._reported < self.taken - len(self._running):
            self._reported += 1
            try:
                self._progress.update(self._reported, self._items.total)
            except Exception as error:
                self.stop_for(error)

    # What the feeder calls

    def wants_items(self) -> bool:
        return not (self._feeder.source_ended or self._failures or self._callers_error is not None)

    def has_room(self) -> bool:
        return len(self._running) < self._width and self.taken - self._given < self._window

    def fail_unsent(self, position: int, error: JevError) -> None:
        """Stop the batch at an item that could not be taken."""
        self._running.discard(position)  # It may never report, and must not be waited for.
        self._fail(position, None, error)

    def start(self, item: object) -> Flow[None]:
        slot = Slot(self.taken, self._items.key(item, self.taken))
        try:
            payload = calls.encoded(self._call, partial(self._items.payload, item))
            slot.asked = payload.asked()
            if deciding := self._deciding:
                keep = deciding.keeping(slot.keep)
                repeats = [self._request(payload, keep) for _ in range(deciding.repeats)]
                request = deciding.ask(repeats, slot.keep)
            else:
                request = self._request(payload, slot.keep)
        except JevError as error:
            self._add(slot)
            self._finish(slot, error)
        else:
            self._add(slot)
            outcome = None
            if self._looks_up_in_place:
                outcome = yield from _until_detached(request)
            if outcome is not None:
                self._finish(slot, outcome)
            else:
                yield Start(request, partial(self._finish, slot))

    def _request(self, payload: Payload, keep: Callable[[Response[Any]], None]) -> Flow[Response[Any]]:
        deadline = Deadline(self._seconds, patient=True)
        marks = [DETACH] if self._looks_up_in_place else []
        request = calls.ask(
            self._call, payload, deadline, cached=self._cached, keep=keep, before_waiting=marks
        )
        if self._long_items:
            return self._long_items.ask(request, payload, keep, marks)
        return request

    def _add(self, slot: Slot) -> None:
        slot.questions = self._items.latest_questions
        self._slots[slot.position] = slot
        self._running.add(slot.position)
        self.taken += 1

    # Ending

    def _finish(self, slot: Slot, outcome: Response[Any] | BaseException) -> None:
        if self._gave_up and slot.position not in self._running:
            return  # The batch gave up on this item. A late answer is in `responses`.
        if isinstance(outcome, Response):
            slot.keep(outcome)
            slot.result = outcome
        elif not isinstance(outcome, JevError):
            self.stop_for(outcome)
        elif (outcome.fatal and not self._outlasts_fatal_errors) or not self._return_errors:
            self._fail(slot.position, slot.key, outcome)
        else:
            note_columns(outcome, self._blank_rows_of(slot.questions))
            if self._deciding:
                outcome._cells = self._items.origin.unjudged_cells
            slot.result = outcome
        slot.questions = None
        self._running.discard(slot.position)
        self._changes.announce()

    def _fail(self, position: int, key: Hashable, error: JevError) -> None:
        self._failures[position] = key, error

    def stop_for(self, error: BaseException) -> None:
        """For an error of the caller's source, functions or transport, which is raised as it is."""
        if isinstance(error, StopIteration | StopAsyncIteration):  # It would pass for the stream's end.
            error, error.__cause__ = RuntimeError(f"A function raised {type(error).__name__}."), error
        if isinstance(error, JevError) and hasattr(error, "responses"):  # Another batch's, so it stays whole.
            self._fail(self.taken, None, error)
        elif self._callers_error is None:
            self._callers_error = error

    def _raise_if_stopped(self) -> None:
        if self._callers_error is not None:
            raise self._leave_responses_on(self._callers_error)
        if not self._failures:
            return
        # An error that ends every request matters more than an earlier one that ended its own.
        index = min(self._failures, key=lambda position: (not self._failures[position][1].fatal, position))
        key, cause = self._failures[index]
        key = key if self._items.keyed else None
        named = "" if key is None else f" ({repr(key)[:60]})"
        raise detailed(
            BatchError(f"The batch stopped at item {index}{named}: {cause}"),
            error=cause,
            index=index,
            key=key,
            responses=self.responses,
            usage=self._call.usage,
            status=cause.status,
            fatal=cause.fatal,
        ) from cause

    def _leave_responses_on(self, error: BaseException) -> BaseException:
        # The dict is reused, so that raising the error again does not take it for an inner batch's.
        self._left_on_error.clear()
        self._left_on_error |= self.responses
        return with_responses(error, self._left_on_error)


def _until_detached(request: Flow[Response[Any]]) -> Flow[Response[Any] | Exception | None]:
    """Run a request as part of this flow. Gives its outcome, or None if it has paused at `DETACH`."""
    resume: Callable[[Any], Step] = request.send
    value = None
    while True:
        try:
            step = resume(value)
        except StopIteration as done:
            response: Response[Any] = done.value
            return response
        except Exception as error:
            return error
        if step is DETACH:
            return None
        try:
            resume, value = request.send, (yield step)
        except Exception as error:
            resume, value = request.throw, error
        except BaseException:
            request.close()
            raise
