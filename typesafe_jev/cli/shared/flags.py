"""The argument parser, and the flags that several subcommands share.

This module is imported to print `--help`, so it loads nothing heavy.
"""

import argparse
import codecs
import io
import math
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NoReturn

from ...support.failures import InputError

MAX_CONCURRENCY = 256
"""The limit on `--concurrency`. It is needed as each running request takes a thread and a connection."""

_SECONDS_IN = {"": 1, "s": 1, "sec": 1, "second": 1, "m": 60, "min": 60, "minute": 60}


class FrozenFlags(argparse.Namespace):
    """The parsed flags. They cannot be changed, so every step of a run sees the same values."""

    def __init__(self, values: Mapping[str, object]) -> None:
        vars(self).update(values)

    def __setattr__(self, name: str, value: object) -> NoReturn:
        raise AttributeError(f"The flags are frozen. Make a copy with replace_flags(args, {name}=...).")


def replace_flags(args: argparse.Namespace, **values: object) -> FrozenFlags:
    """A copy of the flags with other values for some of them."""
    return FrozenFlags(vars(args) | values)


class CommandParser(argparse.ArgumentParser):
    """A parser that keeps the line breaks of its description, and reports a mistake in one line."""

    def __init__(self, prog: str, description: str | None, *, usage: str | None = None) -> None:
        super().__init__(prog, usage, description, formatter_class=argparse.RawDescriptionHelpFormatter)

    def read_flags(self, arguments: Sequence[str]) -> FrozenFlags:
        return FrozenFlags(vars(self.parse_args(arguments)))

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}. See --help.")


class _OnlyOnce(argparse.Action):
    """Refuses a flag that is given twice. By default, argparse would silently drop the first value."""

    def __call__(
        self,
        parser: argparse.ArgumentParser,
        args: argparse.Namespace,
        value: object,
        flag: str | None = None,
    ) -> None:
        if getattr(args, self.dest) is not None:
            parser.error(f"{flag} can be given only once")
        setattr(args, self.dest, value)


def add_json_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON in place of the report")


def add_output_flag(
    parser: argparse.ArgumentParser, help: str = "write the result to this file (default: standard output)"
) -> None:
    parser.add_argument("-o", "--output", type=Path, metavar="FILE", help=help)


def add_question_flags(parser: argparse.ArgumentParser) -> None:
    """Add the flags that give the questions. `shared.questions` acts on them."""
    group = parser.add_argument_group("the questions")
    group.add_argument(
        "-q",
        "--questions",
        action=_OnlyOnce,
        metavar="FILE",
        help="a TOML file of questions, or a QuestionSet in Python, given as module:Name",
    )
    group.add_argument(
        "--noul", action="append", default=[], metavar="TEXT", help="a yes-or-no question; may be repeated"
    )
    group.add_argument(
        "--merge",
        action="append",
        default=[],
        metavar="[QUESTION=]RULE",
        help="how to merge the answers if the input is split into parts: max, min or mean; may be repeated",
    )


def add_table_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the table's name, and the flags that say how to read it. `shared.rows` acts on them."""
    parser.add_argument(
        "table", type=Path, metavar="TABLE", help="a CSV, TSV or JSON Lines file, or - for standard input"
    )
    group = parser.add_argument_group("the rows")
    group.add_argument(
        "--state",
        action="append",
        default=[],
        metavar="COLUMN",
        help="a column to send; may be repeated (default: all but the key and the labels)",
    )
    group.add_argument("--key", metavar="COLUMN", help="the column that holds each row's id")
    group.add_argument(
        "--split", action="store_true", help="judge a row that is too long in parts, and merge its answers"
    )
    group.add_argument(
        "--header-line", type=whole_number, metavar="N", help="the header's line number (default: detected)"
    )
    group.add_argument(
        "--delimiter",
        type=_delimiter,
        metavar="CHAR",
        help="what separates the cells: a character, tab, or none for a single column (default: detected)",
    )
    group.add_argument(
        "--quoting",
        choices=["on", "off"],
        help="whether cells may be in quotes; with off, a quote is ordinary text (default: detected)",
    )
    group.add_argument(
        "--encoding",
        type=_encoding,
        metavar="NAME",
        help="the table's encoding, such as windows-1252 (default: UTF-8, or what its byte order mark says)",
    )


