"""Jev as a gate sees it: one client for the run, with progress bars and a tally of what was judged."""

import argparse
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager
from functools import cached_property, partial
from typing import Any

from ...answers import Response, Usage
from ...client.blocking import JevClient
from ...errors import JevError
from ...gates.gate import Request, Split
from ...split.results import SplitResult
from ..shared.advice import with_flags
from ..shared.progress_lines import ProgressLines
from ..shared.service import make_client
from ..shared.stops import Tally
from ..shared.terminal import progress_bar

# Each split that is under way has a thread, which mostly waits. The client limits the requests themselves.
_MOST_SPLITS_AT_ONCE = 64
_SECONDS_BETWEEN_REDRAWS = 0.1


class CommandService:
    """The `Service` that the command gives to a gate.

    The client is opened when the first question is asked, so a run that asks nothing needs no key. Errors are
    returned in the results, and are not raised. After a fatal error, only answers from the cache still
    arrive.

    Args:
        args: The flags for the service.
        cleanup: Closes the client when the run ends.
    """

    def __init__(self, args: argparse.Namespace, cleanup: ExitStack) -> None:
        self._args = args
        self._cleanup = cleanup
        self.tally = Tally("request")
        self.mock = False
        """True once the mock has given any answer."""
        self.progress_lines = ProgressLines()
        self._threads = ThreadPoolExecutor(_MOST_SPLITS_AT_ONCE)

    @cached_property
    def _jev(self) -> JevClient:
        jev = self._cleanup.enter_context(make_client(self._args))
        self._cleanup.callback(self._stop_splits, jev)
        return jev

    def _stop_splits(self, jev: JevClient) -> None:
        """End the splits that an interrupt or an error left under way, so that the usage is final."""
        jev.close()  # This breaks off their requests and their waits.
        self._threads.shutdown(cancel_futures=True)

    @property
    def usage(self) -> Usage:
        is_open = "_jev" in vars(self)  # Reading `self._jev` would open the client.
        return self._jev.usage if is_open else Usage()

    def start(self, splits: Sequence[Split]) -> "_Asking":
        asking = _Asking(self)
        for number, split in enumerate(splits):
            future: Future[SplitResult[Any, Any]] = self._threads.submit(
                self._jev.ask_split,
                split.source,
                split.questions,
                state=split.state,
                merge=split.merge,
                per=split.per,
                allow_partial=True,
                progress=partial(asking.note_progress, number),
            )
            asking.futures.append(future)
        return asking

    def ask_many(self, title: str, requests: Sequence[Request]) -> Sequence[Response[Any] | JevError]:
        if not requests:
            return []
        with progress_bar(title, lines=self.progress_lines) as progress:
            outcomes = self._jev.ask_many(
                requests,
                lambda request: request[1],
                state=lambda request: request[0],
                return_errors=True,
                progress=progress,
            )
        for outcome in outcomes:
            self.tally.add(outcome)
            if not isinstance(outcome, JevError) and outcome.mock:
                self.mock = True
        return outcomes

    def explain(self, error: JevError) -> str:
        return with_flags(error)


class _Asking:
    """Splits that are running on other threads.

    Those threads only record their progress. The thread that waits for the results draws the bar and adds to
    the tally.
    """

    def __init__(self, service: CommandService) -> None:
        self._service = service
        self.futures: list[Future[SplitResult[Any, Any]]] = []
        self._progress: dict[int, tuple[int, int]] = {}

    def note_progress(self, number: int, done: int, total: int | None) -> None:
        self._progress[number] = (done, total or 0)

    @property
    def is_done(self) -> bool:
        return all(future.done() for future in self.futures)

    def results(self, title: str) -> list[SplitResult[Any, Any]]:
        if self.futures:
            self._wait(title)
        results = [future.result() for future in self.futures]
        for result in results:
            self._service.tally.add_split(result)
            self._service.mock |= result.mock
        return results

    def _wait(self, title: str) -> None:
        with progress_bar(title, lines=self._service.progress_lines) as draw:
            drawn: dict[int, tuple[int, int]] = {}
            is_waiting = True
            while is_waiting:
                is_waiting = bool(wait(self.futures, _SECONDS_BETWEEN_REDRAWS).not_done)
                if self._progress != drawn:
                    drawn = self._progress.copy()
                    done = sum(done for done, _ in drawn.values())
                    total = sum(total for _, total in drawn.values())
                    draw(done, total or None)


@contextmanager
def open_service(args: argparse.Namespace) -> Iterator[CommandService]:
    """If nothing was answered because of a mistake such as a wrong key, leaving the block raises it."""
    with ExitStack() as stack:
        service = CommandService(args, stack)
        yield service
        service.tally.stop_if_mistaken()
    service.tally.print_problems()
