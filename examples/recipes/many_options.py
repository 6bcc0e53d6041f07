"""Pick one of very many options, such as the link to follow on a large page.

A Choice takes at most 255 options. An Each asks about every option separately, so it takes any number.
"""

import sys
from collections.abc import Sequence

from typesafe_jev import Each, JevClient

PRODUCTS = [f"Product {number}" for number in range(300)]
OFFERS = [f"Offer {number}" for number in range(300)]
LINKS_BY_PAGE = {
    "Home": [*PRODUCTS, "Help", *OFFERS],
    "Help": ["Home", "Delivery", "Returns"],
}


def pick(jev: JevClient, state: object, question: str, options: Sequence[str]) -> str:
    # Given a plain state, ask_split spreads the options over as many requests as they need.
    result = jev.ask_split(state, {"link": Each(question, options)})
    return result.answers["link"].top(1)[0]


def main() -> int:
    target = "Returns"
    page = "Home"
    trail = [page]
    with JevClient() as jev:
        while page != target:
            links = LINKS_BY_PAGE.get(page, [])
            unvisited = [link for link in links if link not in trail]
            if not unvisited:
                break
            state = {"target": target, "page": page}
            page = pick(jev, state, "Does this link lead towards the target page?", unvisited)
            trail.append(page)
    print(" > ".join(trail))
    return 0 if page == target else 1


if __name__ == "__main__":
    sys.exit(main())
