"""The pool of `jev label`: each row's key and state, and its reading from the service or from a column."""

import argparse
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from ...errors import BatchError, InvalidRequestError, JevError
from ...evaluate.asking import is_mock
from ...evaluate.cases import MAX_CASES
from ...evaluate.pool import Judged
from ...evaluate.states import StatesSeen
from ...questions import Question
from ...wording import counted, quoted
from ..eval.marks import MARK_COLUMN
from ..shared.rows import RowsToJudge
from ..shared.service import make_client
from ..shared.stops import InputError, Tally, print_note
from ..shared.tables.header import folded
from ..shared.tables.reading import Row
from ..shared.terminal import progress_bar


@dataclass
class PoolRows:
    states: dict[str, dict[str, Any]] = field(default_factory=dict)
    """By key. Rows with nothing to judge are left out."""
    answers: dict[str, Judged] = field(default_factory=dict)
    seen: StatesSeen = field(default_factory=StatesSeen)
    models: dict[str, None] = field(default_factory=dict)
    mock: bool = False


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
        pool.seen.add(pool.states[key])
        if reading_column:
            pool.answers[key] = _reading_in(row.cells.get(reading_column), f"{table.name}, line {row.line}")
    if not pool.states:
        also = " and fits --where" if args.where else ""
        raise InputError(f"No row of {table.name} has anything to judge{also}.")
    for column in pool.seen.fields or ():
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


def judge_pool(
    pool: PoolRows, questions: dict[str, Question[Any]], name: str, args: argparse.Namespace
) -> Tally:
    """Fill in the pool's answers to the question `name`."""
    tally, keys = Tally("row"), list(pool.states)

    def add(outcome: Any) -> None:
        key = keys[len(pool.answers)]
        tally.add(outcome, f"row {key}")
        if isinstance(outcome, JevError):
            pool.answers[key] = outcome
        else:
            pool.answers[key] = outcome.answers[name]
            pool.models[outcome.model] = None
        progress(len(pool.answers), len(keys))

    with make_client(args) as jev, progress_bar("Judging") as progress:
        pool.mock = is_mock(jev)
        try:
            with jev.stream_many(
                pool.states.values(), questions, return_errors=True, split=args.split
            ) as outcomes:
                for outcome in outcomes:
                    add(outcome)
        except BatchError as stop:
            for position in range(len(pool.answers), len(keys)):
                add(stop.responses.get(position, stop.error))
        tally.stop_if_mistaken()
    tally.print_summary(jev.usage)
    return tally
