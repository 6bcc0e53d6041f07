"""Answers, scorecards and runs that the tests of evaluating share."""

from enum import Enum

from mockserver import MockJev
from typesafe_jev import Choice, ChoiceAnswer, Noul, QuestionSet, Score, ScoreAnswer
from typesafe_jev.evaluate import Scorecard, evaluate

LEVELS = ["calm", "cross", "furious"]


class Team(Enum):
    BILLING = "billing"
    TECH = "tech support"


class Triage(QuestionSet):
    urgent = Noul("Is it urgent?")
    team = Choice("Who answers?", Team)
    mood = Score("How upset?", LEVELS)


def choice(chosen=None, **probabilities):
    chosen = chosen or max(probabilities, key=probabilities.get)
    return ChoiceAnswer(choice=chosen, confidence=0.5, probabilities=probabilities)


def score(*probabilities, legend=LEVELS):
    levels = dict(enumerate(probabilities))
    expected = sum(level * p for level, p in levels.items())
    return ScoreAnswer(score=expected, confidence=0.5, legend=dict(enumerate(legend)), probabilities=levels)


def card_of(*groups):
    """From groups of (how many, answer, label)."""
    rows = [(answer, label) for count, answer, label in groups for _ in range(count)]
    return Scorecard(*zip(*rows, strict=True))


def tickets(count=6):
    return [
        {
            "id": f"T-{n}",
            "text": f"secret ticket {n} is {'on fire' if n % 2 else 'quiet'}",
            "urgent": "Yes" if n % 2 else "no",
            "team": "billing" if n % 3 else "Tech Support",
            "mood": LEVELS[n % 3],
        }
        for n in range(count)
    ]


HOW = {
    "state": lambda ticket: ticket["text"],
    "key": lambda ticket: ticket["id"],
    "labels": lambda ticket: {name: ticket[name] for name in ("urgent", "team", "mood")},
}


def knowing_mock(**settings):
    """It is right about `urgent`, and answers the other questions by chance."""
    mock = MockJev(**settings)
    mock.when(question="urgent", state="on fire").answer(0.8)
    mock.when(question="urgent").answer(0.2)
    return mock


def run_on(mock, cases, questions=Triage, **options):
    with mock.client() as jev:
        return evaluate(jev, cases, questions, **HOW | options)
