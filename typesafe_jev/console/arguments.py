"""The argument parser, and the flags that commands share. Light enough to load for `--help`."""

import argparse
import math
from pathlib import Path
from typing import NoReturn

from .exits import InputError


class CommandParser(argparse.ArgumentParser):
    """Keeps the description's layout, and reports a mistake in one line."""

    def __init__(self, prog: str, description: str | None, *, usage: str | None = None) -> None:
        super().__init__(prog, usage, description, formatter_class=argparse.RawDescriptionHelpFormatter)

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}. See --help.")


def add_json_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON in place of the report")


def add_service_flags(parser: argparse.ArgumentParser) -> None:
    """The flags of every command that calls the service. `console.service` acts on them."""
    group = parser.add_argument_group("the service")
    group.add_argument(
        "--provider", metavar="NAME", help="a gateway or local server (default: TYPESAFE_PROVIDER)"
    )
    group.add_argument("--model", metavar="NAME", help="the model (default: TYPESAFE_DEFAULT_MODEL)")
    group.add_argument("--cache", type=Path, metavar="FILE", help="keep answers here, and pay for each once")
    group.add_argument("--budget", type=_dollars, metavar="DOLLARS", help="spend no more than this")
    group.add_argument("--dry-run", action="store_true", help="show requests, tokens and cost; send nothing")


def _dollars(text: str) -> float:
    try:
        amount = float(text.removeprefix("$"))
    except ValueError:
        amount = math.nan
    if not 0 <= amount < math.inf:
        raise argparse.ArgumentTypeError(f"give dollars, such as 0.50, not {text!r}")
    return amount
