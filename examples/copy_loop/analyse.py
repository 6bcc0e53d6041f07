"""Which issues keep coming back, over every run in a copy_loop log?

Exit codes: 0 analysed; 2 error.
"""

from collections import Counter
from itertools import pairwise
from pathlib import Path

from examples.shared import InputError, Parser, print_json, run, say, table

from . import log


def main() -> None:
    parser = Parser("copy_loop.analyse", __doc__)
    parser.add_argument("log", type=Path)
    args = parser.parse_args()
    if not (rounds := log.read(args.log)):
        raise InputError(f"{args.log} holds no rounds.")
    raised = Counter(issue.name for one in rounds for issue in one.issues)
    fixed = Counter(
        name
        for before, after in pairwise(rounds)
        if after.number > 1
        for name in {issue.name for issue in before.issues} - {issue.name for issue in after.issues}
    )
    runs, passed = sum(one.number == 1 for one in rounds), sum(not one.issues for one in rounds)
    if args.json:
        print_json(
            {
                "runs": runs,
                "passed": passed,
                "rounds": len(rounds),
                "raised": dict(raised),
                "fixed": dict(fixed),
            }
        )
        return
    table(
        ["Issue", "Rounds with it", "Gone the next round"],
        ([name, str(n), str(fixed[name])] for name, n in raised.most_common()),
    )
    say(f"Runs: {runs}. Passed: {passed}. Rounds: {len(rounds)}.", "bold")


if __name__ == "__main__":
    run(main)
