"""Score the answers against a table's labels, and find thresholds that will hold on new rows.

example:
  jev eval labelled.csv -q questions.toml --key id --label urgent=is_urgent \\
      --precision 0.95 -o run.jsonl --report report.html

Exit codes: 0 scored, 1 the rows cannot support the target, 2 a mistake in the input or set-up,
3 some row was not judged.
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
    target = group.add_mutually_exclusive_group()
    target.add_argument(
        "--precision", type=rate, metavar="RATE", help="of the rows accepted, this share is yes"
    )
    target.add_argument("--recall", type=rate, metavar="RATE", help="of the yes rows, this share is accepted")
    target.add_argument(
        "--accuracy", type=rate, metavar="RATE", help="of the answers kept, this share is right"
    )
    group.add_argument(
        "--positive",
        action="append",
        default=[],
        type=name_and_value,
        metavar="QUESTION=OUTCOME",
        help="the option, or the lowest level, that counts as yes",
    )
    add_question_flags(parser)
    add_table_arguments(parser)
    add_service_flags(parser)


def run(args: argparse.Namespace) -> ExitCode:
    from ..shared.files import require_writable
    from ..shared.questions import questions_from
    from ..shared.service import make_client, report_dry_run
    from .scoring import LabelledRows, report_run

    questions = questions_from(args)
    require_writable(args.output, inputs=[args.table, args.questions, args.cache])
    require_writable(args.report, inputs=[args.table, args.questions, args.cache, args.output])
    labelled = LabelledRows(args, questions)
    if args.dry_run:
        report_dry_run(labelled.rows.plans(questions), args, as_json=args.json)
        return ExitCode.PASSED
    with make_client(args) as jev:
        evaluated = labelled.evaluate(jev, save=args.output)
    return report_run(evaluated, labelled.targets, page=args.report, as_json=args.json)
