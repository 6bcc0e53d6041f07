"""Say whether a run of `jev eval` is better or worse than an earlier one. Nothing is sent.

example:
  jev compare before.jsonl after.jsonl --policy policy.toml

Exit codes:
  0  the new run is better, or there is no evidence of a difference
  1  the new run is worse, or it misses a rate that the policy promises
  2  there is a mistake in the input
  3  the new run was not found to be worse, but the comparison is incomplete

A comparison is incomplete if either run has no answer for a row or a question. It is also incomplete
if duplicate rows, which the run files do not identify, could be hiding a change for the worse.
"""

import argparse
from pathlib import Path

from .shared.flags import add_json_flag, add_output_flag, name_and_value
from .shared.stops import ExitCode

_FIELDS_OF_A_QUESTION = (
    "verdict",
    "p_value",
    "accuracy_before",
    "accuracy_after",
    "broken",
    "fixed",
    "complete",
    "promise_broken",
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("before", type=Path, metavar="BEFORE", help="the earlier run")
    parser.add_argument("after", type=Path, metavar="AFTER", help="the new run")
    thresholds = parser.add_mutually_exclusive_group()
    thresholds.add_argument(
        "--policy",
        type=Path,
        metavar="FILE",
        help="compare at this policy's thresholds, and check the rates that it promises",
    )
    thresholds.add_argument(
        "--threshold",
        action="append",
        default=[],
        type=_threshold,
        metavar="QUESTION=VALUE",
        help="compare a yes-or-no question at this threshold (default: 0.5)",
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
    from ..evaluate import Run, RunComparison
    from ..evaluate.comparison import RunScores
    from ..policy import Policy
    from .eval.scoring import fields_of
    from .shared.files import printing_to, require_writable
    from .shared.json_output import print_json

    require_writable(args.output, inputs=[args.before, args.after, args.policy])
    # Only the scores of each run are kept, so the two runs' cases are never in memory together.
    before = RunScores.of(Run.load(args.before))
    after = RunScores.of(Run.load(args.after))
    thresholds = Policy.load(args.policy, before.questions) if args.policy else dict(args.threshold)
    comparison = RunComparison(before, after, thresholds)
    with printing_to(args.output):
        if args.json:
            document = fields_of(comparison, ("verdict", "complete", "promise_broken"))
            document["questions"] = {
                name: fields_of(change, _FIELDS_OF_A_QUESTION) for name, change in comparison.items()
            }
            print_json(document)
        else:
            print(comparison)
    if comparison.verdict == "worse" or comparison.promise_broken:
        return ExitCode.FINDING
    return ExitCode.PASSED if comparison.complete else ExitCode.NOT_JUDGED
