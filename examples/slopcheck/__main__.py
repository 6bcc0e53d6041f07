"""Is this change careless machine-written code? With no input named, it reads the working tree.

Exit codes: 0 MERGE READY, POLISH THEN MERGE or NO CHANGES; 1 NEEDS REWORK; 2 error; 3 NEEDS A HUMAN.
"""

import argparse
import subprocess
import sys
from pathlib import Path

from typesafe_jev import Diff, JevClient, plan
from typesafe_jev.console.command import InputError, Parser, load, print_json, run
from typesafe_jev.console.terminal import progress_bar, say

from .policy import Thresholds
from .questions import Questions
from .report import show
from .review import review


def arguments() -> argparse.Namespace:
    parser = Parser("slopcheck", __doc__)
    source = parser.add_mutually_exclusive_group()
    source.add_argument("patch", nargs="?", help="a patch file, or - for standard input")
    source.add_argument("--staged", action="store_true", help="read the index")
    source.add_argument(
        "--untracked", action="store_true", help="read the working tree with its untracked files"
    )
    source.add_argument("--base", metavar="REF", help="read this branch since it left REF")
    source.add_argument("--pr", type=int, metavar="NUMBER", help="read a pull request, through gh")
    parser.add_argument("--goal", help="what the change is for; scope creep is judged only with this")
    parser.add_argument("--exclude", action="append", default=[], metavar="GLOB", help="files to leave out")
    parser.add_argument(
        "--config", type=Path, default=Path(__file__).with_name("thresholds.toml"), help="thresholds, in TOML"
    )
    parser.add_argument("--brief", action="store_true", help="leave out the readings that are clear")
    parser.add_argument("--dry-run", action="store_true", help="show requests, tokens and cost; send nothing")
    return parser.parse_args()


def read_diff(args: argparse.Namespace) -> Diff:
    if args.patch is not None:
        return Diff.read(sys.stdin.buffer if args.patch == "-" else args.patch)
    if args.pr is None:
        return Diff.from_git(staged=args.staged, base=args.base, untracked=args.untracked)
    done = subprocess.run(["gh", "pr", "diff", "--color=never", "--", str(args.pr)], capture_output=True)
    if done.returncode:
        raise InputError(f"gh failed: {done.stderr.decode(errors='replace').strip()}")
    return Diff.parse(done.stdout)


def main() -> int:
    args = arguments()
    thresholds = load(args.config, Thresholds)
    diff = read_diff(args).exclude(*args.exclude)
    questions = Questions(diff, args.goal)

    if args.dry_run:
        planned = plan(diff, questions, state=questions.state)
        if args.json:
            print_json({"requests": len(planned.requests), "tokens": planned.tokens, "cost": planned.cost})
        else:
            say(f"Dry run: {len(planned.requests)} requests, {planned.tokens:,} tokens, ${planned.cost:.4f}.")
        return 0

    with JevClient() as jev, progress_bar("Judging") as progress:
        result = jev.ask_split(diff, questions, state=questions.state, allow_partial=True, progress=progress)
    for missed in result.unjudged:
        if missed.error.fatal:
            raise missed.error
    outcome = review(result, thresholds)
    if args.json:
        print_json(outcome)
    else:
        show(outcome, brief=args.brief)
    return outcome.verdict.exit_code


if __name__ == "__main__":
    run(main)
