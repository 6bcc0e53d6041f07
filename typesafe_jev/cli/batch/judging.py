"""Judging a table into another, a row at a time.

Every input row gives one output row, in order, with either its answers or its error. That holds even when
the run stops early, as at the budget: the rows not yet sent get the error that stopped it. Only the rows
under way are in memory.
"""

import sys
from collections import deque
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any, TypeAlias

from ...answers import (
    Answer,
    Answered,
    BoxAnswer,
    BoxCoordinates,
    ChoiceAnswer,
    NoulAnswer,
    Response,
    ScoreAnswer,
    Usage,
)
from ...client.blocking import JevClient
from ...errors import BatchError, JevError
from ...questions import Question
from ..shared.files import open_output
from ..shared.questions import QuestionsByName
from ..shared.rows import RowsToJudge
from ..shared.stops import ExitCode, is_mistake, print_note, usage_line
from ..shared.tables.reading import Row
from ..shared.tables.writing import row_writer
from ..shared.terminal import progress_bar

Outcome: TypeAlias = Response[Any] | JevError

_CLASH_PREFIX = "jev."


@dataclass
class Tally:
    judged: int = 0
    cached: int = 0
    failed: int = 0
    first_failure: str = ""

    def add(self, row: Row, outcome: Outcome) -> None:
        if isinstance(outcome, JevError):
            self.failed += 1
            self.first_failure = self.first_failure or f"line {row.line}: {outcome}"
        else:
            self.judged += 1
            self.cached += outcome.cached


class OutputColumns:
    """The input's columns, then the answers' and `error`. A name that is taken gets `jev.` before it."""

    def __init__(self, kept: Sequence[str], questions: QuestionsByName, probabilities: bool) -> None:
        self._probabilities = probabilities
        # The header is written before any answer is in hand, so blank answers show what `row` will give.
        blank = Answered(answers={name: _blank_answer(one) for name, one in questions.items()}, usage=Usage())
        self.names = list(kept)
        self._answers = {name: self._add(name) for name in blank.row(probabilities=probabilities)}
        self._error = self._add("error")

    def _add(self, wanted: str) -> str:
        name = wanted
        while name in self.names:
            name = _CLASH_PREFIX + name
        if name != wanted:
            print_note(f"There is a column {wanted!r} already, so the new one is {name!r}.")
        self.names.append(name)
        return name

    def cells(self, row: Row, outcome: Outcome) -> Mapping[str, object]:
        if isinstance(outcome, JevError):
            answers, error = {}, f"{type(outcome).__name__}: {outcome}"
        else:
            answers, error = outcome.row(probabilities=self._probabilities), None
        added = {column: answers.get(name) for name, column in self._answers.items()}
        return {**row.cells, **added, self._error: error}


def judge_table(
    jev: JevClient,
    rows: RowsToJudge,
    questions: QuestionsByName,
    output: Path | None,
    *,
    format: str,
    probabilities: bool,
) -> ExitCode:
    """Write each row with its answers, and a summary on standard error."""
    columns, tally = OutputColumns(rows.table.columns, questions, probabilities), Tally()
    bar_would_cross_rows = output is None and sys.stdout.isatty()
    with (
        closing(_outcomes(jev, rows, questions)) as outcomes,
        progress_bar("Judging", hidden=bar_would_cross_rows) as progress,
    ):
        first = next(outcomes)  # A wrong key shows here, before the output is touched.
        with open_output(output) as opened:
            stream = opened.stream
            write = row_writer(stream, format, columns.names)
            for row, outcome in chain([first], outcomes):
                write(columns.cells(row, outcome))
                stream.flush()
                tally.add(row, outcome)
                progress(tally.judged + tally.failed, len(rows.table))
    from_cache = f", {tally.cached:,} from the cache" if tally.cached else ""
    print_note(f"Rows judged: {tally.judged:,} of {len(rows.table):,}{from_cache}. {usage_line(jev.usage)}")
    if tally.failed:
        print_note(f"Rows not judged: {tally.failed:,}. The first is on {tally.first_failure}")
    return ExitCode.NOT_JUDGED if tally.failed else ExitCode.PASSED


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
        if is_mistake(stop.error) and not (given or stop.responses):
            raise stop.error from None
        for position, row in enumerate(chain(under_way, unread), given):
            yield row, stop.responses.get(position, stop.error)


def _blank_answer(question: Question[Any]) -> Answer:
    encoded = question._encoded
    zeros = dict.fromkeys(encoded.outcomes.values(), 0.0)
    match encoded.kind:
        case "noul":
            return NoulAnswer(noul=0)
        case "choice":
            return ChoiceAnswer(choice=next(iter(zeros)), confidence=0, probabilities=zeros)
        case "score":
            return ScoreAnswer(score=0, confidence=0, legend={}, probabilities=zeros)
        case _:
            return BoxAnswer(box=BoxCoordinates(top=0, bottom=0, left=0, right=0), confidence=0)
