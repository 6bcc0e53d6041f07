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
    device = answers.device.choice
    room = answers.room.choice
    if device == "other" or answers.device.confidence < 0.5:
        return "Ask what they meant"
    if device == "lights":
        return f"Set the lights in the {room} to {answers.brightness.label}"
    if device == "heating":
        direction = "up" if answers.warmer.noul >= 0.5 else "down"
        return f"Turn the heating in the {room} {direction}"
    verb = "Open" if answers.open_blinds.noul >= 0.5 else "Close"
    return f"{verb} the blinds in the {room}"


def main() -> None:
    requests = ["It is freezing in the kitchen", "Bedroom lights low, please", "Order a pizza"]
    with JevClient() as jev:
        responses = jev.ask_many(requests, Command)
    for request, response in zip(requests, responses, strict=True):
        print(f"{request}: {action(response.answers)}")


if __name__ == "__main__":
    main()
