"""The questions that the tests of answers share."""

from enum import IntEnum, StrEnum

from typesafe_jev import Choice, Noul, QuestionSet, Score


class Team(StrEnum):
    BILLING = "billing"
    PLATFORM = "platform"


class Size(IntEnum):
    SMALL = 1
    LARGE = 2


class Triage(QuestionSet):
    urgent = Noul("Does this need a reply today?")
    team = Choice("Which team owns this?", Team)
    severity = Score("How bad is it?", ["cosmetic", "degraded", "down"])
