"""Batches and streams: many items, a bounded number of them under way, and results in the items' order.

Three kinds of flow work on a `Batch`:

- The *feeder* takes items from the caller's source, and starts a request for each. See `feeders.py`.
- Each *request* runs in a thread or task of its own, and puts its outcome in the item's `Slot`.
- The *reader* is the caller, who asks for the `next` result or for `all` of them.

Four promises hold, whatever fails, times out or is interrupted:

1. **An answer that arrived can be reached.** The request puts the answer in its slot the moment it is read. A
   slot is dropped only after the reader has been given its result. Whatever is left is in `responses`.
2. **A stream never ends early in silence.** It ends when its source has ended and every result has been
   given. Otherwise it raises an error, and raises it again on every later read. A source that was interrupted
   has not ended.
3. **An item is sent as it was when the source yielded it.** It is encoded before anything else runs.
4. **Waiting in the client's own queues never fails an item.** The item's timeout stops meanwhile.

The reader's flow keeps no state of its own. It is woken when something changes, and then looks at the
`Batch`. So a read can be cancelled at any step, and the next read loses nothing.

A request fills its slot before it leaves `_running`. So once `_running` is empty, every outcome is in place.
"""

import math
import weakref
from collections.abc import Callable, Hashable
from contextlib import ExitStack
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import TYPE_CHECKING, Any, Self, TypeVar

from ...answers import Response
from ...errors import BatchError, ConfigurationError, JevError, detailed, with_policy_cells, with_responses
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
# How long a batch that has stopped waits for its source to finish yielding an item.
_SECONDS_TO_WAIT_FOR_SOURCE = 1.0


@dataclass(slots=True)
class Slot:
    """The place of one item in a batch."""

    position: int
    key: Hashable
    answer: Response[Any] | None = None
    """The answer, from the moment that it is read. The request may still have to store it in the cache."""
    result: Response[Any] | JevError | None = None
    """What the reader is given. It is set when the request is over, unless its error stops the batch."""
    given: bool = False
    questions: EncodedQuestions | None = None
    """What the item is asked. The questions are kept until the request is over.

    Results can be made into a table, with columns for each question. A failed item needs empty cells there.
    """
    asked: RequestChecksums | None = None
    """Checksums of what was sent. They are recorded on the answer, for a policy to check later."""

    def keep(self, answer: Response[Any]) -> None:
        if self.asked:
            remember(answer, self.asked)
        self.answer = answer


