"""Ask questions about each row of a table, and write the rows with their answers.

examples:
  jev batch tickets.csv -q questions.toml --key id -o judged.csv --cache answers.sqlite
  jev batch tickets.csv --policy policy.toml -o decided.csv

A row that fails has its error in the column `error`. With --cache, a run that is started again
pays only for the rows that have no answer yet.

Exit codes:
  0  every row was judged
  2  there is a mistake in the input or the set-up
  3  some rows were not judged
"""

import argparse
from pathlib import Path

from ..shared.flags import add_output_flag, add_question_flags, add_service_flags, add_table_arguments
from ..shared.stops import ExitCode


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_output_flag(parser, "a .csv, .tsv or .jsonl file (default: standard output)")
    parser.add_argument(
        "--format",
        choices=["csv", "tsv", "jsonl"],
        help="the output's format (default: from the extension of -o, or else the input's format)",
    )
    parser.add_argument(
        "--probabilities",
        action="store_true",
        help="add a column with the probability of each option and level",
    )
    parser.add_argument(
        "--policy",
        type=Path,
        metavar="FILE",
        help="add this policy's decisions; the policy supplies the questions, the model and the columns",
    )
    add_question_flags(parser)
    add_table_arguments(parser)
    add_service_flags(parser)


def run(args: argparse.Namespace) -> ExitCode:
    from ...policy import questions_to_ask
    from ..shared.files import require_writable
    from ..shared.questions import questions_from
    from ..shared.rows import RowsToJudge
    from ..shared.service import make_client, report_dry_run
    from ..shared.splitting import require_rules_for_rows
    from ..tables.writing import format_of
    from .columns import OutputColumns
    from .judging import judge_table
    from .policy import follow_policy

    require_writable(args.output, inputs=[args.table, args.questions, args.cache, args.policy])
    policy = None
    if args.policy:
        policy, args = follow_policy(args)
        questions = questions_to_ask(policy)
    else:
        questions = questions_from(args)
    output_format = args.format
    if output_format is None and args.output:
        output_format = format_of(args.output)

    rows = RowsToJudge(args, questions=questions)
    require_rules_for_rows(rows, questions, args)
    # The client takes a policy in place of questions, and then returns decisions with the answers.
    to_ask = policy or questions
    if args.dry_run:
        report_dry_run(rows.plans(to_ask), args, as_json=args.format == "jsonl")
        return ExitCode.PASSED
    with make_client(args) as jev:
        columns = OutputColumns(rows.original_columns, to_ask, probabilities=args.probabilities)
        return judge_table(jev, rows, to_ask, columns, output_format or rows.table.format, args)
