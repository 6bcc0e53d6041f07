"""From a labelled file to a threshold that will hold, and then to a check of the next model."""

import csv
from pathlib import Path

from examples.shared import run
from typesafe_jev import JevClient, Noul
from typesafe_jev.evaluate import NoThresholdError, Run, compare, evaluate

# Made-up, model-labelled tickets from a few templates. Yours should be a random sample of real ones.
TICKETS = Path(__file__).with_name("tickets.csv")
QUESTIONS = {"urgent": Noul("Does this ticket need a reply today?")}
IN_USE, NEXT = "jev-1.13.0", "jev-1.14.0"


def evaluated(jev: JevClient, model: str) -> Run:
    with TICKETS.open(encoding="utf-8-sig", newline="") as file:
        return evaluate(
            jev,
            csv.DictReader(file),
            QUESTIONS,
            state=lambda row: row["text"],
            labels=lambda row: {"urgent": row["urgent"]},
            key=lambda row: row["id"],
            model=model,
        )


def main() -> int:
    with JevClient() as jev:
        before = evaluated(jev, IN_USE)
        print(before, end="\n\n")
        try:
            threshold = before["urgent"].threshold(precision=0.9)
        except NoThresholdError as refusal:
            print(refusal)
            return 1
        print(threshold, end="\n\n")
        after = evaluated(jev, NEXT)

    # At the threshold in use, since readings can cross it and yet stay on their side of 0.5.
    change = compare(before, after, threshold={"urgent": threshold})
    print(change, end="\n\n")
    if not change.passed:
        print(f"Stay on {IN_USE}, or choose a new threshold for {NEXT}.")
        return 1
    print(f"Nothing speaks against {NEXT}. The promise was for {IN_USE}, so choose the threshold again.")
    return 0


if __name__ == "__main__":
    run(main)
