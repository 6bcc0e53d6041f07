"""Judge every row, and ask a person for only the labels that a threshold needs.

examples:
  jev label rows.csv -q questions.toml --key id --target urgent:precision=0.9 \\
      --labels labels.csv --save-policy policy.toml
  jev label readings.csv --readings reading --key id --target precision=0.9 --labels labels.csv

On a terminal it shows one row at a time. Anywhere else, or with --sheet, it adds the next rows to the
file of labels: fill them in, and run it again. The promise holds whenever you stop.

Exit codes: 0 there is a threshold, 1 none is to be had, 2 a mistake in the input or set-up,
3 more labels are needed, or the rows were not all judged.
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
    parser.add_argument("--readings", metavar="COLUMN", help="take the readings from here, and send nothing")
    parser.add_argument(
        "--where",
        action="append",
        default=[],
        type=name_and_value,
        metavar="COLUMN=VALUE",
        help="use only such rows, as in rule=pii_in_logs; may be repeated",
    )
    add_json_flag(parser)
    add_target_flags(parser.add_argument_group("the threshold"))
    add_question_flags(parser)
    add_table_arguments(parser)
    add_service_flags(parser)


def run(args: argparse.Namespace) -> ExitCode:
    from .session import label_table

    return label_table(args)
