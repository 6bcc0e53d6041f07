"""The flags that every gate takes. This is imported to print --help, so it loads nothing heavy."""

import argparse
from pathlib import Path
from typing import Literal, TypeAlias, get_args

Format: TypeAlias = Literal["text", "json", "sarif", "github"]


def add_gate_flags(parser: argparse.ArgumentParser) -> None:
    """Add the flags that are read as `args.format`, `args.baseline` and `args.update_baseline`."""
    formats = parser.add_mutually_exclusive_group()
    formats.add_argument(
        "--format", choices=get_args(Format), default="text", help="github is annotations for Actions"
    )
    formats.add_argument(
        "--json", dest="format", action="store_const", const="json", help="the same as --format json"
    )
    parser.add_argument(
        "--baseline", type=Path, metavar="FILE", help="waived findings (default: jev-baseline.json)"
    )
    parser.add_argument(
        "--update-baseline",
        type=_reason,
        metavar="REASON",
        help="waive this run's findings in the baseline, and drop its stale entries",
    )


def _reason(text: str) -> str:
    if not text.strip():
        raise argparse.ArgumentTypeError("a waiver needs a reason")
    return text.strip()
