"""From labelled tickets to a threshold that will hold, and then to a check of the next model."""

import sys
from itertools import product
from typing import NamedTuple

from typesafe_jev import JevClient, Noul
from typesafe_jev.evaluate import NoThresholdError, Run, compare, evaluate

QUESTIONS = {"urgent": Noul("Does this ticket need a reply today?")}
IN_USE = "jev-1.13.0"
NEXT = "jev-1.14.0"

# The tickets are made up from these templates, and model-labelled. Yours should be a random sample of real
# ones, since a threshold holds only for tickets like those that it was chosen on.
IS_URGENT = {
    "The {} is down for all of our customers.": True,
    "The {} is losing our data as I write.": True,
    "We are locked out of the {} and payroll runs today.": True,
    "Someone we do not know has got into the {}.": True,
    "The {} has been failing on and off since this morning.": True,
    "The {} is slow, and we have a demo in an hour.": True,
    "The {} is slow now and then, but we can live with it.": False,
    "URGENT: I prefer the old colours of the {}!": False,
    "There is a typo in the {}.": False,
    "Could the {} have a dark theme one day?": False,
    "Thank you for the new look of the {}.": False,
}
FEATURES = ["dashboard", "billing portal", "export page", "invoice list", "mobile app", "team calendar"]
GREETINGS = ["", "Hello. "]


class Ticket(NamedTuple):
    text: str
    is_urgent: bool


def labelled_tickets() -> list[Ticket]:
    tickets = []
    for template, feature, greeting in product(IS_URGENT, FEATURES, GREETINGS):
        text = greeting + template.format(feature)
        tickets.append(Ticket(text, IS_URGENT[template]))
    return tickets


def evaluated(jev: JevClient, model: str) -> Run:
    return evaluate(
        jev,
        labelled_tickets(),
        QUESTIONS,
        state=lambda ticket: ticket.text,
        labels=lambda ticket: {"urgent": ticket.is_urgent},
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

    # Compare at the threshold that is in use. By default each reading is compared with 0.5, which would miss
    # a reading that crosses the threshold but stays on the same side of 0.5.
    change = compare(before, after, threshold={"urgent": threshold})
    print(change, end="\n\n")
    if not change.passed:
        print(f"Stay on {IN_USE}, or choose a new threshold for {NEXT}.")
        return 1
    print(f"Nothing speaks against {NEXT}. The promise was for {IN_USE}, so choose the threshold again.")
    return 0


if __name__ == "__main__":
    sys.exit(main())
