"""Getting a pool's readings from the service, and keeping them for the next run."""

import argparse
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from ...answers import Response
from ...client.base import settings_of
from ...client.blocking import JevClient
from ...client.cache import Cache
from ...errors import BatchError, JevError
from ...evaluate.running.origin import Result, of_one_origin
from ...evaluate.scoring.readings import CONTENT_ERRORS
from ...questions import Question
from ..shared.flags import replace_flags
from ..shared.service import make_client
from ..shared.stops import Tally, print_note
from ..shared.terminal import progress_bar
from .pinning import keep_pin, model_to_ask
from .rows import PoolRows
from .sheetfile import beside

_CENTURY_IN_SECONDS = 100 * 365 * 86_400


def cache_path(args: argparse.Namespace) -> Path:
    """The file of `--cache`, or else a hidden file beside the sheet.

    There is always a cache, because a reading varies a little from request to request. With new readings,
    each run would want other rows labelled.
    """
    return Path(args.cache or beside(args.labels, "cache"))


def lasting_cache(path: Path) -> Cache:
    """A cache whose answers never expire.

    Answers for an alias such as `jev-latest` normally expire. But some hosts never say which version
    answered, so their readings can be kept the same only by keeping the answers.
    """
    return Cache(path, alias_ttl=_CENTURY_IN_SECONDS)


def print_unfinished(args: argparse.Namespace) -> None:
    print_note(f"Labelling needs the whole pool. Run this again: the answers are kept in {cache_path(args)}.")


def judge_pool(
    pool: PoolRows, questions: dict[str, Question[Any]], name: str, args: argparse.Namespace
) -> Tally:
    """Fill in the pool's answers to the question `name`."""

    def without_other_answers(response: Response[Any]) -> Response[Any]:
        """A pool is large, so the answers to the other questions are dropped to save memory."""
        return replace(response, answers={name: response.answers[name]})

    cache = args.cache or lasting_cache(cache_path(args))
    with make_client(replace_flags(args, cache=cache)) as jev:
        tally = Tally("row")
        try:
            model = model_to_ask(
                args.labels, settings_of(jev).model, lambda: _ask_one_row(jev, pool, questions, args)
            )
        except JevError as error:
            # The version is unknown, so no row is sent. The next run would ask a named version, and could
            # not use answers that had been cached under the alias.
            results: Mapping[str, Result] = dict.fromkeys(pool.states, error)
        else:
            results = ask_every_row(jev, pool, questions, model, args, without_other_answers)
            results, pool.mock = of_one_origin(results)
        for key, result in results.items():
            tally.add(result, f"row {key}")
            if isinstance(result, JevError):
                pool.answers[key] = result
            else:
                pool.answers[key] = result.answers[name]
                pool.models[result.model] = None
        tally.stop_if_mistaken()
    tally.print_summary(jev.usage)
    if len(pool.models) == 1:
        keep_pin(args.labels, next(iter(pool.models)), mock=pool.mock)
    return tally


def _ask_one_row(
    jev: JevClient, pool: PoolRows, questions: dict[str, Question[Any]], args: argparse.Namespace
) -> Response[Any]:
    """Get one response that is not from the cache, to learn which version of the model answers.

    If the host refuses a row because of its content, the next row is tried.
    """
    refusal = JevError("There is no row to ask about.")
    for state in pool.states.values():
        (result,) = jev.ask_many([state], questions, return_errors=True, split=args.split, cached=False)
        if isinstance(result, Response):
            return result
        refusal = result
        if refusal.fatal or not isinstance(refusal, CONTENT_ERRORS):
            break
    raise refusal


def ask_every_row(
    jev: JevClient,
    pool: PoolRows,
    questions: dict[str, Question[Any]],
    model: str | None,
    args: argparse.Namespace,
    on_response: Callable[[Response[Any]], Response[Any]],
) -> dict[str, Result]:
    """Ask about every row. Return, by the row's key, its error or what `on_response` returns for it."""
    keys = list(pool.states)
    results: dict[str, Result] = {}

    def add(result: Result) -> None:
        if isinstance(result, Response):
            result = on_response(result)
        key = keys[len(results)]  # Results arrive in the order of the rows.
        results[key] = result
        progress(len(results), len(keys))

    with progress_bar("Judging") as progress:
        try:
            with jev.stream_many(
                pool.states.values(), questions, model=model, return_errors=True, split=args.split
            ) as stream:
                for result in stream:
                    add(result)
        except BatchError as stop:
            # Each remaining row gets its response if that had arrived, and otherwise the error.
            for position in range(len(results), len(keys)):
                add(stop.responses.get(position, stop.error))
    return results
