"""The CPU time to make an `Each` and plan its requests, as the number of options grows."""

import time
from functools import partial

from typesafe_jev import Each, count_text, plan

from .tools import goal, medians_and_ratios, print_table

FEW_OPTIONS = 10_000
MANY_OPTIONS = 100_000


def seconds_to_plan(option_count: int) -> float:
    options = {
        f"category-{number}": f"Goods of kind {number}, with their parts and fittings"
        for number in range(option_count)
    }
    start = time.process_time()
    question = Each("Does it belong in this category?", options)
    plan("A steel kettle that holds two litres.", {"shelf": question})
    return time.process_time() - start


def main() -> None:
    count_text("The token table is loaded once, and is not part of the figure.")
    sizes = {"few": partial(seconds_to_plan, FEW_OPTIONS), "many": partial(seconds_to_plan, MANY_OPTIONS)}
    results = medians_and_ratios(sizes, "few", rounds=3)
    few = results["few"]
    many = results["many"]
    rows = [
        [f"{FEW_OPTIONS:,}", f"{few.median:.2f} s", goal("Under 2 s", few.median < 2)],
        [
            f"{MANY_OPTIONS:,}",
            f"{many.median:.2f} s ({many.ratio:.1f}x the first row)",
            # Linear growth would be 10x. The rest is an allowance for noise.
            goal("About 10x", many.ratio < 13),
        ],
    ]
    print_table(["Options", "CPU time", "Goal"], rows)


if __name__ == "__main__":
    main()
