"""The pool of `jev label`: each row's key and state, and its reading from the service or from a column."""

import argparse
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from ...answers import Response
from ...client.blocking import JevClient
from ...client.cache import Cache
from ...errors import BatchError, InvalidRequestError, JevError
from ...evaluate.choosing.pool import Judged, place_in_shuffle
from ...evaluate.running.cases import MAX_CASES
from ...evaluate.running.origin import Result, of_one_origin
from ...evaluate.scoring.readings import CONTENT_ERRORS
from ...questions import Question
from ...support.failures import InputError
from ...support.wording import counted, quoted
from ..shared.flags import replace_flags
from ..shared.marks import MARK_COLUMN
from ..shared.rows import RowsToJudge
from ..shared.service import make_client
from ..shared.stops import Tally, print_note
from ..shared.terminal import progress_bar
from ..tables.header import folded
from ..tables.reading import Row
from .pinning import keep_pin, model_to_ask
from .sheetfile import beside

_CENTURY_IN_SECONDS = 100 * 365 * 86_400


@dataclass
class PoolRows:
    states: dict[str, dict[str, Any]] = field(default_factory=dict)
    """By key. Rows with nothing to judge are left out."""
    answers: dict[str, Judged] = field(default_factory=dict)
    fields: dict[str, None] = field(default_factory=dict)
    """The fields of the states, in order."""
    models: dict[str, None] = field(default_factory=dict)
    mock: bool = False
    weights: dict[str, int] = field(default_factory=dict)
    """After `drop_copies`, by key, how many rows of the table each row stands for."""

    def drop_copies(self, copies: Iterable[list[str]], seed: int) -> int:
        """Keep one row of each list of keys, and count the others, which would be no further evidence."""
        before = len(self.states)
        for keys in copies:
            with_reading = [key for key in keys if self.answers.get(key) is not None]
            # The choice must depend neither on the table's order nor on the reading's value.
            kept = min(with_reading or keys, key=lambda key: place_in_shuffle(key, seed))
            self.weights[kept] = len(keys)
        self.states = {key: state for key, state in self.states.items() if key in self.weights}
        self.answers = {key: answer for key, answer in self.answers.items() if key in self.weights}
        return before - len(self.states)


def read_pool(args: argparse.Namespace, name: str) -> PoolRows:
    """The rows, with their answers if `--readings` holds those. `name` is the column of the labels."""
    withheld = [args.readings] if args.readings else []
    rows = RowsToJudge(args, withheld, questions=[name, *withheld])
    table, pool, empty = rows.table, PoolRows(), 0
    if len(table) > MAX_CASES:
        raise InputError(f"{table.name} has more rows than the limit of {MAX_CASES:,}. Take a random sample.")
    reading_column = table.column(args.readings) if args.readings else None
    for row in _chosen_rows(rows, args.where):
        key = _key_of(row, rows, pool)
        try:
            pool.states[key] = rows.state(row)
        except InvalidRequestError:
            empty += 1
            continue
        pool.fields |= dict.fromkeys(pool.states[key])
        if reading_column:
            pool.answers[key] = _reading_in(row.cells.get(reading_column), f"{table.name}, line {row.line}")
    if not pool.states:
        also = " and fits --where" if args.where else ""
        raise InputError(f"No row of {table.name} has anything to judge{also}.")
    for column in pool.fields:
        if folded(column) in (folded(name), MARK_COLUMN):
            raise InputError(
                f"{table.name} has a column {column!r}, which {args.labels} needs for itself. "
                "Name the other columns with --state."
            )
    if empty:
        print_note(f"Left out: {counted(empty, 'row')} with nothing to judge.")
    return pool


def _chosen_rows(rows: RowsToJudge, where: list[tuple[str, str]]) -> Iterator[Row]:
    wanted = [(rows.table.column(column), value) for column, value in where]
    for row in rows.table:
        if all(str(rows.cell(row, column)).strip() == value for column, value in wanted):
            yield row


def _key_of(row: Row, rows: RowsToJudge, pool: PoolRows) -> str:
    cell = rows.cell(row, rows.key_column or "")
    key = "" if cell is None else str(cell).strip()
    if not key:
        raise InputError(f"{rows.table.name}, line {row.line}: the key is missing.")
    if key in pool.states:
        raise InputError(
            f"{rows.table.name}, line {row.line}: the key {quoted(key)} is on an earlier line too."
        )
    return key


def _reading_in(cell: object, where: str) -> float | None:
    text = "" if cell is None else str(cell).strip()
    if not text:
        return None
    try:
        reading = float(text.replace(",", "."))  # Some spreadsheets save 0.5 as 0,5.
    except ValueError:
        reading = -1
    if not 0 <= reading <= 1:
        raise InputError(f"{where}: the reading {quoted(text)} is not a probability from 0 to 1.")
    return reading


def cache_path(args: argparse.Namespace) -> Path:
    """Readings vary between requests. Without a cache, each run would need other rows labelled."""
    return Path(args.cache or beside(args.labels, "cache"))


def judge_pool(
    pool: PoolRows, questions: dict[str, Question[Any]], name: str, args: argparse.Namespace
) -> Tally:
    """Fill in the pool's answers to the question `name`."""
    # A model that names no version cannot be pinned, so the sheet's own cache keeps every answer for good.
    cache = args.cache or Cache(cache_path(args), alias_ttl=_CENTURY_IN_SECONDS)
    with make_client(replace_flags(args, cache=cache)) as jev:
        tally = Tally("row")
        try:
            model = model_to_ask(
                args.labels, jev._state.settings.model, lambda: _ask_one_row(jev, pool, questions, args)
            )
        except JevError as error:  # With no version to ask, answers would be paid for and then not used.
            results: Mapping[str, Result] = dict.fromkeys(pool.states, error)
        else:
            results, pool.mock = of_one_origin(_ask_every_row(jev, pool, questions, name, model, args))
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
    """A fresh answer about the first row that the host does not refuse for its content."""
    refusal = JevError("There is no row to ask about.")
    for state in pool.states.values():
        (result,) = jev.ask_many([state], questions, return_errors=True, split=args.split, cached=False)
        if isinstance(result, Response):
            return result
        refusal = result
        if refusal.fatal or not isinstance(refusal, CONTENT_ERRORS):
            break
    raise refusal


def _ask_every_row(
    jev: JevClient,
    pool: PoolRows,
    questions: dict[str, Question[Any]],
    name: str,
    model: str | None,
    args: argparse.Namespace,
) -> dict[str, Result]:
    keys = list(pool.states)
    results: dict[str, Result] = {}

    def add(result: Result) -> None:
        if isinstance(result, Response):  # A pool is large, so the other questions' answers are not held.
            result = replace(result, answers={name: result.answers[name]})
        results[keys[len(results)]] = result
        progress(len(results), len(keys))

    with progress_bar("Judging") as progress:
        try:
            with jev.stream_many(
                pool.states.values(), questions, model=model, return_errors=True, split=args.split
            ) as stream:
                for result in stream:
                    add(result)
        except BatchError as stop:
            for position in range(len(results), len(keys)):
                add(stop.responses.get(position, stop.error))
    return results
