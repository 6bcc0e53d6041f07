"""Check that a policy's thresholds still meet their targets, asking you to label as few rows as possible.

examples:
  jev audit policy.toml december.csv --key id --labels audit.csv
  jev audit policy.toml december.csv --key id --labels audit.csv \\
      --model jev-1.14.0 --save-policy policy.toml

The policy supplies the questions, the model and the columns to send. --model tries the same thresholds
on another version of the model. Use rows that are newer than the policy, and a new --labels file.

On a terminal, you are shown one row at a time to label. Anywhere else, or with --sheet, the next
rows to label are added to the --labels file. Fill them in, and run the command again. You can stop
at any time: a verdict that has been reached by then is valid.

A promise is a rate that the policy states for a threshold, such as a precision of 0.9.

Exit codes:
  0  every promise holds
  1  a promise is broken
  2  there is a mistake in the input or the set-up
  3  more labels or rows are needed, or some rows were not judged
"""

import argparse
from pathlib import Path

from ..eval.targets import add_second_judge_flag
from ..label.flags import add_sheet_flags
from ..shared.flags import add_json_flag, add_service_flags, add_table_arguments
from ..shared.stops import ExitCode


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("policy", type=Path, metavar="POLICY", help="the file that --save-policy wrote")
    add_sheet_flags(parser)
    parser.add_argument(
        "--save-policy",
        type=Path,
        metavar="FILE",
        help="if every promise holds, write the policy here for the model that was audited",
    )
    add_second_judge_flag(
        parser, "the column with a second judge's answers; needed if the policy was made with this flag"
    )
    add_json_flag(parser)
    add_table_arguments(parser)
    add_service_flags(parser)


def run(args: argparse.Namespace) -> ExitCode:
    from .session import audit_table

    return audit_table(args)
