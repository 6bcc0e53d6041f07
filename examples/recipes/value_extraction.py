"""Jev writes no text, so it cannot invent a value. A regex finds too many spans, and a Choice picks one."""

import re
from decimal import Decimal

from typesafe_jev import Choice, JevClient

EMAIL = "Order 4471 came to 86.40, with 6.90 for shipping. After your 10.00 voucher, 76.40 is due by 1.12."
NONE = "none of these"


def amount_due(jev: JevClient, text: str) -> Decimal | None:
    spans = {
        found[0]: text[max(0, found.start() - 25) : found.end() + 25]
        for found in re.finditer(r"\d+(?:\.\d+)?", text)
    }
    question = Choice("Which number is the amount that the reader must pay?", {**spans, NONE: None})
    answer = jev.ask(text, {"due": question}).answers["due"]
    return None if answer.choice == NONE or answer.margin < 0.2 else Decimal(answer.choice)


def main() -> None:
    with JevClient() as jev:
        print("Due:", amount_due(jev, EMAIL))


if __name__ == "__main__":
    main()
