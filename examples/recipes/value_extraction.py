"""Extract a value from a text.

Jev writes no text, so it cannot invent a value. A regex finds every candidate, and a Choice picks among them.
"""

import re
from decimal import Decimal

from typesafe_jev import Choice, JevClient

EMAIL = "Order 4471 came to 86.40, with 6.90 for shipping. After your 10.00 voucher, 76.40 is due by 1.12."
NONE = "none of these"
CONTEXT = 25  # How many characters to show on each side of a number.


def amount_due(jev: JevClient, text: str) -> Decimal | None:
    # Each number in the text is an option, and the words around it are the option's description.
    options: dict[str, str | None] = {}
    for number in re.finditer(r"\d+(?:\.\d+)?", text):
        start = max(0, number.start() - CONTEXT)
        end = number.end() + CONTEXT
        options[number.group()] = text[start:end]
    options[NONE] = None

    question = Choice("Which number is the amount that the reader must pay?", options)
    answer = jev.ask(text, {"due": question}).answers["due"]
    # The margin is how far the chosen option leads the next one. A small lead is too close to call.
    if answer.choice == NONE or answer.margin < 0.2:
        return None
    return Decimal(answer.choice)


def main() -> None:
    with JevClient() as jev:
        print("Due:", amount_due(jev, EMAIL))


if __name__ == "__main__":
    main()
