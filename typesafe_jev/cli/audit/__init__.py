"""Find out whether a policy still holds on recent rows, with as few labels as that takes.

examples:
  jev audit policy.toml december.csv --key id --labels audit.csv
  jev audit policy.toml december.csv --key id --labels audit.csv \\
      --model jev-1.14.0 --save-policy policy.toml

The policy supplies the questions, the model and the columns to send. --model tries the same thresholds
on another version. Use rows that are newer than the policy, and a sheet of their own.

On a terminal it shows one row at a time. Anywhere else, or with --sheet, it adds the next rows to the
file of labels: fill them in, and run it again. A verdict stands whenever you stop.

Exit codes: 0 every promise holds, 1 one is broken, 2 a mistake in the input or set-up,
3 more labels or rows are needed, or the rows were not all judged.
"""

import argparse
from pathlib import Path

from ..label.flags import add_sheet_flags
from ..shared.flags import add_json_flag, add_service_flags, add_table_arguments, name_and_value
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
    parser.add_argument(
        "--escalate-to",
        action="append",
        default=[],
        type=name_and_value,
        metavar="QUESTION=COLUMN",
        help="the second judge's answers, if the policy was made with this flag",
    )
    add_json_flag(parser)
    add_table_arguments(parser)
    add_service_flags(parser)


def run(args: argparse.Namespace) -> ExitCode:
    from .session import audit_table

    return audit_table(args)
