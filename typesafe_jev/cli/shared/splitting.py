"""Judging a diff or a text of any size, as the flags say."""

import argparse
from contextlib import suppress
from typing import TYPE_CHECKING, Literal

from ...errors import InvalidRequestError
from ...split.diff import Diff
from ...split.long_item import fits, plainly_fits, planner_for
from ...split.merge import own_rule, require_rules, word_that_needs_a_rule
from ...split.planner import plan
from ...split.text import Text
from ...support.failures import InputError
from ...wire.request import EncodedQuestions, encode
from .files import printing_to
from .questions import QuestionsByName
from .results import report_split
from .service import make_client, planning_limits, report_dry_run
from .stops import ExitCode, Tally
from .terminal import progress_bar

if TYPE_CHECKING:  # `jev ask` and `jev diff` read no table, and start sooner without the table reader.
    from .rows import RowsToJudge


def require_rules_for_rows(rows: "RowsToJudge", questions: QuestionsByName, args: argparse.Namespace) -> None:
    """With `--split`, refuse a table in which a long row would need a merge rule that a question lacks.

    Checking every row first means that the mistake is found before any row is paid for.
    """
    if not (args.split and _may_need_a_rule(questions)):
        return
    limits = planning_limits(args)
    encoded = EncodedQuestions(questions)
    for row in rows.table:
        # A row that is empty, or that cannot be split, is reported when its turn comes.
        with suppress(InvalidRequestError):
            payload = encode(rows.state(row), encoded)
            if not (plainly_fits(payload, limits) or fits(payload, limits)):
                parts = planner_for(payload, limits).parts(limits)
                _require_rules(questions, len(parts), f"The row on line {row.line} is too long to go whole. ")


def _may_need_a_rule(questions: QuestionsByName) -> bool:
    """True if a question has a word such as "every", for which the default merge rule could be wrong."""
    return any(map(word_that_needs_a_rule, questions.values()))


def _require_rules(questions: QuestionsByName, parts: int, preface: str = "") -> None:
    try:
        require_rules(None, [questions] * parts)
    except InvalidRequestError as error:
        # `--merge min` applies to every question, and would be wrong for one that asks "Is there any...?".
        flag = "--merge min" if len(questions) == 1 else "--merge QUESTION=min"
        raise InputError(f'{preface}{error} Give {flag}, or merge = "min" in the questions file.') from None


def judge_in_parts(
    args: argparse.Namespace,
    source: Diff | Text,
    questions: QuestionsByName,
    per: Literal["file", "hunk"] | None = None,
) -> ExitCode:
    if _may_need_a_rule(questions):
        planned = plan(source, questions, per=per, limits=planning_limits(args))
        _require_rules(questions, len(planned.parts))
    if args.dry_run:
        planned = plan(source, questions, per=per, limits=planning_limits(args))
        report_dry_run([planned], args, as_json=args.json)
        return ExitCode.PASSED
    with make_client(args) as jev, progress_bar("Judging") as progress:
        result = jev.ask_split(source, questions, per=per, allow_partial=True, progress=progress)
    tally = Tally("part")
    tally.add_split(result)
    tally.stop_if_mistaken()
    with printing_to(args.output, tally):
        rules = {name: own_rule(question) for name, question in questions.items() if own_rule(question)}
        report_split(result, per=per, rules=rules, as_json=args.json)
    tally.print_problems()
    return ExitCode.PASSED if result.complete else ExitCode.NOT_JUDGED
