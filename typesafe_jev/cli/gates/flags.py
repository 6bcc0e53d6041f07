"""The flags that every gate takes. This module is imported to print `--help`, so it loads nothing heavy."""

import argparse
from pathlib import Path
from typing import Literal, TypeAlias, get_args

from ..shared.flags import add_output_flag, add_service_flags

Format: TypeAlias = Literal["text", "json", "sarif", "github", "gitlab"]


def add_gate_flags(parser: argparse.ArgumentParser) -> None:
    formats = parser.add_mutually_exclusive_group()
    formats.add_argument(
        "--format",
        choices=get_args(Format),
        default="text",
        help="github prints annotations for GitHub Actions, and gitlab prints a Code Quality report "
        "(default: text)",
    )
    formats.add_argument(
        "--json", dest="format", action="store_const", const="json", help="the same as --format json"
    )
    add_output_flag(parser)
    parser.add_argument(
        "--baseline",
        type=Path,
        metavar="FILE",
        help="the file that lists waived findings (default: jev-baseline.json)",
    )
    parser.add_argument(
        "--update-baseline",
        type=_reason,
        metavar="REASON",
        help="add this run's findings to the baseline with this reason, and remove stale entries",
    )
    parser.add_argument(
        "--settings-from",
        metavar="REF",
        help="read the settings and the baseline from this commit, so that a change cannot relax them",
    )
    parser.add_argument(
        "--on-outage",
        choices=("fail", "warn"),
        default="fail",
        help="whether to fail or only warn when the service is down (default: fail)",
    )
    add_service_flags(parser)


def _reason(text: str) -> str:
    if not text.strip():
        raise argparse.ArgumentTypeError("a waiver needs a reason")
    return text.strip()
