"""The CPU time to make an `Each` and plan its requests, as the options grow."""

import time
from functools import partial

from typesafe_jev import Each, count_text, plan

from .tools import paired, table, verdict

SIZES = (10_000, 100_000)


def seconds_to_plan(count: int) -> float:
    options = {f"category-{n}": f"Goods of kind {n}, with their parts and fittings" for n in range(count)}
    start = time.process_time()
    plan(
        "A steel kettle that holds two litres.", {"shelf": Each("Does it belong in this category?", options)}
    )
    return time.process_time() - start


def main() -> None:
    count_text("The token table is loaded once, and is not part of the figure.")
    few, many = (f"{count:,} options" for count in SIZES)
    results = paired({f"{count:,} options": partial(seconds_to_plan, count) for count in SIZES}, few, 3)
    seconds, ratio = results[few][0], results[many][1]
    table(
        ["Making and planning an Each", "CPU", "Target"],
        [
            [few, f"{seconds:.2f} s", f"Under 2 s: {verdict(seconds < 2)}"],
            [
                many,
                f"{results[many][0]:.2f} s",
                f"{ratio:.1f} times as much, of about 10: {verdict(ratio < 13)}",
            ],
        ],
    )


if __name__ == "__main__":
    main()