class Batch:
    """The state of one `ask_many`, `stream_many` or `ask_repeated`.

    Enter the batch before the driver that runs its flows, as in `with batch, driver:`. The driver then exits
    first and finishes its requests, so that the batch has every answer when it exits in turn.
    """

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
        """Applies the policy, if the batch was given one in place of questions."""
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
        self._return_errors = return_errors
        self._cached = cached
        self._cache = call.settings.cache if cached else None
        # The blocking client looks in the cache on the reader's thread, because a hit costs less than handing
        # the request to another thread. On an event loop, a lookup needs a thread anyway.
        is_blocking_client = not feeder.works_alongside
        self._looks_up_in_place = self._cache is not None and is_blocking_client
        self._open_cache = ExitStack()
        self._outlasts_fatal_errors = return_errors and call.client.lasting_stop is not None
        """True for the `jev` command, which goes on after a fatal error to collect what is in the cache."""
        # With a `lasting_stop`, all of a client's calls share one `Stop`, so an earlier call may have set it.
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
        """How many items may have been taken and not yet given to the reader."""
        self._changes = Condition(call.queues.new_signal)
        self._slots: dict[int, Slot] = {}
        self._running: set[int] = set()
        """The positions of the items whose requests are under way."""
        self.taken = 0  # How many items have been taken from the source.
        self._given = 0  # How many results the reader has been given.
        self._reported = 0  # How many finished items have been reported as progress.
        self._failures: dict[int, tuple[Hashable, JevError]] = {}
        """The key and the error of each item that stops the batch, by position."""
        self._callers_error: BaseException | None = None
        self._left_on_error = self._with_origin(ResultDict())
        self._blank_rows_of = lru_cache(maxsize=1)(blank_rows_of)
        self._collecting = False
        """True if the reader wants all the results at once, and False for a stream."""
        self._closed = False
        # The feeder gets a weak reference. A cycle would keep every result in memory until the garbage
        # collector next ran.
        self._feeder = feeder(weakref.proxy(self), items, self._changes)

    def __enter__(self) -> Self:
        self._call.__enter__()
        if self._cache:
            self._open_cache.enter_context(self._cache.kept_open())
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
        """The answers that have arrived and that the reader has not been given, by key or position."""
        waiting = [slot for slot in list(self._slots.values()) if slot.answer and not slot.given]
        return self._with_origin(ResultDict({slot.key: slot.answer for slot in waiting}))

    def _with_origin(self, results: ResultsT) -> ResultsT:
        results.origin = self._items.origin
        return results

    def next(self) -> Flow[Slot | None]:
        """Return the next slot to give to the reader, or None at the end.

        The same slot is returned again until the reader marks it as `given`.
        """
        if self._closed:
            raise ConfigurationError("This stream is closed. Read it inside its `with` block.")
        yield from self._run_until_readable()
        if (slot := self._next_slot()) is None:
            self._raise_if_stopped()
        return slot

    def result_of(self, slot: Slot) -> Any:
        return (slot.key, slot.result) if self._items.keyed else slot.result

    def all(self) -> Flow[Any]:
        """Return every result: a list, or a dict if the items have keys."""
        self._collecting = True
        self._window = math.inf
        yield from self._run_until_readable()
        self._raise_if_stopped()
        results = {slot.key: slot.result for slot in self._slots.values()}
        if self._items.keyed:
            return self._with_origin(ResultDict(results))
        if results and not self._items.is_frame:
            # A `ResultList` remembers its questions and rows, so that `with_answers` can add the answers to a
            # data frame. That is needed if the items were a frame, or if there is no result to take the
            # columns from. Other results are a plain list, because a web service may declare them as a
            # `Sequence`, and Pydantic cannot serialize a subclass of list as one.
            return list(results.values())
        return self._with_origin(ResultList(results.values()))

    # Reading

    def _next_slot(self) -> Slot | None:
        """Drop the slot that was last given. Return the slot after it, if its result is ready to give."""
        slot = self._slots.get(self._given)
        if slot and slot.given:
            self._given += 1
            del self._slots[slot.position]
            self._changes.announce()  # The feeder may be waiting for room.
            slot = self._slots.get(self._given)
        if slot is None or slot.result is None or self._collecting:
            return None
        return slot

    def _run_until_readable(self) -> Flow[None]:
        """Run the batch until the next result can be given, or until nothing more will come."""
        feeder = self._feeder
        self._progress.start(self._items.total)
        yield from feeder.begin_read()
        # The loop goes on if the caller's code has raised nothing, or has raised an ordinary `Exception`. In
        # the second case it waits for the requests under way. Anything else, such as SystemExit, ends it.
        while self._callers_error is None or isinstance(self._callers_error, Exception):
            seen = self._changes.count
            is_over = not (self._running or self.wants_items())
            self._report_progress()
            has_result = self._next_slot() is not None
            if feeder.needs_reader(has_result=has_result):
                yield from feeder.take()
            elif is_over and self._collecting and feeder.taking is not None:
                # The batch has stopped while the feeder is waiting for the source's next item. Cancelling
                # that wait would end the caller's generator, so give the source a moment to yield.
                yield from self._changes.wait(seen, _SECONDS_TO_WAIT_FOR_SOURCE)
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
        """Finish every unfinished item: with its answer if that has arrived, and otherwise with the error."""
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
        # The item's request may never have started, so the batch must not wait for it.
        self._running.discard(position)
        self._fail(position, None, error)

    def start(self, item: object) -> Flow[None]:
        """Encode an item, give it a slot and start its request."""
        slot = Slot(self.taken, self._items.key(item, self.taken))
        try:
            payload = calls.encoded(self._call, partial(self._items.payload, item))
            slot.asked = payload.asked()
            if deciding := self._deciding:
                # The batch asks with a policy, so each answer gets the policy's decisions before it is kept.
                # An answer that the policy refuses was paid for too. It is kept with every decision unsure.
                decide_and_keep = deciding.keeping(slot.keep)
                repeats = [self._request(payload, decide_and_keep) for _ in range(deciding.repeats)]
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
        before_waiting = [DETACH] if self._looks_up_in_place else []
        request = calls.ask(
            self._call, payload, deadline, cached=self._cached, keep=keep, before_waiting=before_waiting
        )
        if self._long_items:
            return self._long_items.ask(request, payload, keep, before_waiting)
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
                with_policy_cells(outcome, self._items.origin.unjudged_cells)
            slot.result = outcome
        slot.questions = None
        self._running.discard(slot.position)
        self._changes.announce()

    def _fail(self, position: int, key: Hashable, error: JevError) -> None:
        self._failures[position] = key, error

    def stop_for(self, error: BaseException) -> None:
        """Stop the batch for an error in the caller's own source, functions or transport.

        The reader gets that same error, and not a `BatchError`.
        """
        if isinstance(error, StopIteration | StopAsyncIteration):
            # The reader would mistake this exception for the end of the stream.
            wrapper = RuntimeError(f"A function raised {type(error).__name__}.")
            wrapper.__cause__ = error
            error = wrapper
        if isinstance(error, JevError) and hasattr(error, "responses"):
            # The error comes from another batch, which ran inside this batch's source or functions. It gets
            # wrapped in a new `BatchError`, so that its own `responses` are not overwritten.
            self._fail(self.taken, None, error)
        elif self._callers_error is None:
            self._callers_error = error

    def _raise_if_stopped(self) -> None:
        if self._callers_error is not None:
            raise self._leave_responses_on(self._callers_error)
        if not self._failures:
            return
        # Report the first fatal error, or else the first error of any kind.
        fatal_positions = [position for position, (_, error) in self._failures.copy().items() if error.fatal]
        index = min(fatal_positions or self._failures)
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
        # A stream raises the same error on every read. If the error already held some other dict of answers,
        # `with_responses` would think that a nested batch had put it there. So one dict is used every time.
        self._left_on_error.clear()
        self._left_on_error |= self.responses
        return with_responses(error, self._left_on_error)


def _until_detached(request: Flow[Response[Any]]) -> Flow[Response[Any] | Exception | None]:
    """Run a request inside the calling flow, for as long as the request need not wait.

    Return its response or its error if it ends, as it does on a cache hit. Return None if it yields `DETACH`.
    The request is then paused, and a `Start` step can resume it on another thread.
    """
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
            value = yield step
            resume = request.send
        except Exception as error:
            resume = request.throw
            value = error
        except BaseException:
            request.close()
            raise
