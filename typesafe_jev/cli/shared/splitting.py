"""Judging a diff or a text of any size, as the flags say."""

import argparse
from typing import Literal

from ...split.diff import Diff
from ...split.planner import plan
from ...split.text import Text
from .files import printing_to
from .questions import QuestionsByName
from .results import report_split
from .service import make_client, planning_limits, report_dry_run
from .stops import ExitCode, Tally
from .terminal import progress_bar


def judge_in_parts(
    args: argparse.Namespace,
    source: Diff | Text,
    questions: QuestionsByName,
    per: Literal["file", "hunk"] | None = None,
) -> ExitCode:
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
        report_split(result, per=per, as_json=args.json)
    tally.print_problems()
    return ExitCode.PASSED if result.complete else ExitCode.NOT_JUDGED
