"""Say whether a run of `jev eval` is better or worse than an earlier one. Nothing is sent.

example:
  jev compare before.jsonl after.jsonl --threshold urgent=0.8

Exit codes: 0 better or no evidence, 1 worse, 2 a mistake in the input,
3 not worse, but a row or a question was not judged in both runs.
"""

import argparse
from pathlib import Path

from .shared.flags import add_json_flag, add_output_flag, name_and_value
from .shared.stops import ExitCode


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("before", type=Path, metavar="BEFORE", help="the earlier run")
    parser.add_argument("after", type=Path, metavar="AFTER", help="the new run")
    parser.add_argument(
        "--threshold",
        action="append",
        default=[],
        type=_threshold,
        metavar="QUESTION=VALUE",
        help="judge a Noul at the cut that you act on, in place of 0.5",
    )
    add_json_flag(parser)
    add_output_flag(parser)


def _threshold(text: str) -> tuple[str, float]:
    name, value = name_and_value(text)
    try:
        return name, float(value)
    except ValueError:
        raise argparse.ArgumentTypeError(f"give a number such as 0.8, not {value!r}") from None


def run(args: argparse.Namespace) -> ExitCode:
    from ..evaluate import Run, compare
    from .eval.scoring import report_comparison
    from .shared.files import printing_to, require_writable

    require_writable(args.output, inputs=[args.before, args.after])
    change = compare(Run.load(args.before), Run.load(args.after), threshold=dict(args.threshold))
    with printing_to(args.output):
        return report_comparison(change, as_json=args.json)