def _delimiter(text: str) -> str:
    """The character, or "" for a table of one column."""
    words = {"comma": ",", "semicolon": ";", "tab": "\t", "\\t": "\t", "none": ""}
    if text.lower() in words:
        return words[text.lower()]
    if len(text) != 1 or text in ' "\r\n':
        raise argparse.ArgumentTypeError(f"give a character such as ';', or tab, or none, not {text!r}")
    return text


def _encoding(text: str) -> str:
    try:
        io.TextIOWrapper(io.BytesIO(), text)  # Unlike `lookup`, this refuses codecs such as base64.
    except LookupError:
        raise argparse.ArgumentTypeError(f"give an encoding, such as windows-1252, not {text!r}") from None
    return codecs.lookup(text).name


def add_service_flags(parser: argparse.ArgumentParser) -> None:
    """Add the flags of every subcommand that calls the service. `shared.service` acts on them."""
    group = parser.add_argument_group("the service")
    group.add_argument(
        "--provider", metavar="NAME", help="a gateway or local server (default: TYPESAFE_PROVIDER)"
    )
    group.add_argument("--model", metavar="NAME", help="the model (default: TYPESAFE_DEFAULT_MODEL)")
    group.add_argument(
        "--endpoint", metavar="URL", help="the exact URL to post to (default: TYPESAFE_ENDPOINT)"
    )
    group.add_argument(
        "--fallback",
        action="append",
        metavar="NAME",
        help="a provider to use when the first fails; may be repeated (default: TYPESAFE_FALLBACK)",
    )
    group.add_argument(
        "--give-up-after",
        type=_seconds,
        default=120.0,
        metavar="SECONDS",
        help="stop if no answer arrives for this long (default: 120)",
    )
    group.add_argument(
        "--concurrency", type=_concurrency, metavar="N", help="how many requests to run at once (default: 32)"
    )
    group.add_argument(
        "--rate",
        type=_requests_per_second,
        metavar="N",
        help="send at most N requests a second; write N/min for a minute (default: as fast as allowed)",
    )
    group.add_argument(
        "--cache",
        type=Path,
        metavar="FILE",
        help="store answers in this file, so that each is paid for only once",
    )
    group.add_argument("--budget", type=_dollars, metavar="DOLLARS", help="spend no more than this")
    group.add_argument(
        "--dry-run", action="store_true", help="estimate the requests, tokens and cost, and send nothing"
    )


def _concurrency(text: str) -> int:
    if not (text.isdecimal() and 1 <= int(text) <= MAX_CONCURRENCY):
        raise argparse.ArgumentTypeError(f"give a whole number from 1 to {MAX_CONCURRENCY}, not {text!r}")
    return int(text)


def _requests_per_second(text: str) -> float:
    """Providers state their limits by the second or by the minute, so both are read."""
    count, _, unit = text.partition("/")
    per_second = _number(count) / _SECONDS_IN.get(unit.strip().lower(), math.nan)
    if not 0 < per_second < math.inf:
        raise argparse.ArgumentTypeError(f"give requests a second, such as 20, or 600/min, not {text!r}")
    return per_second


def _dollars(text: str) -> float:
    amount = _number(text.removeprefix("$"))
    if not 0 <= amount < math.inf:
        raise argparse.ArgumentTypeError(f"give dollars, such as 0.50, not {text!r}")
    return amount


def _seconds(text: str) -> float:
    seconds = _number(text)
    if not 0 < seconds < math.inf:
        raise argparse.ArgumentTypeError(f"give seconds, such as 300, not {text!r}")
    return seconds


def name_and_value(text: str) -> tuple[str, str]:
    """Parse a value such as `urgent=is_urgent`. It splits at the last `=`, as a question may contain one."""
    name, _, value = text.rpartition("=")
    if not (name and value):
        raise argparse.ArgumentTypeError(f"give QUESTION=VALUE, not {text!r}")
    return name, value


def rate(text: str) -> float:
    number = _number(text)
    if not 0 < number < 1:
        raise argparse.ArgumentTypeError(f"give a number between 0 and 1, such as 0.95, not {text!r}")
    return number


def whole_number(text: str) -> int:
    if not (text.isdecimal() and 1 <= int(text) <= sys.maxsize):
        raise argparse.ArgumentTypeError(f"give a whole number from 1, not {text!r}")
    return int(text)


def _number(text: str) -> float:
    """Text that is not a number gives NaN, which fails every check of a range."""
    try:
        return float(text)
    except ValueError:
        return math.nan
