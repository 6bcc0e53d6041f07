"""Ask questions about one text, JSON document or image.

examples:
  echo "I was charged twice!" | jev ask --noul "Is it urgent?"
  jev ask ticket.json -q questions.toml --json

Exit codes:
  0  the questions were answered
  2  there is a mistake in the input or the set-up
  3  the input was not judged, as when the service is down
"""

import argparse
import sys
from pathlib import Path

from ..errors import JevError, TooLargeError
from ..support.failures import InputError
from .shared.advice import with_flags
from .shared.flags import add_json_flag, add_output_flag, add_question_flags, add_service_flags
from .shared.stops import ExitCode, is_mistake, print_error, print_note, usage_line


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "file", nargs="?", metavar="FILE", help="a text, .json, .png or .jpg file (default: standard input)"
    )
    parser.add_argument(
        "--split", action="store_true", help="split a long text into parts, and merge their answers"
    )
    add_json_flag(parser)
    add_output_flag(parser)
    add_question_flags(parser)
    add_service_flags(parser)


def run(args: argparse.Namespace) -> ExitCode:
    from ..client.planning import plan_many
    from ..split.text import Text
    from .shared.files import printing_to, require_writable
    from .shared.questions import questions_from
    from .shared.results import report_response
    from .shared.service import make_client, report_dry_run
    from .shared.splitting import judge_in_parts

    questions = questions_from(args)
    if args.file is None and sys.stdin.isatty():
        raise InputError("Name a file to ask about, or pipe text in. See --help.")
    require_writable(args.output, inputs=[args.file, args.questions, args.cache])
    state = _read_state(args.file or "-")
    if args.split:
        if not isinstance(state, str):
            raise InputError("--split works on text, not on JSON or an image.")
        return judge_in_parts(args, Text(state), questions)
    if args.dry_run:
        report_dry_run([plan_many([state], questions)], args, as_json=args.json)
        return ExitCode.PASSED

    with make_client(args) as jev:
        # The request is sent as a batch of one, because only a batch gives up on a request that stalls.
        (outcome,) = jev.ask_many([state], questions, return_errors=True)
    if isinstance(outcome, TooLargeError):
        raise InputError("The input is too large for one request. --split judges a text in parts.")
    if isinstance(outcome, JevError):
        print_error(with_flags(outcome))
        if jev.usage.requests:
            print_note(usage_line(jev.usage))
        return ExitCode.MISTAKE if is_mistake(outcome) else ExitCode.NOT_JUDGED
    with printing_to(args.output):
        report_response(outcome, as_json=args.json)
    return ExitCode.PASSED


def _read_state(name: str) -> object:
    """What to ask about: an image or a JSON document if the file's name says so, and otherwise text."""
    from pydantic_core import from_json

    from ..images import Image
    from .shared.files import read_text

    suffix = Path(name).suffix.lower()
    if suffix in (".png", ".jpg", ".jpeg"):
        return Image(name)
    text = read_text(name)
    if not text.strip():
        shown_name = "The input" if name == "-" else name
        raise InputError(f"{shown_name} is empty, so there is nothing to judge.")
    if suffix != ".json":
        return text
    try:
        return from_json(text, allow_inf_nan=False)
    except ValueError as error:
        raise InputError(f"{name} is not valid JSON: {error}.") from None
