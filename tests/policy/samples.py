"""A policy for tickets, made from a scripted mock."""

from enum import Enum

from mockserver import MockJev
from typesafe_jev import Choice, Noul, QuestionSet, Score
from typesafe_jev.evaluate import evaluate

MODEL = "jev-1.13.0"  # Not the model that a client asks by default.


class Team(Enum):
    BILLING = "billing"
    PLATFORM = "platform"


class Triage(QuestionSet):
    urgent = Noul("Does this need a reply today?")
    team = Choice("Which team owns this?", Team)
    severity = Score("How bad is it?", ["cosmetic", "degraded", "down"])
    polite = Noul("Is it polite?")


TARGETS = {
    "urgent": {"precision": 0.9, "recall": 0.9},
    "team": {"accuracy": 0.9},
    "severity": {"accuracy": 0.9},
}
KINDS = ["outage"] * 4 + ["thanks"] * 4 + ["slow"] * 2


def scripted(mock=None):
    mock = mock or MockJev()
    for kind, reading in {"outage": 0.9, "slow": 0.5, "thanks": 0.1}.items():
        mock.when(question="urgent", state=kind).answer(reading)
    mock.when(question="team", state="outage").answer("platform")
    mock.when(question="team").answer("billing")
    mock.when(question="severity", state="outage").answer("down")
    mock.when(question="severity").answer("cosmetic")
    return mock


def ticket(kind, number=0):
    return {"subject": f"Ticket {number}", "body": kind}


def labels_of(case):
    kind, number = case
    return {
        "urgent": kind == "outage" or (kind == "slow" and number % 2 == 1),
        "team": "platform" if kind == "outage" else "billing",
        "severity": 2 if kind == "outage" else 0,
    }


def evaluated(questions=Triage, state=ticket, **options):
    cases = [(kind, number) for number, kind in enumerate(KINDS * 15)]
    with scripted().client() as jev:
        return evaluate(
            jev, cases, questions, state=lambda case: state(*case), labels=labels_of, model=MODEL, **options
        )
