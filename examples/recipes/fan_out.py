"""Ask every question that might matter in one request, then let code ignore those that do not apply."""

from typing import Literal

from typesafe_jev import Choice, JevClient, Noul, QuestionSet, Score


class Command(QuestionSet):
    device = Choice[Literal["lights", "heating", "blinds", "other"]]("Which device is the request about?")
    room = Choice("Which room is the request about?", ["kitchen", "bedroom", "whole house"])
    brightness = Score("How bright should the lights be?", ["Off", "Dim", "Full"])
    warmer = Noul("Should it get warmer?")
    open_blinds = Noul("Should the blinds open?")


def action(answers: Command) -> str:
    room = answers.room.choice
    match answers.device.choice if answers.device.confidence >= 0.5 else "other":
        case "lights":
            return f"Set the lights in the {room} to {answers.brightness.label}"
        case "heating":
            return f"Turn the heating in the {room} {'up' if answers.warmer.noul >= 0.5 else 'down'}"
        case "blinds":
            return f"{'Open' if answers.open_blinds.noul >= 0.5 else 'Close'} the blinds in the {room}"
    return "Ask what they meant"


def main() -> None:
    requests = ["It is freezing in the kitchen", "Bedroom lights low, please", "Order a pizza"]
    with JevClient() as jev:
        for request, response in zip(requests, jev.ask_many(requests, Command), strict=True):
            print(f"{request}: {action(response.answers)}")


if __name__ == "__main__":
    main()
