"""A Choice takes 255 options. For more, hold heats and then a final, as when picking a link to follow."""

from collections.abc import Sequence

from examples.shared import run
from typesafe_jev import Choice, JevClient

HEAT = 255
SITE = {
    "Home": [f"Product {n}" for n in range(300)] + ["Help"] + [f"Offer {n}" for n in range(300)],
    "Help": ["Home", "Delivery", "Returns"],
}


def pick(jev: JevClient, state: object, question: str, options: Sequence[str]) -> str:
    while len(options) > 1:
        heats = {
            start: Choice(question, options[start : start + HEAT]) for start in range(0, len(options), HEAT)
        }
        # Given a plain state, ask_split spreads the heats over as many requests as they need.
        options = [answer.choice for answer in jev.ask_split(state, heats).answers.values()]
    return options[0]


def main() -> int:
    target, trail = "Returns", ["Home"]
    with JevClient() as jev:
        while trail[-1] != target and (links := [one for one in SITE.get(trail[-1], []) if one not in trail]):
            state = {"target": target, "page": trail[-1]}
            trail.append(pick(jev, state, "Which link leads towards the target page?", links))
    print(" > ".join(trail))
    return int(trail[-1] != target)


if __name__ == "__main__":
    run(main)
