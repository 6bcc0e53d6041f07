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
    rounds = log.read(args.log)
    if not rounds:
        raise InputError(f"{args.log} holds no rounds.")

    raised = Counter[str]()
    for round_ in rounds:
        raised.update(issue.name for issue in round_.issues)
    fixed = Counter[str]()
    for before, after in pairwise(rounds):
        if after.number > 1:  # Round 1 starts a new run, so it does not follow from the round before it.
            fixed.update(before.issue_names - after.issue_names)
    runs = sum(round_.number == 1 for round_ in rounds)
    passed = sum(not round_.issues for round_ in rounds)

    if args.json:
        totals = {"runs": runs, "passed": passed, "rounds": len(rounds)}
        print_json({**totals, "raised": dict(raised), "fixed": dict(fixed)})
        return
    rows = [[name, str(count), str(fixed[name])] for name, count in raised.most_common()]
    table(["Issue", "Rounds with it", "Gone the next round"], rows)
    say(f"Runs: {runs}. Passed: {passed}. Rounds: {len(rounds)}.", "bold")


if __name__ == "__main__":
    run(main)
