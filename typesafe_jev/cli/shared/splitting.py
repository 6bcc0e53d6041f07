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
from .stops import ExitCode, is_mistake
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
    for missed in result.unjudged:
        # Such as a wrong key. Once something has been paid for, it is reported instead.
        if missed.error.fatal and is_mistake(missed.error) and not result.judged:
            raise missed.error
    with printing_to(args.output):
        report_split(result, per=per, as_json=args.json)
    has_no_changes = isinstance(source, Diff) and not source.files
    return ExitCode.PASSED if result.complete or has_no_changes else ExitCode.NOT_JUDGED
