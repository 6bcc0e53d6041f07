"""A Choice takes 255 options, and an Each takes any number, as when picking a link to follow."""

import sys
from collections.abc import Sequence

from typesafe_jev import Each, JevClient

SITE = {
    "Home": [f"Product {n}" for n in range(300)] + ["Help"] + [f"Offer {n}" for n in range(300)],
    "Help": ["Home", "Delivery", "Returns"],
}


def pick(jev: JevClient, state: object, question: str, options: Sequence[str]) -> str:
    # Given a plain state, ask_split spreads the options over as many requests as they need.
    return jev.ask_split(state, {"link": Each(question, options)}).answers["link"].top(1)[0]


def main() -> int:
    target, trail = "Returns", ["Home"]
    with JevClient() as jev:
        while trail[-1] != target:
            links = [link for link in SITE.get(trail[-1], []) if link not in trail]
            if not links:
                break
            state = {"target": target, "page": trail[-1]}
            trail.append(pick(jev, state, "Does this link lead towards the target page?", links))
    print(" > ".join(trail))
    return int(trail[-1] != target)


if __name__ == "__main__":
    sys.exit(main())
