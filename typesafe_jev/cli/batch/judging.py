"""Judging a table into another, a row at a time.

Every input row gives one output row, in order, with either its answers or its error. That holds even when
the run stops early, as at the budget: the rows not yet sent are filled from the cache, or get the error that
stopped the run. Only the rows under way are in memory.
"""

import argparse
import sys
from collections import Counter, deque
from collections.abc import Generator, Iterator
from contextlib import closing
from itertools import chain, islice
from pathlib import Path

from ...client.blocking import JevClient
from ...errors import BatchError, CreditError
from ...wording import counted, listed
from ..shared.files import has_content, open_output
from ..shared.judged import count_answered
from ..shared.questions import QuestionsByName
from ..shared.rows import RowsToJudge
from ..shared.stops import ExitCode, InputError, Tally, print_note
from ..shared.tables.reading import Row, Table
from ..shared.tables.writing import row_writer
from ..shared.terminal import progress_bar
from .columns import Outcome, OutputColumns

# More than are ever under way, so that no answer which was paid for can lie beyond them.
_MOST_ROWS_HELD_BACK = 2000


def judge_table(
    jev: JevClient,
    rows: RowsToJudge,
    questions: QuestionsByName,
    columns: OutputColumns,
    format: str,
    args: argparse.Namespace,
) -> ExitCode:
    """Write each row with its answers, and a summary on standard error."""
    tally, guarded = Tally("row"), Counter[str]()
    bar_would_cross_rows = args.output is None and sys.stdout.isatty()
    with (
        closing(_outcomes(jev, rows, questions)) as outcomes,
        progress_bar("Judging", hidden=bar_would_cross_rows) as progress,
    ):

        def tallied() -> Iterator[tuple[Row, Outcome]]:
            for row, outcome in outcomes:
                tally.add(outcome, f"line {row.line}")
                progress(tally.judged + tally.failed, len(rows.table))
                yield row, outcome

        # Nothing is written before the first answer, so that a wrong key or model touches no output.
        results, held_back = tallied(), []
        for result in islice(results, _MOST_ROWS_HELD_BACK):
            held_back.append(result)
            if tally.judged:
                break
        cache_may_still_help = args.cache and isinstance(held_back[-1][1], CreditError)
        if not cache_may_still_help:
            tally.stop_if_mistaken()

        with open_output(args.output) as output:
            write = row_writer(output.stream, format, columns.names, guarded)
            for row, outcome in chain(held_back, results):
                write(columns.cells(row, outcome))
                output.stream.flush()
            output.is_worthless = not tally.judged
            tally.stop_if_mistaken()
            output.is_worse = tally.cut_short and _has_more_answers(args.output, tally.judged)
    tally.print_summary(jev.usage)
    if guarded:
        print_note(
            f"{counted(guarded.total(), 'cell')} in {listed(guarded)} gained an apostrophe, so that no "
            "spreadsheet runs a formula. JSON Lines output changes no cell."
        )
    return tally.exit_code()


def _outcomes(
    jev: JevClient, rows: RowsToJudge, questions: QuestionsByName
) -> Generator[tuple[Row, Outcome], None, None]:
    unread, under_way, given = iter(rows.table), deque[Row](), 0

    def taken() -> Iterator[Row]:
        for row in unread:
            under_way.append(row)
            yield row

    try:
        with jev.stream_many(taken(), questions, state=rows.state, return_errors=True) as outcomes:
            for outcome in outcomes:
                yield under_way.popleft(), outcome
                given += 1
    except BatchError as stop:
        for position, row in enumerate(chain(under_way, unread), given):
            yield row, stop.responses.get(position, stop.error)


def _has_more_answers(earlier: Path | None, judged: int) -> bool:
    if earlier is None or not has_content(earlier):
        return False
    try:
        return count_answered(Table(earlier)) > judged
    except InputError:  # What cannot be compared may well be better.
        return True
