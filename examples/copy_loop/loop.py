"""The loop: prompt, grade, keep the best, and go round again."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

from typesafe_jev import JevClient, Text
from typesafe_jev.console.command import InputError

from . import policy
from .brief import Brief, Guide
from .policy import Issue
from .questions import SENTENCE_QUESTIONS, Grades
from .writers import Writer

PATIENCE = 4


@dataclass(frozen=True)
class Round:
    number: int
    fresh: bool
    draft: str
    readings: dict[str, float]
    issues: list[Issue]
    feedback: list[str]


def grade(jev: JevClient, brief: Brief, draft: str) -> dict[str, float]:
    state = {**brief.model_dump(include={"brief", "audience", "tone", "format"}), "draft": draft}
    mean = jev.ask_repeated(state, Grades, times=2)
    return {
        **{name: answer.at_least(3) for name, answer in mean.scores.items()},
        **{name: answer.noul for name, answer in mean.nouls.items()},
        "next_step": mean.answers.next_step.probabilities["rewrite"],
    }


def quotes(jev: JevClient, brief: Brief, draft: str, issues: list[Issue]) -> list[str]:
    questions = {
        issue.name: SENTENCE_QUESTIONS[issue.name] for issue in issues if issue.name in SENTENCE_QUESTIONS
    }
    if not questions:
        return []
    pairs = list(pairwise(["", *Text(draft).sentences]))
    states = [{"brief": brief.brief, "before": before, "sentence": sentence} for before, sentence in pairs]
    return [
        f'{policy.GATES[name].advice} For one: "{sentence}"'
        for (_, sentence), response in zip(pairs, jev.ask_many(states, questions), strict=True)
        for name, answer in response.answers.items()
        if policy.worth_quoting(answer.noul)
    ]


def prompt(brief: Brief, guide: Guide, base: Round | None, feedback: list[str]) -> str:
    lines = [
        f"Write about {brief.words} words. Print the text and nothing else.",
        f"Brief: {brief.brief}\nAudience: {brief.audience}\nTone: {brief.tone}\nFormat: {brief.format}",
        f"Style guide:\n{guide.text}",
    ]
    if feedback:
        lines.append("Feedback on earlier drafts:\n" + "\n".join(f"- {note}" for note in feedback))
    if base:
        lines.append(f"Revise this draft:\n{base.draft}")
    return "\n\n".join(lines)


def rounds(jev: JevClient, brief: Brief, guide: Guide, write: Writer) -> Iterator[Round]:
    best: Round | None = None
    feedback: list[str] = []
    stale = 0
    for number in range(1, brief.max_rounds + 1):
        fresh = best is None or stale == PATIENCE
        if (draft := write(prompt(brief, guide, None if fresh else best, feedback))) is None:
            return
        if not (draft := draft.strip()):
            raise InputError(f"The draft of round {number} is empty.")
        readings = grade(jev, brief, draft)
        issues = policy.judged_issues(readings) + policy.counted_issues(draft, brief.words, guide.watched)
        notes = [issue.advice for issue in issues] + quotes(jev, brief, draft, issues)
        yield (latest := Round(number, fresh, draft, readings, issues, notes))
        if not issues:
            return
        feedback = list(dict.fromkeys(feedback + notes))
        if best is None or policy.badness(issues) < policy.badness(best.issues):
            best, stale = latest, 0
        else:
            stale = 0 if fresh else stale + 1
