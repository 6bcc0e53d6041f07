"""Judging a table a row at a time, and writing each row with its answers.

Every input row gives one output row, in the same order, with either its answers or its error. That holds even
when the run stops early, as it does at the budget. The rows that were not sent are then filled from the
cache, or get the error that stopped the run. Only the rows that are being judged are held in memory.
"""

import argparse
import sys
from collections import Counter, deque
from collections.abc import Callable, Generator, Iterator, Mapping
from contextlib import closing
from itertools import chain, islice

from ...client.blocking import JevClient
from ...policy import Policy, PolicyError
from ...support.wording import counted, listed
from ..shared.files import open_output
from ..shared.judged import count_judged_rows
from ..shared.questions import QuestionsByName
from ..shared.rows import RowsToJudge
from ..shared.stops import ExitCode, Tally, print_note
from ..shared.terminal import progress_bar
from ..tables.reading import Row
from ..tables.writing import row_writer
from .columns import Outcome, OutputColumns
from .policy import PolicySummary

# Failed rows are held back until the first answer arrives, up to this many. The number is larger than the
# number of requests that can run at once. So if all of these rows fail, no later row has been paid for.
_MOST_ROWS_HELD_BACK = 2000


def judge_table(
    jev: JevClient,
    rows: RowsToJudge,
    questions: QuestionsByName | Policy,
    columns: OutputColumns,
    format: str,
    args: argparse.Namespace,
) -> ExitCode:
    """Write each row with its answers, and a summary on standard error."""
    tally = Tally("row")
    guarded_cells = Counter[str]()  # By column, how many cells got an apostrophe before a formula.
    summary = PolicySummary(questions) if isinstance(questions, Policy) else None
    rows_go_to_terminal = args.output is None and sys.stdout.isatty()
    with (
        closing(_outcomes(jev, rows, questions, split=args.split)) as outcomes,
        progress_bar("Judging", hidden=rows_go_to_terminal) as progress,
    ):
        judged_rows = _tallied(
            outcomes, columns, tally, summary, lambda done: progress(done, len(rows.table))
        )
        # Nothing is written before the first answer, so that a wrong key or model touches no output.
        held_back = []
        for cells in islice(judged_rows, _MOST_ROWS_HELD_BACK):
            held_back.append(cells)
            if tally.judged:
                break
        tally.stop_if_mistaken(more_may_be_cached=bool(args.cache))

        with open_output(args.output, tally, count_judged_rows) as stream:
            write = row_writer(stream, format, columns.names, guarded_cells)
            for cells in chain(held_back, judged_rows):
                write(cells)
                stream.flush()
            tally.stop_if_mistaken()
    tally.print_summary(jev.usage)
    if summary:
        summary.print()
    if guarded_cells:
        print_note(
            f"{counted(guarded_cells.total(), 'cell')} in {listed(guarded_cells)} gained an apostrophe, "
            "so that no spreadsheet runs a formula. JSON Lines output changes no cell."
        )
    return tally.exit_code()


def _tallied(
    outcomes: Iterator[tuple[Row, Outcome]],
    columns: OutputColumns,
    tally: Tally,
    summary: PolicySummary | None,
    progress: Callable[[int], None],
) -> Iterator[Mapping[str, object]]:
    """Count each outcome in the tally and the summary, and yield the row's cells."""
    for done, (row, outcome) in enumerate(outcomes, 1):
        if isinstance(outcome, PolicyError) and not tally.judged:
            # The host answered with a model that is not the policy's, and it would do so for every row.
            raise outcome
        cells = columns.cells(row, outcome)
        tally.add(outcome, f"line {row.line}")
        if summary:
            summary.add(outcome)
        progress(done)
        yield cells


def _outcomes(
    jev: JevClient, rows: RowsToJudge, questions: QuestionsByName | Policy, *, split: bool
) -> Generator[tuple[Row, Outcome], None, None]:
    """Yield each row of the table with its response or its error, in the table's order."""
    # The client reads rows ahead of the outcomes that it returns. They wait here, with their positions.
    under_way = deque[tuple[int, Row]]()

    def rows_to_send() -> Iterator[Row]:
        for position, row in enumerate(rows.table):
            under_way.append((position, Row(row.line, rows.original_cells(row))))
            yield row

    try:
        with jev.stream_many(
            rows_to_send(), questions, state=rows.state, return_errors=True, split=split
        ) as outcomes:
            for outcome in outcomes:
                _, row = under_way.popleft()
                yield row, outcome
    except KeyboardInterrupt:
        # Answers that were waiting behind a slow row are paid for, so they are written too.
        for position, row in under_way:
            if position in outcomes.responses:
                yield row, outcomes.responses[position]
        raise
