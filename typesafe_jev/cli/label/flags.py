"""The flags about the sheet of labels, for `jev label` and `jev audit`.

This module is imported to print `--help`, so it loads nothing heavy.
"""

import argparse
from collections.abc import Sequence
from pathlib import Path

from ...support.failures import InputError
from ..shared.flags import whole_number


def add_sheet_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--labels",
        type=Path,
        required=True,
        metavar="FILE",
        help="the .csv or .tsv file that keeps the labels",
    )
    parser.add_argument(
        "--sheet",
        action="store_true",
        help="add the rows to the --labels file for you to fill in, even on a terminal",
    )
    parser.add_argument(
        "--rows",
        type=whole_number,
        default=50,
        metavar="N",
        help="how many rows to add to the --labels file at a time (default: 50)",
    )


def check_sheet_flags(args: argparse.Namespace, inputs: Sequence[str | Path | None]) -> None:
    """Refuse, before anything is paid for, a sheet or a `--save-policy` that cannot be written."""
    from ..shared.files import require_writable

    if args.key is None:
        raise InputError("Name the column of ids with --key. The sheet shows each row's id.")
    if args.labels.suffix.lower() not in (".csv", ".tsv"):
        raise InputError(f"--labels is a sheet, so end its name in .csv or .tsv, not {args.labels}.")
    require_writable(args.labels, inputs=inputs)
    require_writable(args.save_policy, inputs=[*inputs, args.labels])
