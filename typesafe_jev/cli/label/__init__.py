"""Find a threshold for one question, asking you to label as few rows as possible.

examples:
  jev label rows.csv -q questions.toml --key id --target urgent:precision=0.9 \\
      --labels labels.csv --save-policy policy.toml
  jev label readings.csv --readings reading --key id --target precision=0.9 --labels labels.csv

Jev judges every row first. On a terminal, you are then shown one row at a time to label. Anywhere
else, or with --sheet, the next rows to label are added to the --labels file. Fill them in, and run
the command again. You can stop at any time: a threshold that has been found by then is valid.

Exit codes:
  0  a threshold was found
  1  these rows give no threshold that meets the target
  2  there is a mistake in the input or the set-up
  3  more labels are needed, or some rows were not judged
"""

import argparse

from ..eval.targets import add_target_flags
from ..shared.flags import (
    add_json_flag,
    add_question_flags,
    add_service_flags,
    add_table_arguments,
    name_and_value,
)
from ..shared.stops import ExitCode
from .flags import add_sheet_flags


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_sheet_flags(parser)
    parser.add_argument(
        "--readings",
        metavar="COLUMN",
        help="use the probabilities that are already in this column, and send nothing",
    )
    parser.add_argument(
        "--where",
        action="append",
        default=[],
        type=name_and_value,
        metavar="COLUMN=VALUE",
        help="use only the rows that have this value, as in rule=pii_in_logs; may be repeated",
    )
    add_json_flag(parser)
    add_target_flags(parser.add_argument_group("the threshold"))
    add_question_flags(parser)
    add_table_arguments(parser)
    add_service_flags(parser)


def run(args: argparse.Namespace) -> ExitCode:
    from .session import label_table

    return label_table(args)
