"""Score the answers against a table's labels, and find thresholds that will hold on new rows like these.

example:
  jev eval labelled.csv -q questions.toml --key id --label urgent=is_urgent \\
      --target urgent:precision=0.9 --save-policy policy.toml -o run.jsonl --report report.html

Exit codes:
  0  the rows were scored, and every target has a threshold
  1  these rows give no threshold that meets a target
  2  there is a mistake in the input or the set-up
  3  some rows were not judged
"""

import argparse
from pathlib import Path

from ..shared.flags import (
    add_json_flag,
    add_output_flag,
    add_question_flags,
    add_service_flags,
    add_table_arguments,
    name_and_value,
    rate,
)
from ..shared.stops import ExitCode
from .targets import add_second_judge_flag, add_target_flags


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--label",
        action="append",
        required=True,
        type=name_and_value,
        metavar="QUESTION=COLUMN",
        help="the column with a question's right answers; may be repeated",
    )
    add_output_flag(parser, "save the run here, as JSON Lines, for jev compare")
    parser.add_argument("--report", type=Path, metavar="FILE", help="write a full report here, as HTML")
    add_json_flag(parser)
    group = parser.add_argument_group("a threshold")
    meanings = {
        "--precision": "at least this share of the accepted rows must be labelled yes",
        "--recall": "at least this share of the rows labelled yes must be accepted",
        "--accuracy": "at least this share of the answers that are kept must be right",
    }
    for flag, meaning in meanings.items():
        group.add_argument(flag, type=rate, metavar="RATE", help=f"a target for every question: {meaning}")
    add_target_flags(group)
    add_second_judge_flag(
        group,
        "the column with a second judge's answers, which replace Jev's when Jev is unsure; "
        "the accuracy target is then for the two judges together",
    )
    add_question_flags(parser)
    add_table_arguments(parser)
    add_service_flags(parser)


def run(args: argparse.Namespace) -> ExitCode:
    from ...evaluate.running.groups import OpenedQuestions
    from ..shared.files import require_writable
    from ..shared.questions import questions_and_layout_from
    from ..shared.service import report_dry_run
    from ..shared.splitting import require_rules_for_rows
    from .labels import LabelledRows
    from .scoring import score_table

    plain_questions, layout = questions_and_layout_from(args)
    questions = OpenedQuestions(plain_questions, layout)
    # No output may replace an input, or another of the outputs.
    in_use = [args.table, args.questions, args.cache]
    for output in (args.output, args.report, args.save_policy):
        require_writable(output, inputs=in_use)
        in_use.append(output)
    labelled = LabelledRows(args, questions)
    require_rules_for_rows(labelled.rows, questions, args)
    if args.dry_run:
        report_dry_run(labelled.rows.plans(questions), args, as_json=args.json)
        return ExitCode.PASSED
    return score_table(labelled, questions, args)
